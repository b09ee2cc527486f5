"""Discussing the items on which a round's people differ. All of it passes the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext

from annotation import gate, queue, round_tasks, turns
from annotation.models import Visibility
from annotation.options import Review
from annotation.round_models import Round
from annotation.rounds import reading, reports
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.models import Item, Role, Scheme

CHANNEL = "discussion"
MOST_COMMENTS = 200  # on one item


@dataclass(frozen=True)
class Remark:
    name: str
    text: str
    created_at: datetime


@dataclass(frozen=True)
class Thread:
    item: Item
    answers: list[tuple[Scheme, list[dict[str, Any]]]]
    comments: list[Remark]


def rounds_for(actor: Actor) -> QuerySet[Round]:
    """The rounds that this reader may discuss: a reviewer all, and an annotator their own where that is allowed."""
    rounds = actor.project.rounds.all()
    return rounds if actor.can(Role.REVIEWER) else rounds.filter(people=actor.person, discussed=True)


def left_to_do(actor: Actor, round_: Round) -> int:
    return (
        round_tasks.waiting(round_, actor.schemes).filter(member=actor.member).count() if actor.member else 0
    )


def _require_finished(actor: Actor, round_: Round) -> None:
    if left_to_do(actor, round_):
        raise Conflict(
            gettext("Finish your own items in round %(number)s first, so that your answers stay your own.")
            % {"number": round_.number}
        )


def _items(actor: Actor, round_: Round) -> QuerySet[Item]:
    """The round's items that nobody has still to label, and for an annotator only those that they answered."""
    own = round_tasks.live(round_)
    if not actor.can(Role.REVIEWER):
        own = own.filter(member=actor.person, request__status="done")
    unfinished = round_tasks.waiting(round_, actor.schemes).values("item")
    return actor.project.items_among(own.values("item")).exclude(pk__in=unfinished)


def disputed(actor: Actor, round_: Round) -> list[int] | None:
    """The ids of the disputed items that this reader may see, the worst first. None while they are worked out.

    To somebody in the round, an item's absence says that the others gave their own answer, so all of theirs count
    as seen.
    """
    _require_finished(actor, round_)
    if (found := reports.RoundReport(round_).latest().part("disputed")) is None:
        return None
    items, allowed = list(_items(actor, round_).defer("fields")), set[int]()
    own = (
        set(round_.tasks.filter(member=actor.member).values_list("item", flat=True))
        if actor.member
        else set()
    )
    for some in raw_sql.batched(items):
        allowed |= {item.pk for item in some} - gate.withheld(actor, some)
        gate.reveal(actor, [item for item in some if item.pk in own], CHANNEL, machine=False)
    return [item for item in found if item in allowed]


def listed(actor: Actor, round_: Round, ids: Sequence[int]) -> list[dict[str, Any]]:
    """One page of the disputed items, each with its number of comments."""
    items = Item.objects.in_bulk(ids)
    shown = gate.reveal(actor, items.values(), CHANNEL, machine=False)
    comments = dict(round_.comments.filter(item__in=shown).values_list("item").annotate(Count("id")))
    return [{"item": items[pk], "comments": comments.get(pk, 0)} for pk in ids if pk in shown]


def thread(actor: Actor, round_: Round, **which: Any) -> Thread:
    """One item, named by its `position` or its `external_id`, with everyone's answers and the comments."""
    _require_finished(actor, round_)
    item = get_object_or_404(_items(actor, round_), **which)
    if not gate.reveal(actor, [item], CHANNEL, machine=False):
        raise Conflict(gettext("This item is being labelled blind. It can be discussed after that."))
    names, given = (
        dict(actor.project.members.values_list("pk", "name")),
        reading.answers_of(round_, [item.pk]),
    )
    hidden = Review.of(actor.project).hide_names

    def name_of(member: int) -> str:
        return (
            "You"
            if actor.member and member == actor.member.pk
            else "A colleague"
            if hidden
            else names[member]
        )

    def opinions(scheme: Scheme) -> list[dict[str, Any]]:
        # Ordered by answer, since the order of arrival would tell who is who.
        rows = sorted(
            given.get((item.pk, scheme.pk), ()), key=lambda row: (repr(row.stored), name_of(row.member))
        )
        return [
            {
                "name": name_of(row.member),
                "value": scheme.question.read(row.stored),
                "note": row.note,
                "blind": row.visibility == Visibility.BLIND,
            }
            for row in rows
        ]

    comments = round_.comments.filter(item=item).order_by("id")
    return Thread(
        item,
        [(scheme, opinions(scheme)) for scheme in round_tasks.asked(round_, actor.schemes)],
        [Remark(name_of(each.member_id), each.text, each.created_at) for each in comments],
    )


@transaction.atomic
def comment(actor: Actor, round_: Round, text: str, **which: Any) -> None:
    queue.require_open(actor.project)
    turns.lock_state(actor.person)
    found = thread(actor, round_, **which)
    if not (text := text.strip()):
        raise Invalid(gettext("A comment needs some text."))
    if len(found.comments) >= MOST_COMMENTS:
        raise Conflict(
            gettext("An item can have at most %(most)s comments in a round.") % {"most": MOST_COMMENTS}
        )
    round_.comments.create(item=found.item, member=actor.person, text=text)
