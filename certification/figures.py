"""A contract's results as immutable values, each with its population. Sentences are made from them when read."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from certification.models import Phase, Status
from projects.digests import digest
from projects.words import project_items

Terms = dict[str, Any]
Result = dict[str, Any]

ID_LENGTH = 16


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Population(Frozen):
    """The items from position `start` up to, but without, `stop`, of a project that has had `items`.

    It leaves out `withdrawn` of them, which keep their positions. It includes `since`, which were withdrawn after
    its sample was drawn.
    """

    start: int
    stop: int
    items: int
    # Written only where there are any, so that earlier bundles verify.
    withdrawn: int = Field(0, exclude_if=lambda withdrawn: not withdrawn)
    since: int = Field(0, exclude_if=lambda since: not since)

    @classmethod
    def project(cls, items: int, parts: Sequence["Population"] = ()) -> "Population":
        withdrawn, since = sum(each.withdrawn for each in parts), sum(each.since for each in parts)
        return cls(start=0, stop=items, items=items, withdrawn=withdrawn, since=since)

    @property
    def size(self) -> int:
        return self.stop - self.start - self.withdrawn

    @property
    def whole(self) -> bool:
        return self.stop - self.start == self.items

    def __str__(self) -> str:
        if self.whole:
            return project_items(self.size - self.since, self.since)
        if self.stop - self.start == 1:
            return f"item {self.stop:,}"
        return f"items {self.start + 1:,} to {self.stop:,}"

    def about(self, sentence: str) -> str:
        """The sentence, prefixed with the population's name unless that is the whole project."""
        return sentence if self.whole else f"{str(self).capitalize()}: {sentence}"


class Tested(Frozen):
    """One look's result."""

    terms: Terms
    look: int
    alpha: float | None
    n: int  # the items in its sample
    passed: bool
    result: Result


class Overruled(Frozen):
    """Reviewers' decisions that differ from a look's blind answers, and the look's result on those decisions."""

    items: int
    against_model: int
    instead: Tested


class Keeping(Frozen):
    """Whether a passed look's promise holds for the labels that an export gives now."""

    lacking: int = 0  # labels that people must still give, for a promise about all delivered labels
    replaced: int = 0  # accepted labels replaced outside a random sample, if that voids the promise
    margin: bool = False  # the promise holds only with the next look's level added

    @property
    def holds(self) -> bool:
        return not (self.lacking or self.replaced)


class OpenSample(Frozen):
    """How far the labelling of a sample has got."""

    id: int
    purpose: str
    labels: int
    done: int
    can_end: bool
    round: int  # among its study's samples with this purpose
    most_items: int = 0  # if it may yet grow by stages, the size of the last


class AuditReading(Frozen):
    result: Result | None  # None before the first instalment is settled
    due: int


class Report(Frozen):
    """Where a study stood at the last pass that visited it."""

    reason: str = ""  # why the study waits, or has lapsed
    advice: str = ""
    idle: bool = False  # it will draw nothing more unless somebody changes something
    can_retest: bool = False
    run: int | None = None
    failed_source: str | None = None
    missing_source: int | None = None
    budget_needed: int | None = None
    cascade: list[dict[str, Any]] = []
    outdated: bool = False  # its open look tests versions that are no longer current
    stricter_terms: Terms | None = None  # those of its open look, if the contract has been loosened since
    sample: OpenSample | None = None
    labels_needed: int | None = None
    look: int | None = None
    alpha: float | None = None
    n_cert: int = 0
    n_dev: int = 0
    chance: float | None = None
    expected: int | None = None
    forecast: Result | None = None  # of what its open look will give
    certificate_id: str | None = None
    meaning: str = ""  # the scheme's `prompt_meaning` at that pass
    simulated: bool = False
    tested: Tested | None = None  # the look behind its certificate
    failed: Tested | None = None  # the last look that failed, while another is planned
    keeping: Keeping = Keeping()
    overruled: Overruled | None = None
    audit: AuditReading | None = None
    withdrawn: int = 0  # of its items
    withdrawn_since: int = 0  # of those, after its look was frozen
    labels_withdrawn: int = 0  # of those again, the ones whose labels the look accepted
    looks_withdrawn: int = 0  # the looks at its items, once all of those are withdrawn
    spent: list[int] = []  # the looks that rested on work which has been rejected since


class Part(Report):
    """One cohort's share of a figure."""

    population: Population
    phase: Phase
    accepted: int = 0  # its machine labels that an export gives now

    @property
    def status(self) -> Status:
        return self.phase.status

    @property
    def result(self) -> Result:
        return self.tested.result if self.tested else {}


class Figure(Frozen):
    """One contract's results for the whole project. The parts cover every item once."""

    kind: str
    terms: Terms
    population: Population
    parts: list[Part]
    combined: Result = {}  # for a kind that pools its cohorts' samples
    displaced: bool = False  # another contract decides which labels the scheme keeps

    @property
    def finished(self) -> list[Part]:
        return [part for part in self.parts if part.phase == Phase.FINISHED]

    @property
    def accepted(self) -> int:
        return sum(part.accepted for part in self.parts)

    @property
    def certificate_id(self) -> str | None:
        return joint_id(part.certificate_id for part in self.parts)


def joint_id(ids: Iterable[str | None]) -> str | None:
    """One id for several looks' certificates. A single certificate keeps its own."""
    distinct = sorted(set(filter(None, ids)))
    return digest(distinct)[:ID_LENGTH] if len(distinct) > 1 else next(iter(distinct), None)


def plain(data: Any) -> Any:
    """The data as any database gives it back from a JSON column, so that its digest stays the same."""
    if isinstance(data, np.generic | np.ndarray):
        return plain(data.tolist())
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(value) for value in data]
    if isinstance(data, float):
        return None if not math.isfinite(data) else int(data) if abs(data) >= 1e15 else data + 0.0
    return data
