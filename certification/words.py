"""Numbers as they are written in sentences and tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from projects.templatetags.ui import estimate, number, percent
from projects.words import count, listed

__all__ = ["count", "estimate", "listed", "number", "percent", "table"]

Table = dict[str, Any]


def table(title: str, note: str, rows: Sequence[Mapping[str, str]]) -> list[Table]:
    """One table of text for pages and certificates alike, or none if it would be empty."""
    if not rows:
        return []
    return [
        {"title": title, "note": note, "columns": list(rows[0]), "rows": [list(row.values()) for row in rows]}
    ]
