"""Numbers as they are written in sentences and tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from projects.templatetags.ui import estimate, number, percent
from projects.words import count

__all__ = ["count", "estimate", "number", "percent", "table", "with_and"]

Table = dict[str, Any]


def with_and(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def table(title: str, note: str, rows: Sequence[Mapping[str, str]]) -> list[Table]:
    """One table of text for pages and certificates alike, or none if it would be empty."""
    if not rows:
        return []
    return [
        {"title": title, "note": note, "columns": list(rows[0]), "rows": [list(row.values()) for row in rows]}
    ]
