"""Handing out work, and skips and flags.

A person gets what they already hold, else a task of their round, a gold question, a request from the ledger, or
ordinary assignment.
"""

import json
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from annotation import assignment, gate, ledger, qualifying, round_tasks, routing, signals, turns
from annotation.assignment import ANY, LABELLED, PROMISED, UNPROMISED
from annotation.models import IN_A_ROUND, Flag, MemberState, NonAnswer, Purpose, Request
from annotation.options import Assignment
from annotation.round_models import Round
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict
from projects.models import Item, Member, Project, Scheme, Withdrawal

MAX_COMMENT = 10_000
MAX_SKIPS = 3
NOT_YOURS = gettext_noop(
    "This item is not yours. An item that is held for too long, or whose answers you see in an export, "
    "goes to someone else. Nothing was saved."
)
ROUND_TOOK_IT = gettext_noop(
    "This item was for a round that has ended, or that you have left. Nothing was saved."
)
WITHDRAWN = gettext_noop("A manager has withdrawn this item.")
CORRECTED = gettext_noop("A manager has corrected this item, and its new version is labelled afresh.")
NEVER = timedelta(days=36500)
_FREE = "status = 'open' AND free_at <= %(now)s"
_COPIED = ("project_id", "item_id", "purpose", "priority", "blind", "inclusion_probability", "machine")


def next_page(actor: Actor, state: MemberState, *, promises: bool = False) -> list[Request]:
    """The requests on this person's screen, or new ones. All are for one item, and the first identifies the page.

    Needs the lock on their state, and saves it.
    """
    require_open(actor.project)
    page = _held(actor, state)
    if not page or _load_item(page):
        page = claim(actor, state, promises=promises)
        state.promised_item = None  # it has been kept, or cannot be
    state.request_id, state.started = page[0].pk if page else None, True
    turns.save_state(state, was_active=actor.person.active)
    if not page:
        signals.queue_empty.send(Request, project=actor.project)
    return page


def claim(actor: Actor, state: MemberState, *, promises: bool) -> list[Request]:
    """New requests for this person. With `promises`, it heeds the items that were sent ahead, as `ahead.py` says."""
    raw_sql.keep_plans()  # PostgreSQL overrates the queue's statements
    while (page := _claim(actor, state, promises)) and _load_item(page):
        pass
    return page


def _load_item(page: list[Request]) -> bool:
    """Fetch the page's item. If it is withdrawn, whoever asked for it, cancel the page and return True."""
    page[0].item = raw_sql.get(Item, page[0].item_id)
    for request in page if page[0].item.withdrawal_id else ():
        close(request, Request.Status.CANCELLED, why_gone(page[0].item.withdrawal))
    return bool(page[0].item.withdrawal_id)


def why_gone(withdrawal: Withdrawal | None) -> str:
    """What to tell somebody whose item has left the corpus."""
    return CORRECTED if withdrawal and withdrawal.kind == Withdrawal.Kind.CORRECTED else WITHDRAWN


def require_open(project: Project) -> None:
    if project.archived:
        raise Conflict(gettext("This project is archived."))


def _held(actor: Actor, state: MemberState) -> list[Request]:
    if state.request_id is None:
        return []
    mine = Request.objects.filter(member=state.pk, status=Request.Status.OPEN)
    if (request := mine.filter(pk=state.request_id).first()) is None:
        return []
    page = page_of(actor, request)
    renewed = {"free_at": _lease_end(actor.project, request.purpose), "codebook": _codebook(actor)}
    if not mine.filter(pk=request.pk).update(**renewed):
        return []
    if len(page) > 1:
        mine.filter(pk__in=[each.pk for each in page]).update(**renewed)
    return page


def _claim(actor: Actor, state: MemberState, promises: bool) -> list[Request]:
    project, options = actor.project, Assignment.of(actor.project)
    if (round_ := round_tasks.round_of(project, actor.person)) and (page := _from_round(actor, round_)):
        return page
    quota = options.quota(actor.person)
    full = quota is not None and state.answered >= quota
    if not actor.schemes:
        return []
    if not full and (item_id := qualifying.pick(actor, state)):
        return [_open(actor, Purpose.GOLD, item_id, None)]
    # A round's people wait for the codebook that it leads to.
    ordinary = options.order != "engine" and not round_
    choices = [UNPROMISED, ANY] if promises else [ANY]
    if promises and state.promised_item:
        choices.insert(0, PROMISED)
    # A quota counts items, so it leaves room for a later question about those that the person has labelled.
    for among in [LABELLED] if full else choices:
        if page := _from_ledger(actor, state, among) or (_assigned(actor, state, among) if ordinary else []):
            return page
    return []


def _assigned(actor: Actor, state: MemberState, among: str) -> list[Request]:
    routes = routing.open_to(actor.project, actor.person)
    if not (place := assignment.take(actor.project, state, actor.schemes, routes, among)):
        return []
    if routing.gives_away(actor, place.item_id):
        gate.note_known(actor, {place.item_id}, "subset")
    return [_open(actor, Purpose.ASSIGNED, *place)]


def _from_round(actor: Actor, round_: Round) -> list[Request]:
    qualified = qualifying.standing(actor.person).state not in (qualifying.TAKING, qualifying.FAILED)
    if not (qualified and (task := round_tasks.next_task(actor, round_))):
        return []
    purpose = Purpose.PILOT if round_.pilot else Purpose.ROUND
    task.request = _open(actor, purpose, task.item_id, turns.ids(round_tasks.asked(round_, actor.schemes)))
    task.save(update_fields=["request"])
    return [task.request]


def _from_ledger(actor: Actor, state: MemberState, among: str) -> list[Request]:
    who = turns.seen_params(state) | {"project": actor.project.pk, "now": raw_sql.db_time(timezone.now())}
    allowed, routes = routing.allows(actor.project, actor.person, "this.item_id")
    first = f"""{_FREE} AND purpose NOT IN ('gold', 'round', 'pilot') AND {allowed} AND {turns.has_turn("this")}
    AND NOT (blind AND {turns.seen("this.item_id")}) ORDER BY priority, id LIMIT 1{raw_sql.locking(skip=True)}"""
    scope = among if among in (PROMISED, LABELLED) else "project_id = %(project)s"
    params = who | routes | {"promised": state.promised_item}
    while request := raw_sql.first(Request, f"{scope} AND {first}", params):
        if among == UNPROMISED:  # only for one as urgent, so that no sample waits for a promise
            other = (
                f"{scope} AND priority = %(priority)s AND {turns.promises('this.item_id')} = 0 AND {first}"
            )
            request = raw_sql.first(Request, other, params | {"priority": request.priority}) or request
        had = turns.taken(actor.project.pk, request.item_id, state.pk) if len(actor.schemes) > 1 else set()
        share, rest = _split_schemes(actor, request, had)
        if _hold(actor, request, who):
            if rest:  # this person has had their turn at these schemes, so somebody else is asked
                _reissue(request, turns.ids(turns.with_conditions(actor.schemes, rest)))
                request.schemes = share
                request.save(update_fields=["schemes"])
            return [request, *_join_page(actor, request, had | set(share), who)]
    return []


def _split_schemes(actor: Actor, request: Request, had: set[int]) -> tuple[list[int], set[int]]:
    """Split a request's schemes into those to ask a person whose turns are `had`, and the rest."""
    asked = set(turns.ids(turns.requested(actor.schemes, [request])))
    share = turns.ids(turns.with_conditions(actor.schemes, asked - had))
    return share, asked - set(share)


def _join_page(actor: Actor, first: Request, had: set[int], who: dict[str, Any]) -> list[Request]:
    """Take the item's blind requests for other schemes onto the same page, so that it is read once."""
    if not first.blind or had.issuperset(turns.ids(actor.schemes)):
        return []
    waiting = f"item_id = %(item)s AND {_FREE} AND blind ORDER BY priority, id{raw_sql.locking(skip=True)}"
    joined = []
    for request in raw_sql.select(Request, waiting, who | {"item": first.item_id}):
        share, rest = _split_schemes(actor, request, had)
        if share and not rest and _hold(actor, request, who, first.pk):
            joined.append(request)
            had = had | set(share)
    return joined


def _hold(actor: Actor, request: Request, who: dict[str, Any], page_id: int | None = None) -> bool:
    """Claim a free request. False if its last holder answered it, or a contract cancelled it, a moment before."""
    request.member_id, request.page_id = actor.person.pk, page_id
    lease = {
        "end": raw_sql.db_time(_lease_end(actor.project, request.purpose)),
        "codebook": json.dumps(_codebook(actor)),
        "page": page_id,
        "id": request.pk,
    }
    held = raw_sql.execute(
        f"""UPDATE annotation_request SET member_id = %(member)s, free_at = %(end)s, served_at = %(now)s,
        codebook = %(codebook)s, page_id = %(page)s WHERE id = %(id)s AND {_FREE}""",
        who | lease,
        often=True,
    )
    return bool(held)


def _codebook(actor: Actor) -> dict[str, int]:
    return {str(scheme.pk): scheme.codebook_version for scheme in actor.schemes}


def _reissue(request: Request, schemes: list[int] | None) -> None:
    Request.objects.create(**{name: getattr(request, name) for name in _COPIED}, schemes=schemes)


def _open(actor: Actor, purpose: Purpose, item_id: int, schemes: list[int] | None) -> Request:
    request = Request(
        project_id=actor.project.pk,
        item_id=item_id,
        purpose=purpose,
        schemes=schemes,
        priority=ledger.PRIORITY.get(purpose, 0),
        member_id=actor.person.pk,
        free_at=_lease_end(actor.project, purpose),
        served_at=timezone.now(),
        codebook=_codebook(actor),
    )
    return raw_sql.insert(request)


def _lease_end(project: Project, purpose: str) -> datetime:
    options = Assignment.of(project)
    if purpose in IN_A_ROUND or (purpose == Purpose.ASSIGNED and options.everyone_labels_everything):
        return timezone.now() + NEVER  # nobody else is waiting for it
    return timezone.now() + timedelta(minutes=options.hold_minutes)


def own_request(actor: Actor, request_id: int) -> Request:
    """One of this person's requests, with its item."""
    request = raw_sql.first(
        Request, "id = %s AND project_id = %s", [min(request_id, raw_sql.MAX_ID), actor.project.pk]
    )
    if request is None:
        raise Http404(gettext("There is no such request."))
    if request.member_id != actor.person.pk:
        raise Conflict(
            gettext(
                ROUND_TOOK_IT if request.member_id is None and request.purpose in IN_A_ROUND else NOT_YOURS
            )
        )
    # Locked, so that two people who save one item at the same instant do not miss each other's answer.
    request.item = turns.lock_item(request.item_id)
    require_present(request.item)
    return request


def require_present(item: Item) -> None:
    """Refuse to save anything about an item that was withdrawn or corrected while its page was open."""
    if item.withdrawal_id:
        raise Conflict(gettext(why_gone(item.withdrawal)) + " " + gettext("Nothing was saved."))


def page_of(actor: Actor, request: Request) -> list[Request]:
    """The request, and those that were served on its page and are still this person's."""
    if not request.blind or all(request.asks(scheme.pk) for scheme in actor.schemes):
        return [request]
    where = "item_id = %s AND member_id = %s AND page_id = %s AND status = %s ORDER BY priority, id"
    return [
        request,
        *raw_sql.select(Request, where, [request.item_id, request.member_id, request.pk, request.status]),
    ]


def items_held(actor: Actor) -> list[Item]:
    """The items on this person's screen. An API key that belongs to no person holds none."""
    held = actor.project.requests.filter(member=actor.member, status=Request.Status.OPEN)
    return [request.item for request in held] if actor.member else []


def close(request: Request, status: Request.Status, reason: str = "") -> None:
    """Close one's own request, unless its lease ran out and somebody has just taken it."""
    now = timezone.now()
    closed = raw_sql.execute(
        "UPDATE annotation_request SET status = %s, reason = %s, closed_at = %s WHERE id = %s AND member_id = %s",
        [status.value, reason, raw_sql.db_time(now), request.pk, request.member_id],
        often=True,
    )
    if not closed:
        raise Conflict(gettext(NOT_YOURS))
    request.status, request.reason, request.closed_at = status, reason, now


def skip(actor: Actor, request_id: int, reason: str) -> None:
    """Pass the item on to someone else, until `MAX_SKIPS` people have skipped it. Needs the `MemberState` lock."""
    request = own_request(actor, request_id)
    if request.status == Request.Status.DONE:
        raise Conflict(gettext("You have already answered this item."))
    if request.status == Request.Status.SKIPPED:
        return
    noted: set[int] = set()
    for each in page_of(actor, request):
        close(each, Request.Status.SKIPPED, reason)
        if each.purpose == Purpose.PILOT:  # it uses up no turn
            return
        asked = [scheme for scheme in turns.on_page(actor.schemes, [each]) if scheme.pk not in noted]
        turns.note_unanswered(each, [(scheme.pk, scheme.meaning) for scheme in asked], skipped=True)
        noted.update(turns.ids(asked))
        unshared = each.purpose in (Purpose.GOLD, Purpose.ROUND) or (
            each.purpose == Purpose.ASSIGNED and Assignment.of(actor.project).everyone_labels_everything
        )
        if not unshared and any(_skips(each.item_id, scheme) < MAX_SKIPS for scheme in asked):
            _reissue(each, each.schemes)
    signals.skipped.send(Request, actor=actor, request=request)


def _skips(item_id: int, scheme: Scheme) -> int:
    return NonAnswer.objects.filter(item=item_id, scheme=scheme, meaning=scheme.meaning, skipped=True).count()


@transaction.atomic
def flag(actor: Actor, request_id: int, comment: str) -> Flag:
    item = own_request(actor, request_id).item
    return Flag.objects.get_or_create(
        project=actor.project, item=item, member=actor.person, comment=comment, resolved_at=None
    )[0]


def release_departed(project: Project, **_: object) -> None:
    """Return the open requests of members who have left to the queue."""
    left = project.members.filter(active=False)
    round_tasks.take_back(Request.objects.filter(member__in=left), "The person has left.")
    Request.objects.filter(member__in=left, status=Request.Status.OPEN).update(
        member=None, free_at=timezone.now()
    )


def lock_leaving_member(member: Member, **_: Any) -> None:
    """Wait for a save that is under way, since it claims the next item, which must go back to the queue too."""
    if member.active:
        turns.lock_state(member)
