"""The columns that a project's items have, for settings that name one."""

from collections.abc import Iterable
from random import Random
from typing import Any

from django import forms

from projects.errors import Invalid
from projects.models import Project
from projects.options import Layout
from projects.tables import as_text
from projects.words import listed

SAMPLED = 50
SPREAD, LONGEST_VALUE = 200, 100


class MissingColumn(Invalid):
    pass


def sampled_columns(project: Project) -> list[str]:
    """The columns of the first items, and of the first of each recent import."""
    starts = project.batches.order_by("-start").values_list("start", flat=True)[:SAMPLED]
    sample = (
        project.corpus()
        .filter(position__in={*range(min(SAMPLED, project.item_count)), *starts})
        .order_by("position")
    )
    return list(dict.fromkeys(key for fields in sample.values_list("fields", flat=True) for key in fields))


def sampled_items(project: Project) -> list[dict[str, Any]]:
    """The fields of some items from all over the corpus, since a file may be sorted by any column."""
    positions = Random(0).sample(range(project.item_count), min(SPREAD, project.item_count))
    sample = project.corpus().filter(position__in=positions)
    return list(sample.order_by("position").values_list("fields", flat=True))


def sampled_values(project: Project, most: int) -> dict[str, list[str]]:
    """The sorted values of each hidden column that has a few short ones, as a column of labels or of groups has.

    Values that seldom repeat are left out, so that none tells what a certain item holds.
    """
    rows, shown = sampled_items(project), Layout.of(project).open_keys
    found: dict[str, set[str]] = {}
    for name, cell in (each for row in rows for each in row.items()):
        if name not in shown and cell not in (None, ""):
            found.setdefault(name, set()).add(as_text(cell).strip())
    return {
        name: sorted(values)
        for name, values in found.items()
        if 1 < len(values) <= min(most, len(rows) // 2) and max(map(len, values)) <= LONGEST_VALUE
    }


def require_columns(project: Project, columns: Iterable[str]) -> None:
    """Refuse a column that no item has. Before there are items, any name will do."""
    if not (wanted := list(columns)) or not project.size:
        return
    known = sampled_columns(project)
    for column in wanted:
        if column not in known and not project.corpus().filter(fields__has_key=column).exists():
            raise MissingColumn(
                f"The items have no column {column!r}. Their columns: {listed(iter(known), 30)}."
            )


def column_field(project: Project, present: list[str], **options: Any) -> forms.Field:
    """A choice among the items' columns. Before there are items, any name will do."""
    if not project.size:
        return forms.CharField(max_length=200, **options)
    names = dict.fromkeys([*present, *sampled_columns(project)])
    return forms.ChoiceField(choices=[(name, name or "—") for name in names], **options)
