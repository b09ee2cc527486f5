"""The test for a share of errors: Learn-then-Test's fixed sequence, over every prefix from a first one on."""

from dataclasses import dataclass

import numpy as np

from labelstats.selective.exact import tail, tolerated
from labelstats.selective.sampling import Counts, Sampling, Trial

_KNOTS = 24
_IN_HAND = 0.25
"""Errors by which the ceilings stay lower, since a chain ends on a whole count and a whole allowance."""
_LEEWAY = 1.5
"""Ceilings suit a prefix whose sample is this many standard deviations larger or smaller than expected."""


@dataclass(frozen=True)
class Chain:
    """Tests that the first k items hold at most `ceiling(k)` errors, for k = start, start + 1, ...

    Each test has the whole level, and the first failure ends the chain. The ceilings run in straight lines
    through the `knots`, (k, errors), and are rounded down. Any ceilings are valid, if fixed before the draw.
    """

    knots: tuple[tuple[int, float], ...]

    @classmethod
    def starting_at(cls, start: int, sampling: Sampling) -> "Chain":
        k = np.unique(np.geomspace(start, sampling.pool, _KNOTS).round().astype(int))
        return cls(tuple(zip(k.tolist(), best_ceilings(k, sampling).round(3).tolist(), strict=True)))

    @property
    def start(self) -> int:
        return self.knots[0][0]

    def ceiling(self, k: np.ndarray) -> np.ndarray:
        lengths, errors = np.array(self.knots).T
        # The small addition keeps a whole number from rounding two ways on two machines.
        return np.floor(np.interp(k, lengths, errors) + 1e-7).astype(int)

    def is_sound(self, sampling: Sampling) -> bool:
        k, errors = np.array(self.knots).T
        return bool(
            k[0] > 0 and k[-1] == sampling.pool and (np.diff(k) > 0).all() and np.isfinite(errors).all()
        )

    def run(self, sampling: Sampling, counts: Counts, lot: float) -> Trial:
        """The longest prefix whose ceiling is proved, and leaves no more unsampled errors than are allowed."""
        k = np.arange(self.start, sampling.pool + 1)
        n, x, ceiling = counts.sampled[k], counts.errors[k], self.ceiling(k)
        allowed = sampling.allowance.in_prefix(k, n, x)
        proved = _proved(k, n, x, ceiling, lot, sampling.level)
        if proved == len(k):  # at the pool's edge the sequence goes on, to ever lower ceilings
            ceiling[-1] = min(ceiling[-1], x[-1] + allowed[-1])
            proved -= _proved(k[-1:], n[-1:], x[-1:], ceiling[-1:], lot, sampling.level) == 0
        usable = np.flatnonzero((ceiling - x <= allowed)[:proved])
        at = usable[-1] if len(usable) else 0
        return Trial(
            int(k[at]),
            int(n[at]),
            int(x[at]),
            M=int(ceiling[at]) + 1,
            p=float(tail(x[at], errors=ceiling[at] + 1, pool=k[at], size=n[at], lot=lot)),
            level=sampling.level,
            bound=max(0, int(ceiling[at] - x[at])),
            allowed=int(allowed[at]),
            lot=lot,
        )


def _proved(
    k: np.ndarray, n: np.ndarray, x: np.ndarray, ceiling: np.ndarray, lot: float, level: float
) -> int:
    """How many of these prefixes pass before the first that fails.

    A p-value rises with x and k, and falls with n and the ceiling. So one p-value can clear a run of prefixes.
    """
    first, step = 0, 1
    while first < len(k):
        last = min(first + step, len(k)) - 1
        lowest = ceiling[first : last + 1].min()
        if tail(x[last], errors=lowest + 1, pool=k[last], size=n[first], lot=lot) <= level:
            first, step = last + 1, 2 * step
        elif step == 1:
            break
        else:
            step = -(-step // 4)
    return first


def best_ceilings(k: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The highest that the promise can bear: the errors allowed, and those sampled when the chain ends."""
    spread = np.sqrt(k * sampling.rate * (1 - sampling.rate) * (1 - k / sampling.pool))
    sampled = np.clip(k * sampling.rate + np.array([[-_LEEWAY], [_LEEWAY]]) * spread, 0, k)
    allowed = sampling.allowance.unrounded(k - sampled)
    seen = tolerated(sampled=sampled, unsampled=k - sampled, unseen=allowed, level=sampling.level)
    return (allowed + seen).min(axis=0) - _IN_HAND
