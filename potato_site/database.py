"""Brings the database up to date, so that no command needs a set-up step before it.

A database's format is the set of migrations that it has had.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from projects.errors import Conflict

Migration = tuple[str, str]  # its app and its name

# A new database gets the tables of these migrations in one step, which saves seconds, and runs every later one.
# An entry may move to a later migration at any time: a test compares the result with running each in turn.
BASELINE: tuple[Migration, ...] = (
    ("account", "0009_emailaddress_unique_primary_email"),
    ("admin", "0003_logentry_add_action_flag_choices"),
    ("annotation", "0018_promised_item"),
    ("auth", "0012_alter_user_first_name_max_length"),
    ("certification", "0011_exclusions_read"),
    ("contenttypes", "0002_remove_content_type_name"),
    ("judging", "0012_cleared_batches"),
    ("potato_site", "0004_state_leaves_settings"),
    ("projects", "0016_crowd_links"),
    ("sessions", "0001_initial"),
    ("socialaccount", "0006_alter_socialaccount_extra_data"),
)


def prepare() -> None:
    with _connected():
        # Loading the migrations would be a tenth of every command, and their names say when there is nothing to do.
        if set(MigrationRecorder(connection).applied_migrations()) != set(_migration_files()):
            upgrade(_loader())


def _migration_files() -> Iterator[Migration]:
    for app in apps.get_app_configs():
        yield from ((app.label, file.stem) for file in Path(app.path, "migrations").glob("[!_.~]*.py"))


@contextmanager
def opened() -> Iterator[MigrationLoader]:
    """Yield the migration loader, under a lock against other commands. Refuses a database newer than this code."""
    with _connected():
        yield _loader()


@contextmanager
def _connected() -> Iterator[None]:
    with FileLock(settings.POTATO_HOME / "migrate.lock"):
        try:
            connection.ensure_connection()
        except OperationalError as error:
            setting = "POTATO_HOME" if connection.vendor == "sqlite" else "DATABASE_URL"
            raise Conflict(f"Cannot open the database. Check {setting}. It said: {error}") from error
        yield


def _loader() -> MigrationLoader:
    loader = MigrationLoader(connection)
    if unknown := first_unknown(loader, loader.applied_migrations):
        raise Conflict(
            f"This site's data is from a later version of Potato Site: it has the migration {unknown}. "
            "Nothing was changed. Install that version, or restore an earlier backup into a new site."
        )
    return loader


def first_unknown(loader: MigrationLoader, migrations: Iterable[Migration]) -> str | None:
    return min((".".join(each) for each in migrations if each not in loader.disk_migrations), default=None)


def upgrade(loader: MigrationLoader) -> None:
    if not (pending := set(loader.graph.nodes) - set(loader.applied_migrations)):
        return
    if not loader.applied_migrations:
        _create(loader, baseline := _with_parents(loader, BASELINE))
        pending -= baseline
    call_command("createcachetable", verbosity=0)
    if pending:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    else:  # `migrate` would build every model again, only to send this
        emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


def start_over(loader: MigrationLoader, migrations: Collection[Migration]) -> None:
    """Drop the site's tables, and make empty ones in the format of these migrations. None is run backwards."""
    recorder = MigrationExecutor(connection).recorder
    if loader.applied_migrations:
        with connection.schema_editor() as editor:
            for model in loader.project_state(list(loader.applied_migrations)).apps.get_models():
                if model._meta.can_migrate(connection):
                    editor.delete_model(model)
            recorder.flush()
    wanted, baseline = _with_parents(loader, migrations), _with_parents(loader, BASELINE)
    _create(loader, wanted & baseline)
    call_command("createcachetable", verbosity=0)
    executor = MigrationExecutor(connection)
    whole = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
    executor.migrate(
        None, [(each, False) for each, _ in whole if (each.app_label, each.name) in wanted - baseline]
    )


def _with_parents(loader: MigrationLoader, migrations: Iterable[Migration]) -> set[Migration]:
    return {each for migration in migrations for each in loader.graph.forwards_plan(migration)}


def _create(loader: MigrationLoader, migrations: Collection[Migration]) -> None:
    recorder = MigrationExecutor(connection).recorder
    with connection.schema_editor() as editor:
        for model in loader.project_state(list(migrations)).apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for app, name in sorted(migrations):
            recorder.record_applied(app, name)
