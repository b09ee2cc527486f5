"""The planner: which dev labels to ask for first (the pilot), and then the plan of the next look.

A look has one part for all items, or one for each predicted class.
"""

from dataclasses import dataclass

import numpy as np

from labelstats.sampling import draw
from labelstats.selective.exact import Allowance, Chain
from labelstats.selective.forecast import Design, Forecaster, Worlds
from labelstats.selective.plan import Plan, PlanPart
from labelstats.selective.ranking import Ranking
from labelstats.selective.stages import Stages
from labelstats.selective.study import ErrorContract, StudyData, look_level
from labelstats.selective.text_model import MOST_TAUGHT

_PINNED_LABELS = 200
"""What Potato aims at when only `dev_fraction` is given."""
_LEAST_PILOT = 20
_DATASET_PILOT = 0.4
"""Of the usual size. Scope `dataset` needs no first threshold, and spare labels teach the order for nothing."""
_MOST_SPARE, _SPARE_ROUNDS = 500, 2
_SMALL = 600
"""Up to this many items, a sample in stages accepts more labels than a chain."""
_STAGES_PILOT = 0.5
"""Of the usual size. The narrowing finds the pool, and the stages find how many labels it needs."""


@dataclass(frozen=True, eq=False)
class DevDraw:
    """A step: get blind dev labels for these items, a simple random sample of `population`. It costs no look."""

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
class Pinned:
    """The numbers of dev and test labels, where the contract fixes them."""

    dev: int
    test: int


def _corpus(study: StudyData) -> int:
    """The number of this cohort's items that have or could get a blind label. Dev labels do not change it."""
    return int((study.dev | study.eligible).sum()) - study.borrowed


def _whole_budget(study: StudyData) -> int:
    return _corpus(study) if study.budget is None else min(_corpus(study), study.budget + study.own_dev)


def _people_label_the_rest(study: StudyData) -> bool:
    return _whole_budget(study) == _corpus(study)


def pinned_sizes(study: StudyData, contract: ErrorContract) -> Pinned | None:
    if contract.calibration_rate is not None:
        labels = min(round(contract.calibration_rate * _corpus(study)), _whole_budget(study))
    elif contract.dev_fraction is not None:
        labels = min(_PINNED_LABELS, _corpus(study) // 2, int(0.8 * _whole_budget(study)))
    else:
        return None
    dev = int(labels * (contract.dev_fraction or 0.5))
    return Pinned(dev, max(1, labels - dev))


def in_stages(study: StudyData, contract: ErrorContract) -> bool:
    """Whether the next look's sample should grow in stages."""
    one_pool = study.tiers == 1 and not contract.per_class and not pinned_sizes(study, contract)
    small = _corpus(study) <= _SMALL and _people_label_the_rest(study)
    return bool(contract.of_accepted and one_pool and small)


def pilot_to_go(study: StudyData, contract: ErrorContract) -> int:
    """The number of dev labels that the pilot still lacks. It is negative where there are more."""
    usual = max(_LEAST_PILOT, 0.3 * _corpus(study) ** (2 / 3))
    if not contract.of_accepted and _people_label_the_rest(study):
        usual *= _DATASET_PILOT
    if in_stages(study, contract):
        usual *= _STAGES_PILOT
    usual = min(usual, _whole_budget(study) / 4)
    pinned = pinned_sizes(study, contract)
    return (pinned.dev if pinned else int(usual)) - int(study.dev.sum())


def pilot_draw(study: StudyData, contract: ErrorContract) -> DevDraw | None:
    population, description = study.unlabelled, "all unlabelled items"
    if study.tiers == 1:
        population, description = population & study.answered(0), f"{description} that the model answered"
    size = min(pilot_to_go(study, contract), int(population.sum()))
    return _draw(study, np.flatnonzero(population), size, description) if size > 0 else None


def _spare_round(study: StudyData) -> int:
    return int(min(_MOST_SPARE, 1.2 * _corpus(study) ** (2 / 3))) // _SPARE_ROUNDS


def spare_to_go(study: StudyData, contract: ErrorContract) -> int:
    """The number of spare dev labels still to draw: on items that people will probably label anyway, at no cost.

    They show which classes the model gets wrong, which a small pilot cannot. With `per_class` that is no help.
    """
    if contract.per_class or pinned_sizes(study, contract) or not _people_label_the_rest(study):
        return 0
    if in_stages(study, contract):  # `narrowing_draw` takes their place
        return 0
    left = _SPARE_ROUNDS * _spare_round(study) + pilot_to_go(study, contract)
    return left if 2 * left > _spare_round(study) else 0


def spare_draw(study: StudyData, contract: ErrorContract, rejected: np.ndarray) -> DevDraw | None:
    """One round of spare dev labels, from the safest of the `rejected`. It mends the order for the next round."""
    population = rejected[: _corpus(study) // 3]
    size = min(_spare_round(study), spare_to_go(study, contract), len(population))
    if 2 * size <= _spare_round(study):
        return None
    return _draw(study, population, size, "items that will probably go to people")


_LEAST_LESSON, _LESSON_SHARE = 15, 0.02
"""A round of fewer items than this, or than this share of the corpus, is not worth the wait for a new fit."""
_OF_REJECTED, _WIDER = 0.4, 1.5


def lesson_draw(study: StudyData, ranking: Ranking, rejected: int, kept_back: int) -> DevDraw | None:
    """One round of dev labels for a corrector, from the items that it is least sure of.

    It takes part of the `rejected` number, since each fit rescues some, and leaves `kept_back` labels of a budget.
    """
    known, least = (
        int(study.dev.sum()),
        max(_LEAST_LESSON, min(_LESSON_SHARE * _corpus(study), _MOST_SPARE / 2)),
    )
    free = len(ranking) if study.budget is None else study.budget - kept_back
    size = int(min(_OF_REJECTED * rejected, max(known, _spare_round(study)), MOST_TAUGHT - known, free))
    if size < least:
        return None
    return _draw(study, ranking.items[-int(_WIDER * size) :], size, "the items whose labels are least sure")


def _draw(study: StudyData, population: np.ndarray, size: int, description: str) -> DevDraw:
    seed = study.secret("pilot", int(study.dev.sum()))
    return DevDraw(population[draw(len(population), size, seed)], population, description)


MOST_PARTS = 30
"""With `per_class`, only this many of the largest classes are tested."""
_LEAST_CHANCE = 0.1
_LEAST_RETURN = 0.15
"""A look must be expected to win this many machine labels for each human label that it asks for."""


@dataclass(frozen=True, eq=False)
class Group:
    """Items that are certified together."""

    label: int | None
    ranking: Ranking
    worlds: Worlds


def groups_of(study: StudyData, contract: ErrorContract, ranking: Ranking) -> list[Group]:
    seed = study.secret("planning")
    if not contract.per_class:
        return [Group(None, ranking, Worlds.of(ranking, seed))] if len(ranking) > 1 else []
    labels, counts = np.unique(ranking.signals.classes, return_counts=True)
    largest = np.sort(labels[counts > 1][np.argsort(-counts[counts > 1], kind="stable")[:MOST_PARTS]])
    members = {int(label): ranking[ranking.signals.classes == label] for label in largest}
    return [Group(label, own, Worlds.of(own, seed)) for label, own in members.items()]


def allowance_of(study: StudyData, contract: ErrorContract, group: Group) -> Allowance:
    if group.label is None:
        total, by_people = study.size - study.left_out - study.borrowed, study.own_dev + (study.budget or 0)
    else:  # the budget may be spent on other classes
        total, by_people = len(group.ranking), 0
    by_people = total if study.budget is None else min(total, by_people)
    return Allowance(contract.of_accepted, contract.of_delivered, by_people, total)


_LEAST_NARROWING, _OF_OUTSIDE, _OF_KNOWN = 10, 0.5, 2
_HOPE = 0.4
"""Narrowing stops where the labels that it can expect to prove would allow fewer errors than this."""


def outside_pool(study: StudyData, contract: ErrorContract, groups: list[Group]) -> int:
    """How many of the riskiest items people should label before a look in stages.

    Such a look accepts all of its pool or nothing, and the items outside it show at no cost where it should end.
    """
    if not (groups and in_stages(study, contract)):
        return 0
    (group,) = groups
    provable = group.worlds.provable(allowance_of(study, contract, group))
    if provable.max() * contract.error < _HOPE:
        return 0
    return len(group.ranking) - int(group.worlds.edges[provable.argmax()])


def narrowing_draw(study: StudyData, contract: ErrorContract, groups: list[Group]) -> DevDraw | None:
    """One round of dev labels from the far end of `outside_pool`, since the next fit may win the rest back."""
    if not (groups and in_stages(study, contract)):
        return None
    known = int(study.dev.sum())
    # With few labels known, the model may be much better than the prior expects, or have a bad end that nobody saw.
    size = min(int(_OF_OUTSIDE * outside_pool(study, contract, groups)), _OF_KNOWN * known)
    size = max(size, _LEAST_NARROWING * (known < _LEAST_PILOT))
    if size < _LEAST_NARROWING:
        return None
    riskiest = groups[0].ranking.items[-size:]
    return _draw(study, riskiest, len(riskiest), "the items that are most likely to go to people")


def next_level(study: StudyData, contract: ErrorContract) -> float:
    return look_level(contract.confidence, study.looks + 1) * contract.share


def design_look(study: StudyData, contract: ErrorContract, groups: list[Group]) -> list[tuple[Group, Design]]:
    """The designs that are worth their labels. Groups without one leave their level and budget to the rest."""
    while groups:
        designs = [(group, _design(study, contract, group, groups)) for group in groups]
        hopeless = sorted((pair for pair in designs if not _worthwhile(pair[1])), key=_promise)
        if not hopeless:
            return designs
        dropped = [group for group, _ in hopeless[: (len(hopeless) + 1) // 2]]
        groups = [group for group in groups if group not in dropped]
    return []


def _promise(pair: tuple[Group, Design]) -> tuple[float, int]:
    return pair[1].expected, len(pair[0].ranking)


def _design(study: StudyData, contract: ErrorContract, group: Group, groups: list[Group]) -> Design:
    share = len(group.ranking) / sum(len(other.ranking) for other in groups)
    level = next_level(study, contract) / len(groups)
    pinned = pinned_sizes(study, contract)
    most_labels = None if study.budget is None else study.budget // len(groups)
    forecaster = Forecaster(group.worlds, allowance_of(study, contract, group), level, most_labels)
    if in_stages(study, contract) and (staged := forecaster.best_in_stages()):
        return staged
    return forecaster.best(pinned=max(1, int(pinned.test * share)) if pinned else None)


def _worthwhile(design: Design) -> bool:
    free = isinstance(design.test, Stages)  # people would label all of its pool otherwise
    return design.chance >= _LEAST_CHANCE and (free or design.expected >= _LEAST_RETURN * design.labels)


def plan_look(study: StudyData, contract: ErrorContract, groups: list[Group]) -> Plan | None:
    look = study.looks + 1
    parts = tuple(
        _part(group, design, study.secret("sample", look, index))
        for index, (group, design) in enumerate(design_look(study, contract, groups))
    )
    return Plan(look, next_level(study, contract), parts) if parts else None


def _part(group: Group, design: Design, seed: int) -> PlanPart:
    sampling, test, size = design.sampling, design.test, design.sampling.size
    if isinstance(test, Chain):
        test = test.with_clean(sampling)
    elif isinstance(test, Stages):
        test = test.earliest(sampling)
        size = test.sizes[0]
    return PlanPart(
        label=group.label,
        pool=group.ranking.items[: sampling.pool],
        tiers=group.ranking.tiers[: sampling.pool],
        size=size,
        seed=seed,
        level=sampling.level,
        test=test,
        allowance=sampling.allowance,
        chance=design.chance,
        expected=design.expected,
    )
