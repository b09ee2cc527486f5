"""The blind share: items picked at random to be labelled blind, while the others show the machine's answer.

The shown ones can no longer be sampled, so the blind share is the only sample of them.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from annotation import ledger, turns
from annotation.models import Answer, Purpose, Request, Visibility
from certification.cohorts import budget
from certification.cohorts.cohort import Cohort
from projects.digests import toss
from projects.models import Project, Withdrawal

FEWEST = 2  # blind items in a stratum, since a variance needs two


def is_control(project: Project, position: int, share: float) -> bool:
    return toss(f"{project.seed}:control:{position}", share)


@dataclass(frozen=True)
class Stratum:
    """Items with one chance of being blind. Given their number, the `blind` are a simple random sample of `members`."""

    members: np.ndarray
    blind: np.ndarray


def strata(cohort: Cohort) -> list[Stratum]:
    """One stratum for each source and rate of blind items in the cohort. No item is in two."""
    by_rate = defaultdict[tuple[str, float], dict[int, bool]](dict)
    served = ledger.requests_for(cohort.project, budget.REST, *Request.Status.values).exclude(served_at=None)
    rest = cohort.here(served).filter(turns.asks(cohort.scheme)).exclude(inclusion_probability=None)
    for position, purpose, chance in rest.values_list("item__position", "purpose", "inclusion_probability"):
        blind = purpose == Purpose.CONTROL
        by_rate["engine", round(chance if blind else 1 - chance, 9)][position] = blind
    suggested = cohort.here(
        Answer.objects.filter(scheme=cohort.scheme, randomised=True, purpose=Purpose.ASSIGNED)
    )
    for position, visibility, chance in suggested.values_list("item__position", "visibility", "blind_rate"):
        by_rate["suggestions", chance][position] = visibility == Visibility.BLIND
    found, taken = [], cohort.withdrawn.copy()
    # Somebody may have withdrawn just the blind items that the model got wrong. The rest are then no sample.
    picked = cohort.project.withdrawn().exclude(withdrawal__kind=Withdrawal.Kind.IMPORT_UNDONE)
    chosen = set(picked.values_list("position", flat=True))
    for tosses in (each for each in by_rate.values() if not any(map(each.get, chosen))):
        members = cohort.mask(tosses) & ~taken
        blind = cohort.mask(position for position, heads in tosses.items() if heads) & members
        if blind.sum() >= FEWEST:
            found.append(Stratum(members, blind))
            taken |= members
    return found
