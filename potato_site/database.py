"""Brings the database up to date, so that no command needs a set-up step before it."""

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from projects.errors import Conflict


def prepare() -> None:
    with FileLock(settings.POTATO_HOME / "migrate.lock"):
        _connect()
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        call_command("createcachetable", verbosity=0)
        if executor.loader.applied_migrations:
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        else:
            _create(executor)


def _connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        setting = "POTATO_HOME" if connection.vendor == "sqlite" else "DATABASE_URL"
        raise Conflict(f"Cannot open the database. Check {setting}. It said: {error}") from error


def _create(executor: MigrationExecutor) -> None:
    """A new database has no data to migrate. Its tables are made as they are today, in a tenth of the time."""
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for app, name in executor.loader.disk_migrations:
            executor.recorder.record_applied(app, name)
