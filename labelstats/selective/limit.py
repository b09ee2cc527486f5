"""The test for a fixed number of errors: the usual one for a whole pool, and for scope `dataset`."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from labelstats.selective.exact import tail, tolerated
from labelstats.selective.sampling import Counts, Sampling, Trial


@dataclass(frozen=True)
class Limit:
    """Claims that at most `unseen` unsampled errors come before sampled error number `seen` + 1.

    That is false only if the sample holds at most `seen` of the pool's first seen + unseen + 1 errors.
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
