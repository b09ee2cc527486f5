"""Progress and pace. A small project is counted when asked; a large one by a worker, who stores the result."""

import statistics
import time
from array import array
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.db.models.functions import TruncDate
from django.utils import timezone

from annotation.models import Answer, Purpose, Request
from annotation.models.progress import Tally
from projects.jobs import REST, Run, job
from projects.models import Project, Scheme

DAYS = 28
INSTANT_ANSWERS = 3000
FRESH_SECONDS = 15


def latest(project: Project) -> Tally | None:
    """Never slow. None until a large project has been counted once."""
    if all(
        rows.values("pk")[:INSTANT_ANSWERS].count() < INSTANT_ANSWERS
        for rows in (_answers(project), project.requests)
    ):
        return _count(project)
    stored = Tally.objects.filter(project=project).first()
    if stored is None or is_stale(stored):
        recount.nudge(project)
    return stored


def is_stale(tally: Tally) -> bool:
    return timezone.now() - tally.counted_at > timedelta(seconds=max(FRESH_SECONDS, REST * tally.seconds))


@job("Count progress", routine=True)
def recount(run: Run) -> None:
    tally = _count(run.project)
    with run.step():
        tally.save()


def _answers(project: Project) -> Any:
    return Answer.objects.filter(scheme__in=list(project.schemes.values_list("pk", flat=True)))


def _count(project: Project) -> Tally:
    began, answers = time.perf_counter(), _answers(project)
    standing = answers.standing()
    body = {
        "items_labelled": standing.values("item").distinct().count(),
        "items_decided": standing.filter(purpose=Purpose.REVIEW).values("item").distinct().count(),
        "people": _people(project),
        "schemes": {
            str(scheme.pk): _stored_counts(scheme)
            for scheme in project.schemes.all()
            if scheme.question.categories
        },
    }
    return Tally(project=project, counted_at=timezone.now(), seconds=time.perf_counter() - began, body=body)


def _people(project: Project) -> list[dict[str, Any]]:
    work = project.requests.exclude(purpose=Purpose.GOLD).exclude(member=None)
    done, since = Q(status=Request.Status.DONE), timezone.now() - timedelta(days=DAYS)
    totals = work.values("member").annotate(
        labels=Count("id", filter=done),
        skips=Count("id", filter=Q(status=Request.Status.SKIPPED)),
        last=Max("closed_at", filter=~Q(purpose=Purpose.IMPORTED)),
    )
    days: dict[int, dict[str, int]] = defaultdict(dict)
    recent = work.filter(done, closed_at__gte=since).exclude(purpose=Purpose.IMPORTED)
    for member, day, count in (
        recent.annotate(day=TruncDate("closed_at")).values_list("member", "day").annotate(n=Count("id"))
    ):
        days[member][day.isoformat()] = count
    seconds: dict[int, array[float]] = defaultdict(lambda: array("d"))
    timed = (
        _answers(project).filter(created_at__gte=since).exclude(seconds=None).exclude(purpose=Purpose.GOLD)
    )
    for member, _, taken in timed.values_list("member", "request").annotate(Min("seconds")).iterator():
        seconds[member].append(taken)
    return [
        {
            **row,
            "last": row["last"] and row["last"].isoformat(),
            "days": days[row["member"]],
            "timed": len(times := seconds[row["member"]]),
            "median_seconds": statistics.median(times) if times else None,
        }
        for row in totals
    ]


def _stored_counts(scheme: Scheme) -> list[tuple[int, int]]:
    """By label id, so that a rename or a merge shows at once."""
    return list(
        scheme.answers.labels().filter(item__seals=None).values_list("stored").annotate(n=Count("id"))
    )
