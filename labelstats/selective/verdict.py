"""The test: a plan and its sample's outcomes give the accepted items."""

from dataclasses import dataclass

import numpy as np

from labelstats.selective.exact import breach_chance, tail
from labelstats.selective.plan import Part, Plan
from labelstats.selective.study import Contract, look_level

_TOLERANCE = 1 + 1e-6  # for rounding that differs between machines


@dataclass(frozen=True)
class Trial:
    """One limit, tried on the longest prefix of the pool that holds at most `seen` sampled errors.

    That prefix has k items, n of them sampled and x of those wrong. It passes when the limit's `bound` on
    its unsampled errors is within the `allowed` number. Equally, p <= level, where p is the hypergeometric
    chance that the part's sample holds at most `seen` of M = seen + allowed + 1 given items of the pool.
    A chain's first limit must also reach the length at which it comes into force.
    """

    label: int | None
    k: int
    n: int
    x: int
    seen: int
    bound: int
    allowed: int
    M: int
    p: float
    level: float
    passed: bool


@dataclass(frozen=True, eq=False)
class Verdict:
    """The `accepted` items, none of them sampled, with the tier whose label each gets.

    `chosen` is the trial whose prefix is accepted, for each part that has one.
    """

    accepted: np.ndarray
    tiers: np.ndarray
    trials: tuple[Trial, ...]
    chosen: tuple[Trial, ...]

    @property
    def passed(self) -> bool:
        return bool(self.chosen)


def judge(plan: Plan, wrong: np.ndarray) -> Verdict:
    """`wrong` has an outcome for each item of `plan.sample`. Skipped, spoiled and tied items are wrong."""
    if len(wrong) != plan.size:
        raise ValueError(f"the plan samples {plan.size} items, but {len(wrong)} outcomes were given")
    outcomes = np.split(
        np.asarray(wrong, dtype=bool), np.cumsum([part.size for part in plan.parts[:-1]], dtype=int)
    )
    accepted, tiers, trials, chosen = [], [], [], []
    for part, outcome in zip(plan.parts, outcomes, strict=True):
        tried = _trials(part, outcome)
        usable = tried[-1:] if part.opens else tried
        best = [trial for trial in usable if trial.passed][-1:]
        kept = np.arange(len(part.pool)) < (best[0].k if best else 0)
        kept[part.places] = False
        accepted.append(part.pool[kept])
        tiers.append(part.tiers[kept])
        trials += tried
        chosen += best
    return Verdict(np.concatenate(accepted), np.concatenate(tiers), tuple(trials), tuple(chosen))


def _trials(part: Part, wrong: np.ndarray) -> list[Trial]:
    pool, sampled, errors = len(part.pool), np.sort(part.places), np.sort(part.places[wrong])
    seen, bounds = np.array(part.limits).T
    x = np.minimum(seen, len(errors))
    k = np.append(errors, pool)[x]
    opens = np.array(part.opens or [0] * len(seen))
    last = _last_trial(part, k)
    n = np.searchsorted(sampled, k)
    allowed = part.allowance.in_prefix(k, n, x)
    too_many = seen + allowed + 1
    p = tail(seen, errors=too_many, pool=pool, size=part.size)
    level = tail(seen, errors=seen + bounds + 1, pool=pool, size=part.size)
    passed = (bounds <= allowed) & (k >= opens) & (k > n)
    columns = (k, n, x, seen, bounds, allowed, too_many, p, level, passed)
    rows = [*np.flatnonzero(k[:last] < pool), last]
    return [Trial(part.label, *(column[row].item() for column in columns)) for row in rows]


def _last_trial(part: Part, k: np.ndarray) -> int:
    if part.opens:  # a chain ends at the first limit that is used up before the next comes into force
        return int(np.argmax(k < np.append(part.opens[1:], np.inf)))
    # After the first that reaches the pool's edge, a band's limits are only looser.
    return min(int((k < len(part.pool)).sum()), len(k) - 1)


def plan_faults(plan: Plan, contract: Contract) -> list[str]:
    """For a reviewer: each way in which a recorded plan does not keep the contract. Empty when it does."""
    faults = []
    if plan.level > look_level(contract.confidence, plan.look) * contract.share * _TOLERANCE:
        faults.append(f"The level is more than look {plan.look} may spend.")
    if sum(part.level for part in plan.parts) > plan.level * _TOLERANCE:
        faults.append("The levels of the parts add up to more than the level of the look.")
    items = np.concatenate([part.pool for part in plan.parts])
    if len(np.unique(items)) < len(items):
        faults.append("An item is in the pool twice.")
    for part in plan.parts:
        faults += _part_faults(part, contract)
    return faults


def _part_faults(part: Part, contract: Contract) -> list[str]:
    targets = (part.allowance.of_accepted, part.allowance.of_delivered)
    if targets != (contract.of_accepted, contract.of_delivered) or contract.per_class == (part.label is None):
        return ["The plan tests another target than the contract's."]
    if not (part.limits and 0 < part.size < len(part.pool)):
        return ["The plan has no limits, or its sample does not fit its pool."]
    if (np.diff(part.limits, axis=0, prepend=-1) <= 0).any():
        return ["The limits do not rise."]
    if part.opens and (len(part.opens) != len(part.limits) or (np.diff(part.opens) < 0).any()):
        return ["The limits do not come into force in order."]
    if _error_chance(part) > part.level * _TOLERANCE:
        return ["The limits are broken more often than the level allows."]
    return []


def _error_chance(part: Part) -> float:
    if not part.opens:
        return breach_chance(part.limits, pool=len(part.pool), size=part.size)
    seen, unseen = np.array(part.limits).T
    return float(tail(seen, errors=seen + unseen + 1, pool=len(part.pool), size=part.size).max())
