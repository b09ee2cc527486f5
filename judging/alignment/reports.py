"""A judge's report, history and comparison of versions, as plain data and as charts. They name no item."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from annotation import gate
from annotation.agreement.reports import human_ceiling
from judging.alignment import judges, pair_report, scoring, store
from judging.alignment.measures import MAX_MATRIX_LABELS, Figures, Measure, measure_for
from judging.alignment.reference import Table
from judging.alignment.store import JudgeScores
from judging.models import Version
from judging.models.alignment import Judge
from projects import charts
from projects.access import Actor
from projects.charts import Figure

MISCALIBRATED = 0.1
MANY_READS = 10
LEAST_COVERAGE = 0.95  # of the items that another version answers; failing on hard ones is no gain
NONE_SHARED = "No labelled item has an answer from both versions."
BY_LABEL = ("labels", "confusion", "classes", "too_high")  # figures that reveal what people answered
NOT_RANDOM = (
    "These figures are of whichever items have blind labels so far. Those are no random sample, so the project's "
    "other items may be far harder."
)
MAX_PAIRED = 10_000  # a random sample of this many keeps the page quick, and its interval is already narrow
TONES = {"trustworthy": "good", "unreliable": "bad", "uncertain": "warn", "insufficient_data": "info"}
TITLES = {scoring.SAMPLE: "Random sample", **scoring.PARTS}
COLOURS = {"held_out": charts.BRAND, "tuning": charts.TONES[1], "all": charts.BRAND}


def report(actor: Actor, scores: JudgeScores, version: Version) -> dict[str, Any]:
    """A version's figures, verdict and concerns. Counts as a read of its held-out result."""
    judge, figures, trust = scores.judge, scores.figures(version), scores.trust(version)
    figures = {part: each for part, each in figures.items() if part != scoring.SAMPLE or trust.score}
    withheld = bool(figures) and not gate.open_totals(actor, judge.scheme, scores)
    if withheld:
        figures = {
            part: {key: each[key] for key in each if key not in BY_LABEL} for part, each in figures.items()
        }
    measure, revised = measure_for(judge.scheme.question), store.was_revised(version)
    lead = scoring.leading_part(figures, revised=revised)
    in_sample = lead == "all" and (revised or not scores.split)
    ceiling = human_ceiling(judge.scheme)
    note_read(judge, [version])
    found = {
        "scheme": judge.scheme.name,
        "version": version.digest,
        "current": scores.current,
        "computed_at": scores.computed_at,
        "measure": measure.title,
        "gold": scores.counts,
        "parts": figures,
        "lead": lead,
        "in_sample": in_sample,
        "held_out_reads": judge.scores.filter(held_out_read=True).count(),
        "held_out_listings": judge.listings,
        "ceiling": {"agreement": ceiling.agreement.as_dict(), "coefficient": ceiling.coefficient.as_dict()},
        "verdict": trust.verdict,
        "sample": trust.as_dict(),
    }
    concerns = [*[gate.TOO_FEW] * withheld, *trust.gaps, *_concerns(found)] if figures else []
    pairs = pair_report.report(actor, version, read_held_out=True)
    return found | {
        "pairs": pairs,
        "concerns": list(dict.fromkeys([*(pairs["concerns"] if pairs else ()), *concerns])),
    }


def note_read(judge: Judge, versions: Iterable[Version]) -> None:
    """Count these versions' held-out results as read, once each: each is one more chance to fit that part."""
    unread = judge.scores.filter(pk__in=[each.pk for each in versions], held_out_read=False)
    if found := list(unread.filter(headlines__held_out__n__gt=0).values_list("pk", flat=True)):
        judge.scores.filter(pk__in=found).update(held_out_read=True)


def _concerns(found: dict[str, Any]) -> Iterable[str]:
    whole = found["parts"]["all"]
    if found["lead"] != scoring.SAMPLE:
        yield NOT_RANDOM
    if found["in_sample"]:
        yield "Too few items have a reference to hold some out, so the figure is in-sample and may flatter the rubric."
    if found["lead"] != scoring.SAMPLE and (missing := whole["failed"] + whole["abstained"]):
        yield f"{missing:,} of {whole['asked']:,} items got no verdict. The figures leave them out."
    confusion = whole.get("confusion", {})
    if len(confusion) > 1 and len({said for row in confusion.values() for said in row}) == 1:
        yield "The judge gives every item the same label. An example of each label usually mends that."
    if (whole["calibration"]["ece"]["lo"] or 0) > MISCALIBRATED:
        yield "The judge's confidence is not the chance that it is right. Use it only to rank items."
    shorter, longer = whole["by_length"]["shorter"], whole["by_length"]["longer"]
    if longer["n"] and (longer["hi"] < shorter["lo"] or shorter["hi"] < longer["lo"]):
        yield f"The judge agrees less often on {'longer' if longer['hi'] < shorter['lo'] else 'shorter'} items."
    if found["held_out_reads"] >= MANY_READS:
        yield "So many versions have been tried on the held-out part that the best of them is flattered."
    if found["held_out_listings"] and found["lead"] != scoring.SAMPLE:
        yield "A script has listed held-out disagreements. A rubric that was revised from them is in-sample."


def history(scores: JudgeScores) -> list[dict[str, Any]]:
    """Every version, oldest first, with each part's score. Counts as a read of their held-out results."""
    judge = scores.judge
    versions, current = judges.versions_of(judge), judges.current(judge)
    headlines = dict(judge.scores.values_list("version", "headlines"))
    note_read(judge, versions)
    return [
        {
            "number": version.number,
            "version": version.digest,
            "current": version == current,
            "proposed": version.chosen_at is None,
            "created_at": version.created_at,
            "rubric": version.rubric,
            "examples": len(version.examples),
            "model": version.model,
            "confidence_method": version.method,
            "settings": version.settings,
            "verdicts": version.answered,
            "failed": version.failed,
            "scores": headlines.get(version.pk, {}),
        }
        for version in versions
    ]


def paired(before: Table, after: Table) -> tuple[Table, Table]:
    """The rows of the items that both answered, in one order."""
    before, after = scoring.answered(before), scoring.answered(after)
    _, old, new = np.intersect1d(before["item"], after["item"], assume_unique=True, return_indices=True)
    order = np.argsort(new)
    return before[old[order]], after[new[order]]


def compare(scores: JudgeScores, before: Version, after: Version) -> dict[str, Any]:
    """Two versions on the same items: what was fixed, what broke, and whether that is more than noise.

    Counts as a read of both held-out results.
    """
    measure = measure_for(scores.judge.scheme.question)
    old, new = scores.outcomes(before), scores.outcomes(after)
    note_read(scores.judge, [before, after])
    return {
        "before": before.digest,
        "after": after.digest,
        "measure": measure.title,
        "compared_by": measure.compared_by,
        "changes": changes(before, after),
        "parts": {
            part: _on_part(measure, scoring.in_part(old, part), scoring.in_part(new, part))
            for part in (("held_out", "tuning") if scores.split else ("all",))
        },
    }


def _failed_alone(own: Table, other: Table) -> int:
    """How many items one version was asked about and gave no answer to, though the other did."""
    failed = np.setdiff1d(own["item"], scoring.answered(own)["item"])
    return int(np.isin(failed, scoring.answered(other)["item"]).sum())


def _on_part(measure: Measure, before: Table, after: Table) -> dict[str, Any]:
    old, new = paired(before, after)
    failed = {"before": _failed_alone(before, after), "after": _failed_alone(after, before)}
    difference = measure.difference(old[:MAX_PAIRED], new[:MAX_PAIRED])
    finding = "better" if (difference.lo or 0) > 0 else "worse" if (difference.hi or 0) < 0 else "unclear"
    # A version must not come out ahead by failing on the hard items.
    ahead = failed["before" if (difference.value or 0) < 0 else "after"]
    figures = {
        "before": measure.score(old[:MAX_PAIRED]),
        "after": measure.score(new[:MAX_PAIRED]),
        "difference": difference,
    }
    return {
        "n": len(new),
        "failed_alone": failed,
        "fixed": int((new["agrees"] & ~old["agrees"]).sum()),
        "broken": int((old["agrees"] & ~new["agrees"]).sum()),
        **{
            name: each.as_dict() | ({} if len(new) else {"reason": NONE_SHARED})
            for name, each in figures.items()
        },
        "finding": "incomplete" if len(new) < LEAST_COVERAGE * (len(new) + ahead) else finding,
    }


def changes(before: Version, after: Version) -> list[str]:
    """What differs beside the rubric, in words."""
    old, new = ({each["item"] for each in version.examples} for version in (before, after))
    said = [f"Examples: {len(new - old)} added, {len(old - new)} removed."] * (
        before.examples != after.examples
    )
    if before.pins.get("server") != after.pins.get("server"):
        same = before.model == after.model
        said.append("The model's server changed." if same else f"Model: {before.model} to {after.model}.")
    if before.pins["meaning"] != after.pins["meaning"]:
        said.append("The question changed, or the meaning or order of its labels.")
    for name, value in after.settings.items():
        if (was := before.settings.get(name)) != value:
            said.append(f"{name.replace('_', ' ').capitalize()}: {_in_words(was)} to {_in_words(value)}.")
    return said


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "the default" if value in (None, "", []) else str(value)


def figures_for(actor: Actor, scores: JudgeScores, version: Version, part: str = "") -> dict[str, Any]:
    """The leading figures, and the details of one part: by default the one that can be browsed."""
    judge, found = scores.judge, report(actor, scores, version)
    parts, browsable = found["parts"], "tuning" if scores.split else "all"
    part = part if part in parts else browsable
    figures = parts.get(part) if any(each["asked"] for each in parts.values()) else None
    shown: dict[str, Any] = {
        "judge": judge,
        "scheme": judge.scheme,
        "version": version,
        "number": version.number,
        "report": found,
        "measure": measure_for(judge.scheme.question),
        "figures": figures,
        "trust": found["sample"],
        "tone": TONES[found["verdict"]],
    }
    if not figures:
        return shown
    titles = {name: title for name, title in TITLES.items() if name in parts}
    return shown | {
        "lead": parts[found["lead"]],
        "lead_title": shown["measure"].held_out_title if found["lead"] == "held_out" else found["measure"],
        "part": part,
        "part_titles": titles,
        "part_rows": [(title, parts[name]) for name, title in titles.items()],
        "browsable": part == browsable,
        "matrix": matrix(figures),
        "calibration_chart": calibration_chart(figures),
    }


def matrix(figures: Figures) -> dict[str, Any] | None:
    """The confusion matrix, with people's labels as rows. Past a readable size, only the commonest confusions."""
    if "confusion" not in figures:
        return None
    labels, counts = figures["labels"], figures["confusion"]
    cells = [(count, human, said) for human, row in counts.items() for said, count in row.items()]
    if len(labels) > MAX_MATRIX_LABELS:
        confusions = sorted((each for each in cells if each[1] != each[2]), reverse=True)
        return {"confusions": confusions[:MAX_MATRIX_LABELS]}
    rows = [(human, [(said, counts.get(human, {}).get(said, 0)) for said in labels]) for human in labels]
    return {"labels": labels, "rows": rows, "most": max(cells, default=(1,))[0]}


def calibration_chart(figures: Figures) -> Figure | None:
    buckets = figures["calibration"]["buckets"]
    return charts.calibration([charts.calibration_points("Judge", buckets)]) if buckets else None


def history_chart(scores: JudgeScores, history: list[dict[str, Any]]) -> Figure | None:
    traces = []
    for part, shift in (("tuning", -0.06), ("held_out", 0.06)) if scores.split else (("all", 0),):
        scored = [each for each in history if each["scores"].get(part, {}).get("value") is not None]
        if scored:
            x, y = [each["number"] + shift for each in scored], [each["scores"][part] for each in scored]
            style: dict[str, Any] = {"colour": COLOURS[part], "mode": "lines+markers"}
            traces.append(
                charts.with_intervals(
                    charts.points, scoring.PARTS[part], x, y, hovertemplate="%{y:.2f}", **style
                )
            )
    x_axis = charts.axis("Version", dtick=1 + len(history) // 15, range=[0.5, len(history) + 0.5])
    y_axis = charts.axis(measure_for(scores.judge.scheme.question).title)
    return charts.figure(traces, xaxis=x_axis, yaxis=y_axis) if traces else None
