"""What an annotator does, from the page or the API. Each action is one transaction that ends with the next task."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from annotation import answers, gate, queue, seats
from annotation.display import shown_item
from annotation.models import Request, Seat
from annotation.suggestions import Offers
from projects.access import Actor
from projects.errors import Conflict
from projects.layout import Layout

Task = dict[str, Any]


@transaction.atomic
def next_task(actor: Actor) -> Task | None:
    return _next(actor, seats.take(actor.person))


@transaction.atomic
def submit(actor: Actor, sent: answers.Submission) -> dict[str, Any]:
    seat = seats.take(actor.person)
    request, values = answers.save(actor, seat, sent)
    opened = {} if sent.revise else gate.after_answer(actor, request)
    differing = {
        name: offer
        for name, offer in opened.items()
        if name in values and not actor.scheme(name).question.agrees(values[name], offer.label)
    }
    return {"next": _next_or_none(actor, seat), **({"feedback": _plain(differing)} if differing else {})}


@transaction.atomic
def skip(actor: Actor, request_id: int, reason: str) -> Task | None:
    seat = seats.take(actor.person)
    queue.require_open(actor.project)
    queue.skip(actor, request_id, reason)
    return _next_or_none(actor, seat)


@transaction.atomic
def revisit(actor: Actor, request_id: int) -> Task:
    seat = seats.take(actor.person)
    request = queue.own_request(actor, request_id)
    values, notes = answers.saved(actor, list(request.answers.all()))
    return _task(actor, seat, request) | {"values": values, "notes": notes}


def _next(actor: Actor, seat: Seat) -> Task | None:
    request = queue.next_request(actor, seat)
    return _task(actor, seat, request) if request else None


def _next_or_none(actor: Actor, seat: Seat) -> Task | None:
    """Being refused more work, as after failing a qualifying round, must not undo what was just saved."""
    try:
        return _next(actor, seat)
    except Conflict:
        seats.save_place(seat)
        return None


def _task(actor: Actor, seat: Seat, request: Request) -> Task:
    offers, awaiting = gate.on_page(actor, request)
    return {
        "request": request.pk,
        "item": shown_item(Layout.of(actor.project), request.item),
        "suggestions": _plain(offers),
        "awaiting_suggestions": awaiting,
        "hint_available": gate.may_hint(actor, request),
        "values": {},
        "notes": {},
        "answered": seat.answered,
    }


def _plain(offers: Offers) -> dict[str, dict[str, Any]]:
    return {name: asdict(offer) for name, offer in offers.items()}
