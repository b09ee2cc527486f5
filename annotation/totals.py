"""The gate for totals. Counts over a few items give their answers away, so they are treated as those answers."""

from collections import Counter
from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from annotation import gate, ledger, seats
from annotation.models import Request, Seat, Vacancy
from projects.access import Actor
from projects.models import Item, Scheme

FEW = 10
LATEST_ANSWERS = 2000  # nobody takes more than these away from a total in their head
TOO_FEW = (
    "These figures would give away colleagues’ answers to a few items that you may still label. "
    f"They appear once you have labelled those, or once there are {FEW} of them."
)


def open_to(actor: Actor, scheme: Scheme, counted_at: datetime | None, *, shared: bool = False) -> bool:
    """Whether this reader may see totals of the scheme's labels. Records what they can learn from them.

    Pass `shared` where some figures rest only on the items that several people have labelled.
    """
    if actor.member is None or counted_at is None:
        return True
    seat = seats.of(actor.member)
    counted = scheme.answers.labels().filter(created_at__lte=counted_at).order_by("-id")
    labels = Counter(counted.values_list("item", flat=True)[:LATEST_ANSWERS])
    telling = _few_unseen(seat, list(labels))
    if shared and not telling:
        telling = _few_unseen(seat, [item for item, count in labels.items() if count > 1])
    if not telling:
        return True
    if seat.started and _may_come_up(telling):
        return False
    return len(gate.reveal(actor, telling, "totals", machine=False)) == len(telling)


def _few_unseen(seat: Seat, item_ids: list[int]) -> list[Item]:
    """Those that the person could still label blind, unless they are enough to hide each other."""
    unseen = list(Item.objects.filter(pk__in=item_ids, seals=None).exclude(ledger.closed_to(seat))[:FEW])
    return unseen if len(unseen) < FEW else []


def _may_come_up(items: list[Item]) -> bool:
    asked = Request.objects.filter(item=OuterRef("pk"), status=Request.Status.OPEN)
    waiting = Q(Exists(Vacancy.objects.filter(item=OuterRef("pk")))) | Q(Exists(asked))
    return Item.objects.filter(waiting, pk__in=[item.pk for item in items]).exists()
