"""Which items a cascade's cheap tier keeps, so that no later tier is called for them."""

from math import sqrt

import numpy as np

from labelstats.selective.riskmodel import RiskModel, Signals
from labelstats.selective.study import Contract, Study

_CHEAPNESS = 0.16
"""At worst, errors that a later tier would mend use this share of the allowance."""
_CAUTION = 0.9
"""The quantile of the posterior that counts as the worst: a call costs far less than a person's label."""
_MORE_LABELS = 0.03
"""Where every item would pass, they may use more: until the test grows by this share of the items."""
_TEST_SIZE = 6.0
"""A test needs about this many times error / (error - true error)² labels."""
_SPOTS, _DRAWS = 200, 100


def settled(
    study: Study,
    contract: Contract,
    tier: int,
    items: np.ndarray,
    signals: Signals,
    model: RiskModel,
    *,
    draft: bool,
) -> np.ndarray:
    """The safest of this tier's items, as far as the best later tier would mend few errors among them."""
    dev = study.dev[items]
    order = np.flatnonzero(~dev)[np.argsort(model.logit(signals[~dev]), kind="stable")]
    if not len(order):
        return order
    failed = study.wrong[tier:, items[dev]].astype(bool) | ~np.isfinite(study.confidence[tier:, items[dev]])
    best = failed[1 + failed[1:].sum(axis=1).argmin()]
    mendable = RiskModel.fit(signals[dev], (failed[0] & ~best).astype(float))

    rng = np.random.default_rng(study.secret("planning", tier))
    spots = signals[order[((np.arange(_SPOTS) + 0.5) / _SPOTS * len(order)).astype(int)]]
    # As shares of all the items, up to each spot.
    errors, mended = (each.draws(spots, _DRAWS, rng).cumsum(axis=1) / _SPOTS for each in (model, mendable))
    room = _room(contract.error, float(np.mean(errors[:, -1] - mended[:, -1])), len(order))
    few_mended = np.quantile(mended, 0.5 if draft else _CAUTION, axis=0) <= room
    within_target = np.median(errors, axis=0) <= contract.error * np.arange(1, _SPOTS + 1) / _SPOTS
    return items[order[: np.logical_and.accumulate(few_mended & within_target).sum() * len(order) // _SPOTS]]


def _room(error: float, unmendable: float, items: int) -> float:
    """The share of all items that may be left wrong to save calls."""
    margin = max(error - unmendable, 1e-9)
    labels = _TEST_SIZE * error / margin**2 + _MORE_LABELS * items
    room = max(_CHEAPNESS * error, margin - sqrt(_TEST_SIZE * error / labels))
    return room - sqrt(error / items)  # the noise in a count of errors, which a small corpus cannot spare
