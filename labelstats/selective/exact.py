"""Chances for a simple random sample of `size` items from a `pool`."""

from functools import cache
from statistics import NormalDist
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
    counts = seen - np.arange(terms)
    ways = _log_choose(errors, counts) + _log_choose(pool - errors, size - counts)
    chances = np.exp(ways - _log_choose(pool, size)) * possible
    return np.minimum(1.0, lot * chances[..., 0] + chances[..., 1:].sum(axis=-1))


def tolerated(*, sampled: Any, unsampled: Any, unseen: Any, level: float) -> np.ndarray:
    """About how many sampled errors still show, at this level, that the unsampled ones are at most `unseen`.

    A real number, and -1 where none would. It inverts Molenaar's (1970) square-root approximation to the
    hypergeometric tail, and only guides plans: `tail` decides.
    """
    turn = np.sqrt(np.maximum(sampled + unsampled - 1, 0) / ((sampled + 1.0) * (unsampled + 1.0))) / 2
    angle = np.arcsin(np.sqrt(np.clip((unseen + 1) / (unsampled + 1.0), 0, 1)))
    angle = angle + np.arcsin(np.clip(NormalDist().inv_cdf(level) * turn, -1, 1))
    return (sampled + 1) * np.sin(np.clip(angle, 0, np.pi / 2)) ** 2 - 1
