"""A worker's pages, from the link to the last step, and the managers' table of workers."""

from dataclasses import asdict
from typing import Any

from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation import display, queue
from annotation.crowd import arrival, participants, steps, workers
from annotation.crowd.options import ClosingSurvey, Crowd
from annotation.crowd.participants import END, TASK
from annotation.options import Assignment
from projects import pages
from projects.access import Actor
from projects.accounts.invitations import NotInvited
from projects.errors import Conflict, Refusal
from projects.middleware import carried_out
from projects.models import Project, Role
from projects.pages import project_page
from projects.words import count

PAGE = 50
TICKET_SECONDS = 1800


@never_cache
def link(request: HttpRequest, slug: str, secret: str) -> HttpResponse:
    """The page that a platform opens. Only its button takes a place, so a preview of the link takes none."""
    project = Project.objects.filter(slug=slug).first()
    known_link = project and Crowd.section in project.settings
    if not (project and known_link and constant_time_compare(secret, arrival.link_secret(project))):
        raise Http404
    context: dict[str, Any] = {"study": project.name}
    try:
        visitor = _visitor(request, project)
        participant = arrival.known(project, visitor)
        if participant and participant.member.user_id == request.user.pk:
            return redirect("step", slug)
        if participant is None:
            arrival.require_room(project)
        context |= {
            "ticket": signing.dumps(asdict(visitor), salt=secret),
            "visitor": visitor,
            "back": participant,
        }
        if request.method == "POST":
            if refused := ratelimit.consume_or_429(request, action="login"):
                return refused
            login(request, arrival.enter(project, visitor, request.POST.get("return_code", "")))
            return redirect("step", slug)
    except Refusal as refusal:
        return render(
            request, "annotation/crowd/link.html", context | {"refusal": refusal}, status=refusal.status
        )
    return render(request, "annotation/crowd/link.html", context)


def _visitor(request: HttpRequest, project: Project) -> arrival.Visitor:
    """Whom the link names. The form carries that on under our own signature, since a platform's soon expires."""
    if request.method != "POST":
        return arrival.visitor_of(project, request.GET.dict(), request.get_host())
    try:
        ticket = request.POST.get("ticket", "")
        visitor = arrival.Visitor(
            **signing.loads(ticket, salt=arrival.link_secret(project), max_age=TICKET_SECONDS)
        )
    except signing.BadSignature:
        raise NotInvited(gettext("This page is too old. Open the study again from your platform.")) from None
    if Crowd.of(project).signed_for and not visitor.signed:
        raise Conflict(gettext("This study now needs a signed link. Open it again from your platform."))
    return visitor


@project_page(Role.ANNOTATOR, before_steps=True)
def step(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = actor.project
    if request.method == "POST":
        steps.reconsider(actor)
        return redirect("step", project.slug)
    shown = steps.current(actor)
    if shown["step"] == TASK:
        return redirect("annotate", project.slug)
    if shown["step"] != END:
        queue.require_open(project)
    titles = {each.section: gettext(each.title) for each in participants.before_task(project)} | {
        TASK: gettext("Task")
    }
    titles |= {ClosingSurvey.section: gettext(ClosingSurvey.title)} if ClosingSurvey.of(project).on else {}
    context = {
        "shown": shown,
        "page": shown
        | {"api": reverse("api-step", args=[project.slug]), "html": "", "seed": actor.person.pk},
        "titles": titles.values(),
        "title": titles.get(shown["step"], ""),
        "place": 0 if shown["step"] == END else list(titles).index(shown["step"]) + 1,
        "no_tabs": True,
    }
    return render(request, f"annotation/crowd/{'end' if shown['step'] == END else 'step'}.html", context)


@project_page()
def table(request: HttpRequest, actor: Actor) -> HttpResponse:
    project, people = actor.project, workers.everyone(actor.project)
    if wanted := request.GET.get("id", "").strip():
        people = people.filter(platform_id__iexact=wanted)
    page, summary = pages.paginate(request, people, PAGE), workers.summary(project)
    context = {
        "page_obj": page,
        "rows": workers.rows(project, list(page)),
        "wanted": wanted,
        "summary": summary,
        "link": (settings.SITE_URL or request.build_absolute_uri("/")[:-1]) + summary["link"],
        "is_public": bool(settings.SITE_URL),
        "crowd": Crowd.of(project),
        "has_crowd": Crowd.section in project.settings,
        "unlimited": Assignment.of(project).items_per_person is None,
    }
    return render(request, "annotation/crowd/workers.html", context)


@project_page()
def one(request: HttpRequest, actor: Actor, member_id: int) -> HttpResponse:
    person, code = workers.one(actor.project, member_id), ""
    if "readmit" in request.POST:
        workers.readmit(actor, person)
        messages.success(request, "They can go on from where they stopped.")
        return redirect("worker", actor.project.slug, member_id)
    if "complete" in request.POST:
        workers.complete(actor, person)
        messages.success(request, "Their page now has the completion code, and they are due their pay.")
        return redirect("worker", actor.project.slug, member_id)
    if "return_code" in request.POST:
        code = workers.renew_return_code(actor, person)
        carried_out(request, request.path)
    context = {
        "row": workers.rows(actor.project, [person])[0],
        "person": person,
        "code": code,
        "answers": [
            (name, steps.as_cell(each)) for given in person.answers.values() for name, each in given.items()
        ],
        "consent": display.instructions((person.consent or {}).get("text", "")),
    }
    return render(request, "annotation/crowd/worker.html", context)


@project_page()
@require_POST
def replace_link(request: HttpRequest, actor: Actor) -> HttpResponse:
    arrival.replace_link(actor)
    messages.success(request, "The old link no longer works. Give the new one to your platform.")
    return redirect("workers", actor.project.slug)


@project_page()
@require_POST
def pay(request: HttpRequest, actor: Actor) -> HttpResponse:
    number = workers.make_payment(actor)
    paid = actor.project.participants.filter(payment=number).count()
    messages.success(
        request,
        f"Payment {number} is ready, for {count(paid, 'worker')}. "
        "Download its files, and pay from them on your platform.",
    )
    return redirect("workers", actor.project.slug)


@project_page()
def payment_file(request: HttpRequest, actor: Actor, number: int, name: str) -> HttpResponse:
    return workers.payment_file(actor.project, number, name)


@project_page()
def table_file(request: HttpRequest, actor: Actor) -> HttpResponse:
    return workers.table_file(actor.project)
