"""A study's next step, and forecasts of what further labels would buy.

The forecasts come from the model fitted to dev labels, and certify nothing.
"""

from dataclasses import dataclass, replace
from math import ceil, log
from typing import Literal

import numpy as np

from labelstats.selective.correction import Correction, correct
from labelstats.selective.forecast import Worlds
from labelstats.selective.plan import Plan
from labelstats.selective.planner import (
    DevDraw,
    Group,
    allowance_of,
    design_look,
    groups_of,
    lesson_draw,
    narrowing_draw,
    next_level,
    outside_pool,
    pilot_draw,
    pilot_to_go,
    pinned_sizes,
    plan_look,
    spare_draw,
    spare_to_go,
)
from labelstats.selective.ranking import Call, Ranking, missing_call, rank, rank_so_far
from labelstats.selective.study import ErrorContract, StudyData


@dataclass(frozen=True)
class Stop:
    """A step: do nothing until the labeller, target or budget changes. `needed` more labels would do."""

    status: Literal["infeasible", "out_of_budget"]
    reason: str
    needed: int | None = None


Step = Call | DevDraw | Plan | Stop
_LIKELY = 0.4
"""The quantile of the longest prefix that keeps the promise. Items past it are taken to go to people."""
_PATIENCE = 400
"""With this many dev labels and still no hope of a test, lessons stop."""
_TESTS_KEPT = 1.5
"""Lessons leave enough of a budget for this many tests."""


def next_step(study: StudyData, contract: ErrorContract) -> Step:
    """The next thing to do for this study: a `Call`, a `DevDraw`, a `Plan` or a `Stop`. The package has an example.

    Call this only while no draw or look is open: what it asks for must be settled before the next call.
    """
    if first := missing_call(study, 0, study.eligible | study.dev) or pilot_draw(study, contract):
        return first
    given, correction = study, correct(study)
    study = correction.study
    draft = study.tiers > 1 and spare_to_go(study, contract) > 0  # one tier has no routing to draft
    ranking = rank(study, contract, draft=draft)
    if isinstance(ranking, Call):
        return ranking
    groups = groups_of(study, contract, ranking)
    if spare := _more_dev(correction, contract, groups) or narrowing_draw(study, contract, groups):
        return spare
    if draft:
        ranking = rank(study, contract)
        if isinstance(ranking, Call):
            return ranking
        groups = groups_of(study, contract, ranking)
    if plan := plan_look(study, contract, groups):
        return replace(plan, correction=correction if correction.tiers else None)
    return _stop(replace(study, wrong=given.wrong), contract, ranking)


def _more_dev(correction: Correction, contract: ErrorContract, groups: list[Group]) -> DevDraw | None:
    """Dev labels that cost nothing: lessons for a corrector that wins or yet may, and otherwise spare ones."""
    study = correction.study
    if not (correction.tiers or (study.clues and study.clues.texts_tell)):
        return _spare(study, contract, groups)
    if not groups or contract.per_class or pinned_sizes(study, contract):
        return None
    (group,) = groups
    likely, hopeful = np.quantile(group.worlds.reach(allowance_of(study, contract, group)), [_LIKELY, 0.8])
    if hopeful < len(group.ranking) / 20 and study.dev.sum() >= min(_PATIENCE, len(group.ranking) / 3):
        return None
    kept_back = 0
    if study.budget is not None and study.budget < len(group.ranking):
        # Enough stays for the test that no budget would cut short. At most half of the whole budget does.
        designs = design_look(replace(study, budget=None), contract, groups)
        tests = sum(int(_TESTS_KEPT * design.labels) for _, design in designs)
        kept_back = min(tests or study.budget, (study.budget + study.own_dev) // 2)
    return lesson_draw(study, group.ranking, len(group.ranking) - int(likely), kept_back)


def _spare(study: StudyData, contract: ErrorContract, groups: list[Group]) -> DevDraw | None:
    if not (groups and spare_to_go(study, contract)):
        return None
    (group,) = groups
    likely, hopeful = np.quantile(group.worlds.reach(allowance_of(study, contract, group)), [0.5, 0.8])
    if hopeful < len(group.ranking) / 20:  # too little hope to ask people for more
        return None
    return spare_draw(study, contract, group.ranking.items[int(likely) :])


def _stop(study: StudyData, contract: ErrorContract, ranking: Ranking) -> Stop:
    if not study.unlabelled.any():
        return Stop("infeasible", "No item is left that has no label and can be labelled blind.")
    if not len(ranking):
        return Stop("infeasible", "No unlabelled item has a machine answer with a confidence.")
    if study.budget is not None and (labels := _labels_for_a_look(study, contract, ranking)):
        needed = max(1, labels - study.budget)
        reason = (
            f"The {study.budget:,} labels left in the budget are too few for a test that is likely to "
            f"pass. Raise the budget by about {needed:,}, or allow more errors."
        )
        return Stop("out_of_budget", reason, needed)
    if len(ranking) * contract.error < 1:  # not one error is allowed, so the model is not to blame
        return Stop(
            "infeasible",
            f"Too few items are unlabelled for a test at {contract.error * 100:g}% error, so people label them.",
        )
    last = study.dev & study.answered(study.tiers - 1)
    settled = last if study.unknown is None else last & ~study.unknown
    wrong, unknown = int(study.wrong[-1, settled].sum()), int((last & ~settled).sum())
    which, advice = "The model", "Try a better model or prompt"
    if study.tiers > 1:  # the errors of the cheaper ones may be what stands in the way
        which, advice = "The last model of the cascade", "Try it alone or a better one"
    if unknown > wrong:
        advice = "Find out why people left them unsettled"
    found = f"{which} was wrong on {wrong:,} of {int(settled.sum()):,} items labelled blind."
    if unknown:
        found += f" Another {unknown:,} got no settled answer, which counts against a promise too."
    return Stop(
        "infeasible",
        f"{found} No part of the other {len(ranking):,} is both large and safe enough to pass a test at "
        f"{contract.error * 100:g}% error. {advice}, allow more errors, or add items.",
    )


def _labels_for_a_look(study: StudyData, contract: ErrorContract, ranking: Ranking) -> int:
    """The number of labels that a look would take with no budget, or 0 if none would be worth it."""
    study = replace(study, budget=None)
    designs = design_look(study, contract, groups_of(study, contract, ranking))
    labels = sum(design.labels for _, design in designs)
    pilot = pilot_to_go(study, contract)
    if not labels and pilot > study.dev.sum():  # too few to blame the model: count a test with no error
        labels = pilot + ceil(log(next_level(study, contract)) / log(1 - contract.error))
        return labels if labels < len(ranking) else 0
    return labels


def labels_to_go(study: StudyData, contract: ErrorContract) -> int | None:
    """The approximate number of labels that the rest of the pilot and the next look will take, or None if unknown.

    Items of an open pilot draw count as still to come. For an open look, count what is left of its sample.
    """
    pilot, correction = max(0, pilot_to_go(study, contract)), correct(study)
    study = correction.study
    ranking = rank_so_far(study, contract)
    if ranking is None:
        return None
    after = replace(study, budget=None if study.budget is None else study.budget - pilot)
    groups = groups_of(after, contract, ranking)
    test = sum(design.labels for _, design in design_look(after, contract, groups))
    more = _more_dev(correction, contract, groups) if test and not pilot else None
    spare = max(len(more.items), spare_to_go(study, contract)) if more else 0
    return pilot + max(spare, outside_pool(after, contract, groups) if test else 0) + test or None


PROJECTED_ERRORS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
LEAST_FOR_PROJECTION = 20


@dataclass(frozen=True)
class RiskCurve:
    """The error among the safest `coverage` of the unlabelled items, with a credible band from `n` labels."""

    coverage: list[float]
    risk: list[float]
    lo: list[float]
    hi: list[float]
    level: float
    n: int


@dataclass(frozen=True)
class Projection:
    """A forecast of the labels that one look at this `error` accepts, as a count and as a share of the cohort."""

    error: float
    accepted: int
    coverage: float
    chance: float
    labels: int
    n: int


def risk_curve(study: StudyData, contract: ErrorContract) -> RiskCurve | None:
    """The forecast of error against coverage, or None until there are predictions and dev labels.

    Mark an ended look's sample as dev to sharpen it.
    """
    study = correct(study).study
    ranking = rank_so_far(study, contract)
    if ranking is None or not study.dev.any():
        return None
    worlds = Worlds.of(ranking, study.secret("planning"))
    outside = (1 - contract.confidence) / 2
    lo, risk, hi = np.quantile(worlds.errors / worlds.edges, [outside, 0.5, 1 - outside], axis=0)
    coverage = worlds.edges / study.unlabelled.sum()
    return RiskCurve(
        coverage.tolist(), risk.tolist(), lo.tolist(), hi.tolist(), contract.confidence, int(study.dev.sum())
    )


def project(
    study: StudyData, labels: int, *, confidence: float = 0.9, errors: tuple[float, ...] = PROJECTED_ERRORS
) -> list[Projection]:
    """Forecasts of what `labels` more human labels would buy at each error. Empty until there are 20 dev labels."""
    n = int(study.dev.sum())
    ranking = rank_so_far(study, ErrorContract(float(np.median(errors)), confidence))
    if ranking is None or n < LEAST_FOR_PROJECTION:
        return []
    study = replace(study, budget=labels)
    contracts = [ErrorContract(error, confidence) for error in errors]
    pilot = max(0, pilot_to_go(study, contracts[0]))
    groups, rows = groups_of(study, contracts[0], ranking), []
    for contract in contracts:
        designs = design_look(replace(study, budget=labels - pilot), contract, groups)
        accepted = round(sum(design.expected for _, design in designs))
        chance = sum(design.chance for _, design in designs)
        spent = sum(pilot + design.labels for _, design in designs)
        rows.append(
            Projection(contract.error, accepted, accepted / (study.size - study.borrowed), chance, spent, n)
        )
    return rows
