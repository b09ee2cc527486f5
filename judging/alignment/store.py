"""Keeps a judge's gold and scores current, so that pages only read them.

They are out of date when their stamp is not the judge's. A small scheme is worked out at once. A large one
goes to a worker, which then rests in proportion to the time that it took.
"""

import time
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from django.utils import timezone

from annotation.stamps import basis_of
from judging import labellers
from judging.alignment import gold, judges, scoring
from judging.alignment.measures import OUTCOME, Figures, measure_for
from judging.inline.options import Inline
from judging.models import Version
from judging.models.alignment import GoldSet, Judge, Score
from projects import jobs
from projects.digests import digest
from projects.errors import Conflict
from projects.jobs import REST, Run, job
from projects.models import Project
from projects.templatetags.ui import estimate

INSTANT_ANSWERS = 2000
INSTANT_SECONDS = 0.25
POLL_SECONDS = 0.25
NOT_READY = "The gold is still being gathered from the answers. Try again in a moment."


@dataclass(frozen=True)
class Stored:
    """A judge's figures as last worked out. `computed_at` is None before the first time."""

    judge: Judge
    current: bool
    computed_at: datetime | None
    counts: dict[str, int]

    @property
    def split(self) -> bool:
        return bool(self.counts.get("split"))

    @cached_property
    def labelled(self) -> gold.Table:
        table = GoldSet.objects.filter(pk=self.judge.pk).values_list("table", flat=True).first()
        if table is None:
            raise Conflict(NOT_READY)
        return np.frombuffer(table, gold.LABELLED)

    @property
    def held_back(self) -> gold.Table:
        """For each labelled item, whether it is held out, or will be if it gets gold. Its verdict stays hidden."""
        return self.labelled["reserved"] & (self.split | (self.labelled["basis"] != gold.Basis.GOLD))

    def figures(self, version: Version) -> dict[str, Figures]:
        return self._of(version, "figures") or {}

    def outcomes(self, version: Version) -> gold.Table:
        return np.frombuffer(self._of(version, "table") or b"", OUTCOME)

    def _of(self, version: Version, column: str) -> Any:
        return self.judge.scores.filter(pk=version.pk).values_list(column, flat=True).first()

    def open_tuning_part(self) -> None:
        """Call before the tuning part is looked at item by item."""
        if not self.split:
            gold.keep_for_tuning(self.judge, self.labelled)


def latest(judge: Judge, *, patience: float = 0) -> Stored:
    """For pages and the API. It waits for a worker's new figures only for `patience` seconds."""
    deadline = time.monotonic() + patience
    while True:
        stamps, last = _Stamps(judge), _last(judge)
        if last and last.stamp == stamps.whole:
            return _stored(judge, last, current=True)
        if stamps.answers <= INSTANT_ANSWERS and not (last and last.seconds > INSTANT_SECONDS):
            return _compute(judge, stamps)
        ask_for_update(judge.project, judge.scheme_id, hurry=patience > 0)
        if time.monotonic() >= deadline or not jobs.worker_is_running():
            return _stored(judge, last, current=False)
        time.sleep(POLL_SECONDS)


def up_to_date(judge: Judge) -> Stored:
    """For jobs and commands: works the figures out here if they are out of date."""
    stamps, last = _Stamps(judge), _last(judge)
    return (
        _stored(judge, last, current=True) if last and last.stamp == stamps.whole else _compute(judge, stamps)
    )


def ask_for_update(project: Project, scheme_id: int, *, hurry: bool = False, delay: float = 0) -> None:
    update.nudge(project, key=f"{scheme_id}:{hurry}", delay=delay, scheme=scheme_id, hurry=hurry)


def expire(project: Project) -> None:
    """Have everything worked out again, as after answers were changed in place."""
    GoldSet.objects.filter(judge__project=project).update(stamp="")
    Score.objects.filter(judge__project=project).update(stamp="")


@job("Update a judge's figures", routine=True)
def update(run: Run, scheme: int, hurry: bool) -> None:
    judge = run.project.judges.filter(scheme=scheme).first()
    if judge is None:
        return
    last = _last(judge)
    if last and last.seconds > INSTANT_SECONDS and not (hurry or run.state):
        run.state["rested"] = True
        run.later(max(REST * last.seconds - (timezone.now() - last.computed_at).total_seconds(), 0))
    up_to_date(judge)


def was_revised(version: Version) -> bool:
    """Whether another version has had results, so that this one may have been shaped or picked by them."""
    others = version.labeller.versions.filter(scheme=version.scheme_id, answered__gt=0)
    return others.exclude(pk=version.pk).exists()


def tuned_on(version: Version) -> list[int]:
    """For jobs: the ids of the labelled items from which a judge's rubric may have been revised."""
    judge = (
        judges.judges_of(version.labeller.project)
        .filter(labeller=version.labeller, scheme=version.scheme)
        .first()
    )
    if judge is None or not was_revised(version):
        return []
    stored = up_to_date(judge)
    earlier = judge.scheme.answers.filter(created_at__lt=version.created_at).values_list("item", flat=True)
    return np.setdiff1d(np.fromiter(earlier, np.int64), stored.labelled["item"][stored.held_back]).tolist()


def _last(judge: Judge) -> GoldSet | None:
    return GoldSet.objects.filter(pk=judge.pk).defer("table").first()


def _stored(judge: Judge, last: GoldSet | None, *, current: bool) -> Stored:
    return Stored(judge, current, last.computed_at if last else None, last.counts if last else {})


class _Stamps:
    def __init__(self, judge: Judge) -> None:
        judge.refresh_from_db(fields=["opened", "split"])
        basis, self.answers = basis_of(judge.scheme)
        basis.append(judge.opened)
        versions = judge.labeller.versions.filter(scheme=judge.scheme).values_list("id", "stamp", "answered")
        revised = sum(answered > 0 for _, _, answered in versions) > 1
        self.by_version = {pk: digest([basis, stamp, revised]) for pk, stamp, _ in versions if stamp}
        self.whole = digest([basis, self.by_version])


def _compute(judge: Judge, stamps: _Stamps) -> Stored:
    began, found = time.thread_time(), gold.read(judge)
    if found.split and not judge.split:
        judge.split = True
        Judge.objects.filter(pk=judge.pk).update(split=True)
    known = dict(judge.scores.values_list("version", "stamp"))
    outdated = [pk for pk, stamp in stamps.by_version.items() if known.get(pk) != stamp]
    for version in judge.labeller.versions.filter(pk__in=outdated):
        version.scheme = judge.scheme
        _save_score(judge, version, scoring.score(version, found), stamps.by_version[version.pk])
    facts = {"stamp": stamps.whole, "seconds": time.thread_time() - began, "computed_at": timezone.now()}
    saved, _ = GoldSet.objects.update_or_create(
        judge=judge, defaults={**facts, "counts": found.counts, "table": found.table.tobytes()}
    )
    return _stored(judge, saved, current=True)


def _save_score(judge: Judge, version: Version, scored: scoring.Scored, stamp: str) -> None:
    part = scoring.leading_part(scored.figures, revised=was_revised(version))
    lead, title = scored.figures[part]["score"], measure_for(judge.scheme.question).title
    against = "held-out blind answers" if part == "held_out" else "blind answers"
    fields = {
        "judge": judge,
        "stamp": stamp,
        "note": "" if lead["value"] is None else f"{title} against {against}: {estimate(lead)}",
        "headlines": {name: figures["score"] for name, figures in scored.figures.items()},
        "figures": scored.figures,
        "table": scored.table.tobytes(),
    }
    inline = judge.scheme_id in Inline.of(judge.project).schemes
    if inline and part == "held_out" and version == labellers.last_chosen(judge.labeller, judge.scheme):
        fields["held_out_read"] = True
    Score.objects.update_or_create(version=version, defaults=fields)
