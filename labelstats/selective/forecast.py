"""Simulates looks under the posterior, to choose a pool, a sample size and a band or chain of limits."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from labelstats.selective.limits import Sampling, approximate_scores, surcharge
from labelstats.selective.plan import Allowance
from labelstats.selective.ranking import Ranking

WORLDS = 300
MOST_OF_POOL = 0.6
_BINS, _ITEMS_A_BIN = 40, 8
_COUNTS = np.exp(-0.06 * np.arange(50))[::-1]
"""The counts of sampled errors that are simulated, as shares of the most that can pass."""
_WIDTHS = (0.0, 0.1, 0.2, 0.35, 0.6)
_POOL_QUANTILES = (0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_ROUGH, _CLOSE = 0.62, np.array([0.7, 0.85, 1, 1.2, 1.45])
"""Ratios between the sample sizes that are tried."""
_LABEL_COST = 0.03
"""People label rejected items anyway, so a sampled one costs only the wait for the certificate."""


@dataclass(frozen=True, eq=False)
class Worlds:
    """Plausible truths. `errors[w, j]` is the expected errors among the first `edges[j]` items in world w."""

    edges: np.ndarray
    errors: np.ndarray
    luck: np.ndarray

    @classmethod
    def of(cls, ranking: Ranking, seed: int) -> "Worlds":
        rng = np.random.default_rng(seed)
        edges = np.unique(np.ceil(np.linspace(0, 1, _BINS + 1) ** 1.5 * len(ranking)).astype(int))
        spots = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(_ITEMS_A_BIN) + 0.5) / _ITEMS_A_BIN
        risks = (
            ranking[spots.astype(int).ravel()].draws(WORLDS, rng).reshape(WORLDS, *spots.shape).mean(axis=2)
        )
        errors = np.pad(np.cumsum((risks + 1e-9) * np.diff(edges), axis=1), ((0, 0), (1, 0)))
        return cls(edges, errors, rng.standard_normal((WORLDS, len(_COUNTS))))

    @property
    def items(self) -> int:
        return int(self.edges[-1])

    def reach(self, allowance: Allowance) -> np.ndarray:
        """In each world, the longest prefix that keeps the promise: the most that any test could accept."""
        within = self.errors <= allowance.errors(self.edges) + 0.5
        return (within * self.edges).max(axis=1)

    def place_of(self, errors: np.ndarray) -> np.ndarray:
        """In each world (row), the length of the prefixes that hold these numbers of errors."""
        apart = np.arange(WORLDS)[:, None] * (self.items + 1.0)  # so that one interpolation serves all rows
        wanted = np.clip(errors, 0, self.errors[:, -1:]) + apart
        return np.interp(wanted, (self.errors + apart).ravel(), np.tile(self.edges, WORLDS))


@dataclass(frozen=True)
class Design:
    """A band of this `width` centred on `seen` sampled errors or, with no width, a chain that starts there."""

    sampling: Sampling
    seen: int = 0
    width: float | None = None
    chance: float = 0.0
    expected: float = 0.0

    @property
    def worth(self) -> float:
        return self.expected - _LABEL_COST * self.sampling.size


@dataclass(frozen=True, eq=False)
class Forecaster:
    worlds: Worlds
    allowance: Allowance
    level: float

    def best(self, most_labels: int | None, pinned: int | None = None) -> Design:
        """Search roughly for a sample size, then for a pool, then closely for the size again."""
        items = self.worlds.items
        cap = min(items - 1, items if most_labels is None else most_labels)
        *reaches, likely, hopeful = np.quantile(self.worlds.reach(self.allowance), _POOL_QUANTILES)
        pools = np.unique(np.clip([*reaches, likely, hopeful, 1.25 * hopeful, items], 2, items).astype(int))
        if pinned:
            size = min(pinned, cap)
            return self._best_of([(pool, size) for pool in pools.tolist() if pool > size])
        pool = int(likely) if likely >= items / 10 else items
        rough = self._best_of([(pool, size) for size in self._sizes(pool, _ROUGH ** np.arange(14), cap)])

        # Other pools are sampled at the same rate, or with the whole budget where that binds.
        binds = rough.sampling.size > _ROUGH * cap
        sizes = np.minimum(cap if binds else rough.sampling.size * pools // pool, cap)
        sizes = np.minimum(sizes, (MOST_OF_POOL * pools).astype(int))
        placed = self._best_of(list(zip(pools.tolist(), sizes.tolist(), strict=True)), rough)

        pool, share = placed.sampling.pool, placed.sampling.size / placed.sampling.pool / MOST_OF_POOL
        return self._best_of([(pool, size) for size in self._sizes(pool, share * _CLOSE, cap)], placed)

    def _sampling(self, pool: int, size: int) -> Sampling:
        return Sampling(pool, size, min(pool - size, int(self.allowance.errors(pool - size))), self.level)

    def _sizes(self, pool: int, shares: np.ndarray, cap: int) -> list[int]:
        """These shares of the largest sample, each cut to the least size that tolerates as many errors."""
        sizes = np.minimum(np.minimum(shares, 1) * MOST_OF_POOL * pool, cap).astype(int).tolist()
        least = {self._least_size(pool, size) for size in set(sizes) if size} - {0}
        return sorted(least | {cap} if least and cap in sizes else least)

    def _least_size(self, pool: int, size: int) -> int:
        seen = self._sampling(pool, size).most_seen()
        if seen < 0:
            return 0
        return bisect_left(range(size), True, size // 2, key=lambda n: self._sampling(pool, n).passes(seen))

    def _best_of(self, pairs: list[tuple[int, int]], so_far: Design | None = None) -> Design:
        designs = [self._simulate(self._sampling(pool, size)) for pool, size in pairs if size]
        return max([so_far or Design(self._sampling(self.worlds.items, 0)), *designs], key=lambda d: d.worth)

    def _simulate(self, sampling: Sampling) -> Design:
        """The best band or chain for this pool and size."""
        most = sampling.most_seen()
        if most < 0:
            return Design(sampling)
        seen = np.unique(np.maximum(np.round((most + 1) * _COUNTS), 1).astype(int)) - 1
        accepted = self._accepted(sampling, seen)
        bands = [(int(centre), width) for width in _WIDTHS for centre in seen[::-3]]
        shapes = [*bands, *((int(first), None) for first in seen)]
        won = np.vstack(
            [self._bands(sampling, seen, accepted, bands), self._chains(sampling, seen, accepted)]
        )
        best = int(won.mean(axis=1).argmax())
        return Design(sampling, *shapes[best], float((won[best] > 0).mean()), float(won[best].mean()))

    def _bands(
        self, sampling: Sampling, seen: np.ndarray, accepted: np.ndarray, bands: list[tuple[int, float]]
    ) -> np.ndarray:
        """The labels that each band (row) wins in each world."""
        reached = sampling.score(seen, self.allowance.errors(accepted)).astype(np.float32)
        centres, widths = np.array(bands).T[:, :, None]
        needed = approximate_scores(sampling, seen, surcharge(seen, centres, widths)).astype(np.float32)
        passes = reached.T[:, None, :] >= needed.T[:, :, None]
        return (passes * accepted.T[:, None, :].astype(np.float32)).max(axis=0)

    def _chains(self, sampling: Sampling, seen: np.ndarray, accepted: np.ndarray) -> np.ndarray:
        """The labels that the chain from each count (row) wins in each world."""
        allowed = self.allowance.errors(np.maximum(accepted - sampling.leeway(accepted), 0))
        needed = min(sampling.single_score, float(sampling.score(seen[-1], sampling.allowed)))
        arrives = sampling.score(seen, allowed) >= needed
        goes_on = sampling.score(seen + 1, allowed) >= needed
        before = np.pad(accepted, ((0, 0), (1, 0)), "edge")[:, :-1]
        stopped = np.where(arrives, accepted, (before + accepted) / 2)  # between two simulated counts
        stops = np.where(goes_on, len(seen) - 1, np.arange(len(seen)))
        stop = np.minimum.accumulate(stops[:, ::-1], axis=1)[:, ::-1]
        return (arrives * np.take_along_axis(stopped, stop, axis=1)).T

    def _accepted(self, sampling: Sampling, seen: np.ndarray) -> np.ndarray:
        """In each world, the unsampled items that come before sampled error number seen + 1."""
        rate, count = sampling.size / sampling.pool, seen + 1.0
        # One random walk a world, read backwards so that every sampling shares its luck at the top count.
        steps = np.sqrt(np.diff(1 / count[::-1], prepend=0))
        luck = np.cumsum(self.worlds.luck[:, : len(seen)] * steps, axis=1)[:, ::-1] * np.sqrt(count)
        luck *= np.sqrt(1 - count / (sampling.size + 1))
        waited = count * (1 - 1 / (9 * count) + luck / (3 * np.sqrt(count))) ** 3  # a gamma quantile
        return np.floor(np.minimum(self.worlds.place_of(waited / rate), sampling.pool) * (1 - rate) + 1e-6)
