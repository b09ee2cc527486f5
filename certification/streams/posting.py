"""Storing a post of items in one short transaction, whose cost does not grow with the corpus. A pass judges them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from django.db import transaction
from django.http import Http404
from django.utils import timezone

from annotation import queue
from certification.streams import jobs, status
from projects import raw_sql
from projects.errors import Conflict, Invalid
from projects.importing import staging
from projects.importing.items import checked_id, content_id, differing
from projects.models import Batch, Item, Project
from projects.models.corpus import new_shuffle
from projects.options import Layout
from projects.tables import BadRow
from projects.tables.limits import COLUMNS

MOST_ITEMS = 1000
MOST_BYTES = 1_000_000  # of one item
BATCH_NAME, RECEIVED_NAME = "Posts to the stream", "Received traces"


class ImportUnderWay(Conflict):
    code = "import_under_way"


class Posted(NamedTuple):
    added: int
    already_present: int
    withdrawn: int  # or erased, so that they stay out
    ids: list[str]


class _Entry(NamedTuple):
    id: str
    fields: dict[str, Any]
    json: str


def post(project: Project, items: Sequence[Mapping[str, Any]], at: datetime | None = None) -> Posted:
    """Add the new ones of these items, all or none. One that the project has is left as it is.

    `at` is when they arrived, for traffic from a log. The items are on disk when this returns.
    """
    queue.require_open(project)
    layout = Layout.of(project)
    entries = [_entry(layout, place, fields) for place, fields in enumerate(items)]
    with transaction.atomic():
        count, _ = _lock(project, needs_stream=True)
        stored = staging.stored_items(project, [entry.id for entry in entries])
        gone = project.withdrawn_among(pk for pk, _, _ in stored.values())
        if fresh := _fresh(entries, {key: fields for key, (_, _, fields) in stored.items()}):
            _append(project, count, fresh, BATCH_NAME, at)
            jobs.after_post(project)
    project.item_count = count + len(fresh)
    withdrawn = sum(entry.id in stored and stored[entry.id][0] in gone for entry in entries)
    return Posted(
        len(fresh), len(entries) - len(fresh) - withdrawn, withdrawn, [entry.id for entry in entries]
    )


def add_received(project: Project, items: Mapping[str, dict[str, Any]]) -> None:
    """Add new items by id, in the caller's transaction, whether or not a stream is running."""
    count, streaming = _lock(project, needs_stream=False)
    entries = [_Entry(item_id, fields, orjson.dumps(fields).decode()) for item_id, fields in items.items()]
    _append(project, count, entries, BATCH_NAME if streaming else RECEIVED_NAME, None)
    project.item_count = count + len(entries)
    if streaming:
        jobs.after_post(project)
    else:
        jobs.announce_soon(project)


def _append(
    project: Project, count: int, fresh: Sequence[_Entry], batch_name: str, at: datetime | None
) -> None:
    _extend_batch(project, count, len(fresh), batch_name, at)
    rows = [(project.pk, n, each.id, each.json, new_shuffle()) for n, each in enumerate(fresh, count)]
    raw_sql.insert_rows(Item, staging.COLUMNS, rows)
    raw_sql.execute(
        "UPDATE projects_project SET item_count = %s WHERE id = %s", [count + len(rows), project.pk]
    )


def _entry(layout: Layout, place: int, sent: Mapping[str, Any]) -> _Entry:
    fields = dict(sent)
    try:
        if len(fields) > COLUMNS:
            raise BadRow(f"has more than the limit of {COLUMNS:,} fields")
        if all(fields.get(key) in (None, "") for key in layout.displayed_keys):
            raise BadRow(f"lacks the field {layout.displayed_keys[0]!r}, which people read")
        key = layout.id_key if layout.id_key in fields else "id"
        item_id = checked_id(fields[key]) if key in fields else content_id(fields)
        if key in fields and key != layout.text_key:
            fields[key] = item_id
        stored = orjson.dumps(fields)
        if len(stored) > MOST_BYTES:
            raise BadRow(f"is larger than the limit of {MOST_BYTES:,} bytes")
    except BadRow as fault:
        raise Invalid(f"items.{place} {fault}. Nothing was stored.") from None
    return _Entry(item_id, fields, stored.decode())


def _lock(project: Project, *, needs_stream: bool) -> tuple[int, bool]:
    """Lock the project for a post. Returns its number of items, and whether a stream is running."""
    (count,) = raw_sql.fetch(
        f"SELECT item_count FROM projects_project WHERE id = %s{raw_sql.locking()}", [project.pk]
    )[0]
    streaming, importing, left_over = raw_sql.fetch(
        """SELECT EXISTS (SELECT 1 FROM certification_stream WHERE project_id = %(project)s AND stop IS NULL),
        EXISTS (SELECT 1 FROM projects_job WHERE lock = %(lock)s AND lock <> '' AND status IN ('running', 'paused')),
        EXISTS (SELECT 1 FROM projects_item WHERE project_id = %(project)s AND position >= %(count)s)""",
        {"project": project.pk, "lock": f"{project.pk}:{staging.LOCK}", "count": count},
    )[0]
    if needs_stream and not streaming:
        if status.latest(project):
            raise Conflict("This stream has ended. Start a new one.")
        raise Http404(status.NO_STREAM)
    if importing:  # it is writing its items just past the count
        raise ImportUnderWay(
            "An import is under way, so nothing was stored. Send the post again when it ends."
        )
    if left_over:  # by an import that was cancelled
        raw_sql.execute(
            "DELETE FROM projects_item WHERE project_id = %s AND position >= %s", [project.pk, count]
        )
    return count, bool(streaming)


def _fresh(entries: Sequence[_Entry], known: dict[str, Any]) -> list[_Entry]:
    fresh = []
    for place, entry in enumerate(entries):
        if entry.id not in known:
            known[entry.id] = entry.fields
            fresh.append(entry)
        elif known[entry.id] and (
            columns := differing(entry.fields, known[entry.id])
        ):  # an erased item has none
            raise Conflict(
                f"items.{place}: the id {entry.id!r} is taken by an item with a different {columns[0]!r}. "
                "Items never change, so give this one a new id. Nothing was stored."
            )
    return fresh


def _extend_batch(project: Project, count: int, added: int, name: str, at: datetime | None) -> None:
    """Record when the items came. A day's posts share one batch."""
    now, zone = timezone.now(), timezone.get_default_timezone()
    day = (at or now).astimezone(zone).date()
    last = raw_sql.first(Batch, "project_id = %s ORDER BY id DESC LIMIT 1", [project.pk])
    last_day = last and last.created_at.astimezone(zone).date()
    if at and day > now.astimezone(zone).date():
        raise Invalid("`at` is in the future. Nothing was stored.")
    if at and last_day and day < last_day and project.streams.filter(stop=None, start__lt=count).exists():
        raise Invalid(f"`at` is on {day}, and the stream has reached {last_day}. Nothing was stored.")
    if last and (last.name, last_day, last.stop) == (name, day, count):
        raw_sql.execute("UPDATE projects_batch SET stop = %s WHERE id = %s", [count + added, last.pk])
        return
    batch = project.batches.create(name=name, start=count, stop=count + added)
    if at:
        project.batches.filter(pk=batch.pk).update(created_at=at)
