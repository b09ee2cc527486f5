"""The Solo tab."""

import json
from contextlib import AbstractContextManager
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.review.cases import version_of
from annotation.review.views import DecisionForm
from certification.solo import handoff, rubric, study
from certification.solo.forms import DescriptionForm, RubricForm, SetupForm
from certification.solo.status import SoloProgress
from certification.views import cards
from judging.alignment import actions, judges
from judging.alignment.forms import NoteForm
from judging.options import Inline
from projects import pages
from projects.access import Actor
from projects.aims.guide import Guide
from projects.edits import acting_on, editing, guard
from projects.pages import checked, confirmed, project_page

CASES_A_PAGE = 20


def _page(request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    return render(request, f"certification/solo/{name}.html", {"part": name, **context})


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    found = study.find(actor.project)
    if found is None or request.method == "POST":
        return _setup(request, actor)
    progress = SoloProgress(found)
    return _page(
        request,
        "overview",
        study=found,
        now=progress,
        guide=Guide(actor, towards="solo"),
        writing=rubric.last_writing(found),
        suggesting=found.scheme.pk in Inline.of(actor.project).schemes,
        contracts=[card for card in cards(actor.project) if card["contract"] in found.contracts],
        unasked=actor.project.size - sum(found.version.of_corpus().values()),
    )


def _setup(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = SetupForm(actor.project, request.POST or None)
    if not form.is_valid():
        return _page(request, "setup", form=form)
    given = form.cleaned_data
    rubric.begin(actor, **given | {"target": round(given["target"] / 100, 12)})
    return redirect("solo-rubric", actor.project.slug)


@project_page()
def rubric_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    with editing(request, actor.project):
        if (found := study.find(actor.project)) is None:
            return redirect("solo", actor.project.slug)
        now = {"rubric": found.version.rubric, "connection": found.version.connection_id}
        form = guard(RubricForm(actor.project, request.POST or None, **now))
        if form.is_valid():
            version = rubric.save(actor, **form.cleaned_data)
            messages.success(request, f"The model follows version {version.number} of the rubric.")
            return redirect("solo", actor.project.slug)
    writing = rubric.last_writing(found)
    return _page(
        request,
        "rubric",
        study=found,
        form=form,
        writing=writing,
        proposal=rubric.proposal_of(found, writing),
        describing=guard(
            DescriptionForm(initial={"description": found.options.description}, auto_id="draft_%s")
        ),
        history=rubric.history(found)[::-1],
    )


@project_page()
@require_POST
def draft(request: HttpRequest, actor: Actor) -> HttpResponse:
    rubric.ask_for_draft(actor, checked(DescriptionForm(request.POST))["description"])
    return redirect("solo-rubric", actor.project.slug)


@project_page()
@require_POST
def propose(request: HttpRequest, actor: Actor) -> HttpResponse:
    if "discard" in request.POST:
        rubric.discard_proposal(actor)
    else:
        rubric.ask_for_revision(actor)
    return redirect("solo-rubric", actor.project.slug)


@project_page()
@require_POST
def go_back(request: HttpRequest, actor: Actor) -> HttpResponse:
    found = study.study_of(actor.project)
    rubric.save(actor, judges.version_named(found.judge, request.POST.get("version")).rubric)
    return redirect("solo-rubric", actor.project.slug)


@project_page()
def disagreement_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    if (found := study.find(actor.project)) is None:
        return redirect("solo", actor.project.slug)
    typed = {}
    if request.method == "POST":
        with editing(request, actor.project):
            name = request.POST.get("item", "")
            typed[name] = NoteForm.on(found.judge.marks.filter(item__external_id=name).first(), request.POST)
            if typed[name].is_valid():
                return _settle(request, actor, found, name, typed[name].cleaned_data["note"])
    settled = request.GET.get("show") == "settled"
    page = pages.paginate(request, found.comparisons.listed(actor, settled=settled), CASES_A_PAGE)
    latest = dict(found.scheme.answers.filter(item__in=list(page)).order_by("id").values_list("item", "id"))
    cases = [
        {
            "case": case,
            "version": version_of(found.scheme, latest.get(case.item.pk)),
            "note": typed.pop(case.item.external_id, None) or NoteForm.on(case.mark),
            "mine": json.dumps(case.label),
            "decided": json.dumps(case.decision),
            "theirs": json.dumps(case.said),
        }
        for case in found.open_cases(actor, list(page))
    ]
    if typed:
        return typed[name].by_itself(request, "item")
    question = found.scheme.question
    return _page(
        request, "disagreements", study=found, question=question, page_obj=page, cases=cases, settled=settled
    )


def _settle(request: HttpRequest, actor: Actor, found: study.SoloStudy, item: str, note: str) -> HttpResponse:
    if "value" in request.POST:
        sent = checked(DecisionForm({"value": request.POST["value"], "seen": request.POST.get("decision")}))
        decided = actions.settle(
            actor, found.judge, item, sent["value"], note, seen=sent["seen"], distance=found.options.distance
        )
        messages.success(request, f"Item {item} is settled: {found.scheme.question.summary(decided)}.")
    else:
        actions.write_note(actor, found.judge, item, note)
        messages.success(request, f"The note on item {item} is saved.")
    return redirect(request.get_full_path())


def _on_same_handoff(request: HttpRequest, actor: Actor) -> AbstractContextManager[None]:
    changed = "the work was handed over or taken back"
    return acting_on(request, actor.project, lambda: study.study_of(actor.project).handoff_id, changed)


@project_page()
@require_POST
def hand_over(request: HttpRequest, actor: Actor) -> HttpResponse:
    with _on_same_handoff(request, actor):
        handoff.hand_over(actor, certified="at_once" not in request.POST, confirmed=confirmed(request))
    return redirect("solo", actor.project.slug)


@project_page()
@require_POST
def take_back(request: HttpRequest, actor: Actor) -> HttpResponse:
    with _on_same_handoff(request, actor):
        handoff.take_back(actor)
    return redirect("solo", actor.project.slug)


@project_page()
@require_POST
def stop(request: HttpRequest, actor: Actor) -> HttpResponse:
    study.stop(actor)
    return redirect("solo", actor.project.slug)
