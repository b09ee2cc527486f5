"""A rate over any window or slice of a stream, from totals that can be stored by day and added up.

The items are parted by what the judge said, and whether that was accepted. Within each part, people's answers are
weighted by the inverse of their chances, and get Wilson's limits for their effective number. The parts' limits are
combined by MOVER. The interval is about the items that arrived, and holds for a window that was chosen beforehand.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import hypot
from typing import NamedTuple

from labelstats.estimate import NO_DATA, Estimate, wilson

METHOD = "post-stratified, inverse-probability weighted"
MOST_UNSEEN = 0.2  # with more of the items in parts that have no answer, any single value would be a guess
MOST_UNSEEN_FOR_ERROR = 0.02  # the unseen part is mostly the judge's least sure labels, which hold its errors
_CONTINUITY = 0.35  # of one answer. Wilson's limits alone cover too little where events are few


class Sampled(NamedTuple):
    """Totals of some sampled items. Each has the weight 1 / chance."""

    n: int = 0
    weight: float = 0
    spread: float = 0  # the sum of weight * (weight - 1), which is 0 for items that were sure to be sampled
    even: float = 0  # the sum of their `Drawn.even_share`: what they are worth as a sample with equal chances

    @classmethod
    def one(cls, chance: float, even_share: float = 1) -> "Sampled":
        return cls(1, 1 / chance, (1 / chance - 1) / chance, even_share)

    def plus(self, other: "Sampled", times: int = 1) -> "Sampled":
        n, weight, spread, even = other
        if not self.n + times * n:  # with no trace of rounding
            return Sampled()
        return Sampled(
            self.n + times * n,
            self.weight + times * weight,
            self.spread + times * spread,
            self.even + times * even,
        )


NONE = Sampled()


@dataclass
class Part:
    """Items of which the judge said the same, and their sample by what people said."""

    guess: float  # the judge's own rate here, which stands in until somebody answers
    items: int = 0
    yes: Sampled = NONE
    no: Sampled = NONE
    unanswered: Sampled = NONE

    @property
    def answered(self) -> int:
        return self.yes.n + self.no.n

    @property
    def value(self) -> float:
        return self.yes.weight / (self.yes.weight + self.no.weight) if self.answered else self.guess

    def possible(self) -> tuple[float, float]:
        """The least and the most that the sample could show, once it is all answered."""
        if not self.answered:
            return 0, 1
        whole = self.yes.weight + self.no.weight + self.unanswered.weight
        return self.yes.weight / whole, min((self.yes.weight + self.unanswered.weight) / whole, 1)

    def reach(self, level: float) -> tuple[float, float]:
        """How far below and above `possible` the rate may lie, by the luck of the draw."""
        whole = self.yes.plus(self.no).plus(self.unanswered)
        if not self.answered or whole.n >= self.items:
            return 0, 0
        # Items that were sure to be sampled have no spread, but say nothing of the others.
        size, (least, most) = whole.weight**2 / max(whole.spread, self.items - whole.n), self.possible()
        lo = wilson(max(least * size - _CONTINUITY, 0), size, level).lo or 0
        hi = wilson(min(most * size + _CONTINUITY, size), size, level).hi or 0
        return least - lo, hi - most


def rate(parts: Iterable[Part], level: float = 0.9, most_unseen: float = MOST_UNSEEN) -> Estimate:
    """The share of all the parts' items to which people would say yes.

    The judge says yes to 800 of 1,000 items, and people overrule a quarter of those:

    >>> tenth = lambda n: Sampled().plus(Sampled.one(0.1), n)
    >>> found = rate([Part(1, 800, yes=tenth(60), no=tenth(20)), Part(0, 200, no=tenth(20))])
    >>> round(found.value, 2), round(found.lo, 2), round(found.hi, 2)
    (0.6, 0.53, 0.66)
    """
    parts = [part for part in parts if part.items]
    items, n = sum(part.items for part in parts), sum(part.answered for part in parts)
    if not n:
        reason = "People have labelled none of these items yet." if items else NO_DATA
        return Estimate.undefined(reason, n=0, level=level, method=METHOD)
    value = least = most = below = above = 0.0
    for part in parts:
        share, possible, reach = part.items / items, part.possible(), part.reach(level)
        value += share * part.value
        # What unanswered items may hold is no matter of luck, so it adds up in full.
        least, most = least + share * possible[0], most + share * possible[1]
        below, above = hypot(below, share * reach[0]), hypot(above, share * reach[1])
    lo, hi = max(least - below, 0), min(most + above, 1)
    unseen = sum(part.items for part in parts if not part.answered)
    if unseen > most_unseen * items:
        return Estimate(None, lo, hi, level, n, METHOD, f"No label covers {unseen:,} of these items yet.")
    return Estimate(min(max(value, lo), hi), lo, hi, level, n, METHOD)


def answered_only(parts: Iterable[Part]) -> list[Part]:
    """The parts as they would be if the sampled items with no answer had never come."""
    return [replace(part, items=part.items - part.unanswered.n, unanswered=NONE) for part in parts]


def masked_rate(parts: Sequence[Part], level: float = 0.9) -> Estimate:
    """A `rate` that is the same whatever the judge said of the unanswered items, for those who may yet label them.

    Not knowing their parts, it moves each limit by all that those items stand for, so it is wider.
    """
    found = rate(answered_only(parts), level)
    waiting = sum(part.unanswered.weight for part in parts)
    if not waiting or found.lo is None or found.hi is None:
        return found
    sampled = waiting + sum(part.yes.weight + part.no.weight for part in parts)
    share = waiting / min(sampled, sum(part.items for part in parts))
    return replace(found, lo=max(found.lo - share, 0), hi=min(found.hi + share, 1))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first rate less the second, for windows or slices that share no item."""
    n, level = first.n + second.n, first.level
    if first.value is None or second.value is None:
        reason = first.reason or second.reason or NO_DATA
        return Estimate.undefined(reason, n=n, level=level, method=METHOD)
    assert first.lo is not None and first.hi is not None and second.lo is not None and second.hi is not None
    value = first.value - second.value
    lo = value - hypot(first.value - first.lo, second.hi - second.value)
    hi = value + hypot(first.hi - first.value, second.value - second.lo)
    return Estimate(value, lo, hi, level, n, METHOD)
