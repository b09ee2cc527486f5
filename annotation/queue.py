"""Handing out work: what the person already holds, then the ledger, then ordinary assignment."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction
from django.http import Http404
from django.utils import timezone

from annotation import ledger, seats, signals, vacancies
from annotation.models import Flag, Purpose, Request, Seat
from annotation.options import Assignment
from projects import bulk, rows
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Item, Project

MAX_SKIPS = 3
TAKEN_OVER = "This item is no longer yours: it went back to the queue. Nothing was saved."
NEVER = timedelta(days=36500)

# Each may name an item to serve next as a gold question, or refuse the person any work.
GOLD_PICKERS: list[Callable[[Actor, Seat], int | None]] = []

_FIRST_IN_LEDGER = f"""
project_id = %(project)s AND status = 'open' AND free_at <= %(now)s AND purpose <> 'gold'
AND NOT EXISTS (SELECT 1 FROM annotation_request WHERE item_id = this.item_id AND member_id = %(member)s)
AND NOT (blind AND {seats.seen("this.item_id")})
ORDER BY priority, id LIMIT 1"""


def next_request(actor: Actor, seat: Seat) -> Request | None:
    """The request on this person's screen, or a new one. Needs their seat's lock, and saves the seat."""
    require_open(actor.project)
    request = _held(actor, seat) or _claim(actor, seat)
    seat.request_id, seat.started = request.pk if request else None, True
    seats.save_place(seat)
    if request is None:
        signals.ran_dry.send(Request, project=actor.project)
    else:
        request.item = rows.get(Item, request.item_id)
    return request


def require_open(project: Project) -> None:
    if project.archived:
        raise Conflict("This project is archived.")


def _held(actor: Actor, seat: Seat) -> Request | None:
    if seat.request_id is None:
        return None
    mine = Request.objects.filter(pk=seat.request_id, member=seat.pk, status=Request.Status.OPEN)
    request = mine.first()
    return request if request and mine.update(free_at=_lease_end(actor.project, request.purpose)) else None


def _claim(actor: Actor, seat: Seat) -> Request | None:
    project, options = actor.project, Assignment.of(actor.project)
    quota = options.quota(actor.person)
    if not actor.schemes or (quota is not None and seat.answered >= quota):
        return None
    for pick in GOLD_PICKERS:
        if item_id := pick(actor, seat):
            return _open(actor, item_id, Purpose.GOLD)
    if request := _from_ledger(actor, seat):
        return request
    if options.order != "engine" and (item_id := vacancies.take(project, seat)):
        return _open(actor, item_id, Purpose.ASSIGNED)
    return None


def _from_ledger(actor: Actor, seat: Seat) -> Request | None:
    now = timezone.now()
    who = seats.sight(seat) | {"project": actor.project.pk, "now": bulk.db_time(now)}
    while request := rows.first(Request, _FIRST_IN_LEDGER + rows.locking(skip=True), who):
        request.member_id, request.served_at = seat.pk, now
        request.free_at = _lease_end(actor.project, request.purpose)
        # Its last holder may be answering it, or a contract cancelling it, at this very moment.
        if bulk.execute(
            """UPDATE annotation_request SET member_id = %(member)s, free_at = %(end)s, served_at = %(now)s
            WHERE id = %(id)s AND status = 'open' AND free_at <= %(now)s""",
            who | {"end": bulk.db_time(request.free_at), "id": request.pk},
        ):
            return request
    return None


def _open(actor: Actor, item_id: int, purpose: Purpose) -> Request:
    request = Request(
        project_id=actor.project.pk,
        item_id=item_id,
        purpose=purpose,
        priority=ledger.PRIORITY.get(purpose, 0),
        member_id=actor.person.pk,
        free_at=_lease_end(actor.project, purpose),
        served_at=timezone.now(),
    )
    return rows.insert(request)


def _lease_end(project: Project, purpose: str) -> datetime:
    options = Assignment.of(project)
    if purpose == Purpose.ASSIGNED and options.everyone_labels_everything:
        return timezone.now() + NEVER  # nobody else is waiting for it
    return timezone.now() + timedelta(minutes=options.hold_minutes)


def own_request(actor: Actor, request_id: int) -> Request:
    """One of this person's requests, with its item."""
    request = rows.first(
        Request, "id = %s AND project_id = %s", [min(request_id, rows.MAX_ID), actor.project.pk]
    )
    if request is None:
        raise Http404("There is no such request.")
    if request.member_id != actor.person.pk:
        raise Conflict(TAKEN_OVER)
    # Locked, so that two people who save one item at the same instant do not miss each other's answer.
    request.item = seats.lock_item(request.item_id)
    return request


def items_held(actor: Actor) -> list[Item]:
    """What is on this person's screen. A key that belongs to no person holds nothing."""
    held = actor.project.requests.filter(member=actor.member, status=Request.Status.OPEN)
    return [request.item for request in held] if actor.member else []


def close(request: Request, status: Request.Status, reason: str = "") -> None:
    """Close one's own request, unless its lease ran out and somebody has just taken it."""
    now = timezone.now()
    closed = bulk.execute(
        "UPDATE annotation_request SET status = %s, reason = %s, closed_at = %s WHERE id = %s AND member_id = %s",
        [status.value, reason, bulk.db_time(now), request.pk, request.member_id],
    )
    if not closed:
        raise Conflict(TAKEN_OVER)
    request.status, request.reason, request.closed_at = status, reason, now


def skip(actor: Actor, request_id: int, reason: str) -> None:
    """Pass the item on to someone else, until three people have. Needs the seat's lock."""
    request = own_request(actor, request_id)
    if request.status == Request.Status.DONE:
        raise Conflict("You have already answered this item.")
    if request.status == Request.Status.SKIPPED:
        return
    close(request, Request.Status.SKIPPED, reason)
    skips = Request.objects.filter(item=request.item_id, status=Request.Status.SKIPPED).count()
    unshared = request.purpose == Purpose.GOLD or (
        request.purpose == Purpose.ASSIGNED and Assignment.of(actor.project).everyone_labels_everything
    )
    if skips < MAX_SKIPS and not unshared:
        same = ("project_id", "item_id", "purpose", "priority", "blind", "inclusion_probability", "machine")
        Request.objects.create(**{name: getattr(request, name) for name in same})
    signals.skipped.send(Request, actor=actor, request=request)


@transaction.atomic
def flag(actor: Actor, request_id: int, comment: str) -> Flag:
    item = own_request(actor, request_id).item
    return Flag.objects.get_or_create(
        project=actor.project, item=item, member=actor.person, comment=comment, resolved_at=None
    )[0]


def release_departed(project: Project, **_: object) -> None:
    """Put what people held back in the queue once they have left."""
    left = project.members.filter(active=False)
    Request.objects.filter(member__in=left, status=Request.Status.OPEN).update(
        member=None, free_at=timezone.now()
    )
