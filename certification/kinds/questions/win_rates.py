"""The `win_rates` contract: each system's win rate, and a Bradley-Terry leaderboard, from a pairwise scheme."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from certification.cohorts.cohort import Cohort
from certification.figures import Result, Terms
from certification.kinds.base import Chart, Checked, Names, OneTierOptions, Record, chart
from certification.kinds.ppi_estimates import Mean, Truths
from certification.kinds.questions import words
from certification.kinds.questions.base import Answers, QuestionKind
from certification.kinds.questions.options import About, SampleSize
from certification.kinds.questions.outcomes import Outcome
from certification.questions.posing import SMALLEST_GROUP, Posed
from certification.questions.systems import BetweenSystems, leaderboard, win_classes
from certification.words import Table, count, percent, table, with_and
from judging.predictions import Predictions
from projects import charts as plots
from projects.errors import Invalid
from projects.schemes import Question
from projects.schemes.pairwise import share_of_a
from projects.words import listed

MOST_NAMED, MOST_PLOTTED = 4, 20


class WinRateOptions(OneTierOptions):
    items: SampleSize = None
    system_a: Annotated[str, Names.COLUMN] = Field(
        "system_a", min_length=1, title="System of side A", description="The column that names it."
    )
    system_b: Annotated[str, Names.COLUMN] = Field(
        "system_b", min_length=1, title="System of side B", description="The column that names it."
    )
    by_column: bool = Field(
        False,
        title="Each column is one system",
        description="The two columns hold the outputs, such as “old” and “new”, and their headings name the systems.",
    )
    cluster: Annotated[str, Names.COLUMN] = Field(
        "", title="Clustered by", description="A column whose items are alike, such as the prompt."
    )
    about: About = "process"


class SharesOfA(Mean):
    """Each answer as side A's share of the win."""

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, 1

    def predicted(self, cohort: Cohort, found: Predictions) -> np.ndarray:
        return np.where(found.ok, self.numbers(self.question.categories or [])[found.label], np.nan)

    def classes(self, predicted: np.ndarray) -> np.ndarray:
        return win_classes(predicted)

    def numbers(self, truths: Truths) -> np.ndarray:
        return np.array(
            [share_of_a(each) if isinstance(each, str) else np.nan for each in truths], dtype=float
        )


@dataclass(frozen=True)
class Win(Outcome):
    label_id: None = None

    @property
    def values(self) -> SharesOfA:
        return SharesOfA(self.question)

    def human(self, truths: Truths) -> np.ndarray:
        return self.values.numbers(truths)


class WinRatesKind(QuestionKind):
    name = "win_rates"
    title = "Which system wins?"
    summary = (
        "Win rates and a leaderboard from a pairwise scheme, with the ranks that each system could hold."
    )
    Options = WinRateOptions
    posing = BetweenSystems()
    limits = (
        "Each interval holds at its level on its own. The ranks hold for all systems at once. Levels are approximate.",
        "A win rate depends on the opponents that the system met. A rating allows for them, but sums up in one "
        "number what may differ from one opponent to the next.",
        QuestionKind.limits[-1],
    )

    def check(self, question: Question, options: WinRateOptions) -> None:
        if not question.pair:
            raise Invalid(f"Win rates need a pairwise scheme, and {question.name} is a {question.type}.")
        if question.options.display_logic:
            raise Invalid(
                f"{question.name} is not asked of every item, so it has no win rates over all of them."
            )
        if options.system_a == options.system_b:
            raise Invalid("The two sides' systems need different columns.")
        if options.cluster and options.about == "items":
            raise Invalid(words.CLUSTERS_NEED_PROCESS)

    def terms(self, question: Question, options: Sequence[Any]) -> Terms:
        """`by_column` is left out unless it is set, so that looks which never had it still serve."""
        return {k: v for k, v in super().terms(question, options).items() if v or k != "by_column"}

    def outcomes(self, question: Question, terms: Terms) -> list[Outcome]:
        return [Win(question)]

    def recorded_outcomes(self, record: Record) -> list[Outcome]:
        return [Win(record.question)]

    def promise(self, question: Question, terms: Terms) -> str:
        clustered = f", clustered by “{terms['cluster']}”" * bool(terms["cluster"])
        systems = "" if terms.get("by_column") else "each system in "
        return (
            f"A {percent(terms['confidence'], 2)} interval for the win rate and the rating of {systems}"
            f"“{terms['system_a']}” and “{terms['system_b']}”, as people would judge the pairs{clustered}. "
            f"{words.about(terms)}"
        )

    def unit(self, terms: Terms) -> str:
        return str(terms["cluster"])

    def in_points(self, is_mean: bool) -> bool:
        return True

    def estimator(self, terms: Terms, result: Result) -> str:
        return "win rates (a tie is half a win) and a Bradley-Terry fit"

    def answer(self, terms: Terms, posed: Posed, answers: Answers, records: Sequence[Record]) -> Result:
        [(_, evidence, machine)] = answers
        process = terms["about"] == "process"
        return {"systems": leaderboard(posed, evidence, machine, terms["confidence"], process=process)}

    def figures(self, result: Result) -> list[Result]:
        return list(result["systems"])

    def subject(self, question: Question, terms: Terms) -> Any:
        return {terms["system_a"], terms["system_b"]}

    def checked(self, question: Question, terms: Terms, label: str, group: str) -> Checked:
        if label or not group:
            raise Invalid(
                "This contract has a win rate for each system, so name one as the group, and no label."
            )

        def find(result: Result) -> Result:
            rows = {each["name"]: each for each in result.get("systems", ())}
            if group not in rows:
                raise Invalid(f"There is no win rate for {group!r}. The systems: {listed(rows) or 'none'}.")
            return rows[group]

        process = terms["about"] == "process"
        return Checked(
            f"the win rate of “{group}”", find, False, about_process=process, higher_is_better=True
        )

    def sentences(self, terms: Terms, result: Result) -> str:
        rows = result["systems"]
        top, unused = rows[0], result["covered"] - result["used"]
        rate = f"a win rate of {words.figure(top, percent)}"
        rivals = [f"“{each['name']}”" for each in rows[1:] if each["best_rank"] == 1]
        if len(rivals) > MOST_NAMED:
            rivals[MOST_NAMED - 1 :] = [f"{len(rivals) - MOST_NAMED + 1} more"]
        if top["rank"] is None:
            opening = f"“{top['name']}” has {rate}."
        elif rivals:
            leads = f"leads {len(rows)} systems" if len(rows) > 2 else "is ahead"
            opening = f"“{top['name']}” {leads}, with {rate}, but {with_and(rivals)} could be first."
        else:
            opening = f"“{top['name']}” is the first of {len(rows)} systems, with {rate}."
        lacking = (
            f"This leaves out {count(unused, 'item')} without two different systems that are each in "
            f"{SMALLEST_GROUP} items."
        )
        reasons = dict.fromkeys(filter(None, (each["rating"]["reason"] for each in rows)))
        return " ".join([opening, *reasons, *[lacking] * bool(unused)])

    def tables(self, result: Result) -> list[Table]:
        rows = [
            {
                "System": each["name"],
                "Could rank": " to ".join(dict.fromkeys(map(str, (each["best_rank"], each["worst_rank"])))),
                "Rating": words.figure(each["rating"], "{:.0f}".format),
                "Win rate": f"{words.figure(each, percent)}, n = {each['n']:,}",
                "Machine alone": words.cells(each, percent)["Machine alone"],
                "Items": f"{each['N']:,}",
            }
            for each in result.get("systems", ())
        ]
        note = (
            "A tie is half a win. Ratings allow for each system’s opponents: their mean is 1000, and a lead of 100 "
            "means winning 64% of the time. Each interval holds on its own, and the ranks hold all at once."
        )
        return table("Leaderboard", note, rows)

    def plots(self, terms: Terms, result: Result) -> list[Chart]:
        rows = result["systems"][:MOST_PLOTTED]
        names, ratings = [each["name"] for each in rows], [each["rating"] for each in rows]
        note = "Each bar is an interval." + f" These are the first {len(rows)}." * (rows != result["systems"])
        rates = chart("Win rates", note, _down_the_page(names, rows, plots.axis("Win rate", percent=True)))
        if rows[0]["rank"] is None:
            return [rates]
        return [chart("Ratings", note, _down_the_page(names, ratings, plots.axis("Rating"))), rates]


def _down_the_page(names: list[str], figures: list[Result], axis: dict[str, Any]) -> plots.Figure:
    """`words.beside_the_machine` on its side, so that long names can be read."""
    turned = {"x": "y", "y": "x", "error_y": "error_x"}
    traces = [
        {turned.get(key, key): value for key, value in trace.items()}
        for trace in words.beside_the_machine(names, figures)["data"]
    ]
    systems = {"type": "category", "autorange": "reversed", "dtick": 1, "tickfont": {"size": 11}}
    return plots.figure(traces, xaxis=axis, yaxis=systems)
