"""Each rater's confusion matrix and each item's likely label, with no gold (Dawid and Skene 1979).

The model takes raters to err independently given the true label. With fewer than three answers an item it
cannot tell who of two is wrong, and shares the blame.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelstats.agreement.ratings import Floats, Ratings
from labelstats.estimate import Estimate
from labelstats.proportions import wilson

_ROUNDS = 200
_TOLERANCE = 1e-4
# Each row of each matrix starts with this many imagined answers, so one slip never counts as impossible.
_PRIOR_ANSWERS = 0.5


@dataclass(frozen=True)
class Fit:
    """Indexed by the codes of the ratings: `posterior[item, true]` and `counts[rater, true, given]`."""

    posterior: Floats
    counts: Floats
    converged: bool


@dataclass(frozen=True)
class PersonMatrix:
    """`matrix[i][j]` is the share of about `items[i]` items of label i that got label j; None without any."""

    person: Any
    accuracy: Estimate
    items: list[float]
    matrix: list[list[float] | None]


def dawid_skene(ratings: Ratings) -> Fit:
    """Expectation maximisation, starting from the vote shares. An item with no answer gets the prevalence."""
    size, n_items, n_raters = len(ratings.values), len(ratings.items), len(ratings.raters)
    item, said = ratings.item.astype(np.intp), ratings.rater.astype(np.intp) * size + ratings.code
    votes = np.bincount(ratings.code * np.intp(n_items) + item, minlength=size * n_items).reshape(
        size, n_items
    )
    answered = votes.sum(axis=0) > 0
    belief = votes / np.maximum(votes.sum(axis=0), 1)
    converged = False
    for _ in range(_ROUNDS):
        counts = np.array([np.bincount(said, row[item], n_raters * size) for row in belief], dtype=float)
        counts = counts.reshape(size, n_raters, size)
        smoothed = counts + _PRIOR_ANSWERS / size
        chance = np.log(smoothed / smoothed.sum(axis=2, keepdims=True)).reshape(size, -1)
        scores = np.array([np.bincount(item, row[said], n_items) for row in chance])
        scores += np.log(belief @ answered + _PRIOR_ANSWERS)[:, None]
        updated = np.exp(scores - scores.max(axis=0))
        updated /= updated.sum(axis=0)
        converged, belief = bool(np.abs(updated - belief).mean() * size < _TOLERANCE), updated
        if converged:
            break
    return Fit(belief.T, counts.transpose(1, 0, 2), converged)


def person_matrices(ratings: Ratings, *, level: float) -> list[PersonMatrix]:
    """The fit as a report.

    Accuracy's interval takes the inferred labels as known, so it is a little narrow.
    """
    fit = dawid_skene(ratings)
    people = []
    for rater, rows in ratings.by_rater().items():
        counts = fit.counts[rater]
        accuracy = replace(wilson(min(counts.trace(), len(rows)), len(rows), level), method="Dawid-Skene")
        matrix = [(row / row.sum()).round(4).tolist() if row.sum() >= 0.5 else None for row in counts]
        people.append(
            PersonMatrix(ratings.raters[rater], accuracy, counts.sum(axis=1).round(1).tolist(), matrix)
        )
    return people
