"""Small studies, and simulated ones whose true agreement is known."""

import json

import numpy as np

from labelstats.agreement.ratings import Ratings
from tests.shared_data import shared


def worked_examples():
    return json.loads(shared("data/agreement/worked-examples.json").read_text())


def json_lines(name):
    return [json.loads(line) for line in shared(name).read_text(encoding="utf-8").splitlines()]


def from_table(items):
    """One row an item and one column a rater, with None for a missing answer."""
    rows = [
        (i, rater, value)
        for i, row in enumerate(items)
        for rater, value in enumerate(row)
        if value is not None
    ]
    return Ratings.from_rows(rows, order=sorted({value for _, _, value in rows}))


def from_lines(*lines):
    """One line a rater, with a dash for a missing answer."""
    return from_table(zip(*([None if v == "-" else v for v in line.split()] for line in lines), strict=True))


def simulate(rng, shares, kappa, items, raters):
    """Raters who know the label or else guess by its prevalence, so every coefficient is `kappa`."""
    truth = rng.choice(len(shares), items, p=shares)
    guesses = rng.choice(len(shares), (raters, items), p=shares)
    return np.where(rng.random((raters, items)) < kappa**0.5, truth, guesses)


def coverage(estimates, truth):
    return np.mean([found.lo <= truth <= found.hi for found in estimates if found.lo is not None])
