"""Pre-annotations that come in a file of their own."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import ijson
import orjson

from annotation.models import StoredSuggestion
from projects import bulk
from projects.errors import Invalid
from projects.importing.items import checked_id
from projects.models import Project
from projects.tables import BadRow, open_table
from projects.tables.rows import make_storable
from projects.tables.text import open_text

CHUNK = 1000

Rows = Iterable[tuple[str, dict[str, Any]]]


def read(path: Path, field: str) -> Rows:
    """Each id with its {scheme: value}, from one JSON object by id or from a table with the column `field`."""
    return (
        _by_id(path) if path.suffix.lower() == ".json" and _is_by_id(path, field) else _records(path, field)
    )


def _is_by_id(path: Path, field: str) -> bool:
    with open_text(path) as text, suppress(ijson.JSONError, UnicodeError):
        match list(islice(ijson.basic_parse(_Utf8(text)), 3)):
            case [("start_map", _), ("map_key", key), ("start_map", _)]:
                return bool(key != field)
            case [("start_map", _), ("end_map", _)]:
                return True
    return False


class _Utf8:
    """ijson reads bytes of UTF-8 only."""

    def __init__(self, text: Any) -> None:
        self.read = lambda size: text.read(size).encode()


def _by_id(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    item_id = ""
    try:
        with open_text(path) as text:
            for item_id, values in ijson.kvitems(_Utf8(text), "", use_float=True):
                make_storable({item_id: values})
                yield checked_id(item_id), _answers(values)
    except BadRow as error:
        raise Invalid(f"{path.name}: the entry {item_id[:50]!r} {error}.") from None
    except (ijson.JSONError, UnicodeError):
        raise Invalid(f"{path.name} is not valid JSON after the entry {item_id[:50]!r}.") from None


def _records(path: Path, field: str) -> Iterator[tuple[str, dict[str, Any]]]:
    table = open_table(path, expected=[field])
    id_column, column, problems = table.require("id", "instance_id"), table.require(field), table.problems()
    for line, row in table.rows(problems):
        try:
            yield checked_id(row.get(id_column)), _answers(row.get(column) or {})
        except BadRow as error:
            problems.add(line, error)


def _answers(cell: Any) -> dict[str, Any]:
    if isinstance(cell, str):
        with suppress(orjson.JSONDecodeError):
            make_storable({"": (cell := orjson.loads(cell))})
    if not isinstance(cell, dict):
        raise BadRow("must map each scheme's name to a value")
    return cell


def replace(project: Project, rows: Rows) -> int:
    """Make these the project's filed pre-annotations, and count the ids that name no item."""
    for start in range(0, project.item_count, 5 * CHUNK):
        items = project.items.filter(position__gte=start, position__lt=start + 5 * CHUNK)
        StoredSuggestion.objects.filter(item__in=items).delete()
    strangers = 0
    for chunk in map(dict, bulk.batched(rows, CHUNK)):
        found = project.corpus().filter(external_id__in=chunk).values_list("pk", "external_id")
        stored = [StoredSuggestion(item_id=pk, values=chunk[item_id]) for pk, item_id in found]
        StoredSuggestion.objects.bulk_create(
            stored, update_conflicts=True, unique_fields=["item"], update_fields=["values"]
        )
        strangers += len(chunk) - len(stored)
        bulk.let_others_write()
    return strangers
