"""Where the disagreement lies: by label, by pair, by person and by item."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelstats.agreement.alpha import item_disagreement, tally, tally_alpha
from labelstats.agreement.distances import Distance, Metric, Nominal, distance_for
from labelstats.agreement.intervals import ONE_UNIT, clustered_share
from labelstats.agreement.kappa import coded_kappa
from labelstats.agreement.ratings import ONE_CATEGORY, Floats, Ints, Ratings, Tally
from labelstats.estimate import Estimate
from labelstats.proportions import wilson, z_value

MAX_LABELS = 100
MAX_PAIRED_RATERS = 200

_KAPPAS = {
    "nominal": "Cohen's kappa",
    "ordinal": "Cohen's kappa, quadratic weights",
    "interval": "Cohen's kappa, quadratic weights",
    "ratio": "Cohen's kappa, ratio weights",
    "set": "Cohen's kappa, Jaccard weights",
}


@dataclass(frozen=True)
class LabelAgreement:
    """`alpha` is for this label against all others; `seconded` is how often a colleague chose it too."""

    label: Any
    answers: int
    alpha: Estimate
    seconded: Estimate


@dataclass(frozen=True)
class PairAgreement:
    a: Any
    b: Any
    kappa: Estimate
    agreement: Estimate


@dataclass(frozen=True)
class PersonAgreement:
    """One person against whoever else labelled the same items: raw, and beyond chance."""

    person: Any
    agreement: Estimate
    alpha: Estimate


@dataclass(frozen=True)
class Dispute:
    item: Any
    answers: int
    disagreement: float


def by_label(ratings: Ratings, metric: Metric, *, level: float) -> list[LabelAgreement]:
    """For the `MAX_LABELS` most used labels of comparable `ratings`. Numbers have no labels."""
    if metric in ("interval", "ratio"):
        return []
    holders: dict[Any, list[int]] = {}
    for code, value in enumerate(ratings.values):
        for label in sorted(value) if metric == "set" else [value]:
            holders.setdefault(label, []).append(code)
    totals = np.bincount(ratings.code, minlength=len(ratings.values))
    uses = {label: int(totals[codes].sum()) for label, codes in holders.items()}
    most_used = set(sorted(uses, key=lambda label: -uses[label])[:MAX_LABELS])
    rows = []
    for label in filter(lambda label: label in most_used and uses[label], holders):
        chosen = np.isin(ratings.code, holders[label])
        counted = Tally.of(ratings.item, chosen.astype(np.int8), 2)
        votes = counted.per_item(counted.count * counted.code)
        backed = votes * (votes - 1) / np.maximum(counted.size - 1, 1)
        seconded = clustered_share(backed, votes, level=level, method="specific agreement")
        rows.append(
            LabelAgreement(label, uses[label], tally_alpha(counted, "nominal", (), level=level), seconded)
        )
    return rows


def by_pair(ratings: Ratings, metric: Metric, *, level: float) -> list[PairAgreement]:
    """Every two of the `MAX_PAIRED_RATERS` busiest raters who share an item."""
    distance = distance_for(metric, ratings.values)
    busiest = sorted(list(ratings.by_rater().items())[:MAX_PAIRED_RATERS])
    work = [(rater, ratings.item[rows], ratings.code[rows]) for rater, rows in busiest]
    pairs = []
    for place, (a, items, codes) in enumerate(work):
        given = np.full(len(ratings.items), -1)
        given[items] = codes
        for b, other_items, other_codes in work[place + 1 :]:
            mine = given[other_items]
            mine, theirs = mine[mine >= 0], other_codes[mine >= 0]
            if len(mine):
                kappa = coded_kappa(mine, theirs, distance, level=level, method=_KAPPAS[metric])
                same = wilson(int((mine == theirs).sum()), len(mine), level)
                pairs.append(PairAgreement(ratings.raters[a], ratings.raters[b], kappa, same))
    return pairs


def by_person(ratings: Ratings, metric: Metric, *, level: float) -> list[PersonAgreement]:
    """For comparable `ratings`. The alphas, weighted by each person's work, average to about the team's."""
    if not len(ratings.code):
        return []
    counted = tally(ratings)
    totals = np.bincount(ratings.code, minlength=len(ratings.values)).astype(float)
    distance, every = distance_for(metric, ratings.values, totals), np.arange(len(totals))
    cell = np.searchsorted(
        counted.item * len(totals) + counted.code, ratings.item.astype(np.int64) * len(totals) + ratings.code
    )
    differing, apart = _to_colleagues(counted, Nominal())[cell], _to_colleagues(counted, distance)[cell]
    by_chance = distance.total_to(every, every, totals / totals.sum())[ratings.code]
    return [
        PersonAgreement(
            ratings.raters[rater],
            clustered_share(1 - differing[rows], np.ones(len(rows)), level=level, method="raw agreement"),
            _beyond_chance(apart[rows], by_chance[rows], level),
        )
        for rater, rows in ratings.by_rater().items()
    ]


def most_disputed(ratings: Ratings, metric: Metric, limit: int) -> list[Dispute]:
    """The items whose answers lie furthest apart, as a share of the furthest that any do."""
    counted = tally(ratings)
    spread = item_disagreement(counted, distance_for(metric, ratings.values)) / np.maximum(counted.size, 1)
    if metric in ("ordinal", "interval") and spread.any():
        spread = np.sqrt(spread / spread.max())
    worst: Ints = np.lexsort((-counted.size, -spread.round(12)))[:limit]
    return [Dispute(ratings.items[i], int(counted.size[i]), float(spread[i])) for i in worst if spread[i] > 0]


def _to_colleagues(counted: Tally, distance: Distance) -> Floats:
    """For each row of the tally, the mean distance from one such answer to the item's other answers."""
    total = np.zeros(len(counted.code))
    for a, b in counted.neighbours():
        apart = distance.between(counted.code[a], counted.code[b])
        total[a] += apart * counted.count[b]
        total[b] += apart * counted.count[a]
    return total / (counted.size[counted.item] - 1)


def _beyond_chance(apart: Floats, by_chance: Floats, level: float) -> Estimate:
    """One minus a ratio of sums. Each bound allows for one more answer: at odds, or in full agreement."""
    n, method = len(apart), "alpha against colleagues"
    if by_chance.sum() < 1e-12:
        return Estimate.undefined(ONE_CATEGORY, n=n, level=level, method=method)
    found = Estimate(float(1 - apart.sum() / by_chance.sum()), None, None, level, n, method, ONE_UNIT)
    if n < 2:
        return found

    def bound(extra_apart: float, extra_chance: float, sign: int) -> float:
        observed, expected = np.append(apart, extra_apart), np.append(by_chance, extra_chance)
        ratio = observed.sum() / expected.sum()
        error = np.sqrt(((observed - ratio * expected) ** 2).sum() * n / (n - 1)) / expected.sum()
        return float(1 - ratio + sign * z_value(level) * error)

    value = 1 - apart.sum() / by_chance.sum()
    lo = bound(max(apart.max(), 2 * by_chance.mean()), by_chance.mean(), -1)
    hi = bound(0, by_chance.max(), 1)
    return replace(found, lo=float(min(value, max(lo, -1))), hi=float(max(value, min(hi, 1))), reason=None)
