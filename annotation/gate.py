"""The one gate through which a machine's or a colleague's answer reaches a person.

It withholds the answer while the item is blind for that person, and otherwise records an exposure first.
Confidence, reasoning, undisplayed columns, and a list's filter or order reveal answers too. So do totals over
a few items, and two readings of a total with only a few items labelled between them: see `open_totals`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from annotation import ledger, round_tasks, signals, suggestions, turns
from annotation.models import (
    IN_A_ROUND,
    Answer,
    Exposure,
    MemberState,
    PendingItem,
    Purpose,
    Request,
    Seal,
    TotalsRead,
)
from annotation.options import Assignment, Suggestions
from annotation.suggestions import Offers, Suggestion
from projects import raw_sql
from projects.access import Actor
from projects.errors import NeedsConfirmation, Unasked
from projects.models import Item, Project, Scheme
from projects.options import Layout
from projects.reports import StoredReport

# Hooks that say whether a project may still draw blind samples, as an unfinished contract does.
DRAWS_AHEAD: list[Callable[[Project], bool]] = []

PAGE = "annotation page"
UNSEALED_SAMPLES = (Purpose.REFERENCE, Purpose.STREAM)
FEW = 10  # totals over fewer items than this give their answers away
LATEST_ANSWERS = 2000  # checked for what a total reveals; nobody subtracts more in their head
QUIET_MINUTES = 10  # totals then open, or a project's last few labels would hide them for good
TOO_FEW = (
    "These figures would give away colleagues’ latest answers to a few items that you may still label. They appear "
    f"once you have labelled those, once there are {FEW} of them, or after {QUIET_MINUTES} minutes with no new one."
)


def withheld(actor: Actor, items: Sequence[Item]) -> set[int]:
    """The ids of those items whose answers this reader may not see now. Records nothing."""
    ids = [item.pk for item in items]
    blind = set(Seal.objects.filter(item__in=ids).values_list("item", flat=True))
    if actor.member is None:
        return blind
    project = actor.project
    held = Request.objects.filter(item__in=ids, member=actor.member, status=Request.Status.OPEN)
    blind |= {request.item_id for request in held.select_related("item") if _hidden_on_page(project, request)}
    blind |= round_tasks.still_to_label(actor, ids)
    # A judge's or a stream's sample stays hidden from the team until it is labelled.
    sampled = Request.objects.filter(item__in=ids, purpose__in=UNSEALED_SAMPLES, status=Request.Status.OPEN)
    if (due := set(sampled.values_list("item", flat=True))) and ledger.on_team(actor.member):
        blind |= due
    if suggestions.sources(project):
        # An item of the blind sample stays hidden until it is labelled, since it may still come to this person.
        options = Suggestions.of(project)
        sample = {item.pk for item in items if options.hides(project, item)}
        blind |= sample - set(Answer.objects.filter(item__in=sample).values_list("item", flat=True))
    return blind


@transaction.atomic
def reveal(actor: Actor, items: Iterable[Item], channel: str, *, machine: bool = True) -> set[int]:
    """Return the ids of the items whose answers the reader may see, and record those exposures.

    Pass `machine=False` where only colleagues' answers are shown. Raises `Unasked` for a page that only follows
    changes, if there is any new exposure.
    """
    items = list(items)
    if actor.member:
        turns.lock_state(actor.member)
    shown = {item.pk for item in items} - withheld(actor, items)
    _record(actor, shown, channel, machine=machine)
    return shown


def reveal_fields(actor: Actor, items: Iterable[Item], channel: str) -> dict[int, dict[str, Any]]:
    """Each item's columns for a manager, by item id: all of them, or only the displayed ones where it is blind."""
    items, layout = list(items), Layout.of(actor.project)
    harmless = layout.open_keys
    shown = reveal(actor, [item for item in items if item.fields.keys() - harmless], channel)
    return {item.pk: item.fields if item.pk in shown else layout.visible(item.fields) for item in items}


@transaction.atomic
def reveal_all(actor: Actor, channel: str, *, confirmed: bool = False, stop: int | None = None) -> Exposure:
    """Record one reveal of the whole project, sealed items too. Asks first where that spoils blind work.

    A file that was written earlier holds only the items before the position `stop`.
    """
    project = actor.project
    stop = project.item_count if stop is None else stop
    if actor.member:
        state = turns.lock_state(actor.member)
        if not confirmed and not state.has_seen_all(stop) and _would_spoil(project, state):
            raise NeedsConfirmation(
                "This shows you answers to items that you may still be asked to label blind. Your later labels "
                "on them would no longer count as evidence. To stay blind, use the project's own key or the "
                "command line, or ask another manager."
            )
        state.seen_items = max(state.seen_items, stop)
        state.save()
        held = Request.objects.filter(
            member=actor.member, closed_at=None, status=Request.Status.OPEN, blind=True
        )
        if any(has_seen(state, request.item) for request in held):
            held.update(member=None, free_at=timezone.now())
        signals.exposed.send(Exposure, project=project)
    return Exposure.objects.create(project=project, member=actor.member, via=actor.via, channel=channel)


def _would_spoil(project: Project, state: MemberState) -> bool:
    """Whether a bulk reveal would end this person's blindness to items that they may still be asked."""
    mine = Q(blind=True) | Q(member=state.pk)
    if project.requests.filter(mine, status=Request.Status.OPEN).exists():
        return True
    if round_tasks.round_of(project, state.member):
        return True
    if any(ahead(project) for ahead in DRAWS_AHEAD):
        return True
    assigned = Assignment.of(project).order != "engine"
    return state.request_id is not None and assigned


def has_seen(state: MemberState, item: Item) -> bool:
    """Whether this person has been shown any answer to the item."""
    who = turns.seen_params(state) | {"item": item.pk}
    return bool(raw_sql.fetch(f"SELECT {turns.seen('%(item)s')}", who, often=True)[0][0])


def _asked_blind(project: Project, request: Request) -> bool:
    """Whether the request is blind. A gold question must look like the work around it, so in engine order it is."""
    if request.blind or request.purpose in IN_A_ROUND:
        return True
    return request.purpose == Purpose.GOLD and Assignment.of(project).order == "engine"


def _hidden_on_page(project: Project, request: Request) -> bool:
    """Whether the person labels this request with no machine answer in view."""
    if _asked_blind(project, request):
        return True
    if request.purpose != Purpose.VERIFY and (
        not suggestions.sources(project) or Suggestions.of(project).hides(project, request.item)
    ):
        return True
    return Seal.objects.filter(item=request.item_id).exists()


def on_page(actor: Actor, request: Request) -> tuple[Offers, bool]:
    """The suggestions to show beside the form, and whether more are coming. Needs the `MemberState` lock."""
    project, awaiting = actor.project, False
    if _asked_blind(project, request):
        return {}, False
    if request.purpose == Purpose.VERIFY:
        offers = _to_verify(actor, request)
    elif sources := suggestions.sources(project):
        offers = _suggested(actor, request)
        if request.status == Request.Status.OPEN:
            _note_offers(actor, request, offers)
            awaiting = sum(source.prepare(project, request.item, offers) for source in sources) > 0
    else:
        return {}, False
    if _hidden_on_page(project, request):
        return {}, False
    if offers:
        _record(actor, {request.item_id}, PAGE)
    return offers, awaiting


def _suggested(actor: Actor, request: Request) -> Offers:
    asked = turns.on_page(actor.schemes, [request])
    return suggestions.lookup(actor.project, asked, [request.item])[request.item_id]


def _to_verify(actor: Actor, request: Request) -> Offers:
    stored = request.machine or {}
    asked = (scheme for scheme in turns.on_page(actor.schemes, [request]) if str(scheme.pk) in stored)
    return {each.name: Suggestion(each.question.read(stored[str(each.pk)]), prefill=True) for each in asked}


def _note_offers(actor: Actor, request: Request, offers: Offers) -> None:
    """Store the suggestions on the request, shown or not, so that blind and shown answers can be compared."""
    asked = (scheme for scheme in actor.schemes if scheme.name in offers)
    stored = {str(scheme.pk): scheme.question.store(offers[scheme.name].label) for scheme in asked}
    if stored and stored != request.machine:
        request.machine = stored
        request.save(update_fields=["machine"])


def note_late_offers(actor: Actor, request: Request) -> None:
    """Store suggestions that were made after a blind page was served. Only a page that shows them polls for them."""
    project = actor.project
    lacking = request.purpose == Purpose.ASSIGNED and len(request.machine or {}) < len(actor.schemes)
    if lacking and suggestions.sources(project) and Suggestions.of(project).hides(project, request.item):
        _note_offers(actor, request, _suggested(actor, request))


def gives_feedback(project: Project) -> bool:
    return bool(suggestions.sources(project)) and Suggestions.of(project).display == "after_label"


def after_answer(actor: Actor, request: Request) -> Offers:
    """With `after_label`, the suggestions to show once the person has saved. Needs the `MemberState` lock."""
    project = actor.project
    ordinary = request.purpose in (Purpose.ASSIGNED, Purpose.GOLD) and not _asked_blind(project, request)
    if not (ordinary and gives_feedback(project)) or Seal.objects.filter(item=request.item_id).exists():
        return {}
    offers = _suggested(actor, request)
    if offers:  # hearing nothing back tells the person that the model agrees
        _record(actor, {request.item_id}, PAGE)
    return offers


def may_hint(actor: Actor, request: Request) -> bool:
    hinting = any(source.gives_hints(actor.project, request) for source in suggestions.sources(actor.project))
    return hinting and not _hidden_on_page(actor.project, request)


def _record(actor: Actor, item_ids: set[int], channel: str, *, machine: bool = True) -> None:
    if not item_ids:
        return
    if actor.member:  # a person's first exposure is the one that counts
        earlier = Exposure.objects.filter(item__in=item_ids, member=actor.member, machine=machine)
        item_ids = item_ids - set(earlier.values_list("item", flat=True))
    if item_ids and actor.unasked:
        raise Unasked
    same = (
        actor.project.pk,
        actor.member and actor.member.pk,
        actor.via,
        machine,
        channel,
        raw_sql.db_time(timezone.now()),
    )
    columns = ("item_id", "project_id", "member_id", "via", "machine", "channel", "created_at")
    raw_sql.insert_rows(Exposure, columns, [(item_id, *same) for item_id in item_ids])


def note_known(actor: Actor, item_ids: set[int], channel: str, *, machine: bool = True) -> None:
    """Record that a person can tell an answer from the way in which these items came to them."""
    _record(actor, item_ids, channel, machine=machine)


def seal(project: Project, holder: str, item_ids: Iterable[int]) -> None:
    """Keep these items' answers out of every report, example and training set until `unseal`."""
    rows = [(project.pk, int(item_id), holder) for item_id in item_ids]
    raw_sql.insert_rows(Seal, ("project_id", "item_id", "holder"), rows, skip_repeats=True)


def sealed(project: Project) -> set[int]:
    """The ids of the items that are under seal."""
    return set(project.seals.values_list("item", flat=True))


def unseal(project: Project, holder: str) -> None:
    project.seals.filter(holder=holder).delete()


def open_totals(actor: Actor, scheme: Scheme, report: StoredReport[Any], *, shared: bool = False) -> bool:
    """Whether this reader may see the report's totals of the scheme's labels. Records what they can learn from them.

    Pass `shared` where some figures rest only on the items that several people have labelled.
    """
    if actor.member is None or report.computed_at is None:
        return True
    state = turns.state_of(actor.member)
    counted = scheme.answers.labels().filter(created_at__lte=report.computed_at).order_by("-id")
    latest = dict(counted.values_list("id", "item")[:LATEST_ANSWERS])
    readings = TotalsRead.objects.filter(member=actor.member, scheme=scheme)
    read = dict(readings.values_list("report", "last_answer"))
    groups = _differences(latest, {0, *read.values()}, shared)
    if exposed := {item for group in groups for item in _few_unseen(state, scheme, group)}:
        if actor.unasked:  # the page keeps the figures that it has, until enough labels mask each other
            raise Unasked
        if state.started and _may_come_up(exposed) and _is_recent(scheme, exposed):
            return False
        if len(reveal(actor, exposed, "totals", machine=False)) < len(exposed):
            return False
    # Readings are kept only for those who label. Otherwise, watching the totals would count as seeing every answer.
    if state.started and latest and read.get(report.kind) != max(latest):
        readings.update_or_create(
            member=actor.member, scheme=scheme, report=report.kind, defaults={"last_answer": max(latest)}
        )
    return True


def _differences(latest: dict[int, int], readings: set[int], shared: bool) -> set[frozenset[int]]:
    """The items that were labelled since each reading. `latest` maps answers' ids to their items'."""
    groups = {frozenset(item for answer, item in latest.items() if answer > last) for last in readings}
    if shared:
        several = {item for item, count in Counter(latest.values()).items() if count > 1}
        groups |= {group & several for group in groups}
    return groups


def _few_unseen(state: MemberState, scheme: Scheme, item_ids: frozenset[int]) -> list[Item]:
    """The items that the person could still label blind, or none if there are enough to mask each other."""
    unseen = raw_sql.select(
        Item,
        f"""id IN ({", ".join(map(str, item_ids)) or "NULL"}) AND NOT {turns.seen("this.id")}
        AND NOT EXISTS (SELECT 1 FROM annotation_seal WHERE item_id = this.id)
        AND EXISTS (SELECT 1 FROM projects_scheme scheme WHERE id = %(scheme)s AND NOT {turns.had("this.id")})
        LIMIT {FEW}""",
        turns.seen_params(state) | {"scheme": scheme.pk},
    )
    return unseen if len(unseen) < FEW else []


def _may_come_up(items: set[Item]) -> bool:
    asked = Request.objects.filter(item=OuterRef("pk"), status=Request.Status.OPEN)
    waiting = Q(Exists(PendingItem.objects.filter(item=OuterRef("pk")))) | Q(Exists(asked))
    return Item.objects.filter(waiting, pk__in=[item.pk for item in items]).exists()


def _is_recent(scheme: Scheme, items: set[Item]) -> bool:
    since = timezone.now() - timedelta(minutes=QUIET_MINUTES)
    return scheme.answers.filter(item__in=items, created_at__gt=since).exists()
