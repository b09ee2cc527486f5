"""An exact test of a whole pool, whose sample grows in stages until its evidence suffices.

In a small pool, a sample of fixed size is either too large for a good labeller or too small for a fair one.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from math import sqrt

import numpy as np

from labelstats.selective.exact import Counts, Sampling, Trial, chance_of, tolerated

_GROWTH, _LEAST_STEP = 1.2, 10
"""A stage is at least so many times as large as the one before, and by so many items, since people wait between."""
_LATE = 4
"""Late stages are looser, since the pools on which they could break the promise are safe in the early ones."""
_GIVE_UP = 0.7
"""A sample stops once its errors are a standard deviation above this share of those that its size allows."""
_SEARCHES = 7
_FEWER = (8, 3, 1)
_LARGEST = 1000
"""The work of checking stages grows with the cube of their size, and a bundle may hold any."""


@dataclass(frozen=True)
class Stages:
    """The pool passes at the first of the `sizes` whose sample holds at most that stage's `seen` errors.

    `sampling.size` is the size that the sample has reached.
    """

    sizes: tuple[int, ...]
    seen: tuple[int, ...]

    def __post_init__(self) -> None:
        rising = all(before < size for before, size in pairwise((0, *self.sizes, _LARGEST)))
        if not (rising and all(0 <= seen < size for size, seen in zip(self.sizes, self.seen, strict=True))):
            raise ValueError(
                "stages must rise in size, and each must tolerate fewer errors than it has items"
            )

    def unseen(self, sampling: Sampling) -> np.ndarray:
        """The unsampled errors that each stage allows."""
        return sampling.allowance.in_prefix(sampling.pool, np.array(self.sizes), np.array(self.seen))

    def passes(self, pool: int, errors: np.ndarray) -> list[np.ndarray]:
        """For each stage, the chance that it is the first to pass: by the pool's `errors`, and by those sampled."""
        found = np.arange(max(self.seen) + 1)
        # Given a stage's count, the chance that no earlier stage passed does not depend on the pool.
        going, before, chances = np.ones(len(found)), 0, []
        for size, seen in zip(self.sizes, self.seen, strict=True):
            going = chance_of(found, errors=found.clip(0, size)[:, None], pool=size, size=before) @ going
            passing = chance_of(found[: seen + 1], errors=errors[:, None], pool=pool, size=size)
            chances.append(passing * going[: seen + 1])
            going, before = going * (found > seen), size
        return chances

    def chance_of_breach(self, sampling: Sampling, lower: int = 0) -> float:
        """The chance of passing with more unsampled errors than allowed, less `lower`, on the worst pool."""
        unseen = self.unseen(sampling) - lower
        # With more errors than these, every pass is a breach, and passing only gets less likely.
        errors = np.arange(max(0, unseen.min()), min(sampling.pool, (unseen + self.seen).max() + 1) + 1)
        breaches = (
            (chances * (errors[:, None] - np.arange(chances.shape[1]) > most)).sum(axis=1)
            for chances, most in zip(self.passes(sampling.pool, errors), unseen, strict=True)
        )
        return float(np.max(sum(breaches)))

    def earliest(self, sampling: Sampling) -> "Stages":
        """These stages, each made a little smaller where the level has room left for that."""
        stages = self
        for stage in reversed(range(len(self.sizes))):
            for fewer in (each for each in _FEWER if self.sizes[stage] - each > self.seen[stage]):
                sizes = tuple(size - fewer * (each == stage) for each, size in enumerate(stages.sizes))
                if (earlier := replace(stages, sizes=sizes)).chance_of_breach(sampling) <= sampling.level:
                    stages = earlier
                    break
        return stages

    def is_sound(self, sampling: Sampling) -> bool:
        return sampling.size in self.sizes and self.sizes[-1] < sampling.pool

    def run(self, sampling: Sampling, counts: Counts, lot: float) -> Trial:
        stage, x = self.sizes.index(sampling.size), int(counts.errors[-1])
        unseen, seen = int(self.unseen(sampling)[stage]), self.seen[stage]
        return Trial(
            sampling.pool,
            sampling.size,
            x,
            M=seen + unseen + 1,
            p=self.chance_of_breach(sampling) if x <= seen else 1.0,
            level=sampling.level,
            bound=unseen,
            allowed=int(sampling.allowance.in_prefix(sampling.pool, sampling.size, x)),
        )

    def after(self, sampling: Sampling, errors: int) -> int | None:
        """The next size of a sample that has not passed with these `errors`, or None if there is too little hope."""
        expected = (sampling.allowance.of_accepted or 1) * sampling.size
        hopeless = errors > min(max(self.seen), _GIVE_UP * expected + sqrt(expected))
        return None if hopeless else next((size for size in self.sizes if size > sampling.size), None)


@lru_cache(maxsize=256)
def loosest_stages(sampling: Sampling) -> Stages | None:
    """Stages of up to `sampling.size` items that spend as much of the level as they can."""
    low, high, best = 0.0, 1.0, None
    for _ in range(_SEARCHES):
        middle = (low + high) / 2
        stages = _stages(replace(sampling, level=middle * sampling.level))
        if stages is None or stages.chance_of_breach(sampling) <= sampling.level:
            low, best = middle, stages
        else:
            high = middle
    return best


def _stages(sampling: Sampling) -> Stages | None:
    """Stages that would each pass at about this level alone. Each is the least size that tolerates its errors."""
    n = np.arange(1, sampling.size + 1)
    rest = sampling.pool - n
    levels = np.minimum(0.4, sampling.level * (1 + _LATE * (n / sampling.pool) ** 2))
    seen = tolerated(sampled=n, unsampled=rest, unseen=sampling.allowance.errors(rest), level=levels)
    seen = np.maximum.accumulate(np.floor(seen).astype(int))
    sizes = [0]
    for size in n[np.diff(seen, prepend=-1) > 0].tolist():
        if size >= max(_GROWTH * sizes[-1], sizes[-1] + _LEAST_STEP):
            sizes.append(size)
    sizes = sizes[1:]
    return Stages(tuple(sizes), tuple(int(seen[size - 1]) for size in sizes)) if sizes else None
