"""A look's frozen `Plan`, the `Verdict` that its sample gives, and the checks that a reviewer makes of both."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from labelstats.sampling import draw, lot
from labelstats.selective.correction import Correction
from labelstats.selective.exact import Allowance, Chain, Counts, Limit, Sampling, Trial, tail
from labelstats.selective.stages import Stages
from labelstats.selective.study import ErrorContract, look_level


@dataclass(frozen=True, eq=False)
class PlanPart:
    """The test of one predicted class, or of all items when `label` is None.

    `pool` holds items from safest to riskiest, and `tiers` the tier that answers each.
    """

    label: int | None
    pool: np.ndarray
    tiers: np.ndarray
    size: int
    seed: int
    level: float
    test: Limit | Chain | Stages
    allowance: Allowance
    chance: float
    expected: float

    @cached_property
    def places(self) -> np.ndarray:
        """The sampled items' places in the pool, in the random order in which to ask for them."""
        return draw(len(self.pool), self.size, self.seed)

    @property
    def sample(self) -> np.ndarray:
        return self.pool[self.places]

    @property
    def sampling(self) -> Sampling:
        return Sampling(len(self.pool), self.size, self.level, self.allowance)

    @property
    def lot(self) -> float:
        return lot(len(self.pool), self.seed)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"pool": self.pool.tolist(), "tiers": self.tiers.tolist()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "PlanPart":
        typed: dict[str, Any] = {
            "pool": np.array(data["pool"], dtype=int),
            "tiers": np.array(data["tiers"], dtype=int),
            "test": _test_of(data["test"]),
            "allowance": Allowance(**data["allowance"]),
        }
        return cls(**data | typed)


def _test_of(data: dict[str, Any]) -> Limit | Chain | Stages:
    if "knots" in data:
        return Chain(tuple(map(tuple, data["knots"])), data.get("clean"))
    return Stages(tuple(data["sizes"]), tuple(data["seen"])) if "sizes" in data else Limit(**data)


@dataclass(frozen=True, eq=False)
class Plan:
    """The plan of one look: its pools, tests and seeds, frozen before the sample is drawn.

    Store it and count the look, then ask for blind answers on `sample` and pass them to `judge`.
    """

    look: int
    level: float
    parts: tuple[PlanPart, ...]
    correction: Correction | None = None
    """Where a corrector's labels are on trial. Store those of the pool with the plan, since `as_dict` has none."""

    @property
    def sample(self) -> np.ndarray:
        return np.concatenate([part.sample for part in self.parts])

    @property
    def sample_tiers(self) -> np.ndarray:
        """The tier whose answer is on trial, for each item of `sample`."""
        return np.concatenate([part.tiers[part.places] for part in self.parts])

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def chance(self) -> float:
        """The planner's forecast that something is accepted. No part of the guarantee."""
        return 1 - float(np.prod([1 - part.chance for part in self.parts]))

    @property
    def expected(self) -> float:
        """The planner's forecast of accepted labels, counting a failure as none."""
        return sum(part.expected for part in self.parts)

    @property
    def stages(self) -> Stages | None:
        """The test, if the sample grows in stages. Such a plan has one part, whose `size` is that reached so far."""
        test = self.parts[0].test
        return test if isinstance(test, Stages) else None

    def at(self, size: int) -> "Plan":
        """This plan, once its sample has grown to `size`. The larger sample begins with the smaller one."""
        return replace(self, parts=(replace(self.parts[0], size=size),)) if self.stages else self

    def as_dict(self) -> dict[str, Any]:
        return {"look": self.look, "level": self.level, "parts": [part.as_dict() for part in self.parts]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Plan":
        return cls(data["look"], data["level"], tuple(PlanPart.from_dict(part) for part in data["parts"]))


_TOLERANCE = 1 + 1e-6  # for rounding that differs between machines


@dataclass(frozen=True, eq=False)
class Verdict:
    """The outcome of a look: the `accepted` items, none of them sampled, with the tier whose label each gets.

    `trials` has the trial of each part that passed, by the part's label. If there is a `next_stage`, the look has not
    ended: get answers for the rest of that plan's sample, and judge again.
    """

    accepted: np.ndarray
    tiers: np.ndarray
    trials: dict[int | None, Trial]
    correction: Correction | None = None
    next_stage: Plan | None = None

    @property
    def passed(self) -> bool:
        return bool(self.trials)


def judge(plan: Plan, wrong: np.ndarray) -> Verdict:
    """Run a plan's tests on its sample, and return the items that they accept.

    `wrong` has an outcome for each item of `plan.sample`. Skipped, spoiled and tied items count as wrong.
    """
    if len(wrong) != plan.size:
        raise ValueError(f"the plan samples {plan.size} items, but {len(wrong)} outcomes were given")
    outcomes = np.split(
        np.asarray(wrong, dtype=bool), np.cumsum([part.size for part in plan.parts[:-1]], dtype=int)
    )
    accepted, tiers, trials = [], [], {}
    for part, outcome in zip(plan.parts, outcomes, strict=True):
        trial = part.test.run(part.sampling, Counts.of(len(part.pool), part.places, outcome), part.lot)
        kept = np.arange(len(part.pool)) < trial.k * trial.passed
        kept[part.places] = False
        accepted.append(part.pool[kept])
        tiers.append(part.tiers[kept])
        if trial.passed:
            trials[part.label] = trial
    more = (
        None
        if trials or not plan.stages
        else plan.stages.after(plan.parts[0].sampling, int(outcomes[0].sum()))
    )
    following = plan.at(more) if more else None
    return Verdict(np.concatenate(accepted), np.concatenate(tiers), trials, plan.correction, following)


def plan_faults(plan: Plan, contract: ErrorContract, items: int) -> list[str]:
    """The ways in which a plan for so many `items` fails to keep the contract, as sentences for a reviewer."""
    faults = []
    if not plan.level <= look_level(contract.confidence, plan.look) * contract.share * _TOLERANCE:
        faults.append(f"The level is more than look {plan.look} may spend.")
    if sum(part.level for part in plan.parts) > plan.level * _TOLERANCE:
        faults.append("The levels of the parts add up to more than the level of the look.")
    if sum(part.allowance.total for part in plan.parts) > items:
        faults.append("The plan counts on more labels than there are items.")
    if len(plan.parts) > 1 and any(isinstance(part.test, Stages) for part in plan.parts):
        faults.append("A sample that grows in stages is only one part of its plan.")
    if len({part.label for part in plan.parts}) < len(plan.parts):
        faults.append("Two parts test the same class.")
    pools = np.concatenate([part.pool for part in plan.parts])
    if len(np.unique(pools)) < len(pools):
        faults.append("An item is in the pool twice.")
    for part in plan.parts:
        faults += _part_faults(part, contract)
    return faults


def _part_faults(part: PlanPart, contract: ErrorContract) -> list[str]:
    targets = (part.allowance.of_accepted, part.allowance.of_delivered)
    if targets != (contract.of_accepted, contract.of_delivered) or contract.per_class == (part.label is None):
        return ["The plan tests another target than the contract's."]
    if not (part.level > 0 and 0 <= part.allowance.by_people <= part.allowance.total):
        return ["A part has an impossible level or count of labels."]
    if not (0 < part.size < len(part.pool) and part.test.is_sound(part.sampling)):
        return ["The plan's sample or its test does not fit its pool."]
    return []


def least_bound(part: PlanPart, trial: Trial, level: float) -> int:
    """The least bound on wrong accepted labels that a passed trial supports, at the part's `level` or a higher one.

    A promise needs it when accepted labels are later replaced, since the errors allowed fall with their number.
    docs/guarantees.md has the proof.
    """
    pool, test = len(part.pool), part.test
    if isinstance(test, Stages):
        breach = partial(test.chance_of_breach, part.sampling)
        return _first(lambda bound: breach(trial.bound - bound) <= level, trial.bound)
    if isinstance(test, Chain) and test.clean is not None:
        level *= trial.level / part.level  # its two tests share a margin as they share the level
        test = Limit(0, test.clean) if trial.lot is None else test
    if trial.k == pool:  # nothing failed, so the sample's own count may speak
        seen, lot, length, size = trial.x, trial.lot or 1.0, pool, part.size
    elif isinstance(test, Limit):
        seen, lot, length, size = test.seen, 1.0, pool, part.size
    else:
        (seen, lot), length, size = _last_to_pass(trial), trial.k, trial.n
    found = seen if isinstance(test, Limit) else trial.x

    def proved(bound: int) -> bool:
        return bool(tail(seen, errors=found + bound + 1, pool=length, size=size, lot=lot) <= level)

    return _first(proved, trial.bound)


def _last_to_pass(trial: Trial) -> tuple[int, float]:
    """The count of sampled errors and the lot at which this prefix's p-value is exactly the level."""

    def chance(seen: int) -> float:
        return float(tail(seen, errors=trial.M, pool=trial.k, size=trial.n)) if seen >= 0 else 0.0

    seen = _first(lambda count: chance(count) > trial.level, trial.n)
    below, through = chance(seen - 1), chance(seen)
    return seen, min(1.0, (trial.level - below) / (through - below)) if through > below else 1.0


def _first(holds: Callable[[int], bool], most: int) -> int:
    return bisect_left(range(most), True, key=holds)
