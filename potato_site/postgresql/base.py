"""The PostgreSQL backend. It also works behind a pooler, which may give each transaction another connection."""

import time
from typing import Any

from django.db.backends.postgresql import base
from psycopg import Cursor
from psycopg.pq import ExecStatus

PLAN_SECONDS = 10  # a plan that was made for a small table must not outlive an import by long


class KeptCursor(Cursor[Any]):
    """Stays open, so that psycopg keeps what it has worked out about its statement's values and columns."""

    def close(self) -> None:
        pass


class DatabaseWrapper(base.DatabaseWrapper):
    pooled = True  # whether a pooler such as PgBouncer is in between
    plans_expire = 0.0
    cursors: dict[str, Any]  # by statement, until the plans expire

    def init_connection_state(self) -> None:
        super().init_connection_state()
        # A pooler greets its clients with a process id that is not the server's.
        with self.wrap_database_errors:
            (serving,) = self.connection.execute("SELECT pg_backend_pid()").fetchone()
        self.pooled = serving != self.connection.info.backend_pid
        self.connection.prepare_threshold = None if self.pooled else 1
        self.cursors = {}

    def chunked_cursor(self) -> Any:
        """A server-side cursor, where one is safe: behind a pooler it ends with its transaction."""
        self.ensure_connection()
        return super().chunked_cursor() if self.in_atomic_block or not self.pooled else self.cursor()

    def preparing_cursor(self, sql: str) -> Any:
        """A cursor for this statement alone. It sends values apart from the SQL, so the server keeps the plan."""
        if self.queries_logged:  # the log needs the statement with its values
            return self.cursor()
        self.close_if_health_check_failed()
        self.ensure_connection()
        if time.monotonic() > self.plans_expire:
            self.cursors, self.plans_expire = {}, time.monotonic() + PLAN_SECONDS
            if not self.pooled:
                with self.wrap_database_errors:
                    self.connection.execute("DISCARD PLANS")
        if sql not in self.cursors:
            cursor: Any = KeptCursor(self.connection)
            self.cursors[sql] = self.make_cursor(cursor)
        return self.cursors[sql]

    def _savepoint_rollback(self, sid: str) -> None:
        """Go round psycopg, which forgets every prepared statement at a rollback. Finding the item ahead makes one."""
        with self.wrap_database_errors:
            done = self.connection.pgconn.exec_(self.ops.savepoint_rollback_sql(sid).encode())
        if done.status != ExecStatus.COMMAND_OK:
            super()._savepoint_rollback(sid)  # type: ignore[misc]  # which raises the error
