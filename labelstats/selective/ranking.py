"""Orders the unlabelled items from safest to riskiest, and routes them through a cascade."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from labelstats.selective.riskmodel import HINTS, RiskModel, Signals, doubt
from labelstats.selective.routing import settled
from labelstats.selective.study import Contract, Study


@dataclass(frozen=True, eq=False)
class Call:
    """Get this tier's predictions for these items. Mark them `called` even where that fails."""

    tier: int
    items: np.ndarray


@dataclass(frozen=True, eq=False)
class Ranking:
    """Items, each with the tier that answers it and that tier's signals."""

    items: np.ndarray
    tiers: np.ndarray
    signals: Signals
    models: tuple[RiskModel, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: np.ndarray) -> "Ranking":
        return replace(self, items=self.items[rows], tiers=self.tiers[rows], signals=self.signals[rows])

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        risks = np.empty((count, len(self)))
        for tier, model in enumerate(self.models):
            these = self.tiers == tier
            risks[:, these] = model.draws(self.signals[these], count, rng)
        return risks


def rank(
    study: Study, contract: Contract, tiers: int | None = None, *, draft: bool = False
) -> Ranking | Call:
    """The merged order of the first `tiers` tiers, or the call that it waits for.

    Routing depends on dev labels and on earlier tiers alone, so making that call does not change it.
    A `draft` leaves more to the cheap tiers, so that it makes no call that the final order will not need.
    """
    tiers = tiers or study.tiers
    logit, answering = np.full(study.size, np.inf), np.zeros(study.size, dtype=int)
    merged = Signals(np.zeros(study.size), np.full(study.size, -1), np.zeros((study.size, HINTS)))
    models, waiting = [], study.unlabelled
    for tier in range(tiers):
        if call := missing_call(study, tier, waiting | study.dev):
            return call
        items = np.flatnonzero((waiting | study.dev) & study.answered(tier))
        signals, dev = _signals(study, tier, items), study.dev[items]
        models.append(RiskModel.fit(signals[dev], study.wrong[tier, items[dev]].astype(float)))
        logit[items], answering[items] = models[-1].logit(signals), tier
        merged.doubt[items], merged.classes[items] = signals.doubt, signals.classes
        merged.hints[items] = signals.hints
        if tier + 1 < tiers:
            for later in range(tier + 1, tiers):
                if call := missing_call(study, later, study.dev):
                    return call
            waiting = waiting.copy()
            waiting[settled(study, contract, tier, items, signals, models[-1], draft=draft)] = False
    order = _safest_first(study, np.flatnonzero(study.unlabelled & np.isfinite(logit)), logit)
    return Ranking(order, answering[order], merged[order], tuple(models))


def rank_so_far(study: Study, contract: Contract) -> Ranking | None:
    """The order by as many tiers as have made their calls, if they have answered anything."""
    for tiers, draft in product(range(study.tiers, 0, -1), (False, True)):
        if not isinstance(ranking := rank(study, contract, tiers, draft=draft), Call):
            return ranking if len(ranking) else None
    return None


def missing_call(study: Study, tier: int, wanted: np.ndarray) -> Call | None:
    items = np.flatnonzero(wanted & ~study.called[tier])
    return Call(tier, items) if len(items) else None


def _signals(study: Study, tier: int, items: np.ndarray) -> Signals:
    classes, agreement = study.classes[tier, items], np.zeros(len(items))
    if tier:
        before = study.classes[tier - 1, items]
        comparable = study.answered(tier - 1)[items] & (before >= 0) & (classes >= 0)
        agreement = np.where(before == classes, 1.0, -1.0) * comparable
    common = np.log(np.bincount(classes + 1)[classes + 1])
    common -= common.sum() / max(1, len(items))
    oddness = np.zeros(len(items)) if tier or study.oddness is None else study.oddness[items]
    hints = np.column_stack([agreement, common, oddness])
    return Signals(doubt(study.confidence[tier, items]), classes, hints)


def _safest_first(study: Study, items: np.ndarray, logit: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(study.secret("ties")).permutation(items)
    return shuffled[np.argsort(logit[shuffled], kind="stable")]
