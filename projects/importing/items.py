"""Reading a file's rows as one project's items, and the report of what an import did."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel

from projects.models import Project
from projects.options import Layout
from projects.tables import BadRow, Dialect, Problems, Table, as_text, fold, open_table
from projects.tables.rows import unpacked
from projects.tables.trace_exports import TRACE
from projects.words import count

ID_CHARACTERS = 500
SHOWN_CONFLICTS = 20
ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


class ItemSource(BaseModel, frozen=True, defer_build=True):
    """A file to import. A column that is left empty has the name that the project's layout gives it."""

    path: str
    name: str = ""
    dialect: Dialect = Dialect()
    id_column: str = ""
    text_column: str = ""
    make_ids: bool = False  # from each row's content, so that importing a file twice still adds it once
    other_columns: tuple[str, ...] = ()  # stored under these names, however the file spells them


class Entry(NamedTuple):
    line: int
    id: str
    fields: dict[str, Any]
    labels: Sequence[tuple[Any, ...]] = ()  # what the row says about the item, as JSON; a subclass fills it


class ItemFile:
    def __init__(self, source: ItemSource, layout: Layout, earlier_columns: Iterable[str] = ()) -> None:
        self.source, self.layout = source, layout
        self.id_key, self.text_key = self.layout.id_key, self.layout.displayed[0].key
        id_column = source.id_column or self.id_key
        text_column = source.text_column or self.text_key
        expected = [text_column] if source.make_ids else [id_column, text_column]
        self.table = self.open(expected)
        ids, texts = [id_column], [text_column, *self.other_text_columns()]
        if self.table.names_columns:
            ids, texts = [id_column, "id"], [text_column, "text", TRACE]
        make_ids = source.make_ids or (self.table.names_columns and not self.table.find(*ids))
        self.text_column = self.table.find(*texts) or self.table.require(text_column)
        self.id_column = "" if make_ids else self.table.require(*ids)
        known = [*earlier_columns, *source.other_columns, *layout.displayed_keys]
        self._known = {fold(name): name for name in known}
        self._columns: tuple[str, ...] = ()  # the last row's, which most rows share
        self._names: list[str] = []

    def open(self, expected: Sequence[str]) -> Table:
        source = self.source
        return open_table(source.path, name=source.name, expected=expected, dialect=source.dialect)

    def other_text_columns(self) -> list[str]:
        """Columns that may hold the text, in a file that lacks the project's own."""
        return [] if self.source.text_column else [f"data.{self.text_key}"]

    def entries(self, problems: Problems) -> Iterator[Entry]:
        for line, values in self.table.rows(problems):
            try:
                entry = self.entry(line, values)
            except BadRow as error:
                problems.add(line, error)
                continue
            if self.id_column and ROUNDED_ID.fullmatch(entry.id):
                problems.warn(line, "an id like 1.2E+18, from which a spreadsheet has dropped digits")
            yield entry

    def entry(self, line: int, values: dict[str, Any]) -> Entry:
        """The row under the project's column names, or `BadRow`."""
        columns = tuple(values)
        if columns != self._columns:
            self._columns, self._names = columns, self.renamed(columns)
        fields = dict(zip(self._names, values.values(), strict=True))
        if not self.id_column:
            return Entry(line, content_id(fields), fields)
        item_id = checked_id(fields.get(self.text_key if self.id_column == self.text_column else self.id_key))
        if self.id_key != self.text_key:
            fields[self.id_key] = item_id
        return Entry(line, item_id, fields)

    def differences(self, entry: Entry, stored: dict[str, Any]) -> list[str]:
        """The columns in which a row differs from the stored item with its id."""
        return differing(entry.fields, stored)

    def displayed_differences(self, entry: Entry, stored: dict[str, Any]) -> list[str]:
        return [] if entry.fields == stored else differing(self.layout.visible(entry.fields), stored)

    def has_text(self, entry: Entry) -> bool:
        return entry.fields.get(self.text_key) not in (None, "")

    def renamed(self, columns: tuple[str, ...]) -> list[str]:
        wanted = {self.id_column: self.id_key} if self.id_column else {}
        wanted[self.text_column] = self.text_key
        names: dict[str, str] = {}
        for column, key in wanted.items():
            alike = [name for name in columns if fold(name) == fold(column)]
            names |= {column if column in alike else name: key for name in alike[:1]}
        for column in (column for column in columns if column not in names):
            name = self._known.get(fold(column), column)
            name = column if name in columns else name
            while name in names.values() or name in wanted.values():
                name += " (in the file)"
            names[column] = name
        return [names[column] for column in columns]


def columns_of(project: Project) -> list[str]:
    """The column names of the project's first import. Later files are brought in line with them."""
    return list(project.corpus().order_by("position").values_list("fields", flat=True).first() or ())


def differing(new: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    """The columns whose new value differs from the stored one. A CSV file's "7" equals a JSON file's 7.

    So does a cell that holds a list or a mapping as JSON equal that list or mapping.
    """
    return [
        key
        for key, value in new.items()
        if value != stored.get(key) and not _same_as_cells(value, stored.get(key))
    ]


def _same_as_cells(one: Any, other: Any) -> bool:
    nested = isinstance(one, list | dict) or isinstance(other, list | dict)
    return as_text(one) == as_text(other) or (nested and unpacked(one, "[{") == unpacked(other, "[{"))


def checked_id(value: Any) -> str:
    if isinstance(value, dict | list):
        raise BadRow("has a list or an object for its id")
    item_id = as_text(value).strip()
    if not item_id:
        raise BadRow("has no id")
    if len(item_id) > ID_CHARACTERS:
        raise BadRow(f"has an id longer than the limit of {ID_CHARACTERS} characters")
    return item_id


def content_id(fields: dict[str, Any]) -> str:
    return hashlib.blake2b(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()


class Difference(BaseModel, defer_build=True):
    """A row whose id the project already has, with other content."""

    file: str
    line: int
    id: str
    columns: list[str]


class ImportReport(BaseModel, defer_build=True):
    added: int = 0
    already_present: int = 0
    withdrawn: int = 0  # earlier, so that they stay out
    repeated: int = 0  # within the import itself
    conflicts: int = 0
    first_conflicts: list[Difference] = []
    without_text: int = 0
    last_without_text: str = ""  # its id, which gives away a row of totals
    answers: int = 0
    answers_already_present: int = 0
    answers_left_out: int = 0
    new_schemes: list[str] = []
    notes: list[str] = []

    def count_new(self, item_id: str, *, has_text: bool) -> None:
        self.added += 1
        if not has_text:
            self.without_text += 1
            self.last_without_text = item_id

    def note(self, difference: Difference) -> None:
        self.conflicts += 1
        if len(self.first_conflicts) < SHOWN_CONFLICTS:
            self.first_conflicts.append(difference)

    def document(self) -> dict[str, Any]:
        """The report as JSON for scripts: the counts, and the same in words."""
        return self.model_dump() | {"summary": self.summary, "warnings": self.warnings}

    @property
    def summary(self) -> str:
        rows = {
            "already present": self.already_present,
            "left out as withdrawn or erased": self.withdrawn,
            "repeated in the import": self.repeated,
            "in conflict": self.conflicts,
        }
        answers = {"added": self.answers, "already present": self.answers_already_present}
        parts = [
            f"{count(self.added, 'item')} added",
            *(f"{amount:,} {what}" for what, amount in rows.items() if amount),
            *(f"{count(amount, 'answer')} {what}" for what, amount in answers.items() if amount),
        ]
        made = self.new_schemes
        schemes = f" {count(len(made), 'new scheme')}: {', '.join(made)}." if made else ""
        return f"{', '.join(parts)}.{schemes}"

    @property
    def warnings(self) -> list[str]:
        lines = [
            f"{row.file}, line {row.line:,}: the item {row.id!r} is already in the project with a different "
            f"{', '.join(map(repr, row.columns))}. Items never change on import, so correct it on its page, "
            "or give the new version a new id."
            for row in self.first_conflicts
        ]
        if more := self.conflicts - len(lines):
            lines.append(f"The same goes for {count(more, 'more row')}.")
        if self.without_text:
            lines.append(
                f"{count(self.without_text, 'new item has', 'new items have')} no text, "
                f"such as {self.last_without_text!r}."
            )
        if self.answers_left_out:
            lines.append(
                f"{count(self.answers_left_out, 'answer was', 'answers were')} left out: the item's text "
                "differs from the project's, the item was withdrawn, that person's work was rejected, "
                "or they have already answered, skipped or been handed it here."
            )
        return lines + self.notes
