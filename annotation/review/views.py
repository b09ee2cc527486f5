"""The Review tab: the queue, one case, past decisions, flags and skips."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation import display, labels, pairs, queue
from annotation.options import Review
from annotation.review import cases
from annotation.review.cases import ReviewCase
from projects import pages
from projects.access import Actor
from projects.models import Role
from projects.options import Layout
from projects.pages import checked, project_page
from projects.raw_sql import MAX_ID
from projects.schemes import Value, describe_page

PAGE_SIZE = 30


class PositionForm(forms.Form):
    """Where the reader is in a list, and which scheme they have narrowed it to."""

    after = forms.IntegerField(required=False, min_value=0, max_value=MAX_ID)
    scheme = forms.CharField(required=False)


class DecisionForm(forms.Form):
    value = forms.CharField(strip=False)
    note = forms.CharField(required=False, max_length=queue.MAX_COMMENT)
    seen = forms.IntegerField(required=False)  # the case's version

    def clean_value(self) -> Value:
        try:
            return json.loads(self.cleaned_data["value"])
        except (ValueError, RecursionError):
            raise forms.ValidationError("The decision could not be read.") from None


def _page_of(request: HttpRequest, rows: QuerySet[Any], order: str) -> tuple[list[Any], int | None]:
    return pages.page_after(rows, order, checked(PositionForm(request.GET))["after"] or None, PAGE_SIZE)


def _list(request: HttpRequest, actor: Actor, name: str, **context: Any) -> HttpResponse:
    shared = {
        "list": name,
        "layout": Layout.of(actor.project),
        "hide_names": Review.of(actor.project).hide_names,
        "manages": actor.can(Role.MANAGER),
        "flag_count": cases.flags(actor).count(),
    }
    return render(request, f"annotation/review/{name}.html", shared | context)


@project_page(Role.REVIEWER)
def waiting(request: HttpRequest, actor: Actor) -> HttpResponse:
    scheme = checked(PositionForm(request.GET))["scheme"]
    disputes = cases.waiting(actor, scheme)
    page, cursor = _page_of(request, disputes, "id")
    rows = cases.for_disputes(actor, page)
    return _list(request, actor, "waiting", rows=rows, cursor=cursor, count=disputes.count(), scheme=scheme)


@project_page(Role.REVIEWER)
def decided(request: HttpRequest, actor: Actor) -> HttpResponse:
    page, cursor = _page_of(request, cases.decisions(actor), "-id")
    return _list(request, actor, "decided", rows=cases.revealed(actor, page), cursor=cursor)


@project_page(Role.REVIEWER)
def flagged(request: HttpRequest, actor: Actor) -> HttpResponse:
    page, cursor = _page_of(request, cases.flags(actor), "-id")
    rows = [(flag, cases.name_of(actor, flag.member)) for flag in cases.revealed(actor, page)]
    return _list(request, actor, "flags", rows=rows, cursor=cursor)


@project_page(Role.REVIEWER)
def skipped(request: HttpRequest, actor: Actor) -> HttpResponse:
    page, cursor = _page_of(request, cases.skips(actor), "-id")
    rows = [(skip, cases.name_of(actor, skip.member)) for skip in cases.revealed(actor, page)]
    return _list(request, actor, "skips", rows=rows, cursor=cursor)


@project_page(Role.REVIEWER)
@require_POST
def resolve_flag(request: HttpRequest, actor: Actor, flag_id: int) -> HttpResponse:
    cases.resolve_flag(actor, flag_id)
    back = request.POST.get("next", "")
    if back.startswith(reverse("review", args=[actor.project.slug])):
        return HttpResponseRedirect(back)
    return redirect("review-flags", actor.project.slug)


@project_page(Role.MANAGER)
@require_POST
def set_names(request: HttpRequest, actor: Actor) -> HttpResponse:
    cases.hide_names(actor, "hide_names" in request.POST)
    return redirect("review", actor.project.slug)


@project_page(Role.REVIEWER)
def next_case(request: HttpRequest, actor: Actor) -> HttpResponse:
    place = checked(PositionForm(request.GET))
    return _redirect_to_next(request, actor, place["after"] or 0)


def _redirect_to_next(request: HttpRequest, actor: Actor, after: int) -> HttpResponse:
    only = request.GET.get("scheme", "")
    query = {"scheme": only} if only else None
    dispute = cases.next_waiting(actor, after, only)
    if dispute is None:
        cases.release(actor)
        if cases.waiting(actor, only).exclude(cases.open_to(actor)).exists():
            messages.info(request, "Other reviewers have the remaining cases open.")
        return redirect(reverse("review", args=[actor.project.slug], query=query))
    return redirect(
        reverse("review-item", args=[actor.project.slug, dispute.item_id, dispute.scheme_id], query=query)
    )


@project_page(Role.REVIEWER)
def case_page(request: HttpRequest, actor: Actor, item_id: int, scheme_id: int | None = None) -> HttpResponse:
    if request.method == "POST":
        queue.require_present(get_object_or_404(actor.project.items, pk=item_id))
    item = get_object_or_404(actor.project.corpus(), pk=item_id)
    schemes = actor.project.schemes
    scheme = get_object_or_404(schemes.filter(pk=scheme_id) if scheme_id else schemes.all()[:1])
    case = cases.for_item(actor, item, scheme)
    if request.method != "POST":
        return render(request, "annotation/review/case.html", _case_context(actor, case))
    sent = checked(DecisionForm(request.POST))
    try:
        decision = cases.decide(actor, item, scheme, sent["value"], sent["note"], sent["seen"])
    except cases.ChangedMeanwhile:
        latest = item.answers.filter(scheme=scheme).order_by("-id").values("id")[:1]
        decided = item.answers.decisions().filter(pk__in=latest, meaning=scheme.meaning).exists()
        context = _case_context(actor, cases.for_item(actor, item, scheme))
        context |= {"unsaved": sent, "decided_meanwhile": decided}
        context["page"]["start"] = scheme.question.clean(sent["value"], context["page"]["item"]["fields"])
        return render(request, "annotation/review/case.html", context, status=409)
    messages.success(
        request, f"Item {item.external_id} is decided: {scheme.question.summary(decision.value)}."
    )
    return _redirect_to_next(request, actor, case.dispute.pk if case.dispute else 0)


def _case_context(actor: Actor, case: ReviewCase) -> dict[str, Any]:
    layout, question = Layout.of(actor.project), case.scheme.question
    # The form starts from what was said of the question as it is now meant.
    decided = [each.value for each in case.decisions[:1] if each.present]
    values = [each.value for each in case.opinions if each.present]
    page = {
        # On its own, the question gets the keys of a lone one, and no condition hides it.
        "question": describe_page([question])[0] | {"display_logic": None, "free_response": None},
        "layout": display.shown_layout(layout),
        "item": pairs.shown_item(layout, case.item, actor.schemes),
        "answers": [each.value for each in case.opinions],
        "start": decided[0] if decided else question.majority(values),
    }
    return {
        "case": case,
        "question": question,
        "holder": case.dispute and cases.hold(actor, case.dispute),
        "hidden": case.scheme in labels.hidden_on(actor.schemes, case.item.pk),
        "page": page,
        "text": question.text_of(layout.visible(case.item.fields)),
        "flags": [
            (flag, cases.name_of(actor, flag.member)) for flag in cases.flags(actor).filter(item=case.item)
        ],
    }
