"""A test of accepted labels' error that stays valid however often it is read.

Each audited label settles a bet against a supposed error rate. If that rate is true the bets are fair,
so by Ville's inequality their wealth ever reaches 1/a with chance at most a. The rates that have not
lost so heavily form a confidence sequence. docs/estimates.md has the proof.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelstats.estimate import Estimate

Flags = NDArray[np.bool_]

# Equal stakes go on the odds of an error being each of these times the supposed odds.
ODDS_RATIOS = np.array([1.2, 1.5, 2.0, 3.0, 4.0, 6.0, 20.0])
METHOD = "confidence sequence"


@dataclass(frozen=True)
class Audit:
    error: Estimate  # its intervals hold at all readings at once
    wrong: int
    breached_at: int | None  # the number of labels after which the error was shown to exceed the target
    confirmed: bool  # the error is shown to be within the target

    @property
    def breached(self) -> bool:
        return self.breached_at is not None

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "breached": self.breached}


def audit(
    wrong: Sequence[bool] | Flags, target: float, *, level: float = 0.9, population: int | None = None
) -> Audit:
    """Judge a running uniform sample of accepted labels against an error of at most `target`.

    `wrong` is in the order drawn, and stops before the first item still unanswered: hard items may
    take longer. `population` is the number of accepted labels, if they are drawn without replacement.
    A false alarm comes, ever, with chance at most (1 - level) / 2, and so does a false confirmation.
    """
    wrong = np.asarray(wrong, dtype=bool)
    breached_at = first_breach(wrong, target, level=level, population=population)
    if len(wrong) == 0:
        nothing = Estimate.undefined("No accepted label has been audited.", n=0, level=level, method=METHOD)
        return Audit(nothing, 0, None, confirmed=False)
    share = float(wrong.mean())
    lo = _greatest(lambda rate: _refuted(wrong, rate, level, population).any())
    hi = 1 - _greatest(lambda rate: _refuted(~wrong, rate, level, population).any())
    error = Estimate(share, min(lo, share), max(hi, share), level, len(wrong), METHOD)
    within = max(hi, share) <= target or (len(wrong) == population and share <= target)
    return Audit(error, int(wrong.sum()), breached_at, confirmed=within and breached_at is None)


def first_breach(
    wrong: Sequence[bool] | Flags, target: float, *, level: float = 0.9, population: int | None = None
) -> int | None:
    """The alarm of `audit` without its interval: after how many labels it sounded, if it has."""
    if not (0 <= target <= 1 and 0 < level < 1):
        raise ValueError(f"The target and the level must be between 0 and 1, not {target} and {level}.")
    if population is not None and population < len(wrong):
        raise ValueError(f"{len(wrong)} labels cannot be drawn from {population}.")
    alarms = np.flatnonzero(_refuted(np.asarray(wrong, dtype=bool), target, level, population))
    return int(alarms[0]) + 1 if len(alarms) else None


def _refuted(events: Flags, rate: float, level: float, population: int | None) -> Flags:
    """After each draw, whether the evidence refutes that events are at most `rate` of the population."""
    seen = events.cumsum()
    if population is None:
        chance, impossible = np.full(len(events), rate), (seen > 0) & (rate == 0)
    else:
        left = (rate * population - (seen - events)) / (population - np.arange(len(events)))
        chance, impossible = left.clip(0, 1), seen / max(population, 1) > rate
    gains = np.outer(np.log(ODDS_RATIOS), events) - np.log1p(np.outer(ODDS_RATIOS - 1, chance))
    log_wealth = np.logaddexp.reduce(gains.cumsum(axis=1), axis=0) - log(len(ODDS_RATIOS))
    return impossible | (log_wealth >= log(2 / (1 - level)))


def _greatest(holds: Callable[[float], bool | np.bool_]) -> float:
    """The greatest rate for which `holds`, to six places and rounded down; 0 if there is none."""
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
