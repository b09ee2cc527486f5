"""Asking people about particular items, as contracts do."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation import seats
from annotation.models import Answer, Exposure, Purpose, Request, Seat
from projects import bulk
from projects.models import Item, Project, Role

# A look waits for its whole sample, so evidence comes first. Verifying can always be done later.
PRIORITY: dict[str, int] = {
    Purpose.CERTIFY: 1,
    Purpose.CALIBRATE: 2,
    Purpose.AUDIT: 3,
    Purpose.ASSIGNED: 4,
    Purpose.VERIFY: 5,
}
_COLUMNS = (
    *("item_id", "inclusion_probability", "machine", "project_id", "purpose", "priority"),
    *("blind", "status", "reason", "free_at", "created_at"),
)


def ask(
    project: Project,
    purpose: Purpose,
    item_ids: Sequence[int],
    *,
    blind: bool = True,
    probabilities: Sequence[float] | None = None,
    machine: Mapping[int, Mapping[int, Any]] | None = None,
) -> None:
    """Open a request for each entry, to be served in this order. An id given twice goes to two people.

    `machine` maps an item's id to {scheme id: stored value}, which a request that is not blind shows.
    """
    now = bulk.db_time(timezone.now())
    shared = (project.pk, purpose.value, PRIORITY[purpose], blind, Request.Status.OPEN.value, "", now, now)
    chances = [None] * len(item_ids) if probabilities is None else map(float, probabilities)
    offers = {item_id: json.dumps(offer) for item_id, offer in (machine or {}).items()}
    rows = (
        (int(item), chance, offers.get(item), *shared) for item, chance in zip(item_ids, chances, strict=True)
    )
    bulk.insert_rows(Request, _COLUMNS, rows)


def cancel(requests: QuerySet[Request], reason: str) -> int:
    """Withdraw those that are open and on nobody's screen."""
    now = timezone.now()
    waiting = requests.filter(status=Request.Status.OPEN, free_at__lte=now)
    return waiting.update(status=Request.Status.CANCELLED, member=None, reason=reason, closed_at=now)


def team(project: Project) -> list[Seat]:
    """Those who can be expected to label: annotators, and others who have asked for work. Else every member."""
    present = project.members.filter(active=True, user__is_active=True).select_related("seat")
    members = list(present.filter(Q(role=Role.ANNOTATOR) | Q(seat__started=True))) or list(present)
    return [seats.of(member) for member in members]


def closed_to(seat: Seat) -> Q:
    """Items that this person can no longer label blind: they have had them, or `seats.seen` holds."""
    had = Request.objects.filter(item=OuterRef("pk"), member=seat.pk).exclude(status=Request.Status.OPEN)
    exposed = Exposure.objects.filter(item=OuterRef("pk"), member=seat.pk)
    closed = Q(position__lt=seat.seen_items) | Q(Exists(exposed)) | Q(Exists(had))
    if seat.seen_answers:
        closed |= Q(Exists(Answer.objects.filter(item=OuterRef("pk"), id__lte=seat.seen_answers)))
    return closed


def out_of_reach(project: Project, items: QuerySet[Item]) -> QuerySet[Item]:
    """Those of `items` that nobody on the team can still label blind. None while there is no team."""
    people = team(project)
    if not people:
        return items.none()
    if not all(seat.seen_items or seat.seen_answers for seat in people):
        # Then only an item that somebody has been handed or shown can qualify, and those are few.
        handed = project.requests.exclude(member=None).values("item")
        items = items.filter(pk__in=handed.union(project.exposures.exclude(item=None).values("item")))
    for seat in people:
        items = items.filter(closed_to(seat))
    return items
