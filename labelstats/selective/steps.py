"""What a study should do next."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from labelstats.selective.pilot import pilot_size
from labelstats.selective.plan import Plan
from labelstats.selective.planner import allowance_of, design_look, groups_of, plan_look
from labelstats.selective.ranking import Call, Ranking, rank
from labelstats.selective.study import Contract, Study, draw

__all__ = ["Call", "Draw", "Step", "Stop", "labels_to_go", "next_step"]


@dataclass(frozen=True, eq=False)
class Draw:
    """Get blind dev labels for these items, a simple random sample of `population`. It costs no look."""

    items: np.ndarray
    population: np.ndarray
    description: str

    @property
    def frame(self) -> int:
        return len(self.population)

    @property
    def probability(self) -> float:
        return len(self.items) / self.frame


@dataclass(frozen=True)
class Stop:
    """Nothing is worth doing until the labeller, target or budget changes. `needed` more labels would do."""

    status: Literal["infeasible", "out_of_budget"]
    reason: str
    needed: int | None = None


Step = Call | Draw | Plan | Stop


def next_step(study: Study, contract: Contract) -> Step:
    """Call this only while no draw or look is open: what it asks for must be settled before the next call."""
    missing = min(pilot_size(study, contract) - int(study.dev.sum()), int(study.unlabelled.sum()) // 2)
    ranking = rank(study, contract, tiers=1 if missing > 0 else None)
    if isinstance(ranking, Call):
        return ranking
    if missing > 0 and (len(ranking) or study.tiers > 1):
        return _pilot(study, contract, ranking, missing)
    return plan_look(study, contract, groups_of(study, contract, ranking)) or _stop(study, contract, ranking)


def _pilot(study: Study, contract: Contract, ranking: Ranking, missing: int) -> Draw:
    first_half = (pilot_size(study, contract) + 1) // 2 - int(study.dev.sum())
    size = min(missing, first_half) if first_half > 0 else missing
    if study.tiers > 1:
        frame, description = np.flatnonzero(study.unlabelled), "all unlabelled items"
    elif first_half > 0 or contract.per_class or len(ranking) < 2:
        frame, description = np.sort(ranking.items), "all unlabelled items that the model answered"
    else:
        (group,) = groups_of(study, contract, ranking)
        reach = np.quantile(group.worlds.reach(allowance_of(study, contract, group)), 0.8)
        frame = ranking.items[: max(int(reach), len(ranking) // 4, 2 * size)]
        description = "the items that may be accepted"
    seed = study.secret("pilot", int(study.dev.sum()))
    return Draw(frame[draw(len(frame), min(size, len(frame)), seed)], frame, description)


def _stop(study: Study, contract: Contract, ranking: Ranking) -> Stop:
    if not len(ranking):
        return Stop("infeasible", "No unlabelled item has a machine answer with a confidence.")
    if study.budget is not None:
        unlimited = replace(study, budget=None)
        if designs := design_look(unlimited, contract, groups_of(unlimited, contract, ranking)):
            needed = max(1, sum(design.sampling.size for _, design in designs) - study.budget)
            reason = (
                f"The {study.budget:,} labels left in the budget are too few for a test that is likely to "
                f"pass. Raise the budget by about {needed:,}, or allow more errors."
            )
            return Stop("out_of_budget", reason, needed)
    last = study.dev & study.answered(study.tiers - 1)
    wrong = int(study.wrong[-1, last].sum())
    return Stop(
        "infeasible",
        f"The model was wrong on {wrong:,} of {int(last.sum()):,} items labelled blind, and no part of the "
        f"other {len(ranking):,} is both large and safe enough to pass a test at {contract.error * 100:g}% "
        "error. Try a better model or prompt, allow more errors, or add items.",
    )


def labels_to_go(study: Study, contract: Contract) -> int | None:
    """About how many labels the rest of the pilot and the next look will take. None if there is no telling.

    Items of an open pilot draw count as still to come. For an open look, count what is left of its sample.
    """
    pilot = max(0, pilot_size(study, contract) - int(study.dev.sum()))
    ranking = rank(study, contract)
    if isinstance(ranking, Call):
        ranking = rank(study, contract, tiers=1)
    if isinstance(ranking, Call):
        return None
    after = replace(study, budget=None if study.budget is None else study.budget - pilot)
    designs = design_look(after, contract, groups_of(after, contract, ranking))
    return pilot + sum(design.sampling.size for _, design in designs) or None
