"""The home page, the Label tab and the Overview tab."""

from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext_noop
from django.views.decorators.cache import never_cache

from annotation import display, gate, ledger, pairs, progress, reports
from projects import charts
from projects.access import Actor
from projects.aims.guide import Guide
from projects.models import Item, Role, User
from projects.options import Layout
from projects.pages import OVERVIEW_NOTICES, project_page
from projects.schemes import describe_page

# They are stored in English, whatever the language of their buttons.
SKIP_REASONS = (
    gettext_noop("Unclear"),
    gettext_noop("Does not belong here"),
    gettext_noop("Not in my language"),
)
PEOPLE_SHOWN = 100
LABELS_SHOWN = 12


@never_cache
@login_required
def home(request: HttpRequest) -> HttpResponse:
    return render(request, "annotation/home.html", {"rows": progress.of_user(cast(User, request.user))})


@project_page(Role.ANNOTATOR)
def annotate(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.schemes or not actor.project.size or actor.project.archived:
        return _not_ready(request, actor)
    return _label_page(request, actor, preview=None)


@project_page(Role.MANAGER)
def preview(request: HttpRequest, actor: Actor) -> HttpResponse:
    item = actor.project.corpus().order_by("position").first()
    if not actor.schemes or item is None:
        return _not_ready(request, actor)
    return _label_page(request, actor, preview=_preview_task(actor, item))


def _not_ready(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "annotation/not_ready.html", {"manages": actor.can(Role.MANAGER)})


def _preview_task(actor: Actor, item: Item) -> dict[str, Any]:
    """The preview's task, which has no request. It holds no machine answer, so it ends nobody's blindness."""
    shown = pairs.shown_item(Layout.of(actor.project), item, actor.schemes)
    empty: dict[str, Any] = {
        name: {} for name in ("codebook", "suggestions", "earlier_values", "values", "notes")
    }
    schemes = [each.name for each in actor.schemes]
    return {"request": 0, "item": shown, "schemes": schemes, "answered": 0, **empty}


def _label_page(request: HttpRequest, actor: Actor, preview: dict[str, Any] | None) -> HttpResponse:
    project, layout = actor.project, Layout.of(actor.project)
    questions = describe_page([scheme.question for scheme in actor.schemes])
    so_far = progress.of_member(actor.person)
    page = {
        "api": reverse("api-next", args=[project.slug]).removesuffix("next"),
        # The key for the browser's storage. The time tells apart two sites with one address and the same ids.
        "shelf": f"{actor.person.pk}@{actor.person.created_at.timestamp()}",
        "project": project.name,
        "seed": actor.person.pk,
        "questions": questions,
        "codebook": {scheme.name: scheme.codebook_version for scheme in actor.schemes},
        "layout": display.shown_layout(layout),
        "instant": _one_key_is_enough(questions),
        "answered": so_far.mine,
        "preview": preview,
    }
    own_reasons = [question["bad_text_label"] for question in questions if question.get("bad_text_label")]
    context = {
        "page": page,
        "goal": so_far.my_goal,
        "sampled": ledger.waiting_in_unsealed_samples(project),
        "withdrawn": so_far.my_withdrawn,
        "instructions": project.instructions and display.instructions(project.instructions),
        "codebook_url": layout.codebook_url,
        "skip_reasons": list(dict.fromkeys([*own_reasons, *SKIP_REASONS])),
        "has_grid": any(question.get("grid") for question in questions),
        "has_spans": any(question["marks_text"] for question in questions),
    }
    return render(request, "annotation/annotate.html", context)


def _one_key_is_enough(questions: list[dict[str, Any]]) -> bool:
    """Whether a label's key also saves: there is one single-choice question, with no note box to fill in."""
    only = questions[0]
    return len(questions) == 1 and only["one_label"] and only.get("free_response") is None


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    guide, figures = Guide(actor), reports.progress(actor)
    notices = (notice for source in OVERVIEW_NOTICES for notice in source(actor))
    context = {
        "guide": guide,
        "news": [notice for notice in notices if not guide.repeats(notice.text)],
        "progress": figures,
        "begun": not figures or figures["labels"],
        **(_overview_context(figures) if figures else {}),
    }
    return render(request, "annotation/overview/progress.html", context)


def _overview_context(progress: dict[str, Any]) -> dict[str, Any]:
    people = [
        {**person, "week": person["by_day"][-reports.WEEK :]} for person in progress["people"][:PEOPLE_SHOWN]
    ]
    bars = charts.bars("Labels", [day.isoformat() for day in progress["days"]], progress["by_day"])
    return {
        "people": people,
        "week": progress["days"][-reports.WEEK :],
        "week_labels": sum(progress["by_day"][-reports.WEEK :]),
        "busiest": max((count for person in people for count in person["week"]), default=0),
        "chart": any(progress["by_day"])
        and charts.figure([bars], xaxis={"tickformat": "%-d %b"}, yaxis=charts.axis("Labels")),
        "why_withheld": gate.TOO_FEW,
        "schemes": [
            (name, sum(counts.values()), list(counts.items())[:LABELS_SHOWN], len(counts) > LABELS_SHOWN)
            for name, counts in progress["label_counts"].items()
        ],
    }
