"""Simulations of a look under the risk model's posterior, which choose its pool, sample size and test."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelstats.selective.exact import Allowance, Chain, Limit, Sampling, best_ceilings, least_size, tolerated
from labelstats.selective.ranking import Ranking
from labelstats.selective.stages import Stages, loosest_stages

WORLDS = 300
_BINS, _ITEMS_A_BIN = 60, 5
_PROVABLE = 0.65
"""A small pool is likely to pass in stages if it holds up to this share of the errors that it may."""


@dataclass(frozen=True, eq=False)
class Worlds:
    """Plausible truths about a ranking, drawn from the posterior, each with the luck of a sample.

    `errors[w, j]` is the expected number of errors among the first `edges[j]` items in world w.
    """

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
        """The longest prefix that keeps the promise in each world: the most that any test could accept."""
        within = self.errors <= allowance.errors(self.edges) + 0.5
        return (within * self.edges).max(axis=1)

    def provable(self, allowance: Allowance) -> np.ndarray:
        """For each edge, its length times the chance that a sample in stages would prove that prefix."""
        return np.mean(self.errors <= _PROVABLE * allowance.unrounded(self.edges), axis=0) * self.edges

    def sampled_errors(self, rate: float) -> np.ndarray:
        """The errors that a sample at this rate finds in each prefix: a normal count, with a Poisson's skew."""
        mean = rate * self.errors
        skew = (self.luck**2 / self.variance - 1) / 6 * np.minimum(mean, 1)
        return np.maximum(mean + np.sqrt(rate) * self.luck + skew, 0)


MOST_OF_POOL = 0.6
_POOL_QUANTILES = (0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_ROUGH, _CLOSE = 0.62, np.array([0.7, 0.85, 1, 1.2, 1.45])
"""Ratios between the sample sizes that are tried."""
_LABEL_COST = 0.1
"""People label rejected items anyway, so a sampled one costs only the wait for the certificate."""
_FEW_ITEMS = 1500
_MOST_IN_STAGES = 0.8
_NEAR = np.array([-4, -2, 0, 2, 4])
"""The pools that are tried in stages, in edges from the most provable one."""


@dataclass(frozen=True)
class Design:
    """A candidate for a look: its test, the `chance` that it passes, and the labels it is `expected` to accept."""

    sampling: Sampling
    test: Limit | Chain | Stages
    chance: float = 0.0
    expected: float = 0.0
    worth: float = 0.0
    later: int = 0
    """The labels that later stages are expected to add to the first sample."""

    @property
    def labels(self) -> int:
        return self.sampling.size + self.later


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The search for the `Design` that is worth most, on average over the worlds."""

    worlds: Worlds
    allowance: Allowance
    level: float
    most_labels: int | None

    @cached_property
    def reach(self) -> np.ndarray:
        return self.worlds.reach(self.allowance)

    @cached_property
    def counts_on_retry(self) -> bool:
        """Whether to plan on a second look, which lets the first be smaller and bolder.

        Not where a budget binds, nor with scope `dataset` alone, whose limit cannot fail. Few items leave too little
        for a look at a quarter of the level, unless all of them are likely to pass.
        """
        items = self.worlds.items
        if not self.allowance.of_accepted or (self.most_labels is not None and self.most_labels < items):
            return False
        return items >= _FEW_ITEMS or bool(np.median(self.reach) == items)

    def best(self, pinned: int | None = None) -> Design:
        """The best design, by a rough search for a sample size, then for a pool, then a close one for the size."""
        edges, items = self.worlds.edges, self.worlds.items
        cap = min(items - 1, items if self.most_labels is None else self.most_labels)
        *reaches, likely, hopeful = np.quantile(self.reach, _POOL_QUANTILES)
        wanted = np.clip([*reaches, likely, hopeful, 1.25 * hopeful, items], 2, items)
        pools = np.unique(edges[np.searchsorted(edges, wanted)])
        if pinned:
            size = min(pinned, cap)
            return self._best_of((pool, size) for pool in pools.tolist() if pool > size)
        pool = int(pools[np.searchsorted(pools, likely)]) if likely >= items / 10 else items
        rough = self._best_of(self._sizes(pool, _ROUGH ** np.arange(14), cap))

        # Other pools are sampled at the same rate, or with the whole budget where that binds.
        binds = rough.sampling.size > _ROUGH * cap
        sizes = np.minimum(cap if binds else rough.sampling.size * pools // pool, cap)
        sizes = np.minimum(sizes, (MOST_OF_POOL * pools).astype(int))
        placed = self._best_of(zip(pools.tolist(), sizes.tolist(), strict=True), rough)

        shares = placed.sampling.rate / MOST_OF_POOL * _CLOSE
        return self._best_of(self._sizes(placed.sampling.pool, shares, cap), placed)

    def best_in_stages(self) -> Design | None:
        """The best design whose sample grows in stages, among pools near the most provable one."""
        edges = self.worlds.edges
        near = np.clip(self.worlds.provable(self.allowance).argmax() + _NEAR, 0, len(edges) - 1)
        designs = filter(None, map(self._in_stages, np.unique(near).tolist()))
        return max(designs, key=lambda design: design.worth, default=None)

    def _in_stages(self, edge: int) -> Design | None:
        pool = int(self.worlds.edges[edge])
        if (stages := loosest_stages(self._sampling(pool, int(_MOST_IN_STAGES * pool)))) is None:
            return None
        errors = (self.worlds.errors + self.worlds.luck)[:, edge].clip(0, pool).round().astype(int)
        errors, worlds = np.unique(errors, return_counts=True)
        chances = np.array([worlds @ each.sum(axis=1) for each in stages.passes(pool, errors)]) / WORLDS
        sizes, chance = np.array(stages.sizes), float(chances.sum())
        expected = float(chances @ (pool - sizes))
        # A failure ends about halfway.
        labels = float(chances @ sizes + (1 - chance) * (sizes[0] + sizes[-1]) / 2)
        first = self._sampling(pool, stages.sizes[0])
        return Design(
            first, stages, chance, expected, expected - _LABEL_COST * labels, round(labels - first.size)
        )

    def _sampling(self, pool: int, size: int) -> Sampling:
        return Sampling(pool, size, self.level, self.allowance)

    def _sizes(self, pool: int, shares: np.ndarray, cap: int) -> list[tuple[int, int]]:
        """Pairs of (pool, size) to try: these shares of the largest sample, each cut to its `least_size`."""
        sizes = np.minimum(np.minimum(shares, 1) * MOST_OF_POOL * pool, cap).astype(int).tolist()
        least = {least_size(self._sampling(pool, size)) for size in set(sizes) if size} - {0}
        return [(pool, size) for size in sorted(least | {cap} if least and cap in sizes else least)]

    def _best_of(self, pairs: Iterable[tuple[int, int]], so_far: Design | None = None) -> Design:
        designs = [so_far or Design(self._sampling(self.worlds.items, 0), Limit(0, 0))]
        for sampling in (self._sampling(pool, size) for pool, size in pairs if size):
            if limit := Limit.loosest(sampling):
                k = self.worlds.edges[self.worlds.edges <= sampling.pool]
                found = self.worlds.sampled_errors(sampling.rate)[:, : len(k)]
                designs += [self._limit(sampling, limit, k, found), self._chain(sampling, k, found)]
        return max(designs, key=lambda design: design.worth)

    def _chain(self, sampling: Sampling, k: np.ndarray, found: np.ndarray) -> Design:
        """The design with a `Chain` test, started from the best first prefix."""
        sampled = k * sampling.rate
        allowed = self.allowance.unrounded(k - sampled)
        seen = tolerated(sampled=sampled, unsampled=k - sampled, unseen=allowed, level=self.level)
        # What the ceilings keep in hand, rounding included, costs its share of the sampled errors.
        seen -= (allowed + seen - best_ceilings(k, sampling) + 0.5) * sampling.rate
        # A sample with no error must pass whatever the lot.
        margin = np.where(seen >= 0, seen + 0.5 - found, -1)
        # The prefixes between two edges are tested too: Siegmund's correction for a walk seen only in steps.
        steps = sampling.rate * np.diff(self.worlds.variance[:, : len(k)], axis=1, prepend=0)
        between = margin - 0.583 * (np.sqrt(steps + 0.25) - 0.5)
        won = (margin >= 0) * _ends(k, between) * (1 - sampling.rate)
        first = int(self._worth(sampling, won).argmax())
        return self._design(sampling, Chain.starting_at(int(k[first]), sampling), won[:, first])

    def _limit(self, sampling: Sampling, limit: Limit, k: np.ndarray, found: np.ndarray) -> Design:
        margin = limit.seen + 0.5 - found
        accepted = (margin[:, 0] >= 0) * _ends(k, margin)[:, 0] * (1 - sampling.rate)
        return self._design(sampling, limit, accepted * (self.allowance.errors(accepted) >= limit.unseen))

    def _design(self, sampling: Sampling, test: Limit | Chain, won: np.ndarray) -> Design:
        worth = self._worth(sampling, won)
        return Design(sampling, test, float((won > 0).mean()), float(won.mean()), float(worth))

    def _worth(self, sampling: Sampling, won: np.ndarray) -> np.ndarray:
        """The worth of each column of labels won: their mean, less the cost of the sample.

        A second look, where one is counted on, does about as well on the items left.
        """
        missed = self.reach @ (won == 0) / max(1, self.reach.sum())
        second = self.counts_on_retry * (1 - sampling.rate) * missed
        return won.mean(axis=0) * (1 + second) - _LABEL_COST * sampling.size


def _ends(k: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """The length at which the margin first falls below zero, in each world (row) and from each prefix on."""
    before, after = np.maximum(margin[:, :-1], 0), margin[:, 1:]
    crossings = k[:-1] + np.diff(k) * before / np.maximum(before - after, 1e-9)
    ends = np.pad(np.where(after < 0, crossings, k[-1]), ((0, 0), (0, 1)), constant_values=k[-1])
    return np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
