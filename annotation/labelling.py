"""What an annotator does, from the page or the API. Each action is one transaction that ends with the next task."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from annotation import answers, gate, pairs, pilots, qualifying, queue, turns
from annotation.crowd import checks
from annotation.models import IN_A_ROUND, Answer, MemberState, Purpose, Request
from annotation.suggestions import Offers
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Scheme
from projects.options import Layout

Task = dict[str, Any]


@transaction.atomic
def next_task(actor: Actor, *, promises: bool = False) -> Task | None:
    return _next(actor, turns.lock_state(actor.person), promises)


@transaction.atomic
def submit(actor: Actor, sent: answers.Submission, *, promises: bool = False) -> dict[str, Any]:
    state = turns.lock_state(actor.person)
    if checks.is_check(sent.request):
        checks.mark(actor, sent.request, sent.values)
        return {"next": _next_or_none(actor, state, promises)}
    saved = answers.save(actor, state, sent)
    request, values = saved.request, saved.values
    if request.purpose == Purpose.GOLD:
        qualifying.count_answers(actor, state)
    opened = {} if sent.revise else gate.after_answer(actor, request)
    differing = {
        name: offer
        for name, offer in opened.items()
        if name in values and not actor.scheme(name).question.agrees(values[name], offer.label)
    }
    extras = {
        "feedback": _plain(differing),
        "ignored": saved.ignored,
        "version": answers.version_of(values, saved.notes),
    }
    return {
        "next": _next_or_none(actor, state, promises),
        **{key: value for key, value in extras.items() if value},
    }


@transaction.atomic
def skip(actor: Actor, request_id: int, reason: str, *, promises: bool = False) -> Task | None:
    state = turns.lock_state(actor.person)
    queue.require_open(actor.project)
    if checks.is_check(request_id):
        checks.mark(actor, request_id, None, skipped=True)
    else:
        queue.skip(actor, request_id, reason)
    return _next_or_none(actor, state, promises)


@transaction.atomic
def revisit(actor: Actor, request_id: int) -> Task:
    state = turns.lock_state(actor.person)
    return _task(actor, state, queue.page_of(actor, queue.own_request(actor, request_id)))


def _next(actor: Actor, state: MemberState, promises: bool) -> Task | None:
    def from_queue() -> Task | None:
        page = queue.next_page(actor, state, promises=promises)
        return _task(actor, state, page) if page else None

    return checks.next_task(actor, state, from_queue)


def _next_or_none(actor: Actor, state: MemberState, promises: bool) -> Task | None:
    """The next task, or None if more work is refused, as after a failed qualifying round. The save must stand."""
    try:
        return _next(actor, state, promises)
    except Conflict:
        turns.save_state(state)
        return None


def _task(actor: Actor, state: MemberState, page: list[Request]) -> Task:
    request = page[0]
    offers, awaiting = gate.on_page(actor, request)
    return form_of(actor, page) | {
        "suggestions": _plain(offers),
        "awaiting_suggestions": awaiting,
        "hint_available": gate.may_hint(actor, request),
        "answered": state.answered,
        "qualifying": qualifying.place_in_round(actor.person) if request.purpose == Purpose.GOLD else None,
    }


def form_of(actor: Actor, page: list[Request]) -> Task:
    """A task's item, its questions and the person's own answers. It holds nothing that must pass the gate."""
    request, asked = page[0], turns.on_page(actor.schemes, page)
    values, notes = answers.saved(asked, _own_answers(request, asked))
    earlier = {}
    if request.status != Request.Status.DONE:
        earlier, values, notes = values, {}, {}
    return {
        "request": request.pk,
        "item": pairs.shown_item(Layout.of(actor.project), request.item, actor.schemes),
        "swapped": pairs.is_swapped(actor, request.item),
        "schemes": [scheme.name for scheme in asked],
        "codebook": {scheme.name: scheme.codebook_version for scheme in asked},
        "earlier_values": earlier,
        "values": values,
        "notes": notes,
        "version": answers.version_of(values, notes) if request.status == Request.Status.DONE else None,
    }


def _own_answers(request: Request, asked: list[Scheme]) -> list[Answer]:
    """The person's answers that prefill the form. On a new page, those to schemes that only come along."""
    is_new = request.status != Request.Status.DONE
    if request.purpose in IN_A_ROUND and (is_new or request.purpose == Purpose.PILOT):
        return [] if is_new else pilots.own_answers(request)  # a repeat starts from an empty form
    conditional = any(scheme.question.options.display_logic for scheme in asked)
    if is_new and not (conditional or turns.critiques(asked, [request])):
        return []
    own = Answer.objects.filter(item=request.item_id, member=request.member_id).exclude(request=None)
    return list(own.present() if is_new else own)


def _plain(offers: Offers) -> dict[str, dict[str, Any]]:
    return {name: asdict(offer) for name, offer in offers.items()}
