"""Shapes a look's limits, and makes them as tight as its level allows.

A band shares the level among counts of sampled errors around a `centre`. The wider it is, the less it needs
to guess where the test will end, and the more each limit costs. A chain gives every limit the whole level,
but wins nothing if its first limit fails. Approximations only propose limits: exact chances decide.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from labelstats.selective.exact import breach_chance, tail
from labelstats.selective.plan import Allowance

MOST_LIMITS = 32
_LEEWAY = 1.0  # in standard deviations
_REACH = 2.5  # in widths from the centre


@dataclass(frozen=True)
class Sampling:
    """A sample of `size` from a `pool` whose unsampled items may hold `allowed` errors in all."""

    pool: int
    size: int
    allowed: int
    level: float

    def score(self, seen: Any, unseen: Any) -> np.ndarray:
        """The normal score of a limit, by Molenaar's square-root approximation to the hypergeometric."""
        rest = np.maximum(self.pool - self.size - unseen, 0)
        gap = np.sqrt((self.size - seen) * (unseen + 1.0)) - np.sqrt((seen + 1.0) * rest)
        return 2 * gap / np.sqrt(self.pool - 1)

    def unseen(self, seen: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The inverse of `score`, rounded up."""
        rest = self.pool - self.size + 1
        turn = np.clip(score / 2 * np.sqrt((self.pool - 1) / (rest * (self.size + 1.0))), -1, 1)
        angle = np.arctan2(np.sqrt(seen + 1.0), np.sqrt(self.size - seen)) + np.arcsin(turn)
        return np.ceil(rest * np.sin(np.clip(angle, 1e-6, np.pi / 2)) ** 2).astype(int) - 1

    @property
    def single_score(self) -> float:
        return -NormalDist().inv_cdf(self.level)

    def passes(self, seen: int) -> bool:
        """Whether the whole pool would pass with this many sampled errors, were that the only limit."""
        return bool(self.holds(seen, self.allowed))

    def holds(self, seen: Any, unseen: Any) -> np.ndarray:
        """Whether each limit, on its own, is broken no more often than the level allows."""
        return tail(seen, errors=seen + unseen + 1, pool=self.pool, size=self.size) <= self.level

    def leeway(self, accepted: np.ndarray) -> np.ndarray:
        """By how many items a prefix may fall short of its expected `accepted`, through the luck of the draw."""
        rest = self.pool - self.size
        return _LEEWAY * np.sqrt(self.size / self.pool * accepted * np.maximum(1 - accepted / rest, 0))

    def most_seen(self) -> int:
        """The most sampled errors with which anything can pass, or -1."""
        seen = int((self.score(np.arange(self.size), self.allowed) >= self.single_score).sum()) - 1
        while seen + 1 < self.size and self.passes(seen + 1):
            seen += 1
        while seen >= 0 and not self.passes(seen):
            seen -= 1
        return seen


def surcharge(seen: np.ndarray, centre: Any, width: Any) -> np.ndarray:
    """How much higher than at the centre a limit's score is; infinite outside the band."""
    distance = np.log((seen + 1) / (centre + 1)) / np.maximum(width, 1e-9)
    return np.where(np.abs(distance) <= _REACH, distance**2 / 4, np.inf)


def approximate_scores(sampling: Sampling, seen: np.ndarray, surcharges: np.ndarray) -> np.ndarray:
    """For many bands (rows) at once, roughly the scores that `calibrate` would give their limits.

    The chance of a breach is that of one limit plus the rate of upcrossings of a random walk (Siegmund).
    """
    steps = np.diff(np.log(seen + 1), prepend=np.log(seen[0] + 1))
    ceiling = np.maximum(sampling.score(seen, sampling.allowed), sampling.single_score)
    inside = np.isfinite(surcharges)
    extra = np.where(inside, surcharges, 0)
    several = inside.sum(axis=1, keepdims=True) > 1
    base = np.full((len(surcharges), 1), sampling.single_score)
    for _ in range(3):
        scores = base + extra
        rate = scores * steps / 2 * np.exp(-(scores**2) / 2 - 0.583 * scores * np.sqrt(steps))
        one = np.exp(-(base**2) / 2) * 2 / (base + np.sqrt(base**2 + 2.55))
        chance = (one + (rate * inside * (scores <= ceiling)).sum(axis=1, keepdims=True)) / np.sqrt(2 * np.pi)
        base = base + several * np.log(chance / sampling.level) / (base + 0.5)
        base = np.maximum(base, sampling.single_score)
    return np.where(several, base, np.minimum(base, sampling.score(seen, sampling.allowed))) + surcharges


def calibrate(sampling: Sampling, centre: int, width: float) -> tuple[tuple[int, int], ...]:
    """The tightest limits of this band whose exact chance of a breach is within the level."""
    most = sampling.most_seen()
    ends = np.clip((centre + 1) * np.exp(np.array([-_REACH, _REACH]) * width), 1, most + 1)
    seen = np.unique(np.geomspace(ends[0], ends[1], MOST_LIMITS).round().astype(int)) - 1
    extra = surcharge(seen, centre, width)
    seen, extra = seen[np.isfinite(extra)], extra[np.isfinite(extra)]
    best: tuple[tuple[int, int], ...] = ((most, sampling.allowed),)
    low, high = sampling.single_score - 0.5, sampling.single_score + 1.5
    for _ in range(9):
        base = (low + high) / 2
        limits = _useful(seen, sampling.unseen(seen, base + extra), sampling.allowed)
        if limits and breach_chance(limits, pool=sampling.pool, size=sampling.size) > sampling.level:
            low = base
        else:
            high, best = base, limits or best
    return best


def chain(
    sampling: Sampling, allowance: Allowance, first: int
) -> tuple[tuple[tuple[int, int], ...], tuple[int, ...]]:
    """Limits from `first` up, each at the full level, and the prefix lengths at which they come into force."""
    seen = np.arange(first, sampling.most_seen() + 1)
    unseen = sampling.unseen(seen, np.array(sampling.single_score))
    while (loose := sampling.holds(seen, unseen - 1)).any():
        unseen -= loose
    while (tight := ~sampling.holds(seen, unseen)).any():
        unseen += tight
    limits = _useful(seen, unseen, sampling.allowed)
    accepted = np.arange(1, sampling.pool + 1) * (sampling.pool - sampling.size) / sampling.pool
    surely = np.maximum.accumulate(allowance.errors(np.maximum(accepted - sampling.leeway(accepted), 0)))
    return limits, tuple((1 + np.searchsorted(surely, [bound for _, bound in limits])).tolist())


def _useful(seen: np.ndarray, unseen: np.ndarray, allowed: int) -> tuple[tuple[int, int], ...]:
    """Leave out limits that could never pass, and those that a later one implies."""
    later = np.minimum.accumulate(np.append(unseen, allowed + 1)[::-1])[::-1][1:]
    keep = unseen < later
    return tuple(zip(seen[keep].tolist(), unseen[keep].tolist(), strict=True))
