"""What the kinds share that have several people label each item of a sample."""

from typing import TYPE_CHECKING

import numpy as np

from certification.kinds.base import NO_TIER, Rule, Sample, Wait, out_of_budget, require_people
from judging.kinds import kind_named
from judging.models import Version
from labelstats.selective import look_level

if TYPE_CHECKING:
    from certification.engine.case import Case

TEAM = 3
UNTAUGHT = "all items but those whose labels may have shaped this version"


def panel_look(case: "Case", *, wanted: int, least: int, raters: int) -> Rule:
    """A uniform sample of the batch. The model is asked about those items alone."""
    from certification.engine import tiers

    frame, left = case.frame(), case.labels_left()
    require_people(case, frame)
    taught = _taught(case, case.versions[0])
    frame &= ~taught
    if frame.sum() < least:
        which = "can be labelled blind" + " and have not shaped this version" * bool(taught.any())
        headline = f"This needs {least:,} items that {which}, and there are {frame.sum():,}."
        raise Wait(headline, "Add items.", infeasible=True)
    if left is not None and left < least * raters:
        raise out_of_budget(least * raters, left)
    size = min(max(wanted, least), int(frame.sum()), case.size if left is None else left // raters)
    # The version is in the seed, since a run over the sample tells a manager which items are in it. Looks
    # without a level count here too: a limit that is chosen from their result needs a new sample.
    seed = case.seed(
        case.kind.name, case.looks.filter(kind=case.kind.name).count() + 1, case.versions[0].digest
    )
    sample = Sample.uniform(
        frame, size, seed, UNTAUGHT if taught.any() else "all items", raters=raters, team=TEAM
    )
    answered = tiers.answered(case, 0, sample.positions).ok
    tier = np.where(answered, 0, NO_TIER).astype(np.int8)
    return Rule({}, {"tier": tier}, sample, look_level(case.terms["confidence"], case.tests_taken() + 1))


def _taught(case: "Case", version: Version) -> np.ndarray:
    """What shapes a labeller never tests it.

    That is its examples, the samples that tested its other versions, the labels on which its rubric was
    revised, and whatever shaped the labellers that it rests on.
    """
    from judging.alignment.store import tuned_on

    taught = case.among([*(example["item"] for example in version.examples), *tuned_on(version)])
    earlier = case.ended_draws().filter(abandoned=False, look__tiers__version__labeller=version.labeller_id)
    for draw in earlier.exclude(look__tiers__version=version):
        taught[draw.arrays["positions"]] = True
    for member in kind_named(version.kind).needs(version):
        taught |= _taught(case, member)
    return taught
