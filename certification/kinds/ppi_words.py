"""A `ppi` result in sentences, tables and a chart."""

from collections.abc import Mapping
from typing import Any

from certification.kinds.base import Chart, Finding, Record, Result, Terms, chart
from certification.words import Table, count, estimate, number, percent, table, with_and
from labelstats.estimate import Estimate
from projects import charts as plots

MOST_NAMED = 4
MOST_DRAWN = 30


def as_estimate(found: Mapping[str, Any]) -> Estimate:
    return Estimate(*(found[key] for key in ("estimate", "lo", "hi", "level", "n", "estimator", "reason")))


def promise(is_mean: bool, terms: Terms) -> str:
    what = "the mean answer" if is_mean else "each label's share of the items"
    by = f", overall and by {terms['by']}" if terms["by"] else ""
    width = f" Overall, it is at most {terms['max_width']:g} wide." if terms["max_width"] else ""
    return f"A {percent(terms['confidence'], 2)} interval for {what}, as people would label them{by}.{width}"


def _commonest_first(estimates: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(estimates.items(), key=lambda pair: (-(pair[1]["estimate"] or 0), pair[0]))


def statement(record: Record, result: Result) -> str:
    if result["widest"] is None:
        return "No sampled item has a settled answer, so nothing can be estimated."
    shown = number if result["is_mean"] else percent
    figures = [
        f"{name} {shown(each['estimate'])} ({shown(each['lo'])} to {shown(each['hi'])})"
        for name, each in _commonest_first(result["estimates"])[:MOST_NAMED]
    ]
    level, most = percent(record.terms["confidence"], 2), record.terms["max_width"]
    sentences = [
        f"From {count(len(record.answers), 'blind item')}, with {level} intervals: {with_and(figures)}."
    ]
    if most and result["widest"] > most:
        sentences.append(f"The widest is {result['widest']:.3g} wide, and you asked for {most:g}.")
    if result["left_out"]:
        sentences.append(
            f"This leaves out {count(result['left_out'], 'item')} that nobody could still label blind."
        )
    return " ".join(sentences)


def methods(record: Record, finding: Finding) -> str:
    unsettled = sum(value is None for value in record.truths)
    widened = f"Skipped or tied items ({unsettled:,}) widen each interval both ways. " if unsettled else ""
    return (
        f"A random sample of {count(len(record.answers), 'item')}, of a size fixed beforehand and stratified by the "
        f"model's label and confidence, was labelled blind by {count(len(record.people), 'person', 'people')}. "
        "The model's figure for all items was corrected by its errors on the sample, weighted by their inclusion "
        "probabilities (prediction-powered inference; Angelopoulos "
        f"et al., 2023). {widened}{finding.statement}"
    )


def _rows(estimates: Mapping[str, Any], style: str, **first: str) -> list[dict[str, str]]:
    return [
        {
            **first,
            "Label": name,
            "Corrected": estimate(as_estimate(each), style),
            "People alone": estimate(each["human_only"], style),
            "Machine alone": (number if style == "number" else percent)(each["machine_only"]["value"]),
        }
        for name, each in _commonest_first(estimates)
    ]


def tables(result: Result) -> list[Table]:
    if "estimates" not in result:
        return []
    style = "number" if result["is_mean"] else "percent"
    groups = [row for group, each in sorted(result["by"].items()) for row in _rows(each, style, Group=group)]
    note = "Report the corrected figure. The machine's own is off whenever its errors lean one way."
    return [
        *table("Estimates", note, _rows(result["estimates"], style)),
        *table("By group", "Groups of fewer than 10 items are put together.", groups),
    ]


def charts(result: Result) -> list[Chart]:
    if result.get("widest") is None:
        return []
    names, found = zip(*_commonest_first(result["estimates"])[:MOST_DRAWN], strict=True)

    def with_interval(title: str, rows: list[Any], key: str, colour: str) -> plots.Trace:
        estimates = [row | {"value": row[key]} for row in rows]
        return plots.with_intervals(plots.points, title, names, estimates, colour=colour)

    traces = [
        with_interval("Corrected", list(found), "estimate", plots.BRAND),
        with_interval("People alone", [each["human_only"] for each in found], "value", plots.TONES[2]),
        plots.points(
            "Machine alone", names, [each["machine_only"]["value"] for each in found], colour=plots.WARN
        ),
    ]
    axis = plots.axis("Mean") if result["is_mean"] else plots.axis("Share of the items", percent=True)
    figure = plots.figure(traces, xaxis={"type": "category"}, yaxis=axis, scattermode="group", scattergap=0.6)
    return [chart("Three estimates", "The better the model, the narrower the corrected interval.", figure)]
