"""Counts of labels and requests. They grow with the project, so they are taken less often the longer they take.

Unlike a stored report, they are taken within the engine's pass, and at once when an outcome changes: a status must
never stand beside the counts of the one before.
"""

import hashlib
import time
from collections import Counter
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from django.db.models import Count, Max, QuerySet, Sum, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from annotation import ledger
from annotation.models import Answer, Request
from certification import delivered
from certification.engine import budget, waking
from certification.kinds.base import NO_TIER
from certification.models import EngineState
from certification.plain import plain
from judging import spending
from projects.models import Project, Scheme
from projects.reports import rest_left
from projects.schemes import Question

QUICK_SECONDS = 0.05


def refresh(state: EngineState, *, exact: bool) -> None:
    project, before, began = state.project, state.tally, time.monotonic()
    stamp = _stamp(project)
    if before.get("stamp") == stamp and (before["call_log_digest"] or not exact):
        return
    same_outcomes = before.get("stamp", [None])[0] == stamp[0]
    slow = not exact and same_outcomes and before["seconds"] > QUICK_SECONDS
    if slow and (rest := rest_left(before["seconds"], datetime.fromisoformat(before["at"]))):
        waking.wake(project, delay=rest)
        return
    state.tally = {
        "stamp": stamp,
        "schemes": {str(scheme.pk): _labels(scheme, project.item_count) for scheme in project.schemes.all()},
        "requests": _requests(project),
        "call_log_digest": _call_log_digest(project, before, stamp, exact),
    }
    state.tally |= {"seconds": time.monotonic() - began, "at": timezone.now().isoformat()}


def _stamp(project: Project) -> list[Any]:
    outcomes = list(project.studies.values_list("pk", "active", "status", "certificate"))
    schemes = list(project.schemes.values_list("pk", flat=True))
    newest = [rows.aggregate(last=Max("id"))["last"] for rows in (Answer.objects, Request.objects)]
    waiting = budget.asked(project, budget.PURPOSES, Request.Status.OPEN).count()
    calls = project.spending.aggregate(calls=Sum("calls", default=0))["calls"]
    return plain([[outcomes, schemes, project.item_count], newest, waiting, calls])


def _labels(scheme: Scheme, items: int) -> dict[str, Any]:
    """As the bundle counts them: people who are tied leave an item with no label, not even the machine's."""
    standing = Answer.objects.standing().filter(scheme=scheme, item__position__lt=items)
    people = np.bincount(_positions(standing), minlength=items)
    decided, labelled = _positions(standing.decisions()), people > 0
    tied: Any = np.setdiff1d(_tied(scheme.question, standing.labels()), decided) if (people > 1).any() else []
    labelled[tied] = False
    by_people = {"human": int(labelled.sum()) - len(decided), "adjudicated": len(decided)}
    counts = Counter({f"{origin}:{delivered.ACCEPTED}": n for origin, n in by_people.items()})
    by_study, with_people, by_version = {}, {}, Counter[str]()
    for holding in delivered.holdings(scheme):
        batch, tiers = holding.study.batch, holding.certificate.arrays["tier"]
        kept = tiers[(tiers != NO_TIER) & (people[batch.start : batch.stop] == 0)]
        counts[f"auto:{holding.status}"] += len(kept)
        if holding.status in delivered.DELIVERED:
            by_study[str(holding.study.pk)] = len(kept)
            with_people[str(holding.study.pk)] = len(kept) + np.count_nonzero(
                labelled[batch.start : batch.stop]
            )
            for tier, pinned in enumerate(holding.certificate.look.pins["cascade"]):
                by_version[pinned["version"]] += int((kept == tier).sum())
    counts[f"none:{delivered.PENDING}"] = items - counts.total()
    return {
        "delivered": dict(+counts),
        "accepted_by_study": by_study,
        "delivered_by_study": plain(with_people),
        "accepted_by_source_version": dict(+by_version),
        "multi_rater_items": int((people > 1).sum()),
        "tied": len(tied),
    }


def _positions(answers: QuerySet[Answer]) -> np.ndarray:
    return np.fromiter(answers.values_list("item__position", flat=True), np.int64)


def _tied(question: Question, labels: QuerySet[Answer]) -> np.ndarray:
    """The positions of the items whose answers amount to no label."""

    @lru_cache(10_000)
    def is_tie(votes: tuple[str, ...]) -> bool:
        return (
            len(set(votes)) > 1
            and question.consensus([question.read(orjson.loads(each)) for each in votes]) is None
        )

    rows = labels.order_by("item__position", "id").values_list("item__position", Cast("stored", TextField()))
    by_item = groupby(rows.iterator(), itemgetter(0))
    return np.fromiter(
        (at for at, votes in by_item if is_tie(tuple(stored for _, stored in votes))), np.int64
    )


def _requests(project: Project) -> dict[str, dict[str, int]]:
    """The engine's requests, by purpose and status."""
    purposes = {ledger.PRIORITY[purpose]: purpose.value for purpose in budget.PURPOSES}
    rows = budget.asked(project, budget.PURPOSES, *Request.Status.values).values_list("priority", "status")
    found: dict[str, dict[str, int]] = {}
    for priority, status, requests in rows.annotate(Count("id")).order_by():
        found.setdefault(purposes[priority], {})[status] = requests
    return found


def _call_log_digest(project: Project, before: dict[str, Any], stamp: list[Any], exact: bool) -> str | None:
    """The SHA-256 of the log as `potato label calls` prints it. None while a run is adding to it."""
    if before.get("call_log_digest") and before["stamp"][-1] == stamp[-1]:
        return str(before["call_log_digest"])
    if not exact and project.model_runs.filter(job__ended_at=None).exists():
        return None
    hashed = hashlib.sha256()
    for row in spending.call_log(project):
        hashed.update(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return hashed.hexdigest()
