"""The ledger: requests for labels on particular items, as contracts make them, and who can still answer them."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation import signals, turns
from annotation.models import MemberState, Purpose, Request
from projects import raw_sql
from projects.models import Item, Member, Project, Role, Scheme

# The lowest is served first. A test waits for its whole sample, whereas verifying can always be done later.
# The engine finds its requests by priority, so no other purpose may share one with them.
PRIORITY: dict[str, int] = {
    Purpose.CERTIFY: 1,
    Purpose.CALIBRATE: 2,
    Purpose.AUDIT: 3,
    Purpose.STREAM: 4,
    Purpose.REFERENCE: 4,
    Purpose.ASSIGNED: 5,
    Purpose.VERIFY: 6,
    Purpose.CONTROL: 6,
}
# Hooks that say whether more people are about to join, as while a crowd's link has places.
NEWCOMERS_EXPECTED: list[Callable[[Project], bool]] = []
_COLUMNS = (
    *("item_id", "inclusion_probability", "machine", "schemes", "project_id", "purpose", "priority"),
    *("blind", "status", "reason", "free_at", "created_at"),
)


def requests_for(project: Project, purposes: tuple[Purpose, ...], *statuses: str) -> QuerySet[Request]:
    """The requests with these purposes, or any of the same priority. The queue's index holds that."""
    priorities = sorted({PRIORITY[purpose] for purpose in purposes})
    return project.requests.filter(status__in=statuses, priority__in=priorities)


def waiting_in_unsealed_samples(project: Project) -> QuerySet[Request]:
    return requests_for(project, (Purpose.REFERENCE, Purpose.STREAM), Request.Status.OPEN)


def ask(
    project: Project,
    purpose: Purpose,
    item_ids: Sequence[int],
    *,
    schemes: Mapping[int, Sequence[int]] | None = None,
    blind: bool = True,
    probabilities: Sequence[float] | None = None,
    machine: Mapping[int, Mapping[int, Any]] | None = None,
    not_before: datetime | None = None,
) -> None:
    """Open a request for each entry, to be served in this order. An id given twice goes to two people.

    `schemes` maps an item's id to the ids of the schemes to ask, and an item that it lacks is asked all of them.
    Those that their display logic depends on are asked too.
    `machine` maps an item's id to {scheme id: stored value}, which a request that is not blind shows.
    """
    signals.handing_out.send(Request, project=project, stop=project.item_count)
    now = raw_sql.db_time(timezone.now())
    free = raw_sql.db_time(not_before) if not_before else now
    shared = (project.pk, purpose.value, PRIORITY[purpose], blind, Request.Status.OPEN.value, "", free, now)
    chances = [None] * len(item_ids) if probabilities is None else map(float, probabilities)
    offers = {item_id: json.dumps(offer) for item_id, offer in (machine or {}).items()}
    asked = _asked(project, schemes) if schemes else {}
    rows = (
        (int(item), chance, offers.get(item), asked.get(item), *shared)
        for item, chance in zip(item_ids, chances, strict=True)
    )
    raw_sql.insert_rows(Request, _COLUMNS, rows)


def _asked(project: Project, wanted: Mapping[int, Sequence[int]]) -> dict[int, str]:
    """Each item's `Request.schemes`, as JSON."""
    schemes = list(project.schemes.all())
    lists = {}
    for choice in set(map(frozenset, wanted.values())):
        if not choice or not choice <= set(turns.ids(schemes)):
            raise ValueError(f"A request needs some of the project's schemes, not {sorted(choice)}.")
        lists[choice] = json.dumps(turns.ids(turns.with_conditions(schemes, choice)))
    return {item: lists[frozenset(choice)] for item, choice in wanted.items()}


def cancel(requests: QuerySet[Request], reason: str) -> int:
    """Cancel those of the requests that are open and on nobody's screen."""
    now = timezone.now()
    waiting = requests.filter(Q(free_at__lte=now) | Q(member=None), status=Request.Status.OPEN)
    return waiting.update(status=Request.Status.CANCELLED, member=None, reason=reason, closed_at=now)


def team(project: Project) -> list[MemberState]:
    return [turns.state_of(member) for member in _team(project).select_related("queue_state")]


def on_team(member: Member) -> bool:
    return _team(member.project).filter(pk=member.pk).exists()


def present(project: Project) -> QuerySet[Member]:
    """The members who can label: they can sign in, and their part has not ended at a step."""
    members = project.members.filter(active=True, user__is_active=True)
    return members.filter(Q(participant=None) | Q(participant__ending=""))


def _team(project: Project) -> QuerySet[Member]:
    """The members who are expected to label: annotators, and others who have asked for work. Else every member."""
    working = present(project).filter(Q(role=Role.ANNOTATOR) | Q(queue_state__started=True))
    return working if working.exists() else present(project)


def out_of_reach(project: Project, items: QuerySet[Item], scheme: Scheme | None = None) -> QuerySet[Item]:
    """Those of `items` that nobody on the team can still label blind for the scheme, under its present meaning.

    With no scheme, those on which nobody can label any. The result is empty while there is no team, or
    while newcomers are expected.
    """
    people = _team(project).annotate(seen_items=Coalesce("queue_state__seen_items", 0))
    least_exposed = people.order_by("seen_items", "queue_state__answered").first()
    if least_exposed is None or any(expected(project) for expected in NEWCOMERS_EXPECTED):
        return items.none()
    # Only an item that is closed to this one person can be closed to all, so no other is looked at.
    candidates = f"""SELECT item_id FROM annotation_request WHERE member_id = {least_exposed.pk}
        UNION SELECT item_id FROM annotation_exposure WHERE member_id = {least_exposed.pk}"""
    members, params = people.values("id", "seen_items").query.sql_with_params()
    person = {"member": "person.id", "seen_items": "person.seen_items"}
    which = f"scheme.id = {scheme.pk}" if scheme else f"scheme.project_id = {project.pk}"
    free = f"""SELECT 1 FROM ({members}) person WHERE NOT {turns.seen("candidate.item_id") % person}
        AND EXISTS (SELECT 1 FROM projects_scheme scheme WHERE {which}
            AND NOT {turns.had("candidate.item_id", "person.id")})"""
    # MATERIALIZED, or PostgreSQL, which has no statistics on a new draw, works this out again for each of `items`.
    closed = f"""WITH closed AS MATERIALIZED (
        SELECT item_id FROM ({candidates}) candidate WHERE ({free} LIMIT 1) IS NULL) SELECT item_id FROM closed"""
    seen_by_all = Q(position__lt=least_exposed.seen_items) if least_exposed.seen_items else Q()
    return items.filter(seen_by_all | Q(pk__in=RawSQL(closed, params)))
