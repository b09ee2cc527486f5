"""Exact tests that the safest items of a pool hold few errors, from a simple random sample of the pool.

The pool is ordered from safest to riskiest, and a prefix is its first k items. `Limit` and `Chain` are the two
tests. Each must be fixed before the draw, and takes its p-values from the hypergeometric `tail`.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np


@cache
def _log_factorials(bits: int) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1.0, 2**bits)))])


def _log_choose(total: Any, chosen: Any) -> np.ndarray:
    table = _log_factorials(int(np.max(total)).bit_length())
    possible = (chosen >= 0) & (chosen <= total)
    chosen = chosen * possible
    return np.where(possible, table[total] - table[chosen] - table[total - chosen], -np.inf)


def chance_of(seen: Any, *, errors: Any, pool: Any, size: Any) -> np.ndarray:
    """The hypergeometric chance that the sample holds exactly `seen` of the pool's `errors`, elementwise."""
    ways = _log_choose(errors, seen) + _log_choose(pool - errors, size - seen)
    return np.exp(ways - _log_choose(pool, size))


def tail(seen: Any, *, errors: Any, pool: Any, size: Any, lot: float = 1.0) -> np.ndarray:
    """The hypergeometric chance that the sample holds at most `seen` of the pool's `errors`, elementwise.

    With a `lot`, only that share of the chance of exactly `seen` is counted.

    >>> tail(5, errors=100_000, pool=1_000_000, size=100).round(4).item()
    0.0576
    """
    seen, errors, pool, size = (np.asarray(each)[..., None] for each in (seen, errors, pool, size))
    possible, errors = errors <= pool, np.clip(errors, 0, pool)
    # Counts far below both `seen` and the mean add nothing that a float can hold.
    mean = errors * size / pool
    terms = int(np.max(np.minimum(seen + 1, np.maximum(seen - mean, 0) + 9 * np.sqrt(mean) + 20)))
    chances = chance_of(seen - np.arange(terms), errors=errors, pool=pool, size=size) * possible
    return np.minimum(1.0, lot * chances[..., 0] + chances[..., 1:].sum(axis=-1))


_normal_quantile = np.frompyfunc(NormalDist().inv_cdf, 1, 1)


def tolerated(*, sampled: Any, unsampled: Any, unseen: Any, level: Any) -> np.ndarray:
    """The approximate number of sampled errors that still shows, at this level, that at most `unseen` are unsampled.

    It is a real number, and -1 where none would do. It inverts Molenaar's (1970) square-root approximation to the
    hypergeometric tail, and only guides plans: `tail` decides.
    """
    turn = np.sqrt(np.maximum(sampled + unsampled - 1, 0) / ((sampled + 1.0) * (unsampled + 1.0))) / 2
    angle = np.arcsin(np.sqrt(np.clip((unseen + 1) / (unsampled + 1.0), 0, 1)))
    angle = angle + np.arcsin(np.clip(np.asarray(_normal_quantile(level), float) * turn, -1, 1))
    return (sampled + 1) * np.sin(np.clip(angle, 0, np.pi / 2)) ** 2 - 1


_ROUNDING = 1e-9  # so that 0.29 * 100 counts as 29


@dataclass(frozen=True)
class Allowance:
    """The number of wrong labels that a contract allows in a set of accepted ones.

    `of_accepted` and `of_delivered` are the contract's shares. Of the `total` labels wanted, people will surely
    give `by_people`; accepted labels come on top of those.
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
    """Running counts: element k has the sampled items, or the sampled errors, among the first k of the pool."""

    sampled: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, pool: int, places: np.ndarray, wrong: np.ndarray) -> "Counts":
        return cls(*(np.bincount(each + 1, minlength=pool + 1).cumsum() for each in (places, places[wrong])))


@dataclass(frozen=True)
class Trial:
    """The result of a test, which ended at a prefix of k items, n of them sampled and x of those wrong.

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


@dataclass(frozen=True)
class Limit:
    """The test that at most `unseen` unsampled errors come before sampled error number `seen` + 1.

    That is false only if the sample holds at most `seen` of the pool's first seen + unseen + 1 errors. It is the
    usual test for a whole pool, and for scope `dataset`.
    """

    seen: int
    unseen: int

    @classmethod
    def loosest(cls, sampling: Sampling) -> "Limit | None":
        """The limit that tolerates most sampled errors, with the allowance of the whole pool."""
        rest = sampling.pool - sampling.size
        unseen = min(rest, int(sampling.allowance.errors(rest)))
        guess = tolerated(sampled=sampling.size, unsampled=rest, unseen=unseen, level=sampling.level)
        seen = min(int(guess), sampling.size - 1)
        while seen + 1 < sampling.size and cls(seen + 1, unseen).holds(sampling):
            seen += 1
        while seen >= 0 and not cls(seen, unseen).holds(sampling):
            seen -= 1
        return cls(seen, unseen) if seen >= 0 else None

    def chance_of_breach(self, sampling: Sampling) -> float:
        errors = self.seen + self.unseen + 1
        return float(tail(self.seen, errors=errors, pool=sampling.pool, size=sampling.size))

    def holds(self, sampling: Sampling) -> bool:
        return self.chance_of_breach(sampling) <= sampling.level

    def is_sound(self, sampling: Sampling) -> bool:
        return 0 <= self.seen < sampling.size and self.unseen >= 0

    def run(self, sampling: Sampling, counts: Counts, lot: float) -> Trial:
        k = int(np.searchsorted(counts.errors, self.seen, side="right")) - 1
        n, x = int(counts.sampled[k]), int(counts.errors[k])
        return Trial(
            k,
            n,
            x,
            M=self.seen + self.unseen + 1,
            p=self.chance_of_breach(sampling),
            level=sampling.level,
            bound=self.unseen,
            allowed=int(sampling.allowance.in_prefix(k, n, x)),
        )


def least_size(sampling: Sampling) -> int:
    """The smallest sample whose limit tolerates as many errors as this one's, or 0 if it has no limit."""
    limit = Limit.loosest(sampling)
    if limit is None:
        return 0

    def enough(size: int) -> bool:
        unseen = int(sampling.allowance.errors(sampling.pool - size))
        return replace(limit, unseen=unseen).holds(replace(sampling, size=size))

    return bisect_left(range(sampling.size), True, sampling.size // 2, key=enough)


_KNOTS = 24
_IN_HAND = 0.25
"""Errors by which the ceilings stay lower, since a chain ends on a whole count and a whole allowance."""
_LEEWAY = 1.5
"""Ceilings suit a prefix whose sample is this many standard deviations larger or smaller than expected."""
_FOR_CLEAN = 0.05
"""The largest share of the level that a chain gives to its limit for a clean sample."""


@dataclass(frozen=True)
class Chain:
    """The test for a share of errors: Learn-then-Test's fixed sequence, over every prefix from `start` on.

    Each step tests that the first k items hold at most `ceiling(k)` errors. Each has the whole level, and the
    first failure ends the chain. The ceilings run in straight lines through the `knots`, (k, errors), and are
    rounded down. Any ceilings are valid, if fixed before the draw.

    A ceiling leaves room for sampled errors, so a prefix with none may pass and still be of no use. For that case
    `Limit(0, clean)` is tested too, and its chance of a breach is taken off the level.
    """

    knots: tuple[tuple[int, float], ...]
    clean: int | None = None

    @classmethod
    def starting_at(cls, start: int, sampling: Sampling) -> "Chain":
        k = np.unique(np.geomspace(start, sampling.pool, _KNOTS).round().astype(int))
        return cls(tuple(zip(k.tolist(), best_ceilings(k, sampling).round(3).tolist(), strict=True)))

    def with_clean(self, sampling: Sampling) -> "Chain":
        """This chain with a limit for a clean sample, if one fits the allowance. In a large pool it costs nothing."""
        least, most = (
            int(sampling.allowance.errors(k * (1 - sampling.rate))) for k in (self.start, sampling.pool)
        )
        cheap = replace(sampling, level=_FOR_CLEAN * sampling.level)
        clean = bisect_left(range(most + 1), True, least, key=lambda unseen: Limit(0, unseen).holds(cheap))
        return replace(self, clean=clean if clean <= most else None)

    @property
    def start(self) -> int:
        return self.knots[0][0]

    def ceiling(self, k: np.ndarray) -> np.ndarray:
        lengths, errors = np.array(self.knots).T
        # The small addition keeps a whole number from rounding two ways on two machines.
        return np.floor(np.interp(k, lengths, errors) + 1e-7).astype(int)

    def is_sound(self, sampling: Sampling) -> bool:
        k, errors = np.array(self.knots).T
        if self.clean is not None and not (self.clean >= 0 and Limit(0, self.clean).holds(sampling)):
            return False
        return bool(
            k[0] > 0 and k[-1] == sampling.pool and (np.diff(k) > 0).all() and np.isfinite(errors).all()
        )

    def run(self, sampling: Sampling, counts: Counts, lot: float) -> Trial:
        if self.clean is None:
            return self._sequence(sampling, counts, lot)
        limit = Limit(0, self.clean)
        spent = limit.chance_of_breach(sampling)
        trial = self._sequence(replace(sampling, level=sampling.level - spent), counts, lot)
        clean = limit.run(replace(sampling, level=spent), counts, lot)
        # A prefix shorter than the chain's first is worth less than the next look, which passing would forgo.
        return clean if clean.passed and clean.k >= (trial.k + 1 if trial.passed else self.start) else trial

    def _sequence(self, sampling: Sampling, counts: Counts, lot: float) -> Trial:
        """The trial of the longest prefix whose ceiling is proved and leaves no more unsampled errors than allowed."""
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
    """The number of these prefixes that pass before the first that fails.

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
    """The highest ceilings that keep the promise: the errors allowed, plus those sampled when the chain ends."""
    spread = np.sqrt(k * sampling.rate * (1 - sampling.rate) * (1 - k / sampling.pool))
    sampled = np.clip(k * sampling.rate + np.array([[-_LEEWAY], [_LEEWAY]]) * spread, 0, k)
    allowed = sampling.allowance.unrounded(k - sampled)
    seen = tolerated(sampled=sampled, unsampled=k - sampled, unseen=allowed, level=sampling.level)
    return (allowed + seen).min(axis=0) - _IN_HAND
