"""Ready-made SQL, for saving a label and for moving many rows.

Building an ORM query takes several times as long as running it, and a label needs about fifteen.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from datetime import datetime
from functools import cache
from itertools import islice
from sys import intern
from typing import Any, TypeVar

import orjson
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction

MAX_ID = 2**63 - 1
IDS_A_QUERY = 5000
ITEMS_A_QUERY = 900
BATCH_CHARACTERS = 4_000_000
FIRST_MEASURED = 16
MANY_ROWS = 100
STATISTICS_ARE_STALE = """SELECT 1 FROM pg_class WHERE oid = %s::regclass
    AND pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 4"""
KEEP_PLANS = (
    "SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true)"
)

Params = Sequence[Any] | Mapping[str, Any]
Each = TypeVar("Each")
Row = TypeVar("Row", bound=models.Model)


def batched(
    items: Iterable[Each], size: int = IDS_A_QUERY, *, size_of: Callable[[Each], int] | None = None
) -> Iterator[list[Each]]:
    """The items in lists of `size`. With `size_of`, a list also ends once its sizes reach `BATCH_CHARACTERS`."""
    remaining = iter(items)
    while batch := list(_fitting(islice(remaining, size), size_of) if size_of else islice(remaining, size)):
        yield batch


def _fitting(items: Iterable[Each], size_of: Callable[[Each], int]) -> Iterator[Each]:
    room = BATCH_CHARACTERS
    for item in items:
        yield item
        if (room := room - size_of(item)) <= 0:
            return


def items_that_fit(source: str, params: Sequence[Any], limit: int) -> int:
    """How many of `limit` items to fetch at once, since one item may be a megabyte.

    `source` is the query from its FROM to its ORDER BY. Only the items' sizes leave the database.
    """
    sizes: list[int] = []
    while len(sizes) < limit and sum(sizes) < BATCH_CHARACTERS:
        likely = BATCH_CHARACTERS * len(sizes) // sum(sizes) + 1 if sizes else FIRST_MEASURED
        more = min(likely, limit) - len(sizes)
        found = fetch(
            f"SELECT LENGTH(CAST(fields AS text)) {source} LIMIT {more} OFFSET {len(sizes)}", params
        )
        sizes += (size for (size,) in found)
        if len(found) < more:
            break
    return limit if sum(sizes) < BATCH_CHARACTERS else len(list(_fitting(sizes, int)))


def insert_rows(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    skip_repeats: bool = False,
) -> None:
    """Insert many rows, with no model defaults: JSON comes as text, and times through `db_time`."""
    quote = connection.ops.quote_name
    table, names = quote(model._meta.db_table), ", ".join(map(quote, columns))
    conflict = " ON CONFLICT DO NOTHING" if skip_repeats else ""
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            statement = f"INSERT INTO {table} ({names}) VALUES ({placeholders(columns)}){conflict}"
            cursor.executemany(statement, rows)  # type: ignore[arg-type]
            return
        # COPY has no conflict clause, so rows that may repeat pass through a temporary table.
        target = "incoming" if skip_repeats else table
        if skip_repeats:
            cursor.execute(f"CREATE TEMP TABLE incoming AS SELECT {names} FROM {table} WITH NO DATA")
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        many = cursor.rowcount >= MANY_ROWS
        if skip_repeats:
            cursor.execute(f"INSERT INTO {table} ({names}) SELECT * FROM incoming{conflict}")
            cursor.execute("DROP TABLE incoming")
        # Until autovacuum's next round, PostgreSQL would plan for the small table that it knew, and scan it whole
        # for each foreign key that it checks and each join.
        if many and fetch(STATISTICS_ARE_STALE, [table]):
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {table}")


def placeholders(values: Sized) -> str:
    """A placeholder for each value."""
    return ", ".join(["%s"] * len(values))


def db_time(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


def _cursor(sql: str, often: bool) -> Any:
    """A statement that runs `often` is prepared on PostgreSQL, where planning it takes longer than running it.

    Its plan must suit any values, and each placeholder must stand where its type is plain, as beside a column.
    """
    connection: Any = connections[DEFAULT_DB_ALIAS]
    return (
        connection.preparing_cursor(sql)
        if often and connection.vendor == "postgresql"
        else connection.cursor()
    )


def fetch(sql: str, params: Params = (), *, often: bool = False) -> list[tuple[Any, ...]]:
    with _cursor(sql, often) as cursor:
        cursor.execute(intern(sql) if often else sql, params)  # psycopg knows it again by its identity
        return cursor.fetchall()


def execute(sql: str, params: Params = (), *, often: bool = False) -> int:
    """Run a statement, and return how many rows it changed."""
    with _cursor(sql, often) as cursor:
        cursor.execute(intern(sql) if often else sql, params)
        return cursor.rowcount


def keep_plans() -> None:
    """Until the transaction ends, have PostgreSQL neither plan a prepared statement again nor compile any.

    It is not set for the connection, since the checks of foreign keys obey it too: deleting a row would scan each
    table in which most rows point at one other row.
    """
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        fetch(KEEP_PLANS, often=True)


def let_others_write() -> None:
    """Pause between a job's transactions. SQLite has one writer, which must not be the job all the time."""
    if connection.vendor == "sqlite":
        getattr(connection, "rest", lambda: None)()
        time.sleep(0.002)  # for writers that poll, as those outside a transaction do


def select(model: type[Row], where: str, params: Params) -> list[Row]:
    """The instances for which this SQL holds. It may call the model's table `this`, and end with ORDER BY.

    The statement is prepared: see `_cursor`.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    start, names, converters = _select_parts(model)
    found = [list(values) for values in fetch(f"{start} WHERE {where}", params, often=True)]
    for values in found:
        for place, column, convert in converters:
            values[place] = convert(values[place], column, connection)
    return [model.from_db(DEFAULT_DB_ALIAS, names, values) for values in found]


def first(model: type[Row], where: str, params: Params) -> Row | None:
    return next(iter(select(model, where, params)), None)


def get(model: type[Row], pk: int) -> Row:
    """The row that a foreign key names."""
    return select(model, "id = %s", [pk])[0]


def as_id(text: str) -> int | None:
    """The id in a query string, or None for anything that a database would choke on."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else None


def locking(*, skip: bool = False) -> str:
    """The clause that locks a query's rows, or skips locked ones. On SQLite a transaction runs alone anyway."""
    if not connections[DEFAULT_DB_ALIAS].features.has_select_for_update:
        return ""
    return " FOR NO KEY UPDATE" + " SKIP LOCKED" * skip


def insert(row: Row) -> Row:
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _insert_parts(type(row))
    values = [_for_database(field, field.pre_save(row, True), connection) for field in fields]
    [(row.pk,)] = fetch(sql, values, often=True)
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def _for_database(field: Any, value: Any, connection: Any) -> Any:
    """Prepare a value for the database. Most need nothing, and preparing them takes longer than the insert."""
    if value is None or (type(value) in (int, bool, str, float) and not isinstance(field, models.JSONField)):
        return value
    return field.get_db_prep_save(value, connection)


@cache
def _select_parts(model: type[models.Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    connection, fields = connections[DEFAULT_DB_ALIAS], model._meta.concrete_fields
    columns = [field.get_col(model._meta.db_table) for field in fields]
    converters = [
        (place, column, convert)
        for place, column in enumerate(columns)
        for convert in (*connection.ops.get_db_converters(column), *column.get_db_converters(connection))
    ]
    return (
        f"SELECT {_columns(fields)} FROM {model._meta.db_table} this",
        [f.attname for f in fields],
        converters,
    )


@cache
def _insert_parts(model: type[models.Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    table = model._meta.db_table
    return f"INSERT INTO {table} ({_columns(fields)}) VALUES ({placeholders(fields)}) RETURNING id", fields


def _columns(fields: Sequence[Any]) -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


def sizes_of(pks: list[int]) -> dict[int, int]:
    return dict(_of_items("LENGTH(CAST(fields AS text))", pks))


def fields_of(pks: Iterable[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each of these items with its fields, in the order given and in flat memory: one may be a megabyte."""
    for chunk in batched(pks, ITEMS_A_QUERY):
        for some in batched(chunk, size_of=sizes_of(chunk).__getitem__):
            stored = dict(_of_items("CAST(fields AS text)", some))
            yield from ((pk, orjson.loads(stored[pk])) for pk in some)


def _of_items(wanted: str, pks: list[int]) -> list[Any]:
    return (
        fetch(f"SELECT id, {wanted} FROM projects_item WHERE id IN ({placeholders(pks)})", pks) if pks else []
    )
