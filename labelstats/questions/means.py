"""The mean of each group of items, and the difference between two. A share is the mean of zeros and ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelstats.prevalence.design import Floats, Ints
from labelstats.prevalence.estimation import without
from labelstats.questions.design import Aim
from labelstats.questions.estimand import NO_ANSWER, Estimand, Fitted
from labelstats.questions.evidence import Evidence, Mask, Process

ALL_GONE = "All of a group's items have been withdrawn."


@dataclass(frozen=True, eq=False)
class GroupMeans(Estimand):
    """`groups` numbers each item's group from 0, with no gaps. Items with one of the `clusters` may be alike."""

    groups: Ints
    clusters: Ints | None = None

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.groups)

    def aim(self, machine: Floats) -> Aim:
        return Aim(1 / self.sizes[self.groups], self.groups)

    def variances(self, machine: Floats, noise: Floats) -> Floats:
        return np.bincount(self.groups, noise) / self.sizes**2

    def fit(self, evidence: Evidence, level: float, *, process: bool = False) -> list[Fitted]:
        return [self._mean(self.groups == each, evidence, level, process) for each in range(len(self.sizes))]

    def exact(self, answers: Floats) -> list[float | None]:
        totals, known = np.bincount(self.groups, np.nan_to_num(answers)), np.isfinite(answers)
        counts = np.bincount(self.groups, known)
        return [float(total / count) if count else None for total, count in zip(totals, counts, strict=True)]

    def sizes_without(self, lost: Mask | None) -> Ints:
        return self.sizes if lost is None else np.bincount(self.groups[~lost], minlength=len(self.sizes))

    def widened(self, found: list[Fitted], lost: Mask | None, evidence: Evidence) -> list[Fitted]:
        """The figures for the items that are left. Somebody chose the `lost` ones, so they may hold anything."""

        def wide(each: Fitted, size: int, left: int) -> Fitted:
            if not left:
                return Fitted(replace(each.estimate, value=None, lo=None, hi=None, reason=ALL_GONE))
            return replace(
                each, estimate=without(each.estimate, covered=size, lost=size - left, bounds=evidence.bounds)
            )

        return list(map(wide, found, self.sizes.tolist(), self.sizes_without(lost).tolist()))

    def _mean(
        self, members: Mask, evidence: Evidence, level: float, process: bool, value: float | None = None
    ) -> Fitted:
        own, size = evidence.among(members), int(members.sum())
        if not own.settled:
            return Fitted.undefined(NO_ANSWER, own, level)
        value, weights = float(own.outcomes.mean()) if value is None else value, np.full(size, 1 / size)
        clusters = np.arange(size) if self.clusters is None else _numbered(self.clusters[members])
        reach = own.reach(
            weights, np.full(size, value), level, Process(clusters, weights) if process else None
        )
        lo, hi = np.clip([value + reach.lo, value + reach.hi], *own.bounds).tolist()
        return Fitted.of(value, lo, hi, reach, own, level)


@dataclass(frozen=True, eq=False)
class Difference(Estimand):
    """The mean of the `first` items, less that of the others. Items with one of the `pairs` go together."""

    first: Mask
    pairs: Ints | None = None

    @cached_property
    def means(self) -> GroupMeans:
        return GroupMeans((~self.first).astype(np.int64), self.pairs)

    def aim(self, machine: Floats) -> Aim:
        own = self.means.aim(machine)
        return Aim(own.influence, own.cells, pairs=self.pairs)

    def variances(self, machine: Floats, noise: Floats) -> Floats:
        return self.means.variances(machine, noise).sum(keepdims=True)

    def fit(self, evidence: Evidence, level: float, *, process: bool = False) -> list[Fitted]:
        groups, sizes = self.means.groups, self.means.sizes
        if len(np.unique(groups[evidence.positions[np.isfinite(evidence.human)]])) < 2:
            return [Fitted.undefined("One of the groups has no settled answer.", evidence, level)]
        means, leverage = np.bincount(groups, evidence.outcomes) / sizes, 1 / sizes[groups]
        clusters = np.arange(len(groups)) if self.pairs is None else _numbered(self.pairs)
        weights, value = np.where(self.first, leverage, -leverage), float(means[0] - means[1])
        reach = evidence.reach(
            weights, means[groups], level, Process(clusters, leverage) if process else None
        )
        span = evidence.bounds[1] - evidence.bounds[0]
        lo, hi = np.clip([value + reach.lo, value + reach.hi], -span, span).tolist()
        return [Fitted.of(value, lo, hi, reach, evidence, level)]

    def widened(self, found: Fitted, lost: Mask | None, evidence: Evidence) -> Fitted:
        """As `GroupMeans.widened`. Losing k of a group's N items moves its mean by at most k / N of the scale."""
        own, sizes, left = found.estimate, self.means.sizes, self.means.sizes_without(lost)
        if lost is None or own.lo is None or own.hi is None:
            return found
        if not left.all():
            return Fitted(replace(own, value=None, lo=None, hi=None, reason=ALL_GONE))
        span = evidence.bounds[1] - evidence.bounds[0]
        moved = span * float((1 - left / sizes).sum())
        wide = replace(own, lo=max(own.lo - moved, -span), hi=min(own.hi + moved, span))
        return replace(found, estimate=wide, slack=(found.slack[0] + moved, found.slack[1] + moved))

    def sides(self, evidence: Evidence, level: float, *, process: bool = False) -> list[Fitted]:
        """The two groups' means, from the pseudo-outcomes of the difference, so that one less the other gives it."""
        return [
            self.means._mean(members, evidence, level, process, float(evidence.outcomes[members].mean()))
            for members in (self.first, ~self.first)
        ]

    def exact(self, answers: Floats) -> list[float | None]:
        first, second = self.means.exact(answers)
        return [None if first is None or second is None else first - second]


def _numbered(values: Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]
