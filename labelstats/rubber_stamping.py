"""Signs that someone accepts suggestions without reading.

Timing cannot see anchoring: that takes normal time.
"""

from dataclasses import dataclass
from math import atanh, floor, sqrt, tanh

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelstats.agreement.ratings import Floats
from labelstats.estimate import Estimate
from labelstats.proportions import wilson, z_value

# Half a second to press a key, and a skim of about 1,000 words a minute. A long text may be decided by its
# opening.
REACTION_SECONDS = 0.5
SKIM_CHARACTERS_A_SECOND = 100
SKIMMED_CHARACTERS = 500

LONG_RUN = 10
MANY_INSTANT = 0.25


@dataclass(frozen=True)
class Pace:
    """One person's timing. `instant_accepts` is a share of their answers with a suggestion in view."""

    median_seconds: Estimate
    time_with_length: Estimate
    instant_accepts: Estimate
    longest_run: int
    long_runs: int
    flagged: bool


def skim_seconds(characters: ArrayLike) -> Floats:
    """The least time in which anyone could take in a text this long and answer."""
    return REACTION_SECONDS + np.minimum(characters, SKIMMED_CHARACTERS) / SKIM_CHARACTERS_A_SECOND


def instant_accepts(
    seconds: Floats, characters: Floats, shown: ArrayLike, kept: ArrayLike
) -> NDArray[np.bool_]:
    return np.logical_and(shown, kept) & (seconds < skim_seconds(characters))


def pace(
    seconds: ArrayLike, characters: ArrayLike, shown: ArrayLike, kept: ArrayLike, *, level: float = 0.95
) -> Pace:
    """From one person's timed answers, in the order given. `kept` marks those equal to the suggestion.

    A blind answer between two instant accepts does not end their run, since it offered nothing to accept.
    """
    time, length = np.asarray(seconds, dtype=float), np.asarray(characters, dtype=float)
    instant = instant_accepts(time, length, shown, kept)[np.asarray(shown, dtype=bool)]
    runs = np.diff(np.flatnonzero(np.concatenate([[True], ~instant, [True]]))) - 1
    share = wilson(int(instant.sum()), len(instant), level)
    flagged = bool(runs.max() >= LONG_RUN or (len(instant) >= LONG_RUN and (share.lo or 0) > MANY_INSTANT))
    correlation = _rank_correlation(time, length, level)
    return Pace(
        _median(time, level), correlation, share, int(runs.max()), int((runs >= LONG_RUN).sum()), flagged
    )


def _median(values: Floats, level: float) -> Estimate:
    n, method = len(values), "median, order statistics"
    if not n:
        return Estimate.undefined("No timed answers yet.", n=0, level=level, method=method)
    ordered, rank = np.sort(values), floor((n - 1 - z_value(level) * sqrt(n)) / 2)
    if rank < 0:
        return Estimate(
            float(np.median(values)), None, None, level, n, method, "Too few answers for an interval."
        )
    return Estimate(
        float(np.median(values)), float(ordered[rank]), float(ordered[-1 - rank]), level, n, method
    )


def _rank_correlation(a: Floats, b: Floats, level: float) -> Estimate:
    """Spearman's, with the interval of Bonett and Wright (2000)."""
    n, method = len(a), "Spearman's correlation"
    if n < 5 or not np.ptp(a) or not np.ptp(b):
        reason = "It takes five timed answers, on texts of different lengths and with different times."
        return Estimate.undefined(reason, n=n, level=level, method=method)
    value = float(np.corrcoef(_ranks(a), _ranks(b))[0, 1])
    centre = atanh(min(max(value, -1 + 1 / n**2), 1 - 1 / n**2))
    reach = z_value(level) * sqrt((1 + value**2 / 2) / (n - 3))
    return Estimate(
        value, min(value, tanh(centre - reach)), max(value, tanh(centre + reach)), level, n, method
    )


def _ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place]
