"""What reviewers see and decide: the queue, one case, past decisions, flags and skips. All of it passes the gate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.shortcuts import get_object_or_404
from django.utils import timezone

from annotation import answers, gate, labels, queue, turns
from annotation.models import Answer, Dispute, Flag, Purpose, Request
from annotation.options import Review
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict
from projects.models import Item, Member, Scheme
from projects.schemes import Value

CHANNEL = "review"
BLIND = "This item is being labelled blind, by you or for a test that is still open. It can be reviewed after that."
HOLD = timedelta(minutes=15)  # a reviewer holds an open case, so that the queue gives colleagues other ones
Row = TypeVar("Row", Answer, Flag, Request)


class ChangedMeanwhile(Conflict):
    """The case has had another decision, answer or meaning since the reviewer read it."""


@dataclass(frozen=True)
class Opinion:
    name: str
    value: Value
    note: str
    visibility: str
    given_at: datetime | None  # left out with the name, which the time would give away
    present: bool  # given under the question's present meaning

    @property
    def earlier_meaning(self) -> bool:
        return not self.present


@dataclass(frozen=True)
class ReviewCase:
    item: Item
    scheme: Scheme
    dispute: Dispute | None
    opinions: list[Opinion]
    decisions: list[Opinion]  # the latest comes first
    decided: bool  # the latest decision is the item's label, which answers under a later meaning would end
    version: int


def version_of(scheme: Scheme, latest: int | None) -> int:
    """A case's version, from the id of its `latest` answer or decision and from the question's meaning."""
    return int(digest([latest, scheme.meaning])[:12], 16)


def for_disputes(actor: Actor, disputes: Sequence[Dispute]) -> list[ReviewCase]:
    """The cases that this reader may see. A request for review can tell what a model answered."""
    shown = gate.reveal(actor, [each.item for each in disputes if each.sent], CHANNEL)
    shown |= gate.reveal(actor, [each.item for each in disputes if not each.sent], CHANNEL, machine=False)
    given = _answers_to(shown)
    schemes = {scheme.pk: scheme for scheme in actor.schemes}
    return [
        _case(actor, each.item, schemes[each.scheme_id], each, given[each.item_id, each.scheme_id])
        for each in disputes
        if each.item_id in shown
    ]


def for_item(actor: Actor, item: Item, scheme: Scheme) -> ReviewCase:
    dispute = item.disputes.filter(scheme=scheme).first()
    if not gate.reveal(actor, [item], CHANNEL, machine=bool(dispute and dispute.sent)):
        raise Conflict(BLIND)
    return _case(actor, item, scheme, dispute, _answers_to({item.pk})[item.pk, scheme.pk])


@transaction.atomic
def decide(
    actor: Actor, item: Item, scheme: Scheme, value: Any, note: str = "", version: int | None = None
) -> Answer:
    """Make `value` the item's label, unless the case has moved on from `version`. A repeat is stored once."""
    turns.lock_state(actor.person)
    turns.lock_item(item.pk)
    case = for_item(actor, item, scheme)
    own = item.answers.decisions().filter(scheme=scheme, meaning=scheme.meaning, member=actor.person)
    standing = own.filter(note=note).first()
    if standing and not case.dispute and standing.value == value:
        return standing
    if version not in (None, case.version):
        raise ChangedMeanwhile(
            f"Nothing was saved: item {item.external_id} got another decision, answer or meaning "
            f"on {scheme.name} after you read it."
        )
    return answers.decide(actor, item, scheme, value, note)


def _answers_to(item_ids: set[int]) -> dict[tuple[int, int], list[Answer]]:
    grouped = defaultdict(list)
    for answer in Answer.objects.filter(item__in=item_ids).select_related("member").order_by("id"):
        grouped[answer.item_id, answer.scheme_id].append(answer)
    return grouped


def _case(
    actor: Actor, item: Item, scheme: Scheme, dispute: Dispute | None, given: list[Answer]
) -> ReviewCase:
    def opinion(answer: Answer, alias: str = "") -> Opinion:
        name, at = alias or answer.member.name, None if alias else answer.created_at
        return Opinion(name, answer.value, answer.note, answer.visibility, at, answer.present)

    for answer in given:
        answer.scheme = scheme
    latest = [each for each in given if each.current and each.purpose not in (Purpose.REVIEW, Purpose.GOLD)]
    if Review.of(actor.project).hide_names:
        # Ordered by answer, since the order of arrival would tell who is who.
        latest.sort(key=lambda answer: (repr(answer.stored), answer.note))
        opinions = [opinion(answer, f"Annotator {place}") for place, answer in enumerate(latest, 1)]
    else:
        opinions = [opinion(answer) for answer in latest]
    decisions = [answer for answer in reversed(given) if answer.purpose == Purpose.REVIEW]
    version = version_of(scheme, max((answer.pk for answer in given), default=None))
    decided = labels.decision(given) is not None
    return ReviewCase(item, scheme, dispute, opinions, list(map(opinion, decisions)), decided, version)


def open_to(actor: Actor) -> Q:
    return Q(holder=None) | Q(holder=actor.person) | Q(free_at__lte=timezone.now())


def hold(actor: Actor, dispute: Dispute) -> Member | None:
    """Hold this case in place of any other. If a colleague holds it, return them."""
    release(actor, but=dispute.pk)
    this = Dispute.objects.filter(pk=dispute.pk)
    if this.filter(open_to(actor)).update(holder=actor.person, free_at=timezone.now() + HOLD):
        return None
    return Member.objects.filter(pk__in=this.values("holder")).first()


def release(actor: Actor, but: int = 0) -> None:
    Dispute.objects.filter(holder=actor.person).exclude(pk=but).update(holder=None, free_at=None)


def waiting(actor: Actor, scheme: str = "") -> QuerySet[Dispute]:
    """The queue, oldest first. Sealed items are left out here, so that a page of it is seldom short."""
    disputes = actor.scheme(scheme).disputes if scheme else actor.project.disputes
    return (
        disputes.exclude(item__in=actor.project.seals.values("item"))
        .select_related("item", "holder")
        .order_by("id")
    )


def next_waiting(actor: Actor, after: int = 0, scheme: str = "") -> Dispute | None:
    """Hold and return the first dispute after the id `after` that is open to this reader, wrapping at the end."""
    for start in dict.fromkeys((after, 0)):
        candidates = list(waiting(actor, scheme).filter(open_to(actor), pk__gt=start).exclude(pk=after)[:50])
        blind = gate.withheld(actor, [each.item for each in candidates])
        for each in candidates:
            if each.item_id not in blind and not hold(actor, each):
                return each
    return None


def decisions(actor: Actor) -> QuerySet[Answer]:
    """Every decision, replaced ones too. The filter `request=None` lets an index find them."""
    decided = Answer.objects.filter(request=None, purpose=Purpose.REVIEW, member__project=actor.project)
    of_case = Answer.objects.filter(item=OuterRef("item"), scheme=OuterRef("scheme"))
    latest = Subquery(of_case.order_by("-id").values("id")[:1])
    return decided.annotate(latest=latest).select_related("item", "member", "scheme")


def flags(actor: Actor) -> QuerySet[Flag]:
    return actor.project.flags.filter(resolved_at=None).select_related("item", "member")


def skips(actor: Actor) -> QuerySet[Request]:
    return actor.project.requests.filter(status=Request.Status.SKIPPED, item__withdrawal=None).select_related(
        "item", "member"
    )


def revealed(actor: Actor, rows: Sequence[Row]) -> list[Row]:
    """The rows that this reader may see. A comment or a reason can give an answer away, as a decision does."""
    shown = gate.reveal(actor, [row.item for row in rows], CHANNEL, machine=False)
    return [row for row in rows if row.item_id in shown]


def name_of(actor: Actor, member: Member | None) -> str:
    return member.name if member and not Review.of(actor.project).hide_names else "An annotator"


def hide_names(actor: Actor, hide: bool) -> None:
    if Review(hide_names=hide).save(actor.project):
        actor.log("review.names", f"{'Hid' if hide else 'Showed'} annotators' names in review.")


def resolve_flag(actor: Actor, flag_id: int) -> None:
    queue.require_open(actor.project)
    flag = get_object_or_404(actor.project.flags, pk=flag_id)
    flags(actor).filter(pk=flag.pk).update(resolved_at=timezone.now())
