"""Saving annotators' answers and reviewers' decisions, each in one transaction with how it was made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from annotation import assignment, gate, pilots, queue, signals, turns
from annotation.models import IN_A_ROUND, Answer, MemberState, Purpose, Request, Visibility
from annotation.options import PreAnnotation, Suggestions
from projects import raw_sql
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict, Invalid
from projects.models import Item, Scheme
from projects.options import Layout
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
    version: str | None = None  # of the saved answer that this one revises
    codebook: Mapping[str, int] = field(default_factory=dict)  # the versions that the person read
    swapped: bool | None = None  # a pair's second side was shown first
    ahead: bool = False  # the item may have been on screen before it was served


@dataclass(frozen=True)
class Saved:
    request: Request
    values: dict[str, Value]  # cleaned
    notes: dict[str, str]
    ignored: list[str]  # the schemes that were sent and not asked


class Served(NamedTuple):
    """The codebook version under which a scheme was put to a person."""

    number: int
    meaning: str


def save(actor: Actor, state: MemberState, sent: Submission) -> Saved:
    """Store a page's answers. A repeat changes nothing. Needs the lock on the person's `MemberState`."""
    queue.require_open(actor.project)
    request = queue.own_request(actor, sent.request)
    if not isinstance(sent.values, Mapping):
        raise Invalid("The answers must map each scheme's name to its value.")
    page = queue.page_of(actor, request)
    asked = _asked(actor, page, sent)
    values, notes, ignored = _cleaned(actor, request.item, asked, sent)
    pilot = request.purpose == Purpose.PILOT
    on_item = (
        pilots.own_answers(request) if pilot else raw_sql.select(Answer, "item_id = %s", [request.item_id])
    )
    mine = [answer for answer in on_item if answer.member_id == state.pk and answer.request_id]
    first = request.status == Request.Status.OPEN
    if request.status == Request.Status.DONE:
        if saved(asked, mine) == (values, notes):
            return Saved(request, values, notes, ignored)
        if not sent.revise:
            raise Conflict(
                gettext("You have already given this item another answer, which only a revision replaces.")
            )
        if sent.version not in (None, version_of(*saved(asked, mine))):
            raise Conflict(gettext("Your answer to this item has changed since you read it."))
    elif first:
        gate.note_late_offers(actor, request)
        for each in page:
            queue.close(each, Request.Status.DONE)
        state.answered += request.purpose not in (Purpose.GOLD, Purpose.PILOT) and not mine
        state.request_id = None
    else:
        raise Conflict(gettext("You had already skipped this item."))
    blind = not gate.has_seen(state, request.item)
    given: list[Answer] = []
    replaced: set[int] = set()
    blanks: dict[Request, list[tuple[int, str]]] = defaultdict(list)
    for scheme in asked:
        asked_by = next((each for each in page if each.asks(scheme.pk)), request)
        earlier = [answer for answer in mine if answer.scheme_id == scheme.pk]
        previous = next((answer for answer in earlier if answer.current), None)
        served = _served(scheme, request, sent, previous)
        repeat = first and request.purpose in IN_A_ROUND
        if previous and not repeat:
            value, note = values.get(scheme.name), notes.get(scheme.name, previous.note)
            unchanged = (value, note) == (scheme.question.read(previous.stored), previous.note)
            if previous.meaning != served.meaning:
                if unchanged and not first:
                    continue  # revising another question does not answer this one under its new meaning
            elif previous.request_id != asked_by.pk and (value is None or unchanged):
                continue  # it is on this page only because another question depends on it
        _replace(earlier, served.meaning, blind=blind)
        replaced.update(answer.pk for answer in earlier)
        if scheme.name in values:
            asked_by.item = request.item
            given.append(
                _answer(actor, asked_by, scheme, served, values[scheme.name], sent, blind=blind, first=first)
            )
        elif first or previous:
            blanks[asked_by].append((scheme.pk, served.meaning))
    now = timezone.now()
    for answer in given:
        answer.created_at = now  # by which the answers of one save are known
    if pilot:
        pilots.store(request, given)
        return Saved(request, values, notes, ignored)
    for answer in given:
        raw_sql.insert(answer)
    if first:
        _use_places(actor, page, asked, mine)
    for asked_by, meanings in blanks.items():
        turns.note_unanswered(asked_by, meanings)
    if first and any(each.purpose not in assignment.COUNT_THEIR_OWN for each in page):
        assignment.recount(actor.project, request.item)
    others = [
        each
        for each in on_item
        if each.current and each.request_id and each.pk not in replaced and each.purpose != Purpose.GOLD
    ]
    signals.answered.send(Answer, actor=actor, request=request, answers=given, others=others)
    return Saved(request, values, notes, ignored)


def _use_places(
    actor: Actor, page: Sequence[Request], asked: Sequence[Scheme], mine: Sequence[Answer]
) -> None:
    """Count as ordinary work the schemes for which no request held a place: a round's, and a sample's critiques."""
    unheld = asked if page[0].purpose == Purpose.ROUND else turns.critiques(actor.schemes, page)
    if new := {each.pk for each in unheld if each in asked} - {answer.scheme_id for answer in mine}:
        others = set(turns.ids(actor.schemes)) - new
        assignment.use_place(actor.project, page[0].item_id, actor.schemes, others)


def _asked(actor: Actor, page: Sequence[Request], sent: Submission) -> list[Scheme]:
    """The page's schemes, without one that was added after it was served and has no answer."""
    served = page[0].codebook
    shown = {
        scheme.pk
        for scheme in turns.on_page(actor.schemes, page)
        if served is None or str(scheme.pk) in served or scheme.name in sent.values
    }
    return turns.with_conditions(actor.schemes, shown)


def _cleaned(
    actor: Actor, item: Item, asked: Sequence[Scheme], sent: Submission
) -> tuple[dict[str, Value], dict[str, str], list[str]]:
    """The values and notes for the schemes that were asked, and the names of the others that were sent."""
    unasked = [scheme.name for scheme in actor.schemes if scheme not in asked]
    values = clean_answers(
        [scheme.question for scheme in asked],
        {name: value for name, value in sent.values.items() if name not in unasked},
        Layout.of(actor.project).visible(item.fields),
    )
    notes = {name: note for name, note in sent.notes.items() if note and name not in unasked}
    if stray := [name for name in notes if name not in values]:
        raise Invalid(gettext("%(question)s: a note needs an answer to go with it.") % {"question": stray[0]})
    return values, notes, [name for name in unasked if name in sent.values or sent.notes.get(name)]


def _served(scheme: Scheme, request: Request, sent: Submission, previous: Answer | None) -> Served:
    """The codebook version of an answer: the one sent, else the one served, or a later one already answered under."""
    number = (request.codebook or {}).get(str(scheme.pk), 0)
    revising = request.status == Request.Status.DONE and scheme.name not in sent.codebook
    if revising and previous and previous.codebook_version >= number:
        return Served(previous.codebook_version, previous.meaning)
    number = sent.codebook.get(scheme.name, number or scheme.codebook_version)
    if number == scheme.codebook_version:
        return Served(number, scheme.meaning)
    if meaning := scheme.codebook.filter(number=number).values_list("meaning", flat=True).first():
        return Served(number, meaning)
    raise Invalid(f"{scheme.name}: its codebook has no version {number}.")


def _replace(earlier: Sequence[Answer], meaning: str, *, blind: bool) -> None:
    """Retire a person's earlier answers to a scheme. Those under another meaning are only set aside."""
    for answer in earlier:
        same = answer.meaning == meaning
        flags = {
            "current": False,
            "set_aside": not same and (answer.current or answer.set_aside),
            "evidence": answer.evidence and not (same and blind),
        }
        if any(getattr(answer, name) != value for name, value in flags.items()):
            type(answer).objects.filter(pk=answer.pk).update(**flags)  # a pilot's are in the twin table


def _answer(
    actor: Actor,
    request: Request,
    scheme: Scheme,
    served: Served,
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
        codebook_version=served.number,
        meaning=served.meaning,
        machine=machine,
        randomised=randomised,
        blind_rate=options.blind_rate if randomised else None,
        accepted=followed and not blind and scheme.name in sent.accepted,
        swapped=sent.swapped,
        seconds=_seconds(request, sent) if first else None,
    )


def _refuse_if_locked(actor: Actor, request: Request, scheme: Scheme) -> None:
    if not PreAnnotation.of(actor.project).allow_modification:
        offer = gate.on_page(actor, request)[0].get(scheme.name)
        if offer and offer.locked:
            raise Invalid(
                gettext("%(question)s: this project does not allow changing the prefilled answer.")
                % {"question": scheme.name}
            )


def _seconds(request: Request, sent: Submission) -> float | None:
    """The time spent on the item: the browser's figure, capped at the time since it was served."""
    if request.served_at is None:
        return None
    held = (timezone.now() - request.served_at).total_seconds()
    if sent.seconds is None:
        return held
    return min(sent.seconds, held + _head_start(request) if sent.ahead and sent.seconds > held else held)


def _head_start(request: Request) -> float:
    """The seconds for which the person's last answer was on its way, while they could read this item."""
    earlier = Request.objects.filter(member=request.member_id, closed_at__lte=request.served_at)
    last = earlier.order_by("-closed_at").values_list("served_at", "closed_at", "answers__seconds").first()
    served, closed, spent = last or (None, None, None)
    return max(0, (closed - served).total_seconds() - spent) if served and closed and spent else 0


def saved(schemes: Sequence[Scheme], answers: Iterable[Answer]) -> tuple[dict[str, Value], dict[str, str]]:
    """The current values and notes for these schemes among one person's answers to an item, by scheme name."""
    current = {answer.scheme_id: answer for answer in answers if answer.current}
    given = [(scheme, current[scheme.pk]) for scheme in schemes if scheme.pk in current]
    values = {scheme.name: scheme.question.read(answer.stored) for scheme, answer in given}
    return values, {scheme.name: answer.note for scheme, answer in given if answer.note}


def version_of(values: Mapping[str, Value], notes: Mapping[str, str]) -> str:
    """A digest of a saved answer. A revision names it, so that a stale page cannot undo a newer change."""
    return digest([values, notes])[:16]


@transaction.atomic
def decide(actor: Actor, item: Item, scheme: Scheme, value: Any, note: str = "") -> Answer:
    """Store a reviewer's decision as the item's label. It is never evidence, and earlier ones are kept."""
    queue.require_open(actor.project)
    turns.lock_state(actor.person)
    turns.lock_item(item.pk)
    if Item.objects.filter(pk=item.pk, withdrawal__isnull=False).exists():
        raise Conflict(f"Nothing was saved: item {item.external_id} has been withdrawn or corrected.")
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
        codebook_version=scheme.codebook_version,
        meaning=scheme.meaning,
    )
    others = list(Answer.objects.labels().filter(item=item))
    signals.answered.send(Answer, actor=actor, request=None, answers=[decision], others=others)
    return decision
