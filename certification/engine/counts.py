"""The engine's counts of labels, requests and calls, which each pass keeps current for the pages to read."""

import hashlib
import time
from collections import Counter
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
import orjson
from django.db.models import Count, Sum

from annotation import ledger
from annotation.labels import counted_in
from annotation.models import Answer, Request
from certification import delivered
from certification.cohorts import budget, people
from certification.cohorts.cohort import NO_TIER
from certification.models import EngineState
from certification.streams.status import delivering
from judging import spending
from projects.models import Project, Scheme
from projects.reports import SUMMARY, Parts, StoredReport, basis_of, count_and_last

QUICK_SECONDS = 0.05


class EngineCounts(StoredReport[EngineState]):
    """The engine's counts of labels and requests, as a stored report that each pass keeps current."""

    kind = "tally"
    instant_size = 0
    clock = staticmethod(time.monotonic)  # the database does most of its work
    exact = False

    def refresh(self, *, exact: bool) -> float:
        """Update the counts. Returns the seconds after which to try again, if that was put off.

        It is never put off when an outcome has changed: a new status must not stand beside the old counts.
        """
        before, self.exact = self.subject.tally, exact
        if exact and not before.get("call_log_digest"):
            self.expire()
        urgent = exact or before.get("outcomes") != self._outcomes
        return self.catch_up(rest_above=inf if urgent else QUICK_SECONDS)

    def facts(self) -> tuple[Any, int]:
        waiting = count_and_last(ledger.requests_for(self.project, budget.PURPOSES, Request.Status.OPEN))
        return [self._outcomes, self.subject.answers, waiting, self._calls], self.project.item_count

    def build(self) -> Parts:
        project = self.project
        self.subject.tally = {
            "schemes": {
                str(each.pk): _label_counts(each, project.item_count) for each in project.schemes.all()
            },
            "requests": _requests(project),
            "call_log_digest": self._call_log_digest(),
            "outcomes": self._outcomes,
            "calls": self._calls,
        }
        return {SUMMARY: self.subject.tally}

    @cached_property
    def _outcomes(self) -> str:
        project = self.project
        studies = list(project.studies.values_list("pk", "stop", "active", "phase", "certificate"))
        # A scheme's contracts decide whether its streams deliver their labels.
        schemes = project.schemes.order_by("pk", "streams__pk", "contracts__pk").values_list(
            "pk", "codebook_version", "streams__end", "streams__released", "contracts__pk"
        )
        return basis_of([studies, list(schemes), project.item_count, project.exclusions])

    @cached_property
    def _calls(self) -> int:
        return self.project.spending.aggregate(calls=Sum("calls", default=0))["calls"]

    def _call_log_digest(self) -> str | None:
        """The SHA-256 of the log as `potato label calls` prints it. None while a run is adding to it."""
        before = self.subject.tally
        if before.get("call_log_digest") and before["calls"] == self._calls:
            return str(before["call_log_digest"])
        if not self.exact and self.project.model_runs.filter(job__ended_at=None).exists():
            return None
        hashed = hashlib.sha256()
        for row in spending.call_log(self.project):
            hashed.update(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
        return hashed.hexdigest()


def _label_counts(scheme: Scheme, items: int) -> dict[str, Any]:
    """One scheme's labels, counted as in the bundle: a tie leaves an item with no label, not even the machine's."""
    labels, (hidden, undecided) = people.Labels.of(scheme, 0, items), delivered.voided(scheme, 0, items)
    gone = people.withdrawn(scheme.project, 0, items)
    asked = ~(hidden | undecided | gone)
    counts = Counter(
        {
            f"human:{delivered.ACCEPTED}": int((labels.labelled & ~labels.decided & asked).sum()),
            f"adjudicated:{delivered.ACCEPTED}": int((labels.decided & asked).sum()),
            f"none:{delivered.NOT_ASKED}": int(hidden.sum()),
            f"none:{delivered.WITHDRAWN}": int(gone.sum()),
        }
    )
    by_study, by_version, machines = {}, Counter[str](), asked & (labels.answers == 0)
    for stream in (each for each in delivering(scheme.project) if each.scheme == scheme):
        own = stream.arrivals.filter(accepted=True, sampled=False, position__lt=min(stream.drawn, items))
        positions = np.fromiter(own.values_list("position", flat=True), np.int64)
        released = positions[machines[positions]] < stream.released[0]
        counts.update({"auto:released": int(released.sum()), "auto:provisional": int((~released).sum())})
        machines[positions] = False  # these take the place of a deleted contract's revoked labels
    for holding in delivered.certificates_of(scheme):
        kept = holding.tiers[(holding.tiers != NO_TIER) & machines[holding.study.start : holding.study.stop]]
        counts[f"auto:{holding.status}"] += len(kept)
        if holding.status in delivered.DELIVERED:
            by_study[str(holding.study.pk)] = len(kept)
            for tier, pinned in enumerate(holding.certificate.look.pins["cascade"]):
                by_version[pinned["version"]] += int((kept == tier).sum())
    counts[f"none:{delivered.PENDING}"] = items - counts.total()
    earlier = people.within(Answer.objects.filter(scheme=scheme).exclude(meaning=scheme.meaning), 0, items)
    return {
        "items": items,
        "delivered": dict(+counts),
        "accepted_by_study": by_study,
        "accepted_by_source_version": dict(+by_version),
        "multi_rater_items": int((labels.answers > 1).sum()),
        "tied": int(((labels.tied & asked) | undecided).sum()),
        "earlier_meaning": counted_in(earlier).values("item").distinct().count(),
    }


def _requests(project: Project) -> dict[str, dict[str, int]]:
    """The engine's requests, by purpose and status."""
    rows = ledger.requests_for(project, budget.PURPOSES, *Request.Status.values).values_list(
        "purpose", "status"
    )
    found: dict[str, dict[str, int]] = {}
    for purpose, state, requests in rows.annotate(Count("id")).order_by():
        found.setdefault(purpose, {})[state] = requests
    return found
