"""Plausible truths about an order, drawn from the posterior, with the luck of a sample in each."""

from dataclasses import dataclass

import numpy as np

from labelstats.selective.ranking import Ranking
from labelstats.selective.sampling import Allowance

WORLDS = 300
_BINS, _ITEMS_A_BIN = 60, 5


@dataclass(frozen=True, eq=False)
class Worlds:
    """`errors[w, j]` is the expected errors among the first `edges[j]` items in world w."""

    edges: np.ndarray
    errors: np.ndarray
    variance: np.ndarray
    luck: np.ndarray
    """A random walk with that variance. Every sampling shares it, so that plans differ by their merits."""

    @classmethod
    def of(cls, ranking: Ranking, seed: int) -> "Worlds":
        rng = np.random.default_rng(seed)
        edges = np.unique(np.ceil(np.linspace(0, 1, _BINS + 1) ** 1.5 * len(ranking)).astype(int))
        sizes = np.diff(edges)
        spots = edges[:-1, None] + sizes[:, None] * (np.arange(_ITEMS_A_BIN) + 0.5) / _ITEMS_A_BIN
        risks = ranking[spots.astype(int).ravel()].draws(WORLDS, rng)
        risks = risks.reshape(WORLDS, *spots.shape).mean(axis=2)
        variance = (risks * (1 - risks) + 1e-9) * sizes
        steps = (risks * sizes, variance, np.sqrt(variance) * rng.standard_normal(risks.shape))
        return cls(edges[1:], *(np.cumsum(each, axis=1) for each in steps))

    @property
    def items(self) -> int:
        return int(self.edges[-1])

    def reach(self, allowance: Allowance) -> np.ndarray:
        """In each world, the longest prefix that keeps the promise: the most that any test could accept."""
        within = self.errors <= allowance.errors(self.edges) + 0.5
        return (within * self.edges).max(axis=1)

    def sampled_errors(self, rate: float) -> np.ndarray:
        """The errors that a sample at this rate finds in each prefix: a normal count, with a Poisson's skew."""
        mean = rate * self.errors
        skew = (self.luck**2 / self.variance - 1) / 6 * np.minimum(mean, 1)
        return np.maximum(mean + np.sqrt(rate) * self.luck + skew, 0)
