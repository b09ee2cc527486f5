"""Keeps each scheme's reports current, at no cost to saving a label.

A report is out of date when its stamp is not the scheme's. The worker checks every minute, and so does any
reader. After a report that took t seconds, the next waits `REST` times t.
"""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from annotation import signals, stamps
from annotation.agreement.options import AgreementOptions
from annotation.models.reports import Report
from annotation.options import Suggestions
from projects.digests import digest
from projects.jobs import REST, Run, job
from projects.models import Project, Scheme

Topic = Literal["agreement", "anchoring"]
Parts = dict[str, Any]

# Named, not imported, so that numpy loads only when there is something to work out.
BUILDERS: dict[Topic, str] = {
    "agreement": "annotation.agreement.building.build",
    "anchoring": "annotation.anchoring.building.build",
}
SUMMARY = "summary"  # the part that every topic has
# A scheme this small is quicker to measure at once than to hand to a worker.
INSTANT_ANSWERS = 300
INSTANT_SECONDS = 0.25


@dataclass(frozen=True)
class Stored:
    """A topic's figures as last worked out. `computed_at` is None before the first time."""

    scheme: Scheme
    topic: Topic
    current: bool
    computed_at: datetime | None

    def part(self, name: str) -> Any:
        found = self.scheme.reports.filter(topic=self.topic, part=name)
        return found.values_list("body", flat=True).first()

    def status(self) -> dict[str, Any]:
        return {"current": self.current, "computed_at": self.computed_at}


def latest(scheme: Scheme, topic: Topic, *, instant: bool = True) -> Stored:
    """For pages and the API: never slow. Asks a worker for new figures where these are out of date."""
    stamp, answers = _stamp(scheme)
    last = scheme.reports.filter(topic=topic, part=SUMMARY).defer("body").first()
    if last and last.stamp == stamp:
        return Stored(scheme, topic, True, last.computed_at)
    cost = last.seconds if last else 0
    if instant and answers <= INSTANT_ANSWERS and cost <= INSTANT_SECONDS:
        return _compute(scheme, topic, stamp)
    rested = (timezone.now() - last.computed_at).total_seconds() if last else 0
    if answers or instant:
        delay = max(REST * cost - rested, 0)
        update.nudge(
            scheme.project,
            key=f"{scheme.pk}:{topic}",
            lock="reports",
            delay=delay,
            scheme=scheme.pk,
            topic=topic,
        )
    return Stored(scheme, topic, False, last.computed_at if last else None)


def up_to_date(scheme: Scheme, topic: Topic) -> Stored:
    """For jobs and commands: works the figures out here if they are out of date."""
    stamp = _stamp(scheme)[0]
    last = scheme.reports.filter(topic=topic, part=SUMMARY, stamp=stamp).defer("body").first()
    return Stored(scheme, topic, True, last.computed_at) if last else _compute(scheme, topic, stamp)


def keep_current(project: Project) -> None:
    for scheme in project.schemes.all():
        for topic in BUILDERS:
            latest(scheme, topic, instant=False)


def expire(project: Project) -> None:
    """Have the figures worked out again with no rest, as after answers were changed in place."""
    Report.objects.filter(scheme__project=project, part=SUMMARY).update(stamp="", seconds=0)
    signals.rewritten.send(Report, project=project)


@job("Update agreement figures", routine=True)
def update(run: Run, scheme: int, topic: Topic) -> None:
    if found := run.project.schemes.filter(pk=scheme).first():
        up_to_date(found, topic)


def _stamp(scheme: Scheme) -> tuple[str, int]:
    project, (basis, answers) = scheme.project, stamps.basis_of(scheme)
    settings = [project.settings.get(each.section) for each in (AgreementOptions, Suggestions)]
    return digest([basis, project.item_count, settings]), answers


def _compute(scheme: Scheme, topic: Topic, stamp: str) -> Stored:
    build = import_string(BUILDERS[topic])
    began = time.perf_counter()
    parts: Parts = build(scheme)
    same = {"stamp": stamp, "seconds": time.perf_counter() - began, "computed_at": timezone.now()}
    rows = [Report(scheme=scheme, topic=topic, part=name, body=body, **same) for name, body in parts.items()]
    with transaction.atomic():
        if Scheme.objects.filter(pk=scheme.pk).select_for_update(no_key=True).first():
            scheme.reports.filter(topic=topic).delete()
            Report.objects.bulk_create(rows)
    return Stored(scheme, topic, True, rows[0].computed_at)


def with_names(project: Project, figures: Any) -> Any:
    """Put people's present names in place of their ids."""
    names = dict(project.members.values_list("id", "name"))

    def named(part: Any) -> Any:
        if isinstance(part, list):
            return [named(each) for each in part] if part and isinstance(part[0], dict) else part
        if not isinstance(part, dict) or "method" in part:
            return part
        return {
            key: names.get(value, "") if key in ("person", "a", "b") else named(value)
            for key, value in part.items()
        }

    return named(figures)
