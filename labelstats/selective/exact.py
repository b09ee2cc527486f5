"""Exact chances for a simple random sample of `size` items from a `pool`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np


@cache
def _log_factorials(bits: int) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1.0, 2**bits)))])


def _log_choose(total: Any, chosen: Any) -> np.ndarray:
    table = _log_factorials(int(np.max(total)).bit_length())
    possible = (chosen >= 0) & (chosen <= total)
    chosen = chosen * possible
    return np.where(possible, table[total] - table[chosen] - table[total - chosen], -np.inf)


def _binomial(counts: np.ndarray, trials: int, chance: float) -> np.ndarray:
    return np.exp(
        _log_choose(trials, counts) + counts * np.log(chance) + (trials - counts) * np.log1p(-chance)
    )


def tail(seen: Any, *, errors: Any, pool: int, size: int) -> np.ndarray:
    """The hypergeometric chance that the sample holds at most `seen` of the pool's `errors`, elementwise.

    >>> tail(5, errors=100_000, pool=1_000_000, size=100).round(4).item()
    0.0576
    """
    seen, errors = np.asarray(seen)[..., None], np.asarray(errors)[..., None]
    possible, errors = errors <= pool, np.clip(errors, 0, pool)
    # Counts far below both `seen` and the mean add nothing that a float can hold.
    mean = errors * size / pool
    terms = int(np.max(np.minimum(seen + 1, np.maximum(seen - mean, 0) + 9 * np.sqrt(mean) + 20)))
    counts = seen - np.arange(terms)
    ways = _log_choose(errors, counts) + _log_choose(pool - errors, size - counts)
    return np.minimum(1.0, (np.exp(ways - _log_choose(pool, size)) * possible).sum(axis=-1))


def breach_chance(limits: Sequence[tuple[int, int]], *, pool: int, size: int) -> float:
    """The greatest chance, over all pools, that any of the limits is broken.

    A limit (seen, unseen) says: before sampled error number seen + 1 come at most `unseen` unsampled errors.
    Breaking it needs at most `seen` of the first seen + unseen + 1 errors to be sampled. This follows the
    count of sampled errors from limit to limit as if each item were drawn independently, then conditions on
    the sample's size. Limits must rise in both numbers.
    """
    rate = size / pool
    counts = np.arange(limits[-1][0] + 1)
    unbroken, passed, total = np.ones(1), 0, 0.0
    for seen, unseen in limits:
        errors = seen + unseen + 1
        if errors > pool:
            break
        unbroken = np.convolve(unbroken, _binomial(counts, errors - passed, rate))[: len(counts)]
        total += unbroken[: seen + 1] @ _binomial(size - counts[: seen + 1], pool - errors, rate)
        unbroken[: seen + 1] = 0
        passed = errors
    return float(total / _binomial(np.array(size), pool, rate))
