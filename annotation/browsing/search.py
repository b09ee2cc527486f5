"""A search of the items: what it asks for, how it is stored and worded, and what it reveals."""

from dataclasses import dataclass
from typing import Any, Self

from annotation.browsing import filters
from annotation.browsing.filters import ColumnTest
from projects.errors import Invalid
from projects.models import Member, Project, Scheme
from projects.options import Layout

DISAGREEMENT = "disagreement"
ANSWERS, COLUMNS = "answers", "columns"

Stored = dict[str, Any]


@dataclass(frozen=True)
class Search:
    words: str = ""
    state: str = ""
    person: Member | None = None
    scheme: Scheme | None = None  # with `label`
    label: str = ""
    where: tuple[ColumnTest, ...] = ()
    sort: str = ""  # one of `filters.SORTS`, "label:SCHEME" or "column:NAME". Empty: as imported
    descending: bool = False

    def stored(self) -> Stored:
        named = {"person": self.person and self.person.pk, "scheme": self.scheme and self.scheme.pk}
        return vars(self) | named | {"where": [list(each) for each in self.where]}

    @classmethod
    def of(cls, project: Project, stored: Stored) -> Self:
        """The search that was stored. It refuses one whose scheme or label is gone."""
        scheme = project.schemes.filter(pk=stored["scheme"]).first()
        label = scheme and scheme.question.label_set.find(stored["label"])
        if stored["scheme"] and not label:
            raise Invalid(f"The label {stored['label']!r}, which this search names, is gone.")
        check_sort(project, stored["sort"])
        named: Stored = {
            "person": project.members.filter(pk=stored["person"]).first(),
            "scheme": scheme,
            "label": label.name if label else "",
            "where": tuple(ColumnTest(*each) for each in stored["where"]),
        }
        return cls(**stored | named)


def check_sort(project: Project, sort: str) -> None:
    kind, _, name = sort.partition(":")
    if kind == "label" and name:
        if not project.schemes.filter(name=name).exists():
            raise Invalid(f"There is no scheme {name!r} to sort by.")
    elif sort and sort not in filters.SORTS and not (kind == "column" and name):
        raise Invalid(f"Sort by one of: {', '.join(filters.SORTS)}, label:SCHEME, column:NAME.")


def columns_of(stored: Stored) -> list[str]:
    """The columns that a search tests or sorts by."""
    kind, _, name = stored["sort"].partition(":")
    return list(dict.fromkeys([*(each[0] for each in stored["where"]), *[name] * (kind == "column")]))


def on_answers(stored: Stored) -> bool:
    """Whether a search filters or sorts by what people answered."""
    by = stored["sort"].partition(":")[0]
    return bool(stored["scheme"]) or DISAGREEMENT in (stored["state"], by) or by == "label"


def on_columns(stored: Stored) -> bool:
    """Whether a search filters by nothing but what the items hold, which never changes."""
    return not (stored["state"] or stored["person"] or stored["scheme"])


def revealed_by(project: Project, stored: Stored) -> str:
    """What an item's being found, or its place, gives away: undisplayed `COLUMNS`, people's `ANSWERS`, or nothing."""
    if set(columns_of(stored)) - Layout.of(project).open_keys:
        return COLUMNS
    return ANSWERS * on_answers(stored)


def describe(project: Project, stored: Stored) -> str:
    person = stored["person"] and project.members.filter(pk=stored["person"]).first()
    parts = {
        f"holding “{stored['words']}”": stored["words"],
        "on which people disagree"
        if stored["state"] == DISAGREEMENT
        else f"that are {stored['state']}": stored["state"],
        f"with the label “{stored['label']}”": stored["scheme"],
        f"labelled by {person}": person,
        **{f"whose {ColumnTest(*each).words}": True for each in stored["where"]},
    }
    found = ", ".join(words for words, applies in parts.items() if applies)
    direction = "highest" if stored["descending"] else "lowest"
    order = f", by {filters.sort_words(stored['sort'])}, {direction} first" if stored["sort"] else ""
    return (f"Items {found}" if found else "All items") + order
