"""Shares and means of a corpus, from machine labels on all of it and people's labels on a random sample.

    design = plan_draw(predicted, confidence, size=200)
    sample = design.draw(keys)
    shares = estimate_shares(sample, predicted, answers, labels=range(3))

Items are positions from 0, and labels are codes from 0. docs/estimates.md gives the reasoning.
"""

from labelstats.prevalence.design import (
    MISSING,
    Design,
    Sample,
    classes_of_scores,
    classes_of_sets,
    plan_draw,
)
from labelstats.prevalence.estimation import Corrected, estimate_mean, estimate_shares
from labelstats.prevalence.replay import replay_share
from labelstats.prevalence.sizing import pilot_size, size_for_width

__all__ = [
    "MISSING",
    "Corrected",
    "Design",
    "Sample",
    "classes_of_scores",
    "classes_of_sets",
    "estimate_mean",
    "estimate_shares",
    "pilot_size",
    "plan_draw",
    "replay_share",
    "size_for_width",
]
