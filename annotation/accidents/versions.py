"""An item's versions. A correction, a return or a repeated import is a new item that takes a withdrawn one's id."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from django.db import transaction
from django.db.models import CharField, Max, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from annotation import queue
from annotation.accidents import withdrawals
from annotation.browsing.models import ListingRow
from annotation.models import Exposure, MemberState
from projects import raw_sql, signals
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.importing import LOCK
from projects.models import Batch, Item, Job, Project, Role, Withdrawal
from projects.options import Layout
from projects.words import count

MAX_BYTES = 1_000_000  # of a corrected item
LEAST_REPEAT = (
    0.01  # of the undone items. A smaller import is not compared with them, so that posts stay quick
)


def correctable(project: Project) -> list[str]:
    """The fields that a correction may change: those that people read."""
    layout = Layout.of(project)
    return [key for key in layout.displayed_keys if key != layout.id_key or key == layout.text_key]


def _require_present(actor: Actor, item: Item) -> QuerySet[Item]:
    items = actor.require(Role.MANAGER).project.items.filter(pk=item.pk)
    if items.filter(withdrawal__kind=Withdrawal.Kind.CORRECTED).exists():
        raise Conflict("This item has been corrected already. Its page leads to the new version.")
    withdrawals.require_some(actor, items)
    return items


def preview_correction(actor: Actor, item: Item) -> list[str]:
    items = _require_present(actor, item)
    return [
        "The new version takes this item's id, and joins the project as its last item, with no label.",
        "The old version is withdrawn. It keeps its text, unless you erase the item.",
        *withdrawals.changes(actor.project, items)[1:],
    ]


@transaction.atomic
def correct(actor: Actor, item: Item, fields: Mapping[str, Any]) -> Item:
    """Replace the item by a new version with these fields changed, and return that."""
    project = actor.project
    project.lock()
    old = _require_present(actor, item)
    corrected, end = _checked(project, item, fields), project.item_count
    withdrawal = project.withdrawals.create(kind=Withdrawal.Kind.CORRECTED, item_count=end, successor=end)
    in_subsets = list(
        ListingRow.objects.filter(item=item).exclude(listing__subset=None).values("listing_id", "place")
    )
    withdrawals.take_out(withdrawal, old)
    [new] = _add_versions(project, {item: corrected}, f"Correction of item {item.position + 1}")
    # Or mending a typo would hand a paused item to anyone.
    ListingRow.objects.bulk_create((ListingRow(item=new, **row) for row in in_subsets), ignore_conflicts=True)
    actor.log("items.corrected", f"Corrected item {item.position + 1}, which is now item {end + 1}.")
    return new


def _checked(project: Project, item: Item, fields: Mapping[str, Any]) -> dict[str, Any]:
    allowed, corrected = correctable(project), item.fields | dict(fields)
    if others := [key for key in fields if key not in allowed]:
        raise Invalid(f"Only what people read can be corrected, and {others[0]!r} is not part of that.")
    if corrected == item.fields:
        raise Invalid("The text is as it was, so there is nothing to correct.")
    if not any(str(corrected.get(key) or "").strip() for key in allowed):
        raise Invalid("An item needs some text. To take it out of the project, withdraw it.")
    if len(orjson.dumps(corrected)) > MAX_BYTES:
        raise Invalid(f"A corrected item can have at most {MAX_BYTES:,} bytes.")
    return corrected


def _returning(actor: Actor, ids: Sequence[str]) -> list[Item]:
    queue.require_open(actor.require(Role.MANAGER).project)
    items = list(withdrawals.named(actor.project, ids).select_related("withdrawal").order_by("position"))
    for item in items:
        if item.withdrawal is None:
            raise Conflict(f"The item {item.external_id!r} is in the project.")
        if not item.may_return:
            raise Conflict(
                f"The item {item.external_id!r} cannot come back: it was erased, replaced, or its import was undone."
            )
    return items


def preview_return(actor: Actor, ids: Sequence[str]) -> list[str]:
    return [
        f"{count(len(_returning(actor, ids)), 'item')} will join the end of the project, as if newly imported.",
        "Their earlier answers stay out, so they are labelled anew. No certificate covers them until a new look does.",
    ]


@transaction.atomic
def bring_back(actor: Actor, ids: Sequence[str]) -> list[Item]:
    """Add withdrawn items again. They are new items, since samples drawn meanwhile gave them no chance."""
    actor.project.lock()
    items = _returning(actor, ids)
    actor.log("items.returned", f"Brought back {count(len(items), 'item')}.")
    return _add_versions(actor.project, {item: item.fields for item in items}, "Items brought back")


def _add_versions(project: Project, fields: Mapping[Item, dict[str, Any]], name: str) -> list[Item]:
    """Add a new version of each withdrawn item, as one batch. Needs the project's lock."""
    if project.jobs.filter(lock=f"{project.pk}:{LOCK}", status__in=[Job.Status.RUNNING, Job.Status.PAUSED]):
        raise Conflict("An import or an erasure is under way. Try again when it has ended.")
    start = project.item_count
    raw_sql.execute(  # left by an import that was cancelled
        "DELETE FROM projects_item WHERE project_id = %s AND position >= %s", [project.pk, start]
    )
    withdrawals.free_ids(project.items.filter(pk__in=[old.pk for old in fields]))
    added = Item.objects.bulk_create(
        Item(project=project, position=position, external_id=old.external_id, fields=own)
        for position, (old, own) in enumerate(fields.items(), start)
    )
    _inherit_exposures(project, {old.pk: new.pk for old, new in zip(fields, added, strict=True)})
    project.store(item_count=start + len(added))
    batch = project.batches.create(name=name, start=start, stop=project.item_count)
    signals.items_added.send(Batch, project=project, batch=batch)
    return added


def follow_repeated_import(project: Project, batch: Batch, **_: Any) -> None:
    """Keep people from being blind again to items that come back, with the same id and text, after an undone import."""
    if not project.withdrawn_count:
        return
    undoings = project.withdrawals.filter(kind=Withdrawal.Kind.IMPORT_UNDONE)
    if (
        not 0
        < LEAST_REPEAT * undoings.aggregate(size=Sum("size", default=0))["size"]
        <= batch.stop - batch.start
    ):
        return
    undone, layout = project.withdrawn().filter(withdrawal__in=undoings), Layout.of(project)
    in_bulk = _states(project).aggregate(most=Max("seen_items", default=0))["most"]
    shown = project.exposures.exclude(member=None).exclude(item=None).values("item")
    seen = undone.filter(position__lt=in_bulk) | undone.filter(pk__in=shown)
    arrived = project.items.filter(position__gte=batch.start, position__lt=batch.stop)
    for some in raw_sql.batched(seen.values_list("pk", "former", "fields").iterator()):
        old = {pk: ((former or {}).get("id"), digest(layout.visible(fields))) for pk, former, fields in some}
        same_id = arrived.filter(external_id__in=[name for name, _ in old.values()])
        new = {(each.external_id, digest(layout.visible(each.fields))): each.pk for each in same_id}
        _inherit_exposures(project, {pk: new[key] for pk, key in old.items() if key in new})


def _states(project: Project) -> QuerySet[MemberState]:
    return MemberState.objects.filter(member__project=project)


def _inherit_exposures(project: Project, successors: Mapping[int, int]) -> None:
    """Whoever has seen answers to an old version is not blind to the new one. Both are given by id."""
    shown = Exposure.objects.filter(item__in=successors).exclude(member=None)
    found = set(shown.values_list("item", "member", "machine"))
    positions = dict(Item.objects.filter(pk__in=successors).values_list("pk", "position"))
    for member, seen in _states(project).filter(seen_items__gt=0).values_list("pk", "seen_items"):
        found.update((item, member, True) for item, position in positions.items() if position < seen)
    Exposure.objects.bulk_create(
        Exposure(
            project=project,
            item_id=successors[old],
            member_id=member,
            machine=machine,
            channel="earlier version",
        )
        for old, member, machine in found
    )


def with_earlier(project: Project, items: QuerySet[Item]) -> QuerySet[Item]:
    """These items, with those that had their ids before. A later one may be the very correction that is to stay."""
    latest = {item.first_id: item.position for item in sorted(items, key=lambda item: item.position)}
    renamed = project.withdrawn().annotate(name=Cast(KT("former__id"), CharField())).filter(name__in=latest)
    earlier = [pk for pk, name, at in renamed.values_list("pk", "name", "position") if at < latest[name]]
    return project.items.filter(pk__in=[*earlier, *(item.pk for item in items)])
