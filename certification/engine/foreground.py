"""Runs the engine in a command's own process: labellers first, then passes until it has to wait for people."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from certification import terms
from certification.engine.jobs import pass_now
from certification.kinds import KINDS
from certification.models import Status, Summary
from certification.options import Engine
from judging import labellers, predictions, runs, spending
from judging.asking.replies import unquoted
from judging.kinds import kind_named
from judging.models import ModelRun, Version
from judging.runs.selection import Selection
from projects import jobs
from projects.jobs.running import Watcher
from projects.models import Job, Project
from projects.words import count


@dataclass
class ForegroundEngine:
    project: Project
    watch: Watcher | None = None
    budget_usd: float | None = None
    batch: bool | None = None  # for the first labellers; None follows the project
    wants_batches: Callable[[str], bool] | None = None  # is told both prices where nobody has chosen
    ticks: int = 0
    failures: list[str] = field(default_factory=list)  # labellers that could not finish
    stops: list[str] = field(default_factory=list)  # runs that ended at a budget

    def __post_init__(self) -> None:
        self._spent_before = spending.spent_usd(self.project)

    def predict(self, max_items: int | None) -> None:
        """Run each cascade's first labeller, asking again where its server had failed."""
        for version in self._first_tiers():
            positions = None
            if max_items is not None:
                positions = np.flatnonzero(predictions.load(version).status == predictions.NOT_CALLED)[
                    :max_items
                ]
            batch = self.batch
            if batch is None and self.wants_batches:
                offer = runs.batch_offer(version.labeller, version.scheme, positions)
                batch = self.wants_batches(offer) if offer else None
            self._run(version, positions, batch)

    def advance(self, max_ticks: int, *, until_met: bool) -> None:
        while self.ticks < max_ticks:
            self.ticks += 1
            pass_now(self.project, watch=self.watch)
            if self.failures or self.stops:
                return
            if awaited := self._awaited():
                for run in awaited:
                    self._run(run.version, Selection.of(run).positions, run.batch)
            elif until_met and self._people_may_be_labelling():
                time.sleep(Engine.of(self.project).planner_interval)
            else:
                return

    def _first_tiers(self) -> list[Version]:
        found = []
        for scheme in self.project.schemes.all():
            own = list(scheme.contracts.all())
            cascades = [terms.cascade_of(each) for each in own if KINDS[each.kind].reads_all]
            if not self.project.contracts.exists():
                cascades = [[each.name for each in terms.default_cascade(self.project, scheme)]]
            for labeller in self.project.labellers.filter(name__in=[names[0] for names in cascades if names]):
                if not kind_named(labeller.kind).learns and scheme in labellers.schemes_of(labeller):
                    found.append(labellers.current_version(labeller, scheme))
        return found

    def _awaited(self) -> list[ModelRun]:
        reports = self.project.studies.filter(active=True).values_list("report", flat=True)
        return list(self.project.model_runs.filter(pk__in=[report.get("run") for report in reports]))

    def _people_may_be_labelling(self) -> bool:
        return (
            jobs.worker_is_running()
            and Summary.objects.filter(scheme__project=self.project, status=Status.INSUFFICIENT).exists()
        )

    def _run(self, version: Version, positions: np.ndarray | range | None, batch: bool | None) -> None:
        spent = spending.spent_usd(self.project) - self._spent_before
        max_usd = None if self.budget_usd is None else max(0.0, self.budget_usd - spent)
        if run := runs.start(version, positions=positions, max_usd=max_usd, batch=batch):
            # A run that the engine started has no cap.
            ModelRun.objects.filter(pk=run.pk, max_usd=None).update(max_usd=max_usd)
            job = jobs.run_now(run.job, self.watch)
            if job.status != Job.Status.DONE:
                at_budget = ModelRun.objects.filter(pk=run.pk, hold=ModelRun.Hold.BUDGET).exists()
                (self.stops if at_budget else self.failures).append(f"{version.labeller.name}: {job.message}")
                return
        version.refresh_from_db()
        failures = version.predictions.filter(status=predictions.ERROR)
        if version.failed and (
            example := failures.filter(**{"retryable": True} if version.answered else {}).first()
        ):
            self.failures.append(
                f"{version.labeller.name} failed on {count(version.failed, 'item')}: {unquoted(example.error)}"
            )
