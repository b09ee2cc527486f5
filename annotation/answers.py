"""Saving answers. A label and what is known of how it was made are written in one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotation import gate, queue, seats, signals
from annotation.models import Answer, Purpose, Request, Seat, Visibility
from annotation.options import PreAnnotation, Suggestions
from projects import rows
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.layout import Layout
from projects.models import Item, Scheme
from projects.schemes import Value, clean_answers

NEVER_EVIDENCE = (Purpose.VERIFY, Purpose.GOLD)


@dataclass(frozen=True)
class Submission:
    request: int
    values: Mapping[str, Any]
    notes: Mapping[str, str] = field(default_factory=dict)
    accepted: Collection[str] = ()
    seconds: float | None = None
    revise: bool = False


def save(actor: Actor, seat: Seat, sent: Submission) -> tuple[Request, dict[str, Value]]:
    """Store the answers, once however often they are sent, and return them cleaned. Needs the seat's lock."""
    queue.require_open(actor.project)
    request = queue.own_request(actor, sent.request)
    fields = Layout.of(actor.project).visible(request.item.fields)
    values = clean_answers([scheme.question for scheme in actor.schemes], sent.values, fields)
    if stray := [name for name, note in sent.notes.items() if note and name not in values]:
        raise Invalid(f"{stray[0]}: a note needs an answer to go with it.")
    on_item = rows.select(Answer, "item_id = %s", [request.item_id])
    mine = [answer for answer in on_item if answer.request_id == request.pk]
    if request.status == Request.Status.DONE:
        if saved(actor, mine) == (values, {name: note for name, note in sent.notes.items() if note}):
            return request, values
        if not sent.revise or request.purpose == Purpose.GOLD:
            raise Conflict("You have already given this item another answer. To change it, send a revision.")
    elif request.status == Request.Status.OPEN:
        gate.note_late_offers(actor, request)
        queue.close(request, Request.Status.DONE)
        seat.answered += request.purpose != Purpose.GOLD
        seat.request_id = None
    else:
        raise Conflict("You skipped this item, and it went to somebody else.")
    blind = not gate.has_seen(seat, request.item)
    given = [
        _answer(actor, request, scheme, values[scheme.name], sent, blind=blind, first=not mine)
        for scheme in actor.schemes
        if scheme.name in values
    ]
    if mine:
        Answer.objects.filter(request=request).update(current=False, **({"evidence": False} if blind else {}))
    for answer in given:
        rows.insert(answer)
    others = [
        each
        for each in on_item
        if each.current and each.request_id not in (None, request.pk) and each.purpose != Purpose.GOLD
    ]
    signals.answered.send(Answer, actor=actor, request=request, answers=given, others=others)
    return request, values


def _answer(
    actor: Actor,
    request: Request,
    scheme: Scheme,
    value: Value,
    sent: Submission,
    *,
    blind: bool,
    first: bool,
) -> Answer:
    project = actor.project
    machine = (request.machine or {}).get(str(scheme.pk))
    followed = machine is not None and scheme.question.read(machine) == value
    assigned = request.purpose == Purpose.ASSIGNED
    randomised, options = False, Suggestions.of(project)
    if machine is not None and assigned:
        if not blind and not followed:
            _refuse_if_locked(actor, request, scheme)
        randomised = (
            first and options.display == "blind_sample" and options.hides(project, request.item) == blind
        )
    return Answer(
        item=request.item,
        scheme=scheme,
        member=actor.person,
        request=request,
        purpose=request.purpose,
        stored=scheme.question.store(value),
        note=sent.notes.get(scheme.name, ""),
        visibility=Visibility.BLIND if blind else Visibility.SHOWN,
        evidence=blind and request.purpose not in NEVER_EVIDENCE,
        machine=machine,
        randomised=randomised,
        blind_rate=options.blind_rate if randomised else None,
        accepted=followed and not blind and scheme.name in sent.accepted,
        seconds=_seconds(request, sent) if first else None,
    )


def _refuse_if_locked(actor: Actor, request: Request, scheme: Scheme) -> None:
    if not PreAnnotation.of(actor.project).allow_modification:
        offer = gate.on_page(actor, request)[0].get(scheme.name)
        if offer and offer.locked:
            raise Invalid(f"{scheme.name}: this project does not allow changing the prefilled answer.")


def _seconds(request: Request, sent: Submission) -> float | None:
    """The page knows how long the item was in view, which cannot be longer than since we served it."""
    if request.served_at is None:
        return None
    held = (timezone.now() - request.served_at).total_seconds()
    return held if sent.seconds is None else min(sent.seconds, held)


def saved(actor: Actor, answers: Collection[Answer]) -> tuple[dict[str, Value], dict[str, str]]:
    """The current values and notes among one request's answers, by scheme name."""
    current = {answer.scheme_id: answer for answer in answers if answer.current}
    given = [(scheme, current[scheme.pk]) for scheme in actor.schemes if scheme.pk in current]
    values = {scheme.name: scheme.question.read(answer.stored) for scheme, answer in given}
    return values, {scheme.name: answer.note for scheme, answer in given if answer.note}


@transaction.atomic
def decide(actor: Actor, item: Item, scheme: Scheme, value: Any, note: str = "") -> Answer:
    """A reviewer's decision, which becomes the item's label. It is never evidence, and earlier ones are kept."""
    queue.require_open(actor.project)
    seats.take(actor.person)
    seats.lock_item(item.pk)
    cleaned = scheme.question.clean(value, Layout.of(actor.project).visible(item.fields))
    Answer.objects.decisions().filter(item=item, scheme=scheme).update(current=False)
    decision = Answer.objects.create(
        item=item,
        scheme=scheme,
        member=actor.person,
        purpose=Purpose.REVIEW,
        stored=scheme.question.store(cleaned),
        note=note,
        visibility=Visibility.SHOWN,
    )
    others = list(Answer.objects.labels().filter(item=item))
    signals.answered.send(Answer, actor=actor, request=None, answers=[decision], others=others)
    return decision
