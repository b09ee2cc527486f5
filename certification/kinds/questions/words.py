"""The sentences, table cells and charts that the contracts for groups, differences and regressions share."""

from collections.abc import Callable, Sequence
from math import floor, log10
from typing import Any

from certification.figures import Result, Terms, Tested
from certification.kinds.base import Chart, Issued, chart, labelled_by
from certification.words import count, number, percent
from projects import charts as plots

Shown = Callable[[float], str]
AND_MORE = " and more like them"  # after a population, where the interval is about its process
CLUSTERS_NEED_PROCESS = (
    "Clusters matter only to an interval about more items like these. Choose that, or no cluster."
)


def decimal(value: float) -> str:
    """A number with two decimals, or as many as show two digits of a small one."""
    return number(float(value), min(8, max(2, 1 - floor(log10(abs(value))))) if abs(value) > 1e-9 else 2)


def points(share: float) -> str:
    return percent(share).removesuffix("%")


def amount(value: float, is_mean: bool) -> str:
    return decimal(value) if is_mean else f"{points(value)} point{'s' * (points(value) != '1')}"


def level_of(is_mean: bool) -> Shown:
    """How a group's mean or share is written."""
    return decimal if is_mean else percent


def limits(found: Result, shown: Shown) -> str:
    lo, hi = found["lo"], found["hi"]
    if lo is None or hi is None:
        return "unknown" if lo is hi else f"at least {shown(lo)}" if hi is None else f"at most {shown(hi)}"
    return f"{shown(lo)} to {shown(hi)}"


def figure(found: Result, shown: Shown) -> str:
    """Such as "31% (25% to 38%)", or as much of that as is known."""
    if found["estimate"] is not None:
        return f"{shown(found['estimate'])} ({limits(found, shown)})"
    return "somewhere from " * (None not in (found["lo"], found["hi"])) + limits(found, shown)


def cells(found: Result, shown: Shown) -> dict[str, str]:
    machine = found["machine_only"]
    return {
        "Corrected": f"{figure(found, shown)}, n = {found['n']:,}",
        "Machine alone": "–" if machine is None else shown(machine),
    }


def measure(label: str | None) -> str:
    return f"the share of “{label}”" if label else "the mean answer"


def about(terms: Terms) -> str:
    process = terms["about"] == "process"
    return "It is about these items and more like them." if process else "It is about these items alone."


def basis(result: Result, figures: Sequence[Result], subject: str) -> str:
    """What a result's intervals rest on, and what they are about."""
    level, unused = percent(figures[0]["level"], 2), result["covered"] - result["used"]
    which = f"This {level} interval is" if len(figures) == 1 else f"These {level} intervals are"
    beyond = AND_MORE * (result["about"] == "process")
    among = f" The question concerns {result['used']:,} of those items." * bool(unused)
    sentence = f"{which} from {count(result['sampled'], 'blind item')}, and about {subject}{beyond}.{among}"
    unseen = f" No sample covers {count(result['left_out'], 'item')}, so any answer there is allowed for."
    unsettled = f" Any answer is allowed for on {count(result['unsettled'], 'skipped or tied item')}."
    if lost := result.get("lost"):
        sentence += (
            f" Any answer is allowed for on {count(lost, 'item')} withdrawn or replaced after the draw."
        )
    return sentence + unsettled * bool(result["unsettled"]) + unseen * bool(result["left_out"])


def method(tested: Tested, issued: Issued) -> str:
    design = issued["sampling_designs"][-1]
    return (
        f"A stratified random sample of {count(tested.n, 'item')}, of a size fixed before its draw, was "
        f"{labelled_by(issued)}. It was drawn from {design['frame']} ({design['frame_size']:,} in all)."
    )


def analysis(result: Result, estimator: str, unit: str) -> str:
    clustered = f", clustered by “{unit}”" * bool(unit)
    variance = (
        f"The intervals use the sandwich variance{clustered}, which covers both the choice of items and the draw"
        if result["about"] == "process"
        else "The intervals cover the draw alone, and so are for people's labels on all these items"
    )
    return (
        "Each item's answer was predicted from the model's, and corrected by the errors on the sample, weighted by "
        f"their inclusion probabilities. The figures are {estimator} of these pseudo-outcomes (design-based "
        f"supervised learning; Egami et al., 2023). {variance}. Their limits allow for rare events."
        + f" Skipped or tied items ({result['unsettled']:,}) widen each interval both ways."
        * bool(result["unsettled"])
    )


def outlook(forecast: Result, in_points: bool) -> str:
    """The width that the planned sample should give, and the next larger one."""

    def shown(width: float | None) -> str:
        if width is None:
            return "any size"
        return percent(width, int(width < 0.1)).removesuffix("%") if in_points else decimal(width)

    widths = {
        size: " to ".join(dict.fromkeys(map(shown, each))) + " points" * in_points
        for size, each in zip(forecast["sizes"], forecast["widths"], strict=True)
    }
    size, guessed = forecast["labels"], len(forecast["widths"][0]) > 1
    larger = next((f" With {more:,}, expect {widths[more]}." for more in widths if more > size), "")
    why = "depending on how good the model is" if guessed else "going by the blind labels so far"
    whose = " for all cohorts together" * forecast.get("shared", False)
    about = "about " * (forecast["widths"][forecast["sizes"].index(size)][0] is not None)
    return f"Forecast{whose}: with {count(size, 'label')}, expect a width of {about}{widths[size]}, {why}.{larger}"


def forecast_chart(forecast: Result, in_points: bool) -> Chart:
    columns = list(zip(*forecast["widths"], strict=True))
    names = (
        ["With a good model", "With a useless model"] if len(columns) > 1 else ["Going by the labels so far"]
    )
    traces = [
        plots.line(name, forecast["sizes"], widths, colour=colour, mode="lines+markers")
        for name, widths, colour in zip(names, columns, (plots.BRAND, plots.WARN), strict=False)
    ]
    axes = {
        "xaxis": plots.axis("Labels"),
        "yaxis": plots.axis("Width of the widest interval", percent=in_points, rangemode="tozero"),
    }
    note = "A forecast, not a promise. To buy another width, edit the contract before people label."
    return chart("What a budget buys", note, plots.figure(traces, showlegend=True, **axes))


def corrected(
    name: str, x: Sequence[str], figures: Sequence[Result], colour: str = plots.BRAND
) -> plots.Trace:
    rows = [each | {"value": each["estimate"]} for each in figures]
    return plots.with_intervals(plots.points, name, x, rows, colour=colour)


def beside_the_machine(x: Sequence[str], figures: Sequence[Result], **layout: Any) -> plots.Figure:
    machine = plots.points("Machine alone", x, [each["machine_only"] for each in figures], colour=plots.WARN)
    return side_by_side([corrected("Corrected", x, figures), machine], **layout)


def side_by_side(traces: Sequence[plots.Trace], **layout: Any) -> plots.Figure:
    layout = {"xaxis": {"type": "category"}} | layout
    return plots.figure(traces, scattermode="group", scattergap=0.7, **layout)
