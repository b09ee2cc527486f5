"""The report on agreement about labels: the team's figures, and the same by label, pair, person and item.

Intervals assume that the items, or their clusters, are a random sample and the raters are fixed. The `by_`
functions expect `Ratings.comparable()`, in which every item has two answers or more.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelstats.agreement.alpha import (
    Clusters,
    fleiss_kappa,
    item_disagreement,
    krippendorff_alpha,
    raw_agreement,
    tally,
    tally_alpha,
)
from labelstats.agreement.dawid_skene import PersonMatrix, person_matrices
from labelstats.agreement.distances import Distance, Metric, Nominal, distance_for
from labelstats.agreement.intervals import beyond_chance, clustered_share
from labelstats.agreement.kappa import coded_kappa, kappa_terms
from labelstats.agreement.ratings import NO_OVERLAP, Floats, Ints, Ratings, Tally
from labelstats.estimate import Estimate, wilson

MAX_LABELS = 100
MAX_STEPS = 100
MAX_PAIRED_RATERS = 200

_KAPPAS = {
    "nominal": "Cohen's kappa",
    "ordinal": "Cohen's kappa, quadratic weights",
    "interval": "Cohen's kappa, quadratic weights",
    "ratio": "Cohen's kappa, ratio weights",
    "set": "Cohen's kappa, Jaccard weights",
    "ranking": "Cohen's kappa, Kendall weights",
    "vector": "Cohen's kappa, quadratic weights",
    "parts": "Cohen's kappa, Jaccard weights",
}


@dataclass(frozen=True)
class LabelAgreement:
    """Agreement on one label: its `alpha` against all others, and how often a colleague `seconded` it."""

    label: Any
    answers: int
    alpha: Estimate
    seconded: Estimate


@dataclass(frozen=True)
class StepAgreement:
    step: int
    alpha: Estimate
    agreement: Estimate


@dataclass(frozen=True)
class PairAgreement:
    a: Any
    b: Any
    kappa: Estimate
    agreement: Estimate


@dataclass(frozen=True)
class PersonAgreement:
    """One person's agreement with whoever else labelled the same items: raw, and beyond chance."""

    person: Any
    agreement: Estimate
    alpha: Estimate


@dataclass(frozen=True)
class Dispute:
    item: Any
    answers: int
    disagreement: float


def by_label(ratings: Ratings, metric: Metric, *, level: float) -> list[LabelAgreement]:
    """Agreement on each of the `MAX_LABELS` most used labels. Answers that pick no labels give an empty list."""
    if metric not in ("nominal", "ordinal", "set"):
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
        shares = ratings.pooled(np.arange(len(votes)), backed, votes)
        seconded = clustered_share(*shares, level=level, method="specific agreement")
        alpha = tally_alpha(counted, "nominal", (), level=level, clusters=Clusters.of(ratings))
        rows.append(LabelAgreement(label, uses[label], alpha, seconded))
    return rows


def by_pair(ratings: Ratings, metric: Metric, *, level: float) -> list[PairAgreement]:
    """Agreement between every two raters who share an item, among the `MAX_PAIRED_RATERS` busiest."""
    distance = distance_for(metric, ratings.values)
    busiest = sorted(list(ratings.by_rater().items())[:MAX_PAIRED_RATERS])
    work = [(rater, ratings.item[rows], ratings.code[rows]) for rater, rows in busiest]
    pairs = []
    for place, (a, items, codes) in enumerate(work):
        given = np.full(len(ratings.items), -1)
        given[items] = codes
        for b, other_items, other_codes in work[place + 1 :]:
            both = given[other_items] >= 0
            shared, theirs = other_items[both], other_codes[both]
            if not len(shared):
                continue
            mine = given[shared]
            if ratings.cluster is None:
                kappa = coded_kappa(mine, theirs, distance, level=level, method=_KAPPAS[metric])
                same = wilson(int((mine == theirs).sum()), len(mine), level)
            else:
                terms = ratings.pooled(shared, *kappa_terms(mine, theirs, distance))
                kappa = beyond_chance(*terms, level=level, method=_KAPPAS[metric])
                same = _share(ratings, shared, mine == theirs, level)
            pairs.append(PairAgreement(ratings.raters[a], ratings.raters[b], kappa, same))
    return pairs


def by_person(ratings: Ratings, metric: Metric, *, level: float) -> list[PersonAgreement]:
    """Each person's agreement with their colleagues. The alphas, weighted by work, average to about the team's."""
    if not len(ratings.code):
        return []
    counted = tally(ratings)
    totals = np.bincount(ratings.code, minlength=len(ratings.values)).astype(float)
    distance, every = distance_for(metric, ratings.values, totals), np.arange(len(totals))
    cell = np.searchsorted(
        counted.item * len(totals) + counted.code, ratings.item.astype(np.int64) * len(totals) + ratings.code
    )
    differing, apart = _to_colleagues(counted, Nominal())[cell], _to_colleagues(counted, distance)[cell]
    # As in Krippendorff's alpha, chance pairs an answer with any other answer, never with itself.
    by_chance = distance.total_to(every, every, totals / (totals.sum() - 1))[ratings.code]
    return [
        PersonAgreement(
            ratings.raters[rater],
            _share(ratings, ratings.item[rows], 1 - differing[rows], level),
            beyond_chance(
                *ratings.pooled(ratings.item[rows], apart[rows], by_chance[rows]),
                level=level,
                method="alpha against colleagues",
            ),
        )
        for rater, rows in ratings.by_rater().items()
    ]


def _share(ratings: Ratings, items: Ints, agreeing: Any, level: float) -> Estimate:
    hits, totals = ratings.pooled(items, agreeing, np.ones(len(items)))
    return clustered_share(hits, totals, level=level, method="raw agreement")


def by_step(ratings: Ratings, metric: Metric, *, level: float) -> list[StepAgreement]:
    """Agreement at each of the first `MAX_STEPS` step numbers. The items with one number are independent."""
    if ratings.cluster is None:
        return []
    numbers = np.array([step for _, step in ratings.items], dtype=int)[ratings.item]
    rows = []
    for number in np.unique(numbers)[:MAX_STEPS].tolist():
        here = replace(ratings.where(numbers == number), cluster=None)
        rows.append(
            StepAgreement(
                number, krippendorff_alpha(here, metric, level=level), raw_agreement(here, level=level)
            )
        )
    return rows


def most_disputed(ratings: Ratings, metric: Metric, limit: int) -> list[Dispute]:
    """The `limit` items whose answers lie furthest apart. On a scale, the distance is a share of the greatest."""
    counted = tally(ratings)
    spread = item_disagreement(counted, distance_for(metric, ratings.values)) / np.maximum(counted.size, 1)
    if metric in ("ordinal", "interval", "vector") and spread.any():
        spread = np.sqrt(spread / spread.max())
    names, size = ratings.items, counted.size
    if ratings.cluster is not None:  # a cluster's is the mean of its items'
        cluster = ratings.cluster[: len(size)]
        spread = np.bincount(cluster, spread) / np.maximum(np.bincount(cluster, size > 0), 1)
        names, size = ratings.clusters, np.zeros(len(spread), dtype=int)
        np.maximum.at(size, cluster, counted.size)
    worst: Ints = np.lexsort((-size, -spread.round(12)))[:limit]
    return [Dispute(names[i], int(size[i]), float(spread[i])) for i in worst if spread[i] > 0]


def _to_colleagues(counted: Tally, distance: Distance) -> Floats:
    """The mean distance from an answer to its item's other answers, for each row of the tally."""
    total = np.zeros(len(counted.code))
    for a, b in counted.neighbours():
        apart = distance.between(counted.code[a], counted.code[b])
        total[a] += apart * counted.count[b]
        total[b] += apart * counted.count[a]
    return total / (counted.size[counted.item] - 1)


MAX_MATRIX_LABELS = 20
MAX_DISPUTES = 200


@dataclass(frozen=True)
class LabelReport:
    """Every figure about agreement on one question's labels.

    `items`, `people` and `answers` count everything given. The figures use the items with two answers or more.
    """

    metric: Metric
    items: int
    people: int
    answers: int
    alpha: Estimate
    raw_agreement: Estimate
    fleiss_kappa: Estimate
    cohen_kappa: Estimate
    verdict: str
    notes: list[str]
    by_label: list[LabelAgreement]
    by_step: list[StepAgreement]
    by_pair: list[PairAgreement]
    by_person: list[PersonAgreement]
    matrix_labels: list[Any]
    dawid_skene: list[PersonMatrix]
    disputed: list[Dispute]


def label_report(ratings: Ratings, metric: Metric = "nominal", *, level: float = 0.95) -> LabelReport:
    """Every figure about agreement on these ratings, at the level of measurement that `metric` names.

    >>> said = {"a": "xxyy" * 25, "b": "xyyy" * 25}
    >>> report = label_report(Ratings.from_rows((i, who, said[who][i]) for who in said for i in range(100)))
    >>> report.raw_agreement.value, round(report.alpha.value, 2), round(report.cohen_kappa.value, 2)
    (0.75, 0.47, 0.5)
    """
    shared = ratings.comparable()
    alpha, raw = krippendorff_alpha(shared, metric, level=level), raw_agreement(shared, level=level)
    pairs, people = by_pair(shared, metric, level=level), len(np.unique(shared.rater))
    has_matrices = metric in ("nominal", "ordinal") and len(ratings.values) <= MAX_MATRIX_LABELS
    has_matrices &= alpha.value is not None and ratings.cluster is None
    return LabelReport(
        metric=metric,
        items=len(np.unique(ratings.item if ratings.cluster is None else ratings.cluster[ratings.item])),
        people=len(np.unique(ratings.rater)),
        answers=len(ratings.code),
        alpha=alpha,
        raw_agreement=raw,
        fleiss_kappa=fleiss_kappa(shared, level=level),
        cohen_kappa=pairs[0].kappa if people == 2 else _no_single_pair(alpha),
        verdict=alpha_verdict(alpha),
        notes=_notes(shared, alpha, raw, people),
        by_label=by_label(shared, metric, level=level),
        by_step=by_step(shared, metric, level=level),
        by_pair=pairs,
        by_person=by_person(shared, metric, level=level),
        matrix_labels=list(ratings.values) if has_matrices else [],
        dawid_skene=person_matrices(shared, level=level) if has_matrices else [],
        disputed=most_disputed(shared, metric, MAX_DISPUTES),
    )


def alpha_verdict(alpha: Estimate) -> str:
    """A sentence on reliability, from Krippendorff's thresholds (0.8 and 0.667) applied to the whole interval."""
    if alpha.lo is None or alpha.hi is None:
        return alpha.reason or ""
    if alpha.lo >= 0.8:
        found = "the labels are reliable: the whole interval for alpha is above 0.8"
    elif alpha.lo >= 0.667:
        found = "the labels are good enough for tentative conclusions: alpha is above 0.667, but not surely above 0.8"
    elif alpha.hi < 0.667:
        found = "people disagree too often to rely on one person's label: alpha is under 0.667"
    else:
        found = (
            "it is too early to say whether the labels are reliable: the interval for alpha includes 0.667"
        )
    return f"On the {alpha.n:,} items that two or more people labelled, {found}."


def _no_single_pair(alpha: Estimate) -> Estimate:
    reason = "Cohen's kappa compares two people: see the figures by pair." if alpha.n else NO_OVERLAP
    return Estimate.undefined(reason, n=alpha.n, level=alpha.level, method="Cohen's kappa")


def _notes(shared: Ratings, alpha: Estimate, raw: Estimate, people: int) -> list[str]:
    notes = []
    if alpha.value is not None and raw.value is not None:
        commonest = np.bincount(shared.code).max() / len(shared.code)
        if commonest >= 0.8 and raw.value - alpha.value >= 0.2:
            notes.append(
                f"The labels are skewed: {commonest:.0%} of the answers are the same one, so most of the raw "
                "agreement would happen by chance. Alpha and kappa rest on the few other answers."
            )
        if alpha.hi is not None and alpha.hi < 0:
            notes.append(
                "People agree less than chance would give. Check whether someone has two labels swapped."
            )
    if people > MAX_PAIRED_RATERS:
        notes.append(f"The figures by pair cover the {MAX_PAIRED_RATERS} busiest of {people:,} people.")
    return notes
