"""Two versions on the same items: what was fixed, what broke, and whether that is more than noise."""

from typing import Any

import numpy as np

from judging.alignment import report, scoring
from judging.alignment.gold import Table
from judging.alignment.measures import Measure, measure_for
from judging.alignment.store import Stored
from judging.models import Version

MAX_PAIRED = 10_000  # a random sample of this many keeps the page quick, and its interval is already narrow


def paired(before: Table, after: Table) -> tuple[Table, Table]:
    """The rows of the items that both answered, in one order."""
    before, after = scoring.answered(before), scoring.answered(after)
    _, old, new = np.intersect1d(before["item"], after["item"], assume_unique=True, return_indices=True)
    order = np.argsort(new)
    return before[old[order]], after[new[order]]


def compare(stored: Stored, before: Version, after: Version) -> dict[str, Any]:
    """Counts as a read of both held-out results."""
    measure = measure_for(stored.judge.scheme.question)
    old, new = paired(stored.outcomes(before), stored.outcomes(after))
    report.note_read(stored.judge, [before, after])
    return {
        "before": before.digest,
        "after": after.digest,
        "measure": measure.title,
        "compared_by": measure.compared_by,
        "changes": changes(before, after),
        "parts": {
            part: _on_part(measure, scoring.in_part(old, part), scoring.in_part(new, part))
            for part in (("held_out", "tuning") if stored.split else ("all",))
        },
    }


def _on_part(measure: Measure, old: Table, new: Table) -> dict[str, Any]:
    difference = measure.difference(old[:MAX_PAIRED], new[:MAX_PAIRED])
    finding = "better" if (difference.lo or 0) > 0 else "worse" if (difference.hi or 0) < 0 else "unclear"
    return {
        "n": len(new),
        "fixed": int((new["agrees"] & ~old["agrees"]).sum()),
        "broken": int((old["agrees"] & ~new["agrees"]).sum()),
        "before": measure.score(old[:MAX_PAIRED]).as_dict(),
        "after": measure.score(new[:MAX_PAIRED]).as_dict(),
        "difference": difference.as_dict(),
        "finding": finding,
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
