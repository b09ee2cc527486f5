"""Files of predictions: stored where every worker can read them, under the hash of their content."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from django.core.files import File
from django.core.files.storage import default_storage

from judging.models import Version
from projects.models import Project
from projects.tables import Table, as_text, open_table, reader_for

ID_COLUMNS = ("id", "instance_id", "item_id", "item")
LABEL_COLUMNS = ("label", "labels", "value", "spans", "prediction", "predicted_label")
EXTRAS = ("reasoning", "probabilities")


@contextmanager
def on_disk(chunks: Iterable[bytes]) -> Iterator[Path]:
    """A table is read from a path, which an upload or a remote store does not have."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "predictions")
        with path.open("wb") as file:
            file.writelines(chunks)
        yield path


def stored_name(project: Project, file: str) -> str:
    return f"projects/{project.pk}/predictions/{file}"


def store_file(project: Project, path: Path, name: str = "") -> str:
    """Copy a predictions file to where every worker can read it, and return its `file` setting."""
    name = name or path.name
    if reader_for(name).opens_quickly:  # this may be a web request; the run names any other file's faults
        _open(path, name)
    with path.open("rb") as source:
        file = hashlib.file_digest(source, "sha256").hexdigest() + Path(name).suffix.lower()
        target = stored_name(project, file)
        if default_storage.exists(target) and default_storage.size(target) != path.stat().st_size:
            default_storage.delete(target)  # a copy that was cut short
        if not default_storage.exists(target):
            default_storage.save(target, File(source))
    return file


def _open(path: Path, name: str) -> tuple[Table, str, str]:
    table = open_table(path, name=name, expected=("id", "label"))
    return table, table.require(*ID_COLUMNS), table.require(*LABEL_COLUMNS)


def file_rows(path: Path, name: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each row's item id, scheme name (empty if it has none) and prediction."""
    table, ids, labels = _open(path, name)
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


def stored_rows(version: Version, file: str) -> Iterator[tuple[str, bytes]]:
    """Each item's id and prediction, for the version's scheme."""
    with (
        default_storage.open(stored_name(version.labeller.project, file)) as source,
        on_disk(source.chunks()) as path,
    ):
        for item_id, scheme, cell in file_rows(path, f"predictions{Path(file).suffix}"):
            if scheme in ("", version.scheme.name):
                yield item_id, orjson.dumps(cell)
