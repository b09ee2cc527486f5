"""A cohort as the arrays that `labelstats.selective` plans from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from certification import truth
from certification.cohorts import tiers
from certification.cohorts.cohort import Cohort, Wait
from certification.kinds.selective_correction import clues_of, may_correct
from certification.words import with_and
from labelstats import selective
from projects.schemes import Question, Value


def class_order(question: Question) -> list[int]:
    """The place in the scheme of each class. Classes are numbered in order of name, as `potato replay` does."""
    names = question.categories or []
    return sorted(range(len(names)), key=names.__getitem__)


@dataclass(frozen=True)
class PlannerRows:
    """The cohort's items, followed by the dev items that other cohorts lend it."""

    cohort: Cohort

    @cached_property
    def dev(self) -> dict[int, Value | None]:
        return self.cohort.dev()

    @cached_property
    def borrowed(self) -> list[int]:
        return sorted(position for position in self.dev if not 0 <= position < self.cohort.size)

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's position in the project."""
        return (
            np.concatenate([np.arange(self.cohort.size), np.array(self.borrowed, np.int64)])
            + self.cohort.start
        )

    @cached_property
    def _dev_rows(self) -> list[int]:
        row_of = {position: row for row, position in enumerate(self.borrowed, self.cohort.size)}
        return [row_of.get(position, position) for position in self.dev]

    def study(self, distance: float | None, *, calling: bool = True) -> selective.StudyData:
        cohort, size = self.cohort, len(self.positions)
        at, truths = self._dev_rows, list(self.dev.values())
        found = [cohort.predictions(version, self.positions) for version in cohort.versions]
        asked = tiers.expected_asked(cohort, self.positions, calling=calling)
        known, unknown, spoken_for, out_of_reach = np.zeros((4, size), dtype=bool)
        known[at], unknown[at] = True, truth.unknown_flags(truths)
        spoken_for[: cohort.size], out_of_reach[: cohort.size] = cohort.taken(), cohort.out_of_reach()
        spoken_for[: cohort.size] |= tiers.wanted_by_dependents(cohort, calling=calling)
        spoken_for |= known
        wrong = np.zeros((len(found), size), dtype=bool)
        for tier, version in enumerate(cohort.versions):
            wrong[tier, at] = truth.wrong_flags(
                cohort.question, cohort.machine(version, self.dev), truths, distance
            )
        codes = np.append(np.argsort(class_order(cohort.question)), -1).astype(int)  # no label, -1, stays -1
        classes = np.array([codes[each.label] for each in found])
        # A label is wrong too where the question is not asked, so it is no surer than the answers that show it.
        shown = tiers.least_confidence(cohort, self.positions)
        return selective.StudyData(
            classes=classes,
            confidence=np.array(
                [np.where(each.ok & asked, np.minimum(each.confidence, shown), np.nan) for each in found]
            ),
            called=np.array([(each.status > 0) | ~asked for each in found]),
            wrong=wrong,
            dev=known,
            eligible=~(spoken_for | out_of_reach) & asked,
            seed=cohort.seed("selective"),
            looks=cohort.looks_taken(),
            budget=cohort.items_left(),
            left_out=int(((out_of_reach | ~asked) & ~spoken_for).sum()),
            # A pilot needs no order.
            oddness=selective.oddness(cohort.texts(self.borrowed), classes[0]) if at else None,
            borrowed=len(self.borrowed),
            unknown=unknown,
        )

    def tested(self, *, calling: bool = True) -> selective.StudyData:
        """The study of a contract that keeps labels, with what a corrector needs where one may be tried."""
        cohort = self.cohort
        study = self.study(cohort.terms.get("distance"), calling=calling)
        if not may_correct(cohort):
            return study
        names = sorted(cohort.question.categories or ())
        codes: dict[Value | None, int] = {name: code for code, name in enumerate(names)}
        known = np.full(study.size, -1)
        known[self._dev_rows] = [codes.get(value, -1) for value in self.dev.values()]
        return replace(
            study,
            truth=known,
            clues=clues_of(cohort, self.borrowed, self.positions, names, study, calling=calling),
        )

    def call(self, call: selective.Call) -> NoReturn:
        """Start the run that the planner asks for. Raises `Wait`."""
        tiers.require(self.cohort, self.cohort.versions[call.tier], self.positions[call.items])
        self.cohort.run.later(0)  # somebody else's run has just answered them

    def require_conditions(self) -> None:
        """Raises `Wait` if the labeller too often answers where display logic hides the question from people."""
        cohort = self.cohort
        hidden = [position for position, value in self.dev.items() if value is truth.NOT_ASKED]
        expected = tiers.expected_asked(cohort, np.array(hidden, np.int64) + cohort.start, calling=False)
        if expected.sum() > cohort.terms["error"] * len(self.dev):
            parents = with_and(parent.name for parent in cohort.parents)
            raise Wait(
                f"On {expected.sum():,} of {len(self.dev):,} items labelled blind, people were not asked this "
                f"question, and {cohort.names[0]} did not foresee that. Its labels there would be of no use.",
                f"Use a labeller that also labels {parents}, on which the question depends.",
                infeasible=True,
            )
