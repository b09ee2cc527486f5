"""The Judge tab. Every page is about the judge of one scheme, named by `?scheme=`."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from rest_framework.serializers import Serializer

from annotation import queue
from annotation.options import Suggestions
from judging import labellers
from judging.alignment import (
    actions,
    cases,
    examples,
    improving,
    judges,
    leaving,
    reference,
    reports,
    rubrics,
    running,
    scorecard,
)
from judging.alignment.forms import (
    AssistantForm,
    ImproveForm,
    NewJudgeForm,
    NoteForm,
    OptionsForm,
    RubricForm,
)
from judging.alignment.scoring import PARTS
from judging.alignment.serializers import (
    CaseFilterSerializer,
    JudgeRunSerializer,
    MarkSerializer,
    filter_from,
)
from judging.alignment.store import JudgeScores
from judging.connections import language_models
from judging.models import Version
from judging.models.alignment import Judge
from judging.options import Assistant
from projects import pages
from projects.access import Actor
from projects.edits import acting_on, edit_again, editing, guard
from projects.errors import Conflict, Gone, Invalid
from projects.models import Scheme
from projects.pages import View, project_page

CASES_A_PAGE = 20


def judge_page(view: Callable[..., HttpResponse]) -> View:
    """Turn `view(request, actor, judge)` into a manager's page. A scheme with no judge is offered one."""

    @project_page()
    @wraps(view)
    def page(request: HttpRequest, actor: Actor) -> HttpResponse:
        name, known = request.GET.get("scheme"), judges.judges_of(actor.project)
        judge = known.filter(scheme=actor.scheme(name)).first() if name else known.first()
        if judge and "setting_up" in request.POST:
            raise Conflict(
                "Nothing was saved, because this scheme has got a judge since that page was opened."
            )
        if judge:
            return view(request, actor, judge)
        if request.method == "POST" and "setting_up" not in request.POST:
            raise Gone("Nothing was saved, because this scheme has no judge. It may have been retired.")
        return _new_judge(request, actor, actor.scheme(name) if name else next(iter(_judgeable(actor)), None))

    return page


def checked(serializer: type[Serializer], data: Any) -> dict[str, Any]:
    form = serializer(data=data.dict())
    if not form.is_valid():
        raise Invalid(" ".join(f"{name}: {' '.join(faults)}" for name, faults in form.errors.items()))
    return form.validated_data


def _judgeable(actor: Actor) -> list[Scheme]:
    return [scheme for scheme in actor.schemes if judges.can_be_judged(scheme)]


def _show(request: HttpRequest, actor: Actor, name: str, context: dict[str, Any]) -> HttpResponse:
    if judge := context.get("judge"):
        criteria = list(judge.together())
        of_several = judges.judges_of(actor.project).filter(labeller__kind=judges.OF_SEVERAL)
        card = judge if len(criteria) > 1 else of_several.first()
        links = {"scorecard_url": card and card.url("judge-scorecard")}
        links["current_digest"] = judges.current(judge).digest  # for the buttons that replace that version
        context = {"scheme": judge.scheme, "criteria": criteria} | links | context
    return render(request, f"judging/alignment/{name}.html", {"schemes": _judgeable(actor), **context})


def _home(judge: Judge, **query: str) -> str:
    """Where a judge's results are: its scorecard, or with one criterion, its report."""
    return judge.url("judge-scorecard" if judge.together().count() > 1 else "judge", **query)


def _new_judge(request: HttpRequest, actor: Actor, scheme: Scheme | None) -> HttpResponse:
    form = NewJudgeForm(actor.project, scheme, request.POST or None)
    if "draft" in request.POST and form.is_valid() and not form.cleaned_data["rubric"]:
        form.add_error("rubric", "Describe the task here first, for the model to write a rubric from.")
    if scheme and form.is_valid():
        judge = judges.create(actor, scheme, **form.changes())
        if "draft" in request.POST:
            rubrics.start_draft(actor, judge, form.cleaned_data["rubric"], adopt=True)
            return redirect(judge.url("judge-rubric"))
        return redirect(_home(judge))
    context = {"scheme": scheme, "form": form, "connected": language_models(actor.project).exists()}
    return _show(request, actor, "new", context)


@judge_page
def overview(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    if not request.GET and judge.together().count() > 1:
        return redirect(_home(judge))
    version = judges.version_named(judge, request.GET.get("version"))
    context = _runs(judge, version)
    context |= reports.figures_for(actor, context["scores"], version, request.GET.get("part", ""))
    trust = context["trust"]
    context |= {
        "other_runs": running.others_under_way(version),
        "settled": max(trust["size"] - trust["waiting"], 0),
        "can_draw": trust["verdict"] != "trustworthy" and not trust["not_run"] and reference.can_draw(judge),
        "decided": judge.scheme.answers.decisions().count(),
        "previous": _last_scored(judge, before=version),
    }
    return _show(request, actor, "report", context)


def _runs(judge: Judge, version: Version) -> dict[str, Any]:
    """What a page of results says about running the version."""
    run = running.last_run(version)  # before the figures, so that those of a finished run are whole
    scores = JudgeScores(judge).latest()
    runnable = (
        scores.computed_at and len(scores.labelled) and version.connection and not (run and not run.job.ended)
    )
    return {
        "scores": scores,
        "run": run,
        "is_current": version == judges.current(judge),
        "outdated": labellers.outdated(version),
        "estimate": running.RunPlan(version, running.sample(scores)).estimate() if runnable else None,
    }


@judge_page
@require_safe
def scorecard_page(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    version = judges.version_named(judge, request.GET.get("version"))
    context = _runs(judge, version) | {"judge": judge, "version": version}
    return _show(request, actor, "scorecard", context | scorecard.on_page(actor, judge, version))


def _last_scored(judge: Judge, before: Version) -> Version | None:
    scored = (each for each in reversed(judges.versions_of(judge)) if each.answered and each.chosen_at)
    return next((each for each in scored if each.pk < before.pk), None)


@judge_page
def items(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    query, scores = checked(CaseFilterSerializer, request.GET), JudgeScores(judge).latest()
    typed: dict[str, NoteForm] = {}
    if request.method == "POST":
        with editing(request, actor.project):
            name = request.POST.get("id", "")
            typed[name] = form = NoteForm.on(judge.marks.filter(item__external_id=name).first(), request.POST)
            if form.is_valid():
                actions.act(actor, scores, name, note=form.cleaned_data["note"])
                return redirect(request.get_full_path())
    version = current = judges.version_named(judge, query.get("version"))
    if "version" not in query and not current.covered:
        version = _last_scored(judge, before=current) or current
    context = {"judge": judge, "scores": scores, "version": version, "number": version.number}
    if scores.computed_at:
        found = cases.find(actor, scores, version, filter_from(judge, query))
        page = pages.paginate(request, found.item_ids, CASES_A_PAGE)
        context |= {
            "query": query,
            "lists": {
                name: title
                for name, title in cases.LISTS.items()
                if query["since"] or name not in ("fixed", "broken")
            },
            "marks": cases.MARKS,
            "page": page,
            "unsearched": found.unsearched,
            "cases": [
                (case, typed.pop(case.item.external_id, NoteForm.on(case.mark)))
                for case in cases.found_cases(actor, scores, version, page)
            ],
            "is_current": version == judges.current(judge),
        }
    if typed:
        return form.by_itself(request, "id")
    return _show(request, actor, "items", context)


@judge_page
def rubric(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    with editing(request, actor.project):
        version = judges.current(judge)
        initial = version.settings | {"rubric": version.rubric, "connection": version.connection_id}
        form = guard(RubricForm(actor.project, request.POST or None, initial=initial))
        revised = judges.revise(actor, judge, **form.changes()) if form.is_valid() else None
    if revised:
        if "run" in request.POST:
            running.plan(actor, JudgeScores(judge).latest()).start()
            return redirect(_home(judge))
        said = "Nothing changed." if revised == version else f"Saved as version {revised.number}."
        messages.success(request, said)
        return redirect(judge.url("judge-rubric"))
    plan = improving.plan_for(judge, version)
    context = {
        "judge": judge,
        "version": version,
        "number": version.number,
        "form": form,
        "improve_form": ImproveForm(actor.project, initial=initial, auto_id="improve_%s"),
        "examples": examples.shown_to(actor, version),
        "job": judge.writing,
        "plan": plan,
        "improving": plan and plan.cost(improving.DEFAULT_ROUNDS),
        "default_calls": plan and plan.calls_for(improving.DEFAULT_ROUNDS),
    }
    return _show(request, actor, "rubric", context | improving.last_result(judge))


def _comparison(scores: JudgeScores, before: Version, after: Version) -> dict[str, Any]:
    found = reports.compare(scores, before, after)
    return {
        "before": before,
        "after": after,
        "before_number": before.number,
        "after_number": after.number,
        "comparison": found,
        "compared": [(name, PARTS[name], part) for name, part in found["parts"].items()],
        "reads": scores.judge.scores.filter(held_out_read=True).count(),
    }


@judge_page
@require_safe
def versions(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    scores = JudgeScores(judge).latest()
    history = reports.history(scores)
    context = {
        "judge": judge,
        "scores": scores,
        "history": history,
        "chart": reports.history_chart(scores, history),
    }
    if "before" in request.GET or len(history) > 1:
        after = judges.version_named(judge, request.GET.get("after"))
        others = [each for each in judges.versions_of(judge) if each != after]
        before = (
            judges.version_named(judge, request.GET["before"])
            if "before" in request.GET
            else _last_scored(judge, before=after) or others[0]
        )
        context |= _comparison(scores, before, after)
    return _show(request, actor, "versions", context)


@judge_page
def settings(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    with editing(request, actor.project):
        judge.refresh_from_db()
        form = guard(OptionsForm(request.POST or None, initial=actions.options_of(judge), label_suffix=""))
        if form.is_valid():
            given = {name: value for name, value in form.cleaned_data.items() if value is not None}
            actions.set_options(actor, judge, **given)
            messages.success(request, "Saved.")
            return redirect(judge.url("judge-settings"))
    version = judges.current(judge)
    context = {
        "judge": judge,
        "form": form,
        "assistant_form": AssistantForm.of(actor.project),
        "version": version,
        "sample_item": json.dumps(item := dict.fromkeys(version.pins["fields"], "...")),
        "sample_call": json.dumps({"items": [item]}),
        "suggestions": Suggestions.of(actor.project),
        "estimate": running.RunPlan(version, None).estimate() if version.connection else None,
    }
    return _show(request, actor, "settings", context)


@judge_page
@require_POST
def run(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    sent = checked(JudgeRunSerializer, request.POST)
    version = judges.version_named(judge, sent["version"]) if "version" in sent else None
    plan = running.plan(actor, JudgeScores(judge).latest(), sent["items"], version)
    if not plan.start(retry_failed=sent["retry_failed"]):
        messages.info(request, "Every item already has its verdict, so no call was made.")
    pinned = {"version": version.digest} if version else {}
    return redirect(judge.url("judge-scorecard" if "scorecard" in request.POST else "judge", **pinned))


@judge_page
@require_POST
def draw_sample(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    reference.draw_fresh(actor, judge)
    return redirect(judge)


@judge_page
@require_POST
def mark(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    """Act on a case. The address carries the filter, so that the reader comes back to the same place."""
    sent = checked(MarkSerializer, request.POST)
    item = actions.act(actor, JudgeScores(judge).latest(), sent.pop("id"), **sent)
    return redirect(
        reverse("judge-items", args=[actor.project.slug], query=request.GET, fragment=f"item-{item.pk}")
    )


def _digest_now(judge: Judge) -> str:
    return judges.current(Judge.objects.get(pk=judge.pk)).digest


@judge_page
@require_POST
def choose(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    with acting_on(
        request, actor.project, lambda: _digest_now(judge), "another version became the current one"
    ):
        version = judges.go_to(actor, judge, judges.version_named(judge, request.POST.get("version")))
    messages.success(request, f"Version {version.number} is now the current one.")
    return redirect(_home(judge))


@judge_page
@require_POST
def improve(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    form = ImproveForm(actor.project, request.POST)
    if not form.is_valid():
        faults = (f"{form[name].label}: {' '.join(map(str, each))}" for name, each in form.errors.items())
        raise Invalid(" ".join(faults))
    sent = form.cleaned_data
    improving.start(
        actor, judge, sent["connection"], sent["rounds"] or improving.DEFAULT_ROUNDS, sent["max_calls"]
    )
    return redirect(judge.url("judge-rubric"))


@judge_page
@require_POST
def drop_example(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    name = checked(MarkSerializer, request.POST)["id"]
    examples.remove(actor, judge, get_object_or_404(actor.project.items, external_id=name))
    return redirect(judge.url("judge-rubric"))


@judge_page
@require_POST
def set_assistant(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    queue.require_open(actor.project)
    with editing(request, actor.project):
        form, before = AssistantForm.of(actor.project, request.POST), Assistant.of(actor.project)
        if not form.is_valid():
            return edit_again(request, form, "Hints on request", judge.url("judge-settings"))
        connection, holdout = form.cleaned_data["connection"], form.cleaned_data["holdout"]
        everywhere = before.everywhere or not before.places
        changes = {"connection": connection and connection.pk, "everywhere": everywhere, "holdout": holdout}
        if before.model_copy(update=changes).save(actor.project):
            actor.log("settings.changed", "Changed the assistant settings.")
    messages.success(request, "Saved.")
    return redirect(judge.url("judge-settings"))


@judge_page
@require_POST
def take_away(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    found = leaving.as_json(actor, leaving.version_to_take(judge, request.POST.get("version")))
    headers = {"Content-Disposition": 'attachment; filename="judge.json"'}
    return JsonResponse(found, json_dumps_params={"indent": 2, "ensure_ascii": False}, headers=headers)


@judge_page
@require_POST
def retire(request: HttpRequest, actor: Actor, judge: Judge) -> HttpResponse:
    judges.retire(actor, judge)
    return redirect(judge)
