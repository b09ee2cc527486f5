"""Try a contract on a fully labelled table, with the engine's own planner and test. No database is used."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelstats.estimate import Estimate
from labelstats.prevalence import plan_draw, replay_share
from labelstats.selective import (
    Call,
    Clues,
    DevDraw,
    ErrorContract,
    Plan,
    Step,
    Stop,
    StudyData,
    TextVectors,
    Verdict,
    judge,
    next_step,
    oddness,
)
from labelstats.selective.clues import MOST_LABELS
from labelstats.selective.risk_model import MOST_ITEMS


@dataclass(frozen=True, eq=False)
class Labelled:
    """Every item's human label, and each model's label and confidence (a row a model, cheapest first).

    Labels are indices into `labels`. A failed prediction is -1, and a missing confidence is NaN.
    """

    labels: list[str]
    models: list[str]
    human: np.ndarray
    machine: np.ndarray
    confidence: np.ndarray
    texts: Sequence[str] = ()
    embeddings: np.ndarray | None = None
    probabilities: Sequence[np.ndarray | None] = ()

    @cached_property
    def clues(self) -> Clues | None:
        labels = max(len(self.labels), self.human.max() + 1, self.machine.max() + 1)
        if not 2 <= labels <= MOST_LABELS:
            return None
        return Clues(
            np.eye(labels, dtype=bool), self.machine[0], self.confidence[0], self._vectors, self.probabilities
        )

    def _vectors(self) -> TextVectors | None:
        return TextVectors.of(self.texts, self.embeddings) if 0 < len(self.texts) <= MOST_ITEMS else None

    @cached_property
    def oddness(self) -> np.ndarray | None:
        return oddness(self.texts, self.machine[0]) if self.texts else None

    @property
    def wrong(self) -> np.ndarray:
        return self.machine != self.human

    def study(self, seed: int, budget: int | None = None, *, corrected: bool = False) -> StudyData:
        """A study that has asked no model and no person yet."""
        return StudyData(
            classes=self.machine,
            confidence=np.where(self.machine < 0, np.nan, self.confidence),
            called=np.zeros(self.machine.shape, dtype=bool),
            wrong=np.zeros(self.machine.shape, dtype=bool),
            dev=np.zeros(len(self.human), dtype=bool),
            eligible=np.ones(len(self.human), dtype=bool),
            seed=seed,
            budget=budget,
            oddness=self.oddness,
            clues=self.clues if corrected else None,
            truth=np.full(len(self.human), -1),
        )


@dataclass(frozen=True)
class ReplayOutcome:
    """One replay's outcome. `human_labels` counts the pilot and the looks, not the items left to people afterwards."""

    accepted: int
    wrong: int
    human_labels: int
    status: str
    looks: int
    calls: dict[str, int]
    kept_promise: bool
    reason: str | None
    corrected: bool = False


def play(
    study: StudyData, contract: ErrorContract, answers: np.ndarray, human: np.ndarray | None = None
) -> Iterator[tuple[Step | Verdict, StudyData]]:
    """Each step and verdict, with the study after it, until one passes or stops.

    `answers[tier, item]` is whether people would find that answer wrong. It is read only when they are asked.
    So is `human`, their label or -1 for a skip, which a study with clues needs.
    """
    following = None
    while True:
        step = following or next_step(study, contract)
        match step:
            case Call(tier, items):
                called = study.called.copy()
                called[tier, items] = True
                study = replace(study, called=called)
            case DevDraw(items):
                study = _answered(study, items, answers, human)
            case Plan():
                new = step.sample[~study.dev[step.sample]]
                study = replace(_answered(study, new, answers, human), looks=step.look)
        yield step, study
        if isinstance(step, Stop):
            return
        if isinstance(step, Plan):
            wrong = step.correction.study.classes != study.truth if step.correction else study.wrong
            verdict = judge(step, wrong[step.sample_tiers, step.sample])
            if following := verdict.next_stage:
                continue
            yield verdict, study
            if verdict.passed:
                return


def _answered(
    study: StudyData, items: np.ndarray, answers: np.ndarray, human: np.ndarray | None
) -> StudyData:
    dev, wrong = study.dev.copy(), study.wrong.copy()
    dev[items], wrong[:, items] = True, answers[:, items]
    budget = None if study.budget is None else study.budget - len(items)
    truth = study.truth if human is None else np.where(dev, human, -1)
    return replace(study, dev=dev, wrong=wrong, truth=truth, eligible=study.eligible & ~dev, budget=budget)


def score(table: Labelled, contract: ErrorContract, end: Step | Verdict, study: StudyData) -> ReplayOutcome:
    """Compare how a study ended with the whole truth."""
    none = np.zeros(0, dtype=int)
    items, tiers = (end.accepted, end.tiers) if isinstance(end, Verdict) else (none, none)
    if correction := end.correction if isinstance(end, Verdict) else None:
        table = replace(table, machine=correction.study.classes)
    return ReplayOutcome(
        accepted=len(items),
        wrong=int(table.wrong[tiers, items].sum()),
        human_labels=int(study.dev.sum()),
        status=_status(end),
        looks=study.looks,
        calls=dict(zip(table.models, study.called.sum(axis=1).tolist(), strict=True)),
        kept_promise=_kept_promise(table, contract, study, tiers, items),
        reason=end.reason if isinstance(end, Stop) else None,
        corrected=bool(correction and len(items)),
    )


def _kept_promise(
    table: Labelled, contract: ErrorContract, study: StudyData, tiers: np.ndarray, items: np.ndarray
) -> bool:
    groups = table.machine[tiers, items] * contract.per_class
    wrong, accepted = np.bincount(groups, table.wrong[tiers, items]), np.bincount(groups)
    by_people = study.size if study.budget is None else int(study.dev.sum()) + study.budget
    delivered = np.minimum(study.size, accepted + by_people)
    if contract.per_class:  # a budget may be spent on other classes
        predicted = np.array([(table.machine == label).any(axis=0).sum() for label in range(len(accepted))])
        delivered = predicted if study.budget is None else accepted
    promises = ((contract.of_accepted, accepted), (contract.of_delivered, delivered))
    return all((wrong <= share * among + 1e-9).all() for share, among in promises if share)


def _status(end: Step | Verdict) -> str:
    if isinstance(end, Verdict) and end.passed:
        return "met"
    return "infeasible" if isinstance(end, Stop) and end.status == "infeasible" else "insufficient"


def replay(
    table: Labelled, contract: ErrorContract, *, seed: int, budget: int | None = None, corrected: bool = False
) -> ReplayOutcome:
    start = table.study(seed, budget, corrected=corrected)
    end, study = deque(play(start, contract, table.wrong, table.human), maxlen=1).pop()
    return score(table, contract, end, study)


def replay_prevalence(
    table: Labelled, label: int, *, budget: int, seeds: range, level: float
) -> list[Estimate]:
    """The share of one label, estimated once for each seed from `budget` human labels."""
    design = plan_draw(table.machine[0], table.confidence[0], budget)
    keys = (np.random.default_rng(seed).random(len(table.human)) for seed in seeds)
    return replay_share(design, table.machine[0], table.human, label, keys, level=level)
