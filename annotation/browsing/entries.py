"""What a manager is told about items. Every answer passes the gate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db import transaction

from annotation import gate, ledger, queue
from annotation.models import Answer, Flag, Purpose, Request
from annotation.models.quality import Gold
from projects.access import Actor
from projects.models import Item, Scheme
from projects.words import count

ORDINARY = (Purpose.ASSIGNED, Purpose.GOLD, Purpose.IMPORTED)  # not chosen by a model's answer


@dataclass
class Entry:
    item: Item
    labels: int = 0  # how many people have labelled it
    decided: bool = False
    flagged: bool = False
    gold: bool = False
    withheld: bool = False
    answers: list[Answer] = field(default_factory=list)

    def by_scheme(self) -> dict[Scheme, list[Answer]]:
        found = defaultdict(list)
        for answer in self.answers:
            found[answer.scheme].append(answer)
        return dict(found)


def entries(actor: Actor, items: Sequence[Item], *, answers: bool, history: bool = False) -> list[Entry]:
    """With `answers`, the reader is shown them where they may be, which is recorded."""
    ids, schemes = [item.pk for item in items], {scheme.pk: scheme for scheme in actor.schemes}
    given = defaultdict(list)
    stored = Answer.objects.filter(item__in=ids).select_related("member")
    for answer in sorted(stored, key=lambda answer: answer.pk):
        if answer.scheme_id in schemes and (history or (answer.current and answer.purpose != Purpose.GOLD)):
            answer.scheme = schemes[answer.scheme_id]
            given[answer.item_id].append(answer)
    answered = [item for item in items if given[item.pk]] if answers else []
    shown = gate.reveal(actor, answered, "item list", machine=False) if answered else set()
    flagged = set(Flag.objects.filter(item__in=ids, resolved_at=None).values_list("item", flat=True))
    gold = set(Gold.objects.filter(item__in=ids).values_list("item", flat=True))
    return [
        Entry(
            item,
            labels=len(
                {
                    each.member_id
                    for each in given[item.pk]
                    if each.purpose not in (Purpose.GOLD, Purpose.REVIEW)
                }
            ),
            decided=any(each.purpose == Purpose.REVIEW for each in given[item.pk]),
            flagged=item.pk in flagged,
            gold=item.pk in gold,
            withheld=answers and bool(given[item.pk]) and item.pk not in shown,
            answers=given[item.pk] if item.pk in shown else [],
        )
        for item in items
    ]


def tellable(actor: Actor, requests: Sequence[Request]) -> list[Request]:
    """Those of the requests whose purpose this reader may know."""
    ordinary = {each.pk for each in requests if each.purpose in ORDINARY}
    telling = [
        each
        for each in requests
        if each.pk not in ordinary and not (actor.member and each.status == Request.Status.OPEN)
    ]
    shown = gate.reveal(actor, [each.item for each in telling], "request ledger") if telling else set()
    allowed = ordinary | {each.pk for each in telling if each.item_id in shown}
    return [each for each in requests if each.pk in allowed]


@transaction.atomic
def ask_again(actor: Actor, items: Sequence[Item]) -> None:
    """Ask for one more label on each, ahead of ordinary work, from someone who has not had the item."""
    queue.require_open(actor.project)
    ledger.ask(actor.project, Purpose.ASSIGNED, [item.pk for item in items], blind=False)
    actor.log("items.requested", f"Asked for {count(len(items), 'more label')}.")
