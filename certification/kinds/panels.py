"""What the kinds share that have several people label each item of a sample."""

from typing import TYPE_CHECKING

import numpy as np

from certification.kinds.base import NO_TIER, Rule, Sample, Wait, out_of_budget, require_people
from labelstats.selective import look_level

if TYPE_CHECKING:
    from certification.engine.case import Case

TEAM = 3
UNTAUGHT = "all items but those whose labels may have shaped this version"


def panel_look(case: "Case", *, wanted: int, least: int, raters: int) -> Rule:
    """A uniform sample of the batch. The model is asked about those items alone."""
    from certification.engine import tiers

    frame, left, number = case.frame(), case.labels_left(), case.looks_taken() + 1
    require_people(case, frame)
    taught = _taught(case)
    frame &= ~taught
    if frame.sum() < least:
        which = "can be labelled blind" + " and have not shaped this version" * bool(taught.any())
        headline = f"This needs {least:,} items that {which}, and there are {frame.sum():,}."
        raise Wait(headline, "Add items.", infeasible=True)
    if left is not None and left < least * raters:
        raise out_of_budget(least * raters, left)
    size = min(max(wanted, least), int(frame.sum()), case.size if left is None else left // raters)
    # The version is in the seed, since a run over the sample tells a manager which items are in it.
    seed = case.seed(case.kind.name, number, case.versions[0].digest)
    sample = Sample.uniform(
        frame, size, seed, UNTAUGHT if taught.any() else "all items", raters=raters, team=TEAM
    )
    answered = tiers.answered(case, 0, sample.positions).ok
    tier = np.where(answered, 0, NO_TIER).astype(np.int8)
    return Rule({}, {"tier": tier}, sample, look_level(case.terms["confidence"], number))


def _taught(case: "Case") -> np.ndarray:
    """What shapes a labeller never tests it: its examples, and the samples that tested its other versions."""
    version = case.versions[0]
    taught = case.among([example["item"] for example in version.examples])
    earlier = case.ended_draws().filter(
        abandoned=False, look__kind=case.kind.name, look__tiers__version__labeller=version.labeller_id
    )
    for draw in earlier.exclude(look__tiers__version=version):
        taught[draw.arrays["positions"]] = True
    return taught
