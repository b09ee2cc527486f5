"""A whole site as one zip file that either database can read: a file of JSON rows for each table."""

import base64
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import orjson
from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models.functions import Cast

from potato_site.database import prepare
from projects import bulk
from projects.errors import Conflict, Invalid
from projects.files import whole_file, writing

MANIFEST = "manifest.json"
LEFT_OUT = ("django_session", "projects_worker")
CHUNK = 2000


def write(path: Path) -> int:
    """Back the site up as it is at one moment, while it keeps running. Returns the number of rows."""
    with (
        writing(path),
        whole_file(path, mode=0o600) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with _snapshot():
            tables = {model._meta.db_table: _dump(archive, model) for model in _tables(apps)}
            migrations = MigrationExecutor(connection).loader.graph.leaf_nodes()
        for stored in _site_files():
            with suppress(FileNotFoundError):  # an upload that was imported meanwhile
                archive.write(stored, f"home/{stored.relative_to(settings.POTATO_HOME).as_posix()}")
        archive.writestr(MANIFEST, orjson.dumps({"migrations": migrations, "tables": tables}))
    return sum(table["rows"] for table in tables.values())


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with transaction.atomic():
            bulk.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    bulk.execute("BEGIN DEFERRED")  # `atomic` would take SQLite's one write lock
    try:
        yield
    finally:
        bulk.execute("ROLLBACK")


def _tables(registry: Apps) -> list[type[models.Model]]:
    every = registry.get_models(include_auto_created=True)
    return [model for model in every if not model._meta.proxy and model._meta.db_table not in LEFT_OUT]


def _site_files() -> Iterator[Path]:
    candidates = [settings.POTATO_HOME / "secret_key", *Path(settings.MEDIA_ROOT).rglob("*")]
    return (path for path in candidates if path.is_file())


def _dump(archive: ZipFile, model: type[models.Model]) -> dict[str, Any]:
    fields = model._meta.concrete_fields
    # JSON travels as its text, which keeps JSON's null apart from SQL's.
    selected = [
        Cast(f.attname, models.TextField()) if isinstance(f, models.JSONField) else f.attname for f in fields
    ]
    size = 1 if any(isinstance(field, models.BinaryField) for field in fields) else CHUNK
    count = 0
    with archive.open(f"tables/{model._meta.db_table}.jsonl", "w", force_zip64=True) as file:
        stored = model._base_manager.order_by("pk").values_list(*selected).iterator(size)
        for rows in bulk.batched(stored, size):
            file.write(b"".join(orjson.dumps(row, default=_base64) + b"\n" for row in rows))
            count += len(rows)
    return {"columns": [field.column for field in fields], "rows": count}


def _base64(blob: bytes) -> str:
    return base64.b64encode(blob).decode()


def restore(path: Path) -> int:
    """Fill an empty site, all or nothing, and then migrate it to this version. Returns the number of rows."""
    try:
        with ZipFile(path) as archive:
            if MANIFEST not in archive.namelist() or archive.testzip():
                raise BadZipFile
            manifest = orjson.loads(archive.read(MANIFEST))
            tables = _tables(_empty_site([(app, name) for app, name in manifest["migrations"]]))
            with transaction.atomic():
                names = [model._meta.db_table for model in tables]
                connection.ops.execute_sql_flush(
                    connection.ops.sql_flush(no_style(), names, allow_cascade=True)
                )
                for model in tables:
                    _load(archive, model, manifest["tables"][model._meta.db_table]["columns"])
                for statement in connection.ops.sequence_reset_sql(no_style(), tables):
                    bulk.execute(statement)
                _restore_files(archive)
    except BadZipFile:
        raise Invalid(f"{path} is not a whole backup. Nothing was restored.") from None
    prepare()
    return sum(table["rows"] for table in manifest["tables"].values())


def _empty_site(migrations: list[tuple[str, str]]) -> Apps:
    """Give the database the shape that it had when the backup was made, and return that time's models."""
    prepare()
    if any(apps.get_model("projects", name).objects.exists() for name in ("Project", "User")):
        raise Conflict(
            "This site already has data. Restore into a new POTATO_HOME and, on PostgreSQL, an empty database."
        )
    executor = MigrationExecutor(connection)
    if not all(node in executor.loader.graph.nodes for node in migrations):
        raise Invalid("This backup was made by a later version. Upgrade, then restore it.")
    later = {app for app, _ in executor.loader.graph.leaf_nodes()} - {app for app, _ in migrations}
    executor.migrate([*migrations, *((app, None) for app in later)])
    return executor.loader.project_state(migrations).apps


def _load(archive: ZipFile, model: type[models.Model], columns: list[str]) -> None:
    fields = {field.column: field for field in model._meta.concrete_fields}
    converters = [
        (place, convert) for place, name in enumerate(columns) if (convert := _converter(fields[name]))
    ]

    def rows(lines: Iterator[bytes]) -> Iterator[list[Any]]:
        for row in map(orjson.loads, lines):
            for place, convert in converters:
                row[place] = None if row[place] is None else convert(row[place])
            yield row

    with archive.open(f"tables/{model._meta.db_table}.jsonl") as file:
        bulk.insert_rows(model, columns, rows(file))


def _converter(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field, models.BinaryField):
        return base64.b64decode
    if isinstance(field, models.DateField | models.UUIDField):
        return lambda text: field.get_db_prep_save(field.to_python(text), connection)
    return None


def _restore_files(archive: ZipFile) -> None:
    for name in archive.namelist():
        target = (settings.POTATO_HOME / name.removeprefix("home/")).resolve()
        if name.startswith("home/") and target.is_relative_to(settings.POTATO_HOME):
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(name) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
