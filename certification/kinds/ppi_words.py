"""A `ppi` result in sentences, tables and a chart."""

from collections.abc import Mapping
from typing import Any

from certification.figures import Figure, Result, Terms, Tested
from certification.kinds.base import Chart, Issued, chart, labelled_by
from certification.kinds.ppi_estimates import SMALLEST_GROUP, as_estimate, for_all
from certification.words import Table, count, estimate, number, percent, table, with_and
from projects import charts as plots

MOST_NAMED = 4
MOST_DRAWN = 30
INVITE = "Invite an annotator who has not seen the answers to the other items, then choose “Certify again”."
ENLARGE = "Choose “Certify again” to draw a larger sample."


def promise(is_mean: bool, terms: Terms) -> str:
    what = "the mean answer" if is_mean else "each label's share of the items"
    by = f", overall and by {terms['by']}" if terms["by"] else ""
    width = f" Overall, it is at most {terms['max_width']:g} wide." if terms["max_width"] else ""
    return f"A {percent(terms['confidence'], 2)} interval for {what}, as people would label them{by}.{width}"


def _commonest_first(estimates: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(estimates.items(), key=lambda pair: (-(pair[1]["estimate"] or pair[1]["lo"] or 0), pair[0]))


def _figure(found: Mapping[str, Any], is_mean: bool) -> str:
    shown = number if is_mean else percent
    if found["lo"] is None:
        return "unknown"
    limits = f"{shown(found['lo'])} to {shown(found['hi'])}"
    return (
        f"somewhere from {limits}" if found["estimate"] is None else f"{shown(found['estimate'])} ({limits})"
    )


def _figures(estimates: Mapping[str, Any], is_mean: bool) -> str:
    return with_and(
        f"{name} {_figure(each, is_mean)}" for name, each in _commonest_first(estimates)[:MOST_NAMED]
    )


def _sentence(subject: str, terms: Terms, result: Result) -> str:
    if result["widest"] is None:
        return "No sampled item has a settled answer, so nothing can be estimated."
    asked, is_mean, level = result.get("asked"), result["is_mean"], percent(terms["confidence"], 2)
    among = "those where the question is asked, among " if asked and is_mean else ""
    sentences = [
        f"Of {among}{subject}, with {level} intervals from {count(result['sampled'], 'blind item')}: "
        f"{_figures(result['estimates'], is_mean)}."
    ]
    if asked:
        sentences.append(f"The question is asked of {_figure(asked, False)}.")
    if asked and not is_mean and any(each["lo"] is not None for each in result["where_asked"].values()):
        sentences.append(f"Of those alone: {_figures(result['where_asked'], False)}.")
    if result["left_out"]:
        unseen = count(result["left_out"], "item")
        sentences.append(f"No sample covers {unseen}, so each interval allows for any answer there.")
    return " ".join(sentences)


def statement(tested: Tested) -> str:
    items = tested.result["covered"] + tested.result["left_out"]
    return _sentence(f"its {count(items, 'item')}", tested.terms, for_all(tested.result | {"by": {}}, items))


def overall(figure: Figure, result: Result) -> str:
    if not result:
        return ""
    sentences, most = [_sentence(str(figure.population), figure.terms, result)], figure.terms["max_width"]
    if lost := sum(part.withdrawn_since for part in figure.finished):
        gone = count(lost, "item was", "items were")
        sentences.append(
            f"{gone} withdrawn or replaced after the draw, so each interval allows for any answer there."
        )
    if most and (result["widest"] or 0) > most:
        sentences.append(f"The widest is {result['widest']:.3g} wide, and you asked for {most:g}.")
    if thin := _thin_groups(result):
        sentences.append(
            f"By {figure.terms['by']}, the sample is too small for a figure in {thin:,} of "
            f"{count(len(result['by']), 'group')}."
        )
    return " ".join(sentences)


def _thin_groups(result: Result) -> int:
    return sum(all(each["estimate"] is None for each in group.values()) for group in result["by"].values())


def shortfall(terms: Terms, result: Result) -> str:
    if not result or result["widest"] is None:
        return ""
    if any(each["estimate"] is None for each in result["estimates"].values()):
        return INVITE
    if result["widest"] > (terms["max_width"] or result["widest"]):
        return ENLARGE
    if 2 * _thin_groups(result) > len(result["by"]):
        return "Change the contract: sample more items, or group by a column with fewer values."
    return ""


def method(tested: Tested, issued: Issued) -> str:
    design = issued["sampling_designs"][-1]
    return (
        f"A random sample of {count(tested.n, 'item')}, of a size fixed beforehand, was {labelled_by(issued)}. "
        f"It was drawn from {design['frame']} ({design['frame_size']:,} in all)."
    )


def analysis(figure: Figure, result: Result) -> str:
    if not result:
        return ""
    unsettled, by = next(iter(result["estimates"].values()))["unsettled"], figure.terms["by"]
    samples = "samples, taken together as strata" if len(figure.finished) > 1 else "sample"
    sentences = [
        f"The model's figure for all items was corrected by its errors on the {samples}, weighted by their "
        "inclusion probabilities (prediction-powered inference; Angelopoulos et al., 2023).",
        f"Skipped or tied items ({unsettled:,}) widen each interval both ways." * bool(unsettled),
        f"The figures for each value of “{by}” use the sampled items with that value, and are withheld where "
        "those are too few." * bool(by),
        f"Over repeated draws, about {percent(figure.terms['confidence'], 2)} of such intervals hold the figure that "
        "people would give if they labelled all of these items.",
    ]
    return " ".join(filter(None, sentences))


def _rows(
    estimates: Mapping[str, Any], order: list[str], is_mean: bool, **first: str
) -> list[dict[str, str]]:
    def corrected(found: Mapping[str, Any]) -> str:
        if found["estimate"] is not None:
            return estimate(as_estimate(found), style)
        known = "Too few sampled items" if found["lo"] is None else _figure(found, is_mean).capitalize()
        return f"{known}, n = {found['n']:,}"

    style = "number" if is_mean else "percent"
    return [
        {
            **first,
            "Label": name,
            "Corrected": corrected(each),
            "People alone": "–" if each["estimate"] is None else estimate(each["human_only"], style),
            "Machine alone": (number if is_mean else percent)(each["machine_only"]["value"]),
        }
        for name, each in ((name, estimates[name]) for name in order)
    ]


def tables(result: Result) -> list[Table]:
    if "estimates" not in result:
        return []
    order, is_mean = [name for name, _ in _commonest_first(result["estimates"])], result["is_mean"]
    groups = [
        row
        for group, each in sorted(result["by"].items())
        for row in _rows(each, order, is_mean, Group=group)
    ]
    asked = _rows(result["where_asked"], order, is_mean) if result.get("asked") and not is_mean else []
    note = "Report the corrected figure. The machine's own is off whenever its errors lean one way."
    if all(each["estimate"] is None for each in result["estimates"].values()):
        note = (
            "There is no single figure to report, since too few of the items are covered by settled answers."
        )
    return [
        *table("Estimates", note, _rows(result["estimates"], order, is_mean)),
        *table("Where the question is asked", "The table above counts all items, asked or not.", asked),
        *table("By group", f"Groups of fewer than {SMALLEST_GROUP} items are put together.", groups),
    ]


def charts(result: Result) -> list[Chart]:
    if result.get("widest") is None or any(each["estimate"] is None for each in result["estimates"].values()):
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
