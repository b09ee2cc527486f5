import sqlite3
from contextlib import closing

from tests.site import running

MIGRATE = """
from django.core.management import call_command
from django.db import connection
connection.close()
connection.settings_dict["NAME"] = "migrated.sqlite3"
call_command("migrate")
call_command("createcachetable")
"""


def shape(cursor):
    """Each table's columns and indexes, whatever their order or names."""
    tables = {}
    for (table,) in cursor.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        columns = {row[1:4] for row in cursor.execute(f"PRAGMA table_info('{table}')").fetchall()}
        indexes = [
            (unique, [row[2] or "" for row in cursor.execute(f"PRAGMA index_info('{name}')").fetchall()])
            for _, name, unique, *_ in cursor.execute(f"PRAGMA index_list('{table}')").fetchall()
        ]
        tables[table] = (columns, sorted(indexes))
    return tables


def test_a_new_database_is_what_the_migrations_would_make(tmp_path):
    with running(tmp_path) as site:
        site.run("migrate", "--check")
        with closing(sqlite3.connect(tmp_path / "home/site.sqlite3")) as database:
            created = shape(database)
        site.run("shell", "-c", MIGRATE)
    with closing(sqlite3.connect(tmp_path / "migrated.sqlite3")) as database:
        assert created == shape(database)
