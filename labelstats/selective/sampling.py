"""What a test is given: how a pool is sampled, the errors that are allowed, and the answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_ROUNDING = 1e-9  # so that 0.29 * 100 counts as 29


@dataclass(frozen=True)
class Allowance:
    """How many wrong labels a set of accepted ones may hold.

    Of the `total` labels wanted, people will surely give `by_people`; accepted labels come on top of those.
    """

    of_accepted: float | None
    of_delivered: float | None
    by_people: int
    total: int

    def unrounded(self, accepted: Any) -> np.ndarray:
        most = self.of_accepted * accepted if self.of_accepted else np.inf
        if self.of_delivered:
            most = np.minimum(most, self.of_delivered * np.minimum(self.total, self.by_people + accepted))
        return np.asarray(most)

    def errors(self, accepted: Any) -> np.ndarray:
        return np.floor(self.unrounded(accepted) + _ROUNDING).astype(int)

    def in_prefix(self, k: Any, n: Any, x: Any) -> np.ndarray:
        """The unsampled errors allowed among k items of which n were sampled, and x of those found wrong."""
        if self.of_accepted:  # the promise also covers the rule as a whole, sampled items included
            return np.minimum(self.errors(k - n), np.floor(self.of_accepted * k + _ROUNDING).astype(int) - x)
        return self.errors(k - n)


@dataclass(frozen=True)
class Sampling:
    """A simple random sample of `size` items from a `pool`, for a test at this `level`."""

    pool: int
    size: int
    level: float
    allowance: Allowance

    @property
    def rate(self) -> float:
        return self.size / self.pool


class Counts(NamedTuple):
    """Element k of each counts the sampled items, or the sampled errors, among the first k of the pool."""

    sampled: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, pool: int, places: np.ndarray, wrong: np.ndarray) -> "Counts":
        return cls(*(np.bincount(each + 1, minlength=pool + 1).cumsum() for each in (places, places[wrong])))


@dataclass(frozen=True)
class Trial:
    """How a test ended: at a prefix of k items, n of them sampled and x of those wrong.

    `p` is the p-value against there being M errors or more. With p <= level, the prefix has at most `bound`
    unsampled errors, and it passes if those are within the `allowed` number.
    """

    k: int
    n: int
    x: int
    M: int
    p: float
    level: float
    bound: int
    allowed: int
    lot: float | None = None

    @property
    def passed(self) -> bool:
        return self.p <= self.level and self.bound <= self.allowed and self.k > self.n
