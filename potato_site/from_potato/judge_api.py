"""Potato's two addresses for judge alignment, with its replies and its errors."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F
from django.http import Http404
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import gate, labels
from judging import predictions, spending
from judging.alignment import cases, judges, reference, reports, running, scoring
from judging.alignment import serializers as shapes
from judging.alignment.measures import Figures
from judging.alignment.running import RunPlan
from judging.alignment.store import JudgeScores
from judging.models import ModelRun, Version
from judging.models.alignment import Judge
from judging.options import ModelBudget
from judging.providers import provider_named
from judging.runs.jobs import failures_to_retry
from judging.runs.selection import CostEstimate, Selection
from labelstats.estimate import wilson
from projects import raw_sql
from projects.access import Actor
from projects.api.base import ProjectView
from projects.api.views import JobSerializer
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.models import Job, Project

CHUNK = 900  # items read at a time
SPARKLINE = (120, 30)
STABLE = 0.02  # the largest change of kappa that counts as no trend

Entry = dict[str, Any]
NO_KEY = "Admin API key required"
NO_JUDGE = (
    "This project has no judge. Enable judge_alignment in its file, or set one up under Use a model › Judge."
)
ROWS_ON_PAGE = 100
SCORES_PATIENCE = 10  # seconds to wait for current scores


def whole_report(actor: Actor, chosen: Sequence[tuple[JudgeScores, Version]]) -> Entry:
    """The report in the shape that Potato's scripts read. Keys that Potato lacks stand beside its own."""
    per_schema, cards, histories = {}, {}, {}
    for scores, version in chosen:
        name, found = scores.judge.scheme.name, reports.report(actor, scores, version)
        per_schema[name] = _scheme_entry(found) | {"disagreements": disagreements(actor, scores, version)}
        cards[name] = _card(found, version)
        histories[name] = [
            each for each in reports.history(scores) if each["verdicts"] and not each["proposed"]
        ]
    trends = {name: trend for name, history in histories.items() if (trend := _trend(name, history))}
    return {
        "prompt_version": chosen[-1][1].digest if chosen else None,
        "prompt_version_by_schema": {scores.judge.scheme.name: version.digest for scores, version in chosen},
        "per_schema": per_schema,
        "prompt_versions": _versions(histories),
        "kappa_trend": next(iter(trends.values()), None),
        "kappa_trends": trends,
        "eval_cards": cards,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


def _kappa(score: Entry | None) -> float | None:
    return _rounded(score["value"]) if score and "kappa" in score["method"] else None


def _agreement(figures: Figures | None) -> Entry:
    if not figures:
        return {"kappa": None, "agreement_rate": None, "n": 0}
    rate = _rounded(figures["agreement"]["value"])
    return {"kappa": _kappa(figures["score"]), "agreement_rate": rate, "n": figures["n"]}


def _part(figures: Figures | None) -> Entry:
    given = figures or {}
    word = given.get("interpretation") or ("n/a" if given.get("n") else "no overlap")
    return _agreement(figures) | {"interpretation": word, "estimate": given.get("score")}


def _scheme_entry(found: Entry) -> Entry:
    whole, parts = found["parts"].get("all", {}), found["parts"]
    return {
        **_part(whole),
        "confusion": whole.get("confusion", {}),
        **{name: _part(parts[name]) if name in parts else None for name in ("held_out", "tuning")},
        **{name: whole.get(name, 0) for name in ("failed", "abstained", "not_run")},
        "ties": found["gold"].get("tie", 0),
        "shown_answers": found["gold"].get("shown_answers", 0),
        **{name: found[name] for name in ("in_sample", "held_out_reads", "ceiling", "current", "sample")},
    }


def disagreements(actor: Actor, scores: JudgeScores, version: Version) -> list[Entry]:
    """The disagreements that the gate allows, in corpus order. Listing held-out ones is counted and shown."""
    rows = scoring.answered(scores.outcomes(version))
    rows = rows[~rows["agrees"]]
    if not len(rows):
        return []
    scores.open_tuning_part()
    held_out, hidden = dict(rows[["item", "held_out"]].tolist()), cases.withheld(actor)
    ids = sorted(held_out.keys() - hidden)
    in_bulk = actor.member is None and len(ids) > CHUNK  # or each request by a key adds a row per item
    if in_bulk:
        gate.reveal_all(actor, cases.CHANNEL)
    listed = []
    for chunk in raw_sql.batched(ids, CHUNK):
        items = actor.project.items.defer("fields").in_bulk(chunk)
        shown = set(items) if in_bulk else gate.reveal(actor, items.values(), cases.CHANNEL)
        verdicts = predictions.for_items(version, shown)
        listed += [
            {
                "instance_id": items[pk].external_id,
                "human_label": labels.blind(version.scheme.question, answers),
                "judge_label": verdicts[pk].value,
                "judge_confidence": verdicts[pk].confidence,
                "reasoning": verdicts[pk].reasoning,
                "held_out": held_out[pk],
            }
            for pk, answers in reference.answers_to(version.scheme, sorted(shown)).items()
        ]
    if any(each["held_out"] for each in listed):
        Judge.objects.filter(pk=scores.judge.pk).update(listings=F("listings") + 1)
    if listed:  # an item that is not listed is known to agree
        reference.note_seen(scores.judge, scoring.answered(scores.outcomes(version))["item"].tolist())
    return listed


def _versions(histories: dict[str, list[Entry]]) -> list[Entry]:
    by_digest: dict[str, dict[str, Entry]] = {}
    entries = ((name, each) for name, history in histories.items() for each in history)
    for name, each in sorted(entries, key=lambda pair: pair[1]["created_at"]):
        by_digest.setdefault(each["version"], {})[name] = each
    listed = []
    for digest, schemes in by_digest.items():
        kappas = {name: _kappa(each["scores"].get("all")) for name, each in schemes.items()}
        known = [kappa for kappa in kappas.values() if kappa is not None]
        listed.append(
            {
                "prompt_version": digest,
                "schemas": list(schemes),
                "n_predictions": sum(each["verdicts"] for each in schemes.values()),
                "mean_kappa": _rounded(fmean(known)) if known else None,
                "kappa_by_schema": kappas,
            }
        )
    return listed


def _trend(name: str, history: list[Entry]) -> Entry | None:
    series = [kappa for each in history if (kappa := _kappa(each["scores"].get("all"))) is not None]
    if len(series) < 2:
        return None
    (width, height), delta = SPARKLINE, round(series[-1] - series[0], 3)
    points = [
        (round(width * step / (len(series) - 1), 1), round(height * (1 - kappa) / 2, 1))
        for step, kappa in enumerate(series)
    ]
    return {
        **{"schema": name, "series": series, "first": series[0], "last": series[-1], "delta": delta},
        "direction": "stable" if abs(delta) <= STABLE else "improving" if delta > 0 else "declining",
        "points": " ".join(f"{x},{y}" for x, y in points),
        **{"last_x": points[-1][0], "last_y": points[-1][1], "width": width, "height": height},
    }


def _card(found: Entry, version: Version) -> Entry:
    whole = found["parts"].get("all", {})
    calibration = whole.get("calibration") or {"ece": {"value": None, "n": 0}, "buckets": []}
    position = None
    if whole and version.settings["swap_order"]:  # a verdict that flips with the labels' order abstains
        position = {"flip_rate": wilson(whole["abstained"], whole["abstained"] + whole["n"]).as_dict()}
    return {
        "schema": found["scheme"],
        "prompt_version": version.digest,
        "verdict": found["verdict"],
        "sample": found["sample"],
        "concerns": found["concerns"],
        "position": position,
        "verbosity_bias": whole.get("by_length", {}),
        "agreement": _agreement(whole),
        "calibration": {
            "ece": _rounded(calibration["ece"]["value"]),
            "n": calibration["ece"]["n"],
            "buckets": calibration["buckets"],
        },
    }


class PotatoView(ProjectView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[Any, str]:
        return JSONRenderer(), JSONRenderer.media_type  # `format` and Accept are the view's to read

    def handle_exception(self, exc: Exception) -> Response:
        no_project = isinstance(exc, Http404) and not hasattr(self, "actor")
        if no_project or isinstance(
            exc, exceptions.NotAuthenticated | exceptions.AuthenticationFailed | PermissionDenied
        ):
            return Response({"error": NO_KEY}, status=403)
        reply = super().handle_exception(exc)
        reply.data = {"error": reply.data["error"]["message"]}
        return reply


class PotatoRun(PotatoView):
    @extend_schema(
        tags=["judges"],
        request=shapes.PotatoRunSerializer,
        responses={200: shapes.PotatoRanSerializer, 202: shapes.PotatoRanSerializer},
    )
    def post(self, request: Request) -> Response:
        """Run every judge over the labelled items. A run of over 20 seconds answers 202, with a `job` to follow."""
        project, sent = self.actor.project, self.checked(shapes.PotatoRunSerializer)
        rubrics = sent.get("rubrics") or {}
        all_scores = [
            JudgeScores(judge).latest(patience=SCORES_PATIENCE) for judge in _judges(project, list(rubrics))
        ]
        with transaction.atomic():
            plans = [self._plan(each, rubrics, sent.get("max_per_schema")) for each in all_scores]
            # One call answers all of a judge's criteria, with the rubric that was given last.
            plans = list({each.version.labeller_id: each for each in plans}.values())
            total = CostEstimate.total([plan.estimate() for plan in plans], spending.left_usd(project))
            cost = _cost(total, plans[-1].version)
            reply: dict[str, Any] = {"prompt_version": plans[-1].version.digest, "estimated_cost": cost}
            if total.over_budget:
                refusal = _over_budget(project, cost)
                transaction.set_rollback(True)
                return Response(refusal, status=402)
        started = [plan.start() for plan in plans]
        runs = [run for run in started if run]
        cached = [_selection(plan) for plan, run in zip(plans, started, strict=True) if not run]
        reply |= {"cached": total.already_answered} | _counts(cached)
        if not running.wait_for([run.job for run in runs]):
            follower = follow.enqueue(project, runs=[run.pk for run in runs], reply=reply)
            url = reverse("api-job", args=[project.slug, follower.pk])
            body = reply | {"job": JobSerializer(follower).data, "job_url": url}
            return Response(body, status=202, headers={"Location": url})
        try:
            return Response(_outcome([run.pk for run in runs], reply))
        except Conflict as fault:
            return Response({"error": str(fault)}, status=500)

    def _plan(self, scores: JudgeScores, rubrics: dict[str, str], limit: int | None) -> RunPlan:
        if (name := scores.judge.scheme.name) in rubrics:
            judges.revise(self.actor, scores.judge, rubric=rubrics[name])
        table = scores.labelled
        references_first = np.lexsort((table["position"], table["basis"] != reference.Basis.REFERENCE))
        return RunPlan(
            running.version_to_run(self.actor, scores), table["position"][references_first[:limit]]
        )


def _judges(project: Project, named: Sequence[str]) -> list[Judge]:
    found = list(judges.judges_of(project))
    if not found:
        raise Invalid(NO_JUDGE)
    names = [judge.scheme.name for judge in found]
    if unknown := [name for name in named if name not in names]:
        raise Invalid(f"rubrics: {unknown[0]!r} has no judge. These have: {', '.join(names)}.")
    return found


def _cost(total: CostEstimate, version: Version) -> dict[str, Any]:
    return {
        "as_of": timezone.localdate().isoformat(),
        "cost_usd": total.cost_usd,
        "input_tokens": total.input_tokens,
        "output_tokens": total.output_tokens,
        "total_tokens": total.input_tokens + total.output_tokens,
        "n_items": total.items,
        "model": version.model,
        "local": provider_named(version.provider).self_hosted,
        "priced": total.cost_usd is not None,
        "notes": list(total.notes),
    }


def _over_budget(project: Project, cost: dict[str, Any]) -> dict[str, Any]:
    cause = (
        "would cost more than is left of" if cost["priced"] else "has no known price, so it cannot be kept to"
    )
    return {
        "error": f"The run {cause} the project's budget for models.",
        "cap_usd": ModelBudget.of(project).model_usd,
        "spent_usd": spending.spent_usd(project),
        "estimate": cost,
        "ran": False,
    }


def _selection(plan: RunPlan) -> Selection:
    return Selection.at(plan.version, plan.positions, plan.version.labeller.project.item_count)


def _counts(selections: Sequence[Selection]) -> dict[str, int]:
    failed = sum(len(failures_to_retry(each, "all")) for each in selections)
    return {"judged": sum(map(len, selections)) - failed, "failed": failed}


def _outcome(run_ids: Sequence[int], reply: dict[str, Any]) -> dict[str, Any]:
    runs = list(ModelRun.objects.filter(pk__in=run_ids).select_related("job"))
    for run in runs:
        if run.job.status != Job.Status.DONE:
            raise Conflict(f'"{run.job.title}" is {run.job.status}. {run.job.message}'.strip())
    return reply | {name: reply[name] + n for name, n in _counts([Selection.of(run) for run in runs]).items()}


@job("Run the judges")
def follow(run: Run, runs: list[int], reply: dict[str, Any]) -> dict[str, Any]:
    """One job for a script to follow. Its result is the reply that a small run gives at once."""
    followed = list(run.project.jobs.filter(model_run__in=runs))
    run.progress(sum(each.done for each in followed), sum(each.total or 0 for each in followed))
    if waiting := [each for each in followed if not each.ended]:
        run.later(1, waiting[0].message)
    return _outcome(runs, reply)


class PotatoReport(PotatoView):
    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, exceptions.NotAuthenticated) and "text/html" in self.request.headers.get(
            "Accept", ""
        ):
            return redirect_to_login(self.request.get_full_path())
        return super().handle_exception(exc)

    @extend_schema(
        tags=["judges"],
        parameters=[shapes.PotatoReportQuerySerializer],
        responses=shapes.PotatoReportSerializer,
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Every judge's report. `kappa` is over all blind references, with `held_out` beside it."""
        query = self.query(shapes.PotatoReportQuerySerializer)
        chosen = self._chosen(query.get("prompt_version"))
        in_browser = "text/html" in request.headers.get("Accept", "")
        if query.get("format", "html" if in_browser else "json") == "json":
            named = {"prompt_version": query["prompt_version"]} if "prompt_version" in query else {}
            return Response(whole_report(self.actor, chosen) | named)
        request._request.actor = self.actor  # type: ignore[attr-defined]  # for the project's tabs
        context = {"sections": [self._section(*each) for each in chosen]}
        return render(request._request, "judging/alignment/all.html", context)

    def _chosen(self, digest: str | None) -> list[tuple[JudgeScores, Version]]:
        """Each judge at the version named, or else at its current one."""
        chosen = []
        for judge in judges.judges_of(self.actor.project):
            named = (version for version in judges.versions_of(judge) if version.digest == digest)
            scores = JudgeScores(judge).latest(patience=SCORES_PATIENCE)
            chosen.append((scores, next(named, None) or judges.current(judge)))
        if digest and digest not in (version.digest for _, version in chosen):
            raise Http404("No judge of this project has that version.")
        return chosen

    def _section(self, scores: JudgeScores, version: Version) -> str:
        shown = reports.figures_for(self.actor, scores, version, "all") | {
            "project": self.actor.project,
            "history": reports.history(scores),
            "cases": [],
        }
        if shown["figures"]:
            found = cases.find(self.actor, scores, version, cases.Filter()).item_ids
            shown |= {
                "cases": cases.found_cases(self.actor, scores, version, found[:ROWS_ON_PAGE]),
                "count": len(found),
            }
        return render_to_string("judging/alignment/parts/section.html", shown)
