"""Ordinary assignment: the `PendingItem` rows that say which items still need people, and in what order.

A label counts here under any meaning, so an edit of the codebook does not send the whole corpus round again.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from annotation import routing, signals, turns
from annotation.models import IN_A_ROUND, MemberState, PendingItem, Purpose, Request
from annotation.options import Assignment
from projects import raw_sql
from projects.digests import digest
from projects.jobs import Run, job
from projects.models import Item, Project, Scheme
from projects.models.corpus import SHUFFLE_BITS

CHUNK = 5000
CHUNKS_IN_A_REQUEST = 3
UNLIMITED = 10**9
STEP = 2**SHUFFLE_BITS  # in least-annotated order, each label moves an item behind all that have fewer
RANKS = {"fixed": "position", "random": "shuffle", "least_annotated": "shuffle"}
HOLD_NO_PLACE = (Purpose.GOLD, *IN_A_ROUND)  # while they are on a screen
COUNT_THEIR_OWN = (Purpose.ASSIGNED, *HOLD_NO_PLACE)  # any other request is made without taking a place
# Conditions on a pending item.
ANY = "TRUE"
PROMISED = "item_id = %(promised)s"
UNPROMISED = f"places > {turns.promises('pending.item_id')}"
LABELLED = """item_id IN (SELECT item_id FROM annotation_request
    WHERE member_id = %(member)s AND status = 'done' AND purpose <> 'pilot')"""
_COLUMNS = ("item_id", "project_id", "position", "rank", "places")


class Place(NamedTuple):
    item_id: int
    schemes: list[int] | None  # as `Request.schemes`


class Filled(NamedTuple):
    """How far the pending items are built: for positions below `upto`, under the settings that `rule` encodes."""

    rule: str
    upto: int
    round: int

    @property
    def basis(self) -> str:
        return f"{self.round}:{self.upto}"


def _filled(project: Project) -> Filled:
    options = Assignment.of(project)
    rule = f"{options.order}:{options.labels_per_item}:{options.overlap_share}{routing.basis(project)}"
    if project.queue_rule == rule:
        return Filled(rule, project.queue_upto, project.queue_round)
    return Filled(rule, 0, project.queue_round + 1)


def behind(project: Project) -> bool:
    """Whether some of the corpus has no up-to-date pending items yet."""
    return Assignment.of(project).order != "engine" and _filled(project).upto < project.item_count


@transaction.atomic
def reset(project: Project) -> None:
    """Have the pending items rebuilt from every item's labels, as after importing answers."""
    project.lock()
    project.store(queue_rule="", queue_upto=0, queue_round=project.queue_round + 1)
    refill.ensure_queued(project)


@job("Prepare the queue", routine=True)
def refill(run: Run) -> None:
    while behind(run.project):
        with run.step():
            fill_chunk(run.project)
        raw_sql.let_others_write()


def fill_chunk(project: Project) -> None:
    """Rebuild the pending items for the next `CHUNK` positions. Call it inside a transaction."""
    project.lock()
    if not behind(project):
        return
    options, filled = Assignment.of(project), _filled(project)
    stretch = [project.pk, filled.upto, min(filled.upto + CHUNK, project.item_count)]
    items = "FROM projects_item item WHERE project_id = %s AND position >= %s AND position < %s"
    raw_sql.execute(f"DELETE FROM annotation_pendingitem WHERE item_id IN (SELECT id {items})", stretch)
    fresh = f"{_unasked_columns(options)} {items} AND withdrawal_id IS NULL"
    asked = "EXISTS (SELECT 1 FROM annotation_request WHERE item_id = item.id)"
    raw_sql.execute(
        f"INSERT INTO annotation_pendingitem ({', '.join(_COLUMNS)}) {fresh} AND NOT {asked}", stretch
    )
    if begun := raw_sql.fetch(f"{fresh} AND {asked}", stretch):
        raw_sql.insert_rows(PendingItem, (*_COLUMNS, "schemes"), list(_remaining(project, begun, stretch)))
    signals.handing_out.send(Request, project=project, stop=stretch[2])
    routing.apply(project, *stretch[1:])
    project.store(queue_rule=filled.rule, queue_upto=stretch[2], queue_round=filled.round)


def _unasked_columns(options: Assignment) -> str:
    """SQL that selects the `_COLUMNS` of an item about which nobody has been asked."""
    wanted = f"""CASE WHEN shuffle %% 10000 < {round(options.overlap_share * 10000)}
        THEN {options.labels_per_item or UNLIMITED} ELSE 1 END"""
    return f"SELECT id, project_id, position, {RANKS[options.order]}, {wanted}"


def recount(project: Project, item: Item) -> None:
    """Count an item's places again, after an answer that a contract, a judge or a stream asked for."""
    options, own = Assignment.of(project), "annotation_pendingitem WHERE item_id = %s"
    if options.order == "engine" or not raw_sql.fetch(f"SELECT 1 FROM {own}{raw_sql.locking()}", [item.pk]):
        return
    unasked = raw_sql.fetch(f"{_unasked_columns(options)} FROM projects_item WHERE id = %s", [item.pk])
    left = next(_remaining(project, unasked, [project.pk, item.position, item.position + 1]), None)
    if left is None:
        raw_sql.execute(f"DELETE FROM {own}", [item.pk])
    else:
        *_, places, schemes = left
        raw_sql.execute(
            "UPDATE annotation_pendingitem SET places = %s, schemes = %s WHERE item_id = %s",
            [places, schemes, item.pk],
        )


def _remaining(
    project: Project, begun: list[tuple[Any, ...]], stretch: list[int]
) -> Iterator[tuple[Any, ...]]:
    """The pending rows of items that people have been asked about, less the places that they took."""
    scheme_ids = list(project.schemes.values_list("pk", flat=True))
    taken, step = _taken(scheme_ids, stretch), _step(project)
    for item_id, project_id, position, rank, wanted in begun:
        counts = {scheme_id: taken[item_id][scheme_id] for scheme_id in scheme_ids}
        fewest = min(counts.values(), default=0)
        if wanted > fewest:
            needs = {scheme_id: wanted - count for scheme_id, count in counts.items()}
            places, schemes = _places_and_schemes(needs, wanted - fewest)
            yield item_id, project_id, position, rank + fewest * step, places, schemes


def _taken(scheme_ids: list[int], stretch: list[int]) -> dict[int, Counter[int]]:
    """By item and scheme, how many people have had their turn without skipping, or are being asked."""
    within = """JOIN projects_item item ON item.id = item_id
    WHERE item.project_id = %s AND position >= %s AND position < %s"""
    taken: dict[int, Counter[int]] = defaultdict(Counter)
    for item_id, scheme_id, people in raw_sql.fetch(
        f"""SELECT item_id, scheme_id, COUNT(*) FROM (
            SELECT item_id, scheme_id, member_id FROM annotation_answer {within}
                AND "current" AND purpose NOT IN ('gold', 'review')
            UNION SELECT item_id, scheme_id, member_id FROM annotation_nonanswer {within} AND NOT skipped
                AND (SELECT purpose FROM annotation_request WHERE id = request_id) <> 'gold'
        ) turn GROUP BY item_id, scheme_id""",
        stretch * 2,
    ):
        taken[item_id][scheme_id] = people
    project_id, start, stop = stretch
    waiting = Request.objects.filter(
        item__project=project_id,
        item__position__gte=start,
        item__position__lt=stop,
        status=Request.Status.OPEN,
    )
    for item_id, asked in waiting.exclude(purpose__in=HOLD_NO_PLACE).values_list("item", "schemes"):
        taken[item_id].update(scheme_ids if asked is None else asked)
    return taken


def _places_and_schemes(needs: dict[int, int], places: int) -> tuple[int, str | None]:
    """A pending item's `places` and `schemes`, from the number of people that each scheme needs."""
    if places > UNLIMITED // 2 or all(need == places for need in needs.values()):
        return places, None
    return places, json.dumps(list(Counter(needs).elements()))


def _step(project: Project) -> int:
    return STEP if Assignment.of(project).order == "least_annotated" else 0


def take(
    project: Project, state: MemberState, schemes: Sequence[Scheme], routes: Sequence[str], among: str = ANY
) -> Place | None:
    """Use up a place on the first item of these routes that meets `among` and has a question left for this person."""
    if behind(project):
        refill.ensure_queued(project)
    place = _take(project, state, schemes, routes, among)
    for _ in range(CHUNKS_IN_A_REQUEST):  # so that people seldom wait for a worker
        if place is None and among != PROMISED and behind(project):
            fill_chunk(project)
            place = _take(project, state, schemes, routes, among)
    return place


def _take(
    project: Project, state: MemberState, schemes: Sequence[Scheme], routes: Sequence[str], among: str
) -> Place | None:
    filled = _filled(project)
    basis = filled.basis if len(routes) == 1 else f"{filled.basis}:{digest(routes)[:16]}"
    if state.cursor_basis != basis:
        state.cursor, state.cursor_basis = routing.LOWEST_RANK, basis
    where: dict[str, Any] = {
        "project": project.pk,
        "cursor": state.cursor,
        "upto": filled.upto,
        "member": state.pk,
    }
    if among != ANY:
        where |= {"promised": state.promised_item, "now": raw_sql.db_time(timezone.now())}
    if len(routes) == 1:
        return _take_on_route(project, state, schemes, where | {"route": routes[0]}, among)
    # One step of the index for each route, since a condition on several at once would sort all of their items.
    named = {f"route{number}": route for number, route in enumerate(routes)}
    ranks = raw_sql.fetch(
        f"SELECT {', '.join(f'(SELECT rank {_first_of(name)})' for name in named)}", where | named
    )
    ahead = sorted((rank, route) for rank, route in zip(ranks[0], routes, strict=True) if rank is not None)
    for _, route in ahead:
        if place := _take_on_route(project, state, schemes, where | {"route": route}, among):
            state.cursor = ahead[0][0]
            return place
    return None


def _first_of(route: str, among: str = ANY) -> str:
    """SQL, from its FROM on, for a person's first pending item on the route that this parameter names."""
    project = "project_id + 0" if among == LABELLED else "project_id"  # "+ 0": find their few items by id
    return f"""FROM annotation_pendingitem pending
    WHERE {project} = %(project)s AND route = %({route})s AND rank >= %(cursor)s AND position < %(upto)s
    AND {among} AND {turns.has_turn("pending", any_meaning=True)} ORDER BY pending.rank LIMIT 1"""


def _take_on_route(
    project: Project, state: MemberState, schemes: Sequence[Scheme], where: dict[str, Any], among: str
) -> Place | None:
    # The cursor stops at the first pending item even if it is locked or promised, since a place on it may be left.
    first = f"""SELECT item_id, places, schemes, (SELECT rank {_first_of("route")}),
    {turns.any_row("annotation_request WHERE item_id = pending.item_id AND member_id = %(member)s")}
    {_first_of("route", among)}"""
    found = raw_sql.fetch(first + raw_sql.locking(skip=True), where, often=True) or raw_sql.fetch(
        first + raw_sql.locking(), where
    )
    if not found:
        return None
    item_id, places, listed, state.cursor, been_here = found[0]
    had = turns.taken(project.pk, item_id, state.pk, any_meaning=True) if been_here else set()
    return _use(project, item_id, places, listed, schemes, had)


def take_item(project: Project, item_id: int, schemes: Sequence[Scheme]) -> bool:
    """Use up a place on a given item, for somebody who has answered it out of turn. False if it has none."""
    for _ in range(CHUNKS_IN_A_REQUEST):
        if behind(project):
            fill_chunk(project)
    return use_place(project, item_id, schemes, set())


def use_place(project: Project, item_id: int, schemes: Sequence[Scheme], had: set[int]) -> bool:
    """Use up one of the item's places for each scheme that is not in `had`. False if it has none."""
    found = raw_sql.fetch(
        f"SELECT places, schemes FROM annotation_pendingitem WHERE item_id = %s{raw_sql.locking()}", [item_id]
    )
    for places, listed in found:
        _use(project, item_id, places, listed, schemes, had)
    return bool(found)


def _use(
    project: Project, item_id: int, places: int, listed: str | None, schemes: Sequence[Scheme], had: set[int]
) -> Place:
    """Take one place from a pending item, for the schemes that need one and are not in `had`."""
    counted = Counter(json.loads(listed)) if listed else None
    needs = {each.pk: counted[each.pk] if counted else places for each in schemes}
    asked = turns.with_conditions(schemes, {pk for pk, need in needs.items() if need and pk not in had})
    for scheme in asked:
        needs[scheme.pk] -= scheme.pk not in had
    if (left := max(needs.values())) <= 0:
        raw_sql.execute("DELETE FROM annotation_pendingitem WHERE item_id = %s", [item_id], often=True)
    else:
        raw_sql.execute(
            "UPDATE annotation_pendingitem SET places = %s, schemes = %s, rank = rank + %s WHERE item_id = %s",
            [*_places_and_schemes(needs, left), _step(project) * (places - left), item_id],
        )
    return Place(item_id, None if len(asked) == len(schemes) else turns.ids(asked))


def prepare_queue(project: Project, **_: Any) -> None:
    if behind(project):
        refill.ensure_queued(project)
