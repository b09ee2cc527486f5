"""A project's progress, for the Overview tab and the API."""

import math
import statistics
from array import array
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.db.models.functions import TruncDate
from django.utils import timezone

from annotation import gate
from annotation.models import Answer, Purpose, Request
from annotation.options import Assignment
from annotation.progress import Progress
from annotation.review import cases
from projects.access import Actor
from projects.models import Member, Project, Scheme
from projects.reports import SUMMARY, Parts, StoredReport, count_and_last

DAYS = 28
WEEK = 7
NO_WORK: dict[str, Any] = {
    "labels": 0,
    "skips": 0,
    "last": None,
    "days": {},
    "timed": 0,
    "median_seconds": None,
}


class ProgressReport(StoredReport[Project]):
    kind = "progress"
    instant_size = 3000

    def facts(self) -> tuple[Any, int]:
        project = self.project
        answers, skips, seals = (
            count_and_last(rows)
            for rows in (
                _answers(project),
                project.requests.filter(status=Request.Status.SKIPPED),
                project.seals.all(),
            )
        )
        meanings = list(project.schemes.values_list("pk", "meaning"))
        today = str(timezone.localdate())
        return [answers, skips, seals, meanings, project.withdrawn_count, today], answers[0] + skips[0]

    def build(self) -> Parts:
        standing, schemes = _answers(self.project).standing(), self.project.schemes.all()
        summary = {
            "items_labelled": standing.values("item").distinct().count(),
            "items_decided": standing.filter(purpose=Purpose.REVIEW).values("item").distinct().count(),
            "people": _count_people(self.project),
            "schemes": {str(each.pk): _stored_counts(each) for each in schemes if each.question.has_classes},
        }
        return {SUMMARY: summary}


def _answers(project: Project) -> Any:
    return Answer.objects.filter(scheme__in=list(project.schemes.values_list("pk", flat=True)))


def _count_people(project: Project) -> list[dict[str, Any]]:
    work = project.requests.exclude(purpose__in=[Purpose.GOLD, Purpose.PILOT]).exclude(member=None)
    work = work.exclude(item__in=project.withdrawn())  # their answers have left with them
    done, since = Q(status=Request.Status.DONE), timezone.now() - timedelta(days=DAYS)
    totals = work.values("member").annotate(
        labels=Count("item", filter=done, distinct=True),
        skips=Count("id", filter=Q(status=Request.Status.SKIPPED)),
        last=Max("closed_at", filter=~Q(purpose=Purpose.IMPORTED)),
    )
    days: dict[int, dict[str, int]] = defaultdict(dict)
    recent = work.filter(done, closed_at__gte=since).exclude(purpose=Purpose.IMPORTED)
    for member, day, count in (
        recent.annotate(day=TruncDate("closed_at"))
        .values_list("member", "day")
        .annotate(n=Count("item", distinct=True))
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
    """Counts of labels by id, so that a rename or a merge shows at once. Each choice and each span counts."""
    question, counts = scheme.question, Counter[str]()
    alike = (
        scheme.answers.labels()
        .present()
        .filter(item__seals=None)
        .values_list("stored")
        .annotate(n=Count("id"))
    )
    for stored, answers in alike.iterator():
        for name in question.labels_in(question.read(stored)):
            counts[name] += answers
    return [(question.label_set.by_name[name].id, count) for name, count in counts.items()]


def progress(actor: Actor) -> dict[str, Any] | None:
    """The progress figures for the Overview tab and the API. None until they have first been counted."""
    project, stored = actor.project, ProgressReport(actor.project).latest()
    if (counted := stored.part()) is None:
        return None
    today = timezone.localdate()
    days = [today - timedelta(days=back) for back in reversed(range(DAYS))]
    people = _people(actor, counted, days)
    by_day = [sum(person["by_day"][place] for person in people) for place in range(len(days))]
    labels = sum(person["labels"] for person in people)
    goal = Progress(project, None, 0, labels).team_goal
    label_counts = _label_counts(actor, counted)
    withheld = [name for name in label_counts if not gate.open_totals(actor, actor.scheme(name), stored)]
    return {
        "counted_at": stored.computed_at,
        "current": stored.current,
        "items": project.size,
        "items_labelled": counted["items_labelled"],
        "items_decided": counted["items_decided"],
        "labels": labels,
        "labels_wanted": goal,
        **_forecast(project, max(0, (goal or 0) - labels), people),
        "waiting_for_review": cases.waiting(actor).count(),
        "open_flags": cases.flags(actor).count(),
        "days": days,
        "by_day": by_day,
        "people": people,
        "label_counts": {name: counts for name, counts in label_counts.items() if name not in withheld},
        "withheld_label_counts": withheld,
    }


def _people(actor: Actor, counted: dict[str, Any], days: list[date]) -> list[dict[str, Any]]:
    rows = {row["member"]: row for row in counted["people"]}

    def person(member: Member) -> dict[str, Any]:
        row = rows.get(member.pk, NO_WORK)
        return {
            "member": member.pk,
            "name": member.name,
            **{key: row[key] for key in ("labels", "skips", "timed", "median_seconds")},
            "last_active": row["last"] and datetime.fromisoformat(row["last"]),
            "by_day": [row["days"].get(day.isoformat(), 0) for day in days],
        }

    listed = (
        member for member in actor.project.members.order_by("name") if member.active or member.pk in rows
    )
    return sorted(map(person, listed), key=lambda row: -row["labels"])


def _forecast(project: Project, labels_left: int, people: list[dict[str, Any]]) -> dict[str, int | None]:
    """The days left, or else the labels that the present team cannot give. A quota is at most every item, once."""
    options, done = Assignment.of(project), {row["member"]: row["labels"] for row in people}
    room = {}
    for member in project.members.filter(active=True, pk__in=done):
        quota = options.quota(member)
        most = project.size if quota is None else min(quota, project.size)
        room[member.pk] = max(0, most - done[member.pk])
    beyond = max(0, labels_left - sum(room.values()))
    weeks = [row["by_day"][-WEEK:] for row in people if room.get(row["member"])]
    week = [sum(day) for day in zip(*weeks, strict=True)]
    return {"days_left": None if beyond else _days_left(labels_left, week), "labels_beyond_quotas": beyond}


def _days_left(labels_left: int, week: list[int]) -> int | None:
    """A rough estimate of the days left, at the pace since work began in the last week."""
    if not labels_left or not any(week):
        return None
    worked = len(week) - next(place for place, count in enumerate(week) if count)
    return math.ceil(labels_left * worked / sum(week))


def _label_counts(actor: Actor, counted: dict[str, Any]) -> dict[str, dict[str, int]]:
    found = {}
    for scheme in actor.schemes:
        counts: Counter[str] = Counter()
        for label, count in counted["schemes"].get(str(scheme.pk), ()):
            if known := scheme.question.label_set.by_id.get(label):
                counts[known.name] += count
        if counts:
            found[scheme.name] = dict(counts.most_common())
    return found
