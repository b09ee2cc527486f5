"""Labels as other programs write them, to the values that schemes take."""

import re
from typing import Any, NamedTuple

from projects.errors import Invalid
from projects.schemes import Question
from projects.tables import as_number, unpacked

LIST_SEPARATORS = re.compile(r"[|;,#]")


class Said(NamedTuple):
    """One answer as a file gives it."""

    source: str  # the column or control that holds it
    value: Any
    annotator: str = ""
    shape: str = ""  # where the file says
    shown: bool = False  # the file says that a prediction was in view
    machine: bool = False
    confidence: float | None = None


def shape_of(cell: Any) -> str:
    """What kind of scheme the cell calls for. An empty list fits several."""
    value = unpacked(cell)
    if not isinstance(value, list):
        return "choice"
    if not value:
        return ""
    return "spans" if isinstance(value[0], list | dict) else "choices" if len(value) > 1 else "choice"


def label_names(cell: Any) -> list[Any]:
    value = unpacked(cell)
    if shape_of(value) == "spans":
        return [span.get("label") for span in spans_of(value)]
    return value if isinstance(value, list) else [value]


def value_for(question: Question, cell: Any) -> Any:
    """The cell in the question's shape, still to be cleaned. None is no answer."""
    if question.shape == "text" or (question.labels and question.label_set.find(cell)):
        return cell
    if question.shape == "number" and isinstance(cell, str) and not cell.startswith("["):
        return as_number(cell)
    value = unpacked(cell)
    if question.shape == "spans":
        return spans_of(value) if isinstance(value, list) else value
    if question.shape == "choices":
        return (
            [name for name in LIST_SEPARATORS.split(value) if name.strip()]
            if isinstance(value, str)
            else value
        )
    if isinstance(value, list) and len(value) < 2:
        return value[0] if value else None
    return value


def spans_of(parts: list[Any]) -> list[dict[str, Any]]:
    """Takes [start, end, label], and objects with `start` or `start_offset` and `label` or `labels`."""
    spans = []
    for part in parts:
        if isinstance(part, list) and len(part) == 3:
            spans.append(dict(zip(("start", "end", "label"), part, strict=True)))
        elif isinstance(part, dict):
            extent = {edge: part.get(edge, part.get(f"{edge}_offset")) for edge in ("start", "end")}
            labels = part.get("labels", [part.get("label", part.get("name"))])
            for label in labels if isinstance(labels, list) else [labels]:
                spans.append({**extent, "label": label, "text": part.get("text")})
        else:
            raise Invalid("a span needs a start, an end and a label.")
    return spans


def from_utf16(span: dict[str, Any], text: str) -> dict[str, Any]:
    """The span with its offsets in code points, where they counted UTF-16 units as browsers do."""
    units = text.encode("utf-16-le")
    if len(units) == 2 * len(text):
        return span
    moved = {
        edge: len(units[: 2 * span[edge]].decode("utf-16-le", "replace"))
        for edge in ("start", "end")
        if type(span[edge]) is int and 0 <= 2 * span[edge] <= len(units)
    }
    return span | moved
