"""The `groups` contract: shares or means by one or two columns, from a sample that is drawn for the groups."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from certification.figures import Result, Terms
from certification.kinds.base import Chart, Checked, Names, Record, chart
from certification.kinds.questions import words
from certification.kinds.questions.base import Answers, QuestionKind
from certification.kinds.questions.options import ABOUT_WORDS, About, QuestionOptions
from certification.kinds.questions.outcomes import name_now, outcomes_for
from certification.questions.posing import SMALLEST_GROUP, ByGroup, Posed, as_figure
from certification.words import Table, count, percent, table, with_and
from projects import charts as plots
from projects.errors import Invalid
from projects.schemes import Question
from projects.words import listed

MOST_NAMED, MOST_CHARTS = 4, 4


class GroupsOptions(QuestionOptions):
    by: Annotated[str, Names.COLUMN] = Field(
        min_length=1, title="By column", description="Each of its values gets a figure."
    )
    period: Literal["", "day", "week", "month"] = Field(
        "", title="Dates by", description="If the first column holds dates, such as 2025-03-31."
    )
    and_by: Annotated[str, Names.COLUMN] = Field(
        "", title="And by column", description="A second column, for a figure for each pair of values."
    )
    about: About = "items"


def _by(terms: Terms) -> str:
    first = f"the {terms['period']} of “{terms['by']}”" if terms["period"] else f"“{terms['by']}”"
    return f"by {first}" + f" and “{terms['and_by']}”" * bool(terms["and_by"])


class GroupsKind(QuestionKind):
    name = "groups"
    title = "How does it vary by group, or over time?"
    summary = (
        "Shares or means by one or two columns, or by day, week or month. Small groups are sampled more."
    )
    Options = GroupsOptions
    posing = ByGroup()
    words = {**ABOUT_WORDS, "": "It holds no dates"}
    several = allows_for_withdrawn = True

    def check(self, question: Question, options: GroupsOptions) -> None:
        super().check(question, options)
        if options.and_by == options.by:
            raise Invalid("The second column must differ from the first.")

    def promise(self, question: Question, terms: Terms) -> str:
        each = not (terms["label"] or question.numeric or question.level == "ordinal")
        what = "each label's share" if each else words.measure(name_now(question, terms["label"]))
        level = percent(terms["confidence"], 2)
        return f"A {level} interval for {what} {_by(terms)}, as people would label the items. {words.about(terms)}"

    def answer(self, terms: Terms, posed: Posed, answers: Answers, records: Sequence[Record]) -> Result:
        from labelstats.questions import GroupMeans

        means, rows = posed.estimand, []
        assert isinstance(means, GroupMeans)
        for outcome, evidence, machine in answers:
            found = means.fit(evidence, terms["confidence"], process=terms["about"] == "process")
            found = means.widened(found, posed.lost, evidence)
            rows += [
                {
                    "name": ", ".join(values),
                    "values": values,
                    "label": outcome.label,
                    **as_figure(each, alone),
                    "N": size,
                }
                for values, each, alone, size in zip(
                    posed.names, found, means.exact(machine), means.sizes_without(posed.lost), strict=True
                )
            ]
        return {"groups": rows, "columns": self.posing.named(terms)}

    def figures(self, result: Result) -> list[Result]:
        return list(result["groups"])

    def subject(self, question: Question, terms: Terms) -> Any:
        return {terms["by"], terms["and_by"]}, terms["period"]

    def checked(self, question: Question, terms: Terms, label: str, group: str) -> Checked:
        labels = [each.label for each in outcomes_for(question, terms["label"], several=True)]
        wanted = name_now(question, label) or labels[0]
        if wanted not in labels or (not label and len(labels) > 1):
            known = listed(filter(None, labels)) or "none, since it estimates a mean"
            raise Invalid(f"Name one label of this contract. Its labels: {known}.")
        if not group:
            raise Invalid("This contract has a figure for each group, so name one.")

        def find(result: Result) -> Result:
            rows = {each["name"]: each for each in result.get("groups", ()) if each["label"] == wanted}
            if group not in rows:
                raise Invalid(
                    f"There is no figure for the group {group!r}. The groups: {listed(rows) or 'none'}."
                )
            return rows[group]

        process = terms["about"] == "process"
        return Checked(f"{words.measure(wanted)} in “{group}”", find, wanted is None, about_process=process)

    def sentences(self, terms: Terms, result: Result) -> str:
        rows, shown = (
            _by_label(result)[label := result["groups"][0]["label"]],
            words.level_of(result["is_mean"]),
        )
        known = sorted(
            (each for each in rows if each["estimate"] is not None), key=lambda each: each["estimate"]
        )

        def named(each: Result) -> str:
            return f"{words.figure(each, shown)} for “{each['name']}”"

        opening = f"B{_by(terms)[1:]}, {words.measure(label)}"
        if len(rows) <= MOST_NAMED:
            sentence = f"{opening} is {with_and(map(named, rows))}."
        elif known:
            sentence = (
                f"{opening} runs from {named(known[0])} to {named(known[-1])}, over {len(rows):,} groups."
            )
        else:
            sentence = f"{opening} has no estimate in any of {len(rows):,} groups."
        small = result["covered"] - result["used"]
        return (
            sentence
            + f" Groups under {SMALLEST_GROUP} items get no figure, which leaves out {count(small, 'item')}."
            * bool(small)
        )

    def tables(self, result: Result) -> list[Table]:
        shown = words.level_of(result.get("is_mean", False))
        return [
            each
            for label, rows in _by_label(result).items()
            for each in table(
                _title(label),
                "Each interval holds on its own. To compare two groups, make a contract for their difference.",
                [
                    {
                        f"Group: {', '.join(result['columns'])}": row["name"],
                        "Items": f"{row['N']:,}",
                        **words.cells(row, shown),
                    }
                    for row in rows
                ],
            )
        ]

    def plots(self, terms: Terms, result: Result) -> list[Chart]:
        share = not result["is_mean"]
        axes = {
            "xaxis": plots.axis(
                terms["period"].capitalize() if terms["period"] else terms["by"], type="category"
            ),
            "yaxis": plots.axis("Share" if share else "Mean", percent=share),
        }

        def figure(rows: list[Result]) -> plots.Figure:
            x = list(dict.fromkeys(row["values"][0] for row in rows))
            if not terms["and_by"]:
                return words.beside_the_machine(x, rows, **axes)
            series = defaultdict(list)
            for row in rows:
                series[row["values"][1]].append(row)
            traces = [
                words.corrected(
                    f"{terms['and_by']} = {name}",
                    [row["values"][0] for row in own],
                    own,
                    plots.TONES[at % len(plots.TONES)],
                )
                for at, (name, own) in enumerate(series.items())
            ]
            order = {"categoryarray": list(map(plots.literal, x))}
            return words.side_by_side(traces, **axes | {"xaxis": axes["xaxis"] | order})

        note = (
            "Each bar is an interval. A week is named by its Monday."
            if terms["period"] == "week"
            else "Each bar is an interval."
        )
        return [chart(_title(label), note, figure(rows)) for label, rows in _by_label(result).items()][
            :MOST_CHARTS
        ]


def _by_label(result: Result) -> dict[str | None, list[Result]]:
    found = defaultdict(list)
    for row in result.get("groups", ()):
        found[row["label"]].append(row)
    return found


def _title(label: str | None) -> str:
    return f"T{words.measure(label)[1:]}"
