"""Selective risk: which machine labels may be kept, with a bound on how many of them are wrong.

The method and its proof are in docs/guarantees.md. The guarantee rests on `plan`, `exact` and `stages`, and assumes
that the sample is drawn after the plan is frozen. `ranking`, `risk_model`, `forecast` and `planner` choose a good
plan, and a mistake in them costs labels, never validity.

A caller describes its items as a `StudyData`, and does what `next_step` returns:

    Call   Get these predictions, and mark them `called`.
    Draw   Get blind answers, and mark them `dev`. Dev labels guide plans and never test them.
    Plan   Store it and count the look. Get blind answers for its sample, and give them to `judge`.
           If the verdict has a `next_stage`, do the same for that plan, which is the same look.
           If the verdict passed, deliver what it accepted. If not, the sample becomes `dev`.
    Stop   Nothing is worth doing, for the reason given.

Given `Clues`, a corrector is tried on the dev labels. Where it wins, the plan has a `correction`, whose labels are
the ones to freeze, test and deliver.

Items are indices into the study's arrays. Every function is pure, so one seed gives one result.

Here a model has labelled 2,000 items, and is wrong on half of the 400 that it is least sure of:

>>> import numpy as np
>>> items = np.arange(2000)
>>> wrong, everything = (items < 400) & (items % 2 == 0), np.ones(2000, dtype=bool)
>>> study = StudyData(
...     classes=np.zeros((1, 2000), dtype=int), confidence=items[None] / 2000, called=everything[None],
...     wrong=wrong[None], dev=~everything, eligible=everything, seed=0,
... )
>>> while isinstance(step := next_step(study, ErrorContract(error=0.05)), DevDraw):
...     study.dev[step.items] = True
>>> verdict = judge(step, wrong[step.sample])
>>> verdict.passed, len(verdict.accepted) > 1300, bool(wrong[verdict.accepted].mean() <= 0.05)
(True, True, True)
"""

from labelstats.selective.clues import Clues
from labelstats.selective.correction import Correction
from labelstats.selective.exact import Trial
from labelstats.selective.plan import Plan, PlanPart, Verdict, judge, least_bound, plan_faults
from labelstats.selective.planner import DevDraw
from labelstats.selective.ranking import Call
from labelstats.selective.risk_model import oddness
from labelstats.selective.steps import (
    Projection,
    RiskCurve,
    Step,
    Stop,
    labels_to_go,
    next_step,
    project,
    risk_curve,
)
from labelstats.selective.study import ErrorContract, StudyData, jointly, look_level
from labelstats.selective.text_model import TextVectors

__all__ = [
    "Call",
    "Clues",
    "Correction",
    "DevDraw",
    "ErrorContract",
    "Plan",
    "PlanPart",
    "Projection",
    "RiskCurve",
    "Step",
    "Stop",
    "StudyData",
    "TextVectors",
    "Trial",
    "Verdict",
    "jointly",
    "judge",
    "labels_to_go",
    "least_bound",
    "look_level",
    "next_step",
    "oddness",
    "plan_faults",
    "project",
    "risk_curve",
]
