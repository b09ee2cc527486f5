"""Whether one judge scores better than another on the same items, which are a simple random sample."""

from math import sqrt

import numpy as np

from labelstats.agreement.intervals import ONE_UNIT
from labelstats.agreement.ratings import Floats
from labelstats.estimate import Estimate
from labelstats.proportions import NO_DATA, z_value

Shares = tuple[Floats, Floats]  # each item's hits and total


def share_difference(before: Shares, after: Shares, *, method: str, level: float = 0.95) -> Estimate:
    """The pooled share sum(hits) / sum(totals) after, minus the one before, by the delta method.

    The lower bound allows for one more item broken and the upper for one more fixed, so that two judges
    which never differ on a small sample are not declared equal.
    """
    n = len(before[0])
    if not (before[1].sum() and after[1].sum()):
        return Estimate.undefined(NO_DATA, n=n, level=level, method=method)
    value = _difference(before, after)[0]
    if n < 2:
        return Estimate(value, None, None, level, n, method, ONE_UNIT)
    totals = np.concatenate([before[1], after[1]])
    size = totals @ totals / totals.sum()  # of the item that a random hit belongs to

    def plus(shares: Shares, hits: float) -> Shares:
        return np.append(shares[0], hits), np.append(shares[1], size)

    low, low_error = _difference(plus(before, size), plus(after, 0))
    high, high_error = _difference(plus(before, 0), plus(after, size))
    z = z_value(level)
    lo, hi = max(low - z * low_error, -1.0), min(high + z * high_error, 1.0)
    return Estimate(value, min(lo, value), max(hi, value), level, n, method)


def _difference(before: Shares, after: Shares) -> tuple[float, float]:
    was, now = (hits.sum() / totals.sum() for hits, totals in (before, after))
    moved = (after[0] - now * after[1]) / after[1].sum() - (before[0] - was * before[1]) / before[1].sum()
    return float(now - was), sqrt(moved @ moved)
