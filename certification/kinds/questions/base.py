"""`QuestionKind`: what the contracts for groups, differences, regressions and win rates have in common.

Each has its `Posing`, and words its answer. The rest is here: one sample for each
cohort, and one result from all of them.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from certification.cohorts import people
from certification.cohorts.cohort import Cohort, PlannedLook, Wait, fields_of, secret_seed
from certification.figures import Figure, Result, Terms, Tested
from certification.kinds.base import Chart, Column, ContractKind, Finding, Issued, Names, Record, draw_faults
from certification.kinds.questions import sampling, words
from certification.kinds.questions.options import ABOUT_WORDS
from certification.kinds.questions.outcomes import Outcome, outcomes_for
from certification.models import Phase, Status
from certification.questions import columns
from certification.questions.columns import Cells
from certification.questions.posing import HASHED, Posed, Posing
from certification.words import count
from projects.errors import Invalid
from projects.schemes import Question

if TYPE_CHECKING:
    from labelstats.questions import Evidence

CHANGE = "Change the contract, or add items."
ENLARGE = "Edit the contract to sample more items. Most of the labels given so far are used again."
COVER = (
    "Choose “Certify again”, for a sample that covers the other items too. If the whole team has seen the answers "
    "to them, first invite an annotator who has not."
)
# Each with the machine's values, which are NaN where it failed.
Answers = Sequence[tuple[Outcome, "Evidence", np.ndarray]]


class QuestionKind(ContractKind):
    order = 11
    pools = True
    words = ABOUT_WORDS
    posing: ClassVar[Posing]
    several: ClassVar[bool] = False  # with no label named, it answers for each
    limits: ClassVar[tuple[str, ...]] = (
        "Each interval holds at its level on its own, not all of them at once, and its level is approximate.",
        "It shows an association, not a cause, and does not allow for having chosen the question from the data.",
        "It says nothing of any one machine label. No label is accepted on it.",
    )

    @abstractmethod
    def answer(self, terms: Terms, posed: Posed, answers: Answers, records: Sequence[Record]) -> Result:
        """The kind's own keys of a result."""

    @abstractmethod
    def figures(self, result: Result) -> list[Result]:
        """The figures of a result that were asked for."""

    @abstractmethod
    def sentences(self, terms: Terms, result: Result) -> str: ...

    @abstractmethod
    def plots(self, terms: Terms, result: Result) -> list[Chart]: ...

    def estimator(self, terms: Terms, result: Result) -> str:
        """For a paper, what was worked out from the pseudo-outcomes."""
        return "means"

    def unit(self, terms: Terms) -> str:
        """The column whose values are the independent units of the process, if the items are not."""
        return ""

    def in_points(self, is_mean: bool) -> bool:
        """Whether its figures are shares, whose widths are given in percentage points."""
        return not is_mean

    def check(self, question: Question, options: Any) -> None:
        self.outcomes(question, options.model_dump())

    def outcomes(self, question: Question, terms: Terms) -> list[Outcome]:
        """The numbers that it takes from each answer. Raises `Invalid` if the scheme has none."""
        return outcomes_for(question, terms["label"], several=self.several)

    def recorded_outcomes(self, record: Record) -> list[Outcome]:
        """Those that a look was planned for, whatever the labels are called now."""
        return [Outcome(record.question, label) for label in record.plan["labels"]]

    def defers(self, size: int, items: int) -> bool:
        """Never, since one item with an extreme value in a column can move the answer by any amount."""
        return False

    def published_columns(self, options: Any) -> list[str]:
        named = Names.COLUMN.among(options)
        return [column for key, column in named.items() if key not in HASHED]

    def plan(self, cohort: Cohort) -> PlannedLook:
        return sampling.read_again(cohort) or self.draw(cohort)

    def draw(self, cohort: Cohort) -> PlannedLook:
        """A new sample: the cohort's share of one that is planned for all of the project's items."""
        terms, secret = cohort.terms, f"{secret_seed(cohort.project, 'units'):x}"
        gone = people.withdrawn(cohort.project, 0, cohort.project.item_count)
        rows = zip(fields_of(cohort.project, 0, len(gone)), gone.tolist(), strict=True)
        text = columns.read(({} if left else fields for fields, left in rows), self.posing.named(terms))
        try:
            outcomes = self.outcomes(cohort.question, terms)
            cells = self.posing.read(terms, text, secret)
            posed = self.posing.without(gone, terms, cells)
        except Invalid as error:
            raise Wait(str(error), CHANGE, final=True) from error
        if not cohort.start and posed.size(terms["items"]) < posed.fewest:
            reason = f"This needs a sample of {posed.fewest:,} items or more, and the contract has {terms['items']:,}."
            raise Wait(reason, "Edit the contract to sample more items.", final=True)
        planned = sampling.plan_look(cohort, posed, cells, outcomes)
        if alike := [columns.told_apart(*each) for each in self.posing.look_alikes(terms, text, cells)]:
            planned.plan["warnings"] = alike
            planned.plan.get("forecast", {})["warnings"] = alike
        return planned

    def conclude(self, record: Record) -> Finding:
        settled = not record.answers or any(each is not None for each in record.truths)
        return Finding(
            Status.MET if settled else Status.INSUFFICIENT, self.combine([record], record.terms, None)
        )

    def faults(self, record: Record) -> list[str]:
        return draw_faults(record, sampling.drawn_again(record)) if record.answers else []

    def combine(self, records: Sequence[Record], terms: Terms, column: Column | None) -> Result:
        """The answer for the items of these looks. Their draws are independent, so their strata add up."""
        first = records[0]
        outcomes = self.recorded_outcomes(first)
        cells = {
            name: Cells.joined(
                [Cells(each.arrays[f"column_{name}"], each.plan["columns"][name]) for each in records]
            )
            for name in first.plan["columns"]
        }
        result = {
            "about": terms["about"],
            "is_mean": outcomes[0].label is None,
            "covered": sum(int((~each.withdrawn).sum()) for each in records),
        }
        try:
            posed = self.posing.without(np.concatenate([each.withdrawn for each in records]), terms, cells)
        except Invalid as error:
            return result | {"reason": str(error)}
        since = np.concatenate([each.withdrawn_since for each in records])
        if self.allows_for_withdrawn and since.any():
            posed, result["lost"] = replace(posed, lost=since[posed.used]), int(since.sum())
        answers = list(_answers(records, outcomes, posed.used))
        evidence = answers[0][1]
        counts = {
            "covered": result["covered"] - result.get("lost", 0),
            "used": len(evidence.strata) - (0 if posed.lost is None else int(posed.lost.sum())),
            "left_out": int(evidence.uncovered.sum()),
            "sampled": len(evidence.positions),
            "unsettled": len(evidence.positions) - evidence.settled,
        }
        if warnings := records[-1].plan.get("warnings"):
            result["warnings"] = warnings
        return result | counts | self.answer(terms, posed, answers, records)

    def whole(self, figure: Figure) -> Result:
        """Empty until every cohort's sample is in, since the others' items could move the answer by any amount."""
        complete = all(part.phase == Phase.FINISHED for part in figure.parts if part.population.size)
        return {key: value for key, value in figure.combined.items() if complete and key != "certificates"}

    def status(self, figure: Figure) -> Status:
        found = super().status(figure)
        return Status.INSUFFICIENT if found == Status.MET and self.needs_new_sample(figure) else found

    def needs_new_sample(self, figure: Figure) -> bool:
        """Whether most of the figures have no estimate, or any has none while some items had no chance."""
        if not (result := self.whole(figure)):
            return False
        lacking = [each["estimate"] is None for each in self.figures(result)] if "used" in result else [True]
        return any(lacking) if result.get("left_out") else 2 * sum(lacking) > len(lacking)

    def shortfall(self, figure: Figure) -> str:
        if not self.needs_new_sample(figure):
            return ""
        return COVER if self.whole(figure).get("left_out") else ENLARGE

    def statement(self, question: Question, tested: Tested) -> str:
        if "used" not in tested.result:
            return f"Its sample of {count(tested.n, 'item')} gives no answer apart from the other cohorts'."
        return self._said(tested.terms, tested.result, f"its {count(tested.result['covered'], 'item')}")

    def overall(self, question: Question, figure: Figure) -> str:
        result = figure.combined
        if "used" not in result:
            return str(self.whole(figure).get("reason", ""))
        sampled = f"the {count(result['covered'], 'item')} whose sample is in"
        subject = str(figure.population) if self.whole(figure) else sampled
        return self._said(figure.terms, result, subject)

    def _said(self, terms: Terms, result: Result, subject: str) -> str:
        basis = words.basis(result, self.figures(result), subject)
        return " ".join([self.sentences(terms, result), basis, *result.get("warnings", ())])

    def method(self, question: Question, tested: Tested, issued: Issued) -> str:
        return words.method(tested, issued) if tested.n else ""

    def analysis(self, question: Question, figure: Figure) -> str:
        result, terms = self.whole(figure), figure.terms
        return (
            words.analysis(result, self.estimator(terms, result), self.unit(terms))
            if "used" in result
            else ""
        )

    def forecast(self, cohort: Cohort) -> Result:
        plans = cohort.study.looks.order_by("id").values_list("plan__forecast", flat=True)
        return {"widths": plans.last()}

    def outlook(self, terms: Terms, forecast: Result) -> str:
        widths = words.outlook(forecast, self.in_points(forecast["is_mean"]))
        return " ".join([*forecast.get("warnings", ()), widths])

    def charts(self, terms: Terms, result: Result) -> list[Chart]:
        if "used" in result:
            return self.plots(terms, result)
        forecast = result.get("widths")
        return [words.forecast_chart(forecast, self.in_points(forecast["is_mean"]))] if forecast else []


def _answers(
    records: Sequence[Record], outcomes: Sequence[Outcome], used: np.ndarray
) -> Iterator[tuple[Outcome, "Evidence", np.ndarray]]:
    from labelstats.questions import Evidence

    strata: list[np.ndarray] = []
    drawn, leaders, start, first = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)], 0, 0
    for record in records:
        own = sampling.strata_of(record)
        strata.append(np.where(own == sampling.UNCOVERED, own, own + first))
        if record.answers:
            drawn.append(record.draw["positions"] + start)
            leaders.append(sampling.leaders_of(record)[record.draw["positions"]] + start)
        start, first = start + len(own), first + int(own.max()) + 1
    predicted = np.concatenate([record.arrays["predicted"] for record in records])
    truths = [truth for record in records for truth in record.truths]
    for outcome in outcomes:
        machine, bounds = outcome.machine(predicted), outcome.values.limits(predicted, truths)
        evidence = Evidence.of(
            np.concatenate(strata),
            np.concatenate(drawn),
            outcome.human(truths),
            machine,
            bounds,
            np.concatenate(leaders),
        )
        yield outcome, evidence.among(used), machine[used]
