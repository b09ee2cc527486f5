"""Orders the unlabelled items from safest to riskiest, and routes them through a cascade."""

from dataclasses import dataclass, replace

import numpy as np

from labelstats.selective.riskmodel import RiskModel, Signals, doubt, sigmoid
from labelstats.selective.study import Contract, Study

_CHEAPNESS = 0.08
"""To save calls, errors that a later tier would mend may use up this share of the allowance."""
_COMFORT = 0.6
"""Using up to this share of the allowance costs no accepted labels."""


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


def rank(study: Study, contract: Contract, tiers: int | None = None) -> Ranking | Call:
    """The merged order of the first `tiers` tiers, or the call that it waits for.

    Routing depends on dev labels and on earlier tiers alone, so making that call does not change it.
    """
    tiers = tiers or study.tiers
    logit, answering = np.full(study.size, np.inf), np.zeros(study.size, dtype=int)
    merged = Signals(np.zeros(study.size), np.full(study.size, -1), np.zeros(study.size))
    models, waiting = [], study.unlabelled
    for tier in range(tiers):
        if call := missing_call(study, tier, waiting | study.dev):
            return call
        items = np.flatnonzero((waiting | study.dev) & study.answered(tier))
        signals, dev = _signals(study, tier, items), study.dev[items]
        models.append(RiskModel.fit(signals[dev], study.wrong[tier, items[dev]].astype(float)))
        logit[items], answering[items] = models[-1].logit(signals), tier
        merged.doubt[items], merged.classes[items] = signals.doubt, signals.classes
        merged.agreement[items] = signals.agreement
        if tier + 1 < tiers:
            for later in range(tier + 1, tiers):
                if call := missing_call(study, later, study.dev):
                    return call
            waiting = waiting.copy()
            waiting[_settled(study, contract, tier, items, signals, logit[items])] = False
    order = _safest_first(study, np.flatnonzero(study.unlabelled & np.isfinite(logit)), logit)
    return Ranking(order, answering[order], merged[order], tuple(models))


def rank_so_far(study: Study, contract: Contract) -> Ranking | None:
    """The order by as many tiers as have made their calls, if they have answered anything."""
    for tiers in range(study.tiers, 0, -1):
        if not isinstance(ranking := rank(study, contract, tiers), Call):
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
    return Signals(doubt(study.confidence[tier, items]), classes, agreement)


def _safest_first(study: Study, items: np.ndarray, logit: np.ndarray) -> np.ndarray:
    shuffled = np.random.default_rng(study.secret("ties")).permutation(items)
    return shuffled[np.argsort(logit[shuffled], kind="stable")]


def _settled(
    study: Study, contract: Contract, tier: int, items: np.ndarray, signals: Signals, logit: np.ndarray
) -> np.ndarray:
    """The safest of this tier's items, as far as the best later tier would mend few errors among them."""
    dev = study.dev[items]
    failed = study.wrong[tier:, items[dev]].astype(bool) | ~np.isfinite(study.confidence[tier:, items[dev]])
    best = failed[failed.sum(axis=1).argmin()]
    order = np.flatnonzero(~dev)[np.argsort(logit[~dev], kind="stable")]
    errors = np.cumsum(sigmoid(logit[order]))
    mendable = RiskModel.fit(signals[dev], (failed[0] & ~best).astype(float))
    mended = np.cumsum(sigmoid(mendable.logit(signals[order])))
    allowance = contract.error * len(order)
    spare = max(_CHEAPNESS * allowance, _COMFORT * allowance - (errors - mended).max(initial=0))
    fine = (mended <= spare) & (errors <= contract.error * np.arange(1, len(order) + 1))
    return items[order[np.logical_and.accumulate(fine)]]
