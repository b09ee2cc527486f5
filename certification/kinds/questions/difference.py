"""The `difference` contract: whether a share or a mean is higher in one group of items than in another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from certification.cohorts.cohort import Cohort, PlannedLook
from certification.figures import Figure, Result, Terms
from certification.kinds.base import Chart, Checked, Names, Record, chart
from certification.kinds.questions import words
from certification.kinds.questions.base import Answers, QuestionKind
from certification.kinds.questions.options import ABOUT_WORDS, About, QuestionOptions
from certification.kinds.questions.outcomes import name_now
from certification.models import Look
from certification.questions import columns
from certification.questions.posing import BetweenGroups, Posed, as_figure, compared
from certification.words import Table, percent, table
from labelstats.estimate import z_value
from labelstats.limits import level_at_look
from projects import charts as plots
from projects.digests import digest
from projects.errors import Invalid
from projects.schemes import Question
from projects.tables import plain_label

UNKNOWN = "unknown"


class DifferenceOptions(QuestionOptions):
    by: Annotated[str, Names.COLUMN] = Field(
        min_length=1, title="Column", description="The column that says which group an item is in."
    )
    group: str = Field(min_length=1, description="One value of that column, such as the new version.")
    baseline: str = Field(min_length=1, description="The value to compare it with.")
    paired: Annotated[str, Names.COLUMN] = Field(
        "", title="Paired by", description="A column that both groups share, such as the task."
    )
    better: Literal["neither", "higher", "lower"] = Field(
        "neither",
        title="Which is better",
        description="It decides the wording, and which way the margin goes.",
    )
    margin: float = Field(
        0, ge=0, description="How much worse still counts as no worse, such as 0.02 for 2 points of a share."
    )
    about: About = "process"


def verdict_of(terms: Terms, lo: float | None, hi: float | None) -> str:
    if lo is None or hi is None:
        return UNKNOWN
    if terms["better"] == "neither":
        return "higher" if lo > 0 else "lower" if hi < 0 else UNKNOWN
    least, most = (lo, hi) if terms["better"] == "higher" else (-hi, -lo)
    if least >= -terms["margin"]:
        return "better" if least > 0 else "no_worse"
    return "worse" if most < -terms["margin"] else UNKNOWN


def _threshold(terms: Terms) -> float:
    """The difference on which the verdict turns."""
    return float(terms["margin"] if terms["better"] == "lower" else -terms["margin"])


def _asked(terms: Terms) -> tuple[str, set[str]]:
    return terms["by"], set(compared(terms))


class DifferenceKind(QuestionKind):
    name = "difference"
    title = "Is one group higher, or better, than another?"
    summary = (
        "Compares two versions or groups on a share or a mean, and says how many more labels would tell."
    )
    Options = DifferenceOptions
    posing = BetweenGroups()
    allows_for_withdrawn = True
    words = {**ABOUT_WORDS, "neither": "Neither", "higher": "A higher figure", "lower": "A lower figure"}
    limits = (
        *QuestionKind.limits,
        "A verdict does not allow for adding items until there is one.",
    )

    def check(self, question: Question, options: DifferenceOptions) -> None:
        super().check(question, options)
        if plain_label(options.group) == plain_label(options.baseline):
            raise Invalid("The group and the baseline must be two different values.")
        if options.paired == options.by:
            raise Invalid("The column that pairs the items cannot be the one that tells the groups apart.")
        if options.margin and options.better == "neither":
            raise Invalid("A margin needs `better`: say whether a higher or a lower figure is better.")
        if options.label and options.margin >= 1:
            raise Invalid(
                f"The margin is a share, so for {options.margin:g} points write {options.margin / 100:g}."
            )

    def promise(self, question: Question, terms: Terms) -> str:
        what = words.measure(name_now(question, terms["label"]))
        paired = f", paired by “{terms['paired']}”" * bool(terms["paired"])
        return (
            f"A {percent(terms['confidence'], 2)} interval for {what} where “{terms['by']}” "
            f"is “{terms['group']}”, less that where it is “{terms['baseline']}”{paired}, as people would label "
            f"them. {words.about(terms)}"
        )

    def unit(self, terms: Terms) -> str:
        return str(terms["paired"])

    def draw(self, cohort: Cohort) -> PlannedLook:
        """Also counts the different samples from which this verdict has been read, under any contract."""
        planned = super().draw(cohort)
        if planned.sample is None:
            return planned
        own = digest(sorted((planned.sample.positions + cohort.start).tolist()))
        ended = cohort.looks.filter(kind=self.name, outcome__in=[Look.Outcome.PASSED, Look.Outcome.FAILED])
        earlier = (
            sample
            for terms, labels, sample in ended.order_by("id").values_list(
                "terms", "plan__labels", "plan__sample"
            )
            if sample and (_asked(terms), labels) == (_asked(cohort.terms), planned.plan["labels"])
        )
        reading = list(dict.fromkeys([*earlier, own])).index(own) + 1
        stated, forecast = cohort.terms["confidence"], planned.plan["forecast"]
        wider = np.multiply(forecast["widths"], z_value(level_at_look(stated, reading)) / z_value(stated))
        own_keys = {"sample": own, "reading": reading, "forecast": forecast | {"widths": wider}}
        return replace(planned, plan=planned.plan | own_keys)

    def answer(self, terms: Terms, posed: Posed, answers: Answers, records: Sequence[Record]) -> Result:
        from labelstats.questions import Difference, labels_to_tell

        [(outcome, evidence, machine)], estimand = answers, posed.estimand
        assert isinstance(estimand, Difference)
        reading, process = max(each.plan.get("reading", 1) for each in records), terms["about"] == "process"
        stated = records[0].terms["confidence"]  # a release check may ask for more
        level = max(terms["confidence"], level_at_look(stated, reading))
        found = estimand.widened(estimand.fit(evidence, level, process=process)[0], posed.lost, evidence)
        verdict, more = verdict_of(terms, found.estimate.lo, found.estimate.hi), None
        if verdict == UNKNOWN:
            more = labels_to_tell(found, _threshold(terms), len(machine), level_at_look(stated, reading + 1))
        means = estimand.means
        groups = zip(
            posed.names,
            means.widened(estimand.sides(evidence, level, process=process), posed.lost, evidence),
            means.exact(machine),
            means.sizes_without(posed.lost),
            strict=True,
        )
        return {
            "label": outcome.label,
            "by": terms["by"],
            "reading": reading,
            "difference": as_figure(found, estimand.exact(machine)[0])
            | {"verdict": verdict, "more_labels": more},
            "groups": [
                {"name": name, **as_figure(each, alone), "N": size} for [name], each, alone, size in groups
            ],
        }

    def figures(self, result: Result) -> list[Result]:
        return [result["difference"]]

    def sentences(self, terms: Terms, result: Result) -> str:
        found, is_mean, (first, second) = result["difference"], result["is_mean"], result["groups"]
        if found["lo"] is None:
            return str(found["reason"])
        shown = words.level_of(is_mean)
        sentences = [_verdict_sentence(terms, found, _names(result), is_mean)]
        if None not in (first["estimate"], second["estimate"]):
            measure = words.measure(result["label"])
            sentences.append(
                f"That is in {measure}: {shown(first['estimate'])} against {shown(second['estimate'])}."
            )
        if found["more_labels"]:
            sentences.append(f"About {found['more_labels']:,} more labels would tell, if it is as it looks.")
        elif found["verdict"] == UNKNOWN and found["estimate"] is not None:
            sentences.append(_why_more_would_not_tell(result))
        if result["reading"] > 1:
            sentences.append(
                f"This is sample {result['reading']} for this question, so its level is stricter."
            )
        return " ".join(sentences)

    def shortfall(self, figure: Figure) -> str:
        result = self.whole(figure)
        if more := result.get("difference", {}).get("more_labels"):
            return (
                f"Report it as it is, or edit the contract to sample {result['sampled'] + more:,} items. Most of the "
                "labels given so far are used again."
            )
        if result.get("difference", {}).get("verdict") == UNKNOWN and not self.needs_new_sample(figure):
            return "Report it as it is. An interval shows how large the difference could be."
        return super().shortfall(figure)

    def subject(self, question: Question, terms: Terms) -> Any:
        return _asked(terms), name_now(question, terms["label"])

    def checked(self, question: Question, terms: Terms, label: str, group: str) -> Checked:
        own = name_now(question, terms["label"])
        if name_now(question, label) not in ("", own) or plain_label(group) not in ("", compared(terms)[0]):
            raise Invalid("A difference contract has its own label and groups, so name none.")
        return Checked(
            f"{words.measure(own)} in “{terms['group']}” less that in “{terms['baseline']}”",
            lambda result: result.get("difference") or {"lo": None, "reason": result["reason"]},
            is_mean=not terms["label"],
            is_difference=True,
            about_process=terms["about"] == "process",
            higher_is_better={"higher": True, "lower": False}.get(terms["better"]),
            margin=terms["margin"],
        )

    def tables(self, result: Result) -> list[Table]:
        if "difference" not in result:
            return []
        is_mean, names = result["is_mean"], _names(result)
        rows = [
            {"Group": name, **words.cells(each, words.level_of(is_mean))}
            for name, each in zip(names, result["groups"], strict=True)
        ]
        name = f"{' less '.join(names)}{', in points' * (not is_mean)}"
        rows.append(
            {"Group": name, **words.cells(result["difference"], words.decimal if is_mean else words.points)}
        )
        return table(
            "Estimates",
            "Judge by the last row. The groups' own intervals can overlap when it is clear.",
            rows,
        )

    def plots(self, terms: Terms, result: Result) -> list[Chart]:
        names, share = _names(result), not result["is_mean"]
        lines = [plots.level(_threshold(terms), "Margin" if terms["margin"] else "No difference")]
        difference = words.beside_the_machine(
            [" less ".join(names)],
            [result["difference"]],
            yaxis=plots.axis("Difference", percent=share),
            shapes=lines,
        )
        groups = words.beside_the_machine(
            names, result["groups"], yaxis=plots.axis("Share" if share else "Mean", percent=share)
        )
        return [
            chart("The difference", "There is a verdict once the interval is clear of the line.", difference),
            chart(
                "The two groups", "The machine's own figure is off whenever its errors lean one way.", groups
            ),
        ]


def _why_more_would_not_tell(result: Result) -> str:
    if result["unsettled"] or result["left_out"]:
        return "More labels might not tell while so many items have no answer."
    if result["sampled"] == result["used"]:
        return (
            "Every item is labelled"
            + ", so only more items could tell" * (result["about"] == "process")
            + "."
        )
    return "It is so close that labelling all of these items might not tell."


def _names(result: Result) -> list[str]:
    """The groups in a sentence. A number or a truth value means nothing without its column."""
    names = [each["name"] for each in result["groups"]]
    bare = any(columns.number_in(name) is not None or name.casefold() in ("true", "yes") for name in names)
    return [f"“{result['by']} = {name}”" if bare else f"“{name}”" for name in names]


def _verdict_sentence(terms: Terms, found: Result, names: Sequence[str], is_mean: bool) -> str:
    (first, second), verdict = names, found["verdict"]
    shown, margin = words.decimal if is_mean else words.points, words.amount(terms["margin"], is_mean)

    def size(sign: int) -> str:
        limits = " to ".join(map(shown, sorted([sign * found["lo"], sign * found["hi"]])))
        if found["estimate"] is None:
            return f"somewhere from {limits}{' points' * (not is_mean)}"
        return f"{words.amount(sign * found['estimate'], is_mean)} ({limits})"

    by_margin = f" by more than {margin}" * bool(terms["margin"])
    if verdict == "no_worse":
        return f"{first} is no worse than {second}{by_margin}: the difference is {size(1)}."
    if verdict == UNKNOWN:
        asked = (
            "worse"
            if terms["margin"]
            else "higher or lower"
            if terms["better"] == "neither"
            else "better or worse"
        )
        return f"It is not yet known whether {first} is {asked} than {second}{by_margin}: the difference is {size(1)}."
    return f"{first} is {verdict} than {second} by {size(1 if found['lo'] > 0 else -1)}."
