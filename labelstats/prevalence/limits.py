"""Confidence limits for a weighted sum of sampled values, which hold when events are rare.

A normal interval collapses when the sample happens to hold none of a rare kind of item. As in the gamma
interval for weighted counts (Fay and Feuer 1997), each limit here allows for one more item, as extreme
and as heavily weighted as an item could be, and follows the skew of the data.
"""

from dataclasses import dataclass
from math import copysign, sqrt

from scipy.special import gammaincinv, ndtri

# The allowance is whole while the standard error is under this many times the extra item's effect, and
# then fades. Kept whole it would cost width; with 1 here, a binomial share's 90% interval dips under 88%.
FEW_ITEMS = 2.0


@dataclass(frozen=True)
class Cumulants:
    mean: float
    variance: float
    third: float

    def __neg__(self) -> "Cumulants":
        return Cumulants(-self.mean, self.variance, -self.third)


def upper_limit(seen: Cumulants, jump: float, tail: float) -> float:
    """The value exceeded with chance `tail`, if one unseen item could add as much as `jump`."""
    part = min(1.0, FEW_ITEMS * jump / sqrt(seen.variance)) if seen.variance > 0 else 1.0
    allowed = Cumulants(
        seen.mean + part * jump, seen.variance + part * jump**2, seen.third + 2 * part * jump**3
    )
    return _quantile(allowed, 1 - tail)


def lower_limit(seen: Cumulants, jump: float, tail: float) -> float:
    return -upper_limit(-seen, jump, tail)


def _quantile(of: Cumulants, chance: float) -> float:
    """A quantile of the shifted gamma distribution (Pearson's type III) that has these cumulants."""
    spread = sqrt(of.variance)
    if spread**3 == 0:
        return of.mean
    skew = of.third / spread**3
    if abs(skew) < 1e-4:
        return of.mean + spread * float(ndtri(chance))
    shape = 4 / skew**2
    gamma = float(gammaincinv(shape, chance if skew > 0 else 1 - chance))
    return of.mean + copysign(spread, skew) * (gamma - shape) / sqrt(shape)
