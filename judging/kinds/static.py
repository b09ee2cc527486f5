"""Predictions that were made elsewhere: in a column of the items, or in a file."""

import hashlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import orjson
from django.core.files import File
from django.core.files.storage import default_storage
from pydantic import Field, model_validator

from judging.asking.asker import Settings
from judging.asking.replies import as_probability, label_odds
from judging.asking.verdict import Verdict, storable
from judging.kinds.base import Kind, LabelRows, Row
from judging.models import Connection, Version
from projects.errors import Invalid
from projects.layout import Layout
from projects.models import Project, Scheme
from projects.schemes import Fields
from projects.tables import as_text, open_table

ID_COLUMNS = ("id", "instance_id", "item_id", "item")
LABEL_COLUMNS = ("label", "labels", "value", "spans", "prediction", "predicted_label")
EXTRAS = ("reasoning", "probabilities")
ABSTAINS = Verdict()
REMEMBERED_LABELS = 10_000


class StaticSettings(Settings):
    field: str = Field("", title="Column", description="The column that holds the prediction.")
    confidence_field: str = Field(
        "", title="Confidence column", description="The column that holds its confidence, if that is apart."
    )
    file: str = Field("", pattern=r"^([0-9a-f]{64}\.\w+)?$", description="A stored predictions file.")
    model: str = Field("", max_length=200, description="The model that made them, for the record.")
    default_confidence: float | None = Field(0.5, ge=0, le=1, description="For a prediction that has none.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.field) == bool(self.file):
            raise ValueError("give either a column (`field`) or a file of predictions")
        return self


class Static(Kind):
    title = "Stored predictions"
    summary = "Labels that a model gave elsewhere, from a column of your items or from a file."
    Settings = StaticSettings
    empty_advice = (
        "It found no prediction for any item. "
        "Check the column’s name, or the ids and the scheme’s name in the file."
    )
    main_settings = ("field", "confidence_field", "file", "model")

    def check(self, project: Project, name: str, settings: Any, connection: Connection | None) -> None:
        if settings.file and not default_storage.exists(stored_name(project, settings.file)):
            raise Invalid("That predictions file is not stored in this project.")

    def answer_columns(self, settings: Mapping[str, Any]) -> list[str]:
        return [settings[key] for key in ("field", "confidence_field") if settings.get(key)]

    def method(self, scheme: Scheme, settings: Any, connection: Connection | None) -> str:
        return "given"

    @contextmanager
    def labelling(self, version: Version) -> Iterator[LabelRows]:
        settings = StaticSettings.model_validate(version.settings)
        cells = CellReader(version.scheme, settings.default_confidence)
        if settings.field:
            column, apart = settings.field, settings.confidence_field
            yield lambda rows: [cells.verdict(f.get(column), f, f.get(apart)) for _, _, _, f in rows]
            return
        # A scratch database on disk finds rows by id in flat memory.
        with closing(sqlite3.connect("")) as index:
            index.execute("CREATE TABLE rows (id TEXT PRIMARY KEY, cell BLOB)")
            index.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?)", _file_rows(version, settings.file))

            def label(rows: Sequence[Row]) -> list[Verdict]:
                ids = orjson.dumps([row.external_id for row in rows]).decode()
                found = dict(
                    index.execute("SELECT rows.* FROM json_each(?) JOIN rows ON rows.id = value", [ids])
                )
                return [
                    cells.verdict(orjson.loads(found.get(row.external_id, b"null")), row.fields)
                    for row in rows
                ]

            yield label


class CellReader:
    """Reads `label`, `{label, confidence}`, either under the scheme's name, or any of them as JSON text."""

    def __init__(self, scheme: Scheme, default_confidence: float | None) -> None:
        self.name, self.question, self.default_confidence = scheme.name, scheme.question, default_confidence
        self.one_label = self.question.shape == "choice"
        self.layout = Layout.of(scheme.project)
        self.cleaned: dict[str, Any] = {}

    def verdict(self, cell: Any, fields: Fields, confidence: Any = None) -> Verdict:
        cell, reasoning, odds = self.parsed(cell), "", None
        if isinstance(cell, dict) and self.name in cell and not self.is_answer(cell):
            cell = cell[self.name]
        if isinstance(cell, dict):
            confidence, reasoning = cell.get("confidence", confidence), cell.get("reasoning") or ""
            odds = (
                label_odds(self.question, self.parsed(cell.get("probabilities"))) if self.one_label else None
            )
            cell = self.parsed(next((cell[key] for key in LABEL_COLUMNS if key in cell), None))
        if cell is None or cell == "":
            return ABSTAINS
        try:
            value = self.clean(cell, fields)
            confidence = odds.get(value) if odds and confidence is None else confidence
            return Verdict(
                value, self.confidence(confidence), reasoning and as_text(reasoning), probabilities=odds
            )
        except Invalid as error:
            return Verdict(error=str(error), raw=storable(as_text(cell), 1000))

    def is_answer(self, cell: dict[str, Any]) -> bool:
        """Tells {"label": ..., "confidence": ...} from a mapping by scheme, when the scheme is called "label"."""
        return self.name in LABEL_COLUMNS and "confidence" in cell

    def parsed(self, cell: Any) -> Any:
        openings = "{" if self.question.shape in ("choice", "text") else "{["
        if isinstance(cell, str) and cell and cell[0] in openings:
            try:
                return orjson.loads(cell)
            except orjson.JSONDecodeError:
                pass
        return cell

    def clean(self, given: Any, fields: Fields) -> Any:
        if self.question.shape == "spans":
            return self.question.clean(given, self.layout.visible(dict(fields)))
        if not isinstance(given, str) or len(self.cleaned) > REMEMBERED_LABELS:
            return self.question.clean(given, {})
        if given not in self.cleaned:
            self.cleaned[given] = self.question.clean(given, {})
        return self.cleaned[given]

    def confidence(self, given: Any) -> float | None:
        if given is None or given == "":
            return self.default_confidence
        try:
            probability = as_probability(float(given) if isinstance(given, str) else given)
        except ValueError:
            probability = None
        if probability is None:
            raise Invalid(f"The confidence {as_text(given)[:40]!r} is not a number from 0 to 1.")
        return probability


def stored_name(project: Project, file: str) -> str:
    return f"projects/{project.pk}/predictions/{file}"


def store_file(project: Project, path: Path, name: str = "") -> str:
    """Copy a predictions file to where every worker can read it, and return its `file` setting."""
    name = name or path.name
    table = open_table(path, name=name, expected=("id", "label"))
    table.require(*ID_COLUMNS)
    table.require(*LABEL_COLUMNS)
    with path.open("rb") as source:
        file = hashlib.file_digest(source, "sha256").hexdigest() + Path(name).suffix.lower()
        target = stored_name(project, file)
        if default_storage.exists(target) and default_storage.size(target) != path.stat().st_size:
            default_storage.delete(target)  # a copy that was cut short
        if not default_storage.exists(target):
            default_storage.save(target, File(source))
    return file


def file_rows(path: Path, name: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each row's item id, scheme name (empty if it has none) and prediction."""
    table = open_table(path, name=name, expected=("id", "label"))
    ids, labels = table.require(*ID_COLUMNS), table.require(*LABEL_COLUMNS)
    schemes, confidences = (
        table.find("schema", "scheme") or "schema",
        table.find("confidence") or "confidence",
    )
    problems = table.problems()
    for line, values in table.rows(problems):
        if item_id := as_text(values.get(ids)).strip():
            cell = {"label": values.get(labels), "confidence": values.get(confidences)}
            yield (
                item_id,
                as_text(values.get(schemes)),
                cell | {key: values[key] for key in EXTRAS if key in values},
            )
        else:
            problems.add(line, "has no id")


def _file_rows(version: Version, file: str) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file)
        with (
            default_storage.open(stored_name(version.labeller.project, file)) as source,
            path.open("wb") as copy,
        ):
            shutil.copyfileobj(source, copy)
        wanted = ("", version.scheme.name)
        for item_id, scheme, cell in file_rows(path, f"predictions{path.suffix}"):
            if scheme in wanted:
                yield item_id, orjson.dumps(cell)
