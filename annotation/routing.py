"""Routing: who may be handed which item. Each item has one route, and each person a few that are open to them.

A route is a paused subset, else a subset that is sent to named people, else the item's value in the routing
column, else `ANYONE`. Routing never touches a draw: a sampled item whose route is open to nobody stays in its
sample and waits, and `stranded` says so.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, TypedDict

from django.db import connection
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from annotation import ledger, suggestions, turns
from annotation.models import MemberState, PendingItem, Purpose
from annotation.options import Assignment
from projects import raw_sql
from projects.access import Actor
from projects.digests import digest
from projects.models import Member, Project, Role
from projects.models.corpus import SHUFFLE_BITS
from projects.pages import Notice
from projects.words import count

ANYONE = ""
LONGEST_VALUE = 100
MOST_VALUES = 50  # of one person's attribute
LOWEST_RANK = -(2**62)
RANKS_A_SUBSET = 2**56  # room for the labels that move an item back in least-annotated order
SAMPLES = (
    *(Purpose.CALIBRATE, Purpose.CERTIFY, Purpose.AUDIT),
    *(Purpose.REFERENCE, Purpose.STREAM, Purpose.CONTROL),
)
MOST_NOTICES = 3


class SubsetRule(TypedDict):
    """A subset that is acted on, as `Project.subset_rules` holds it so that the path of a label reads no table."""

    name: str
    listing: int
    first: bool
    paused: bool
    people: list[int]
    sorted: bool
    revealing: bool
    tested: list[str]  # the columns that its filters read


def rules_of(project: Project) -> list[SubsetRule]:
    return project.subset_rules or []


def is_on(project: Project) -> bool:
    return bool(project.subset_rules or Assignment.of(project).route_column)


def basis(project: Project) -> str:
    """A digest of all that the pending items' routes and ranks rest on. Empty without routing."""
    if not is_on(project):
        return ""
    rules = [[each["listing"], each["first"], _route(each)] for each in rules_of(project)]
    return ":" + digest([Assignment.of(project).route_column, rules])[:16]


def _route(rule: SubsetRule) -> str:
    if rule["paused"]:
        return f"paused:{rule['listing']}"
    return f"sent:{rule['listing']}" if rule["people"] else ANYONE


def values_of(member: Member, attribute: str) -> list[str]:
    """A person's values of an attribute, such as "Arabic, English". Only A to Z are folded, as both databases can."""
    value = member.attributes.get(attribute, "")
    parts = (part.strip().encode().lower().decode()[:LONGEST_VALUE] for part in str(value).split(","))
    return list(dict.fromkeys(filter(None, parts)))[:MOST_VALUES]


def open_to(project: Project, member: Member) -> list[str]:
    """The routes whose items this person may be handed."""
    routes, options = [ANYONE], Assignment.of(project)
    routes += (
        _route(each) for each in rules_of(project) if member.pk in each["people"] and not each["paused"]
    )
    if options.route_column:
        routes += (f"value:{value}" for value in values_of(member, options.matched_attribute))
    return routes


def listed_in(rule: SubsetRule, item: str, column: str = "1") -> str:
    """SQL for a column of the item's row in a subset, or NULL. Unlike EXISTS, it is never planned as a scan."""
    row = f"annotation_listingrow row_ WHERE row_.item_id = {item} AND row_.listing_id = {rule['listing']:d}"
    return f"(SELECT {column} FROM {row})"


def _route_sql(project: Project, item: str) -> str:
    """SQL for the route of the item with this id. Its parameter comes from `_params`."""
    rules = sorted(filter(_route, rules_of(project)), key=lambda rule: not rule["paused"])
    choices = [listed_in(rule, item, f"'{_route(rule)}'") for rule in rules]
    if Assignment.of(project).route_column:
        choices.append(f"(SELECT {_column_route()} FROM projects_item routed WHERE routed.id = {item})")
    return f"COALESCE({', '.join(choices)}, '')" if choices else "CAST('' AS text)"


def _column_route() -> str:
    return f"'value:' || NULLIF(SUBSTR({_value_sql()}, 1, {LONGEST_VALUE}), '')"


def by_column(project: Project, item_ids: Sequence[int]) -> dict[int, str]:
    """The routes that the routing column alone gives these items. Those that it leaves to anyone are absent."""
    found: dict[int, str] = {}
    for some in raw_sql.batched(item_ids if Assignment.of(project).route_column else ()):
        rows = f"SELECT id, {_column_route()} FROM projects_item routed WHERE id IN ({_listed(some)})"
        found |= {pk: route for pk, route in raw_sql.fetch(rows, _params(project)) if route}
    return found


def _value_sql() -> str:
    if connection.vendor == "postgresql":
        return """LOWER(TRIM(routed.fields ->> CAST(%(route_column)s AS text)) COLLATE "C")"""
    # A JSON path cannot spell every key.
    return """(SELECT LOWER(TRIM(CASE WHEN type IN ('true', 'false') THEN type ELSE value END))
    FROM json_each(routed.fields) WHERE key = %(route_column)s)"""


def _params(project: Project) -> dict[str, Any]:
    return {"route_column": Assignment.of(project).route_column}


def allows(project: Project, member: Member, item: str) -> tuple[str, dict[str, Any]]:
    """SQL for whether the person may be asked for the item with this id, and its parameters."""
    if not is_on(project):
        return "TRUE", {}
    if _ruled_out_by(project, member):
        return "FALSE", {}  # samples and gold questions must be answered blind
    named = {f"route{number}": route for number, route in enumerate(open_to(project, member))}
    names = ", ".join(f"%({name})s" for name in named)
    return f"{_route_sql(project, item)} IN ({names})", named | _params(project)


def apply(project: Project, start: int, stop: int) -> None:
    """Give the new pending items at these positions their routes, and move those to be labelled first ahead."""
    if not is_on(project):
        return
    item, ranks = "annotation_pendingitem.item_id", []
    for number, rule in enumerate(each for each in rules_of(project) if each["first"]):
        # A sorted subset's own order takes the place of the project's, which is in the rank's low bits.
        rank = f"rank - rank %% {2**SHUFFLE_BITS} + place" if rule["sorted"] else "rank"
        ranks.append(listed_in(rule, item, f"{rank} + {LOWEST_RANK + number * RANKS_A_SUBSET}"))
    raw_sql.execute(
        f"""UPDATE annotation_pendingitem SET route = {_route_sql(project, item)},
        rank = COALESCE({", ".join(ranks) or "NULL"}, rank) WHERE item_id IN (SELECT id FROM projects_item
        WHERE project_id = %(project)s AND position >= %(start)s AND position < %(stop)s)""",
        _params(project) | {"project": project.pk, "start": start, "stop": stop},
    )


def _ruled_out_by(project: Project, member: Member) -> SubsetRule | None:
    """A subset, chosen by a model's answers, that is kept from this manager.

    Any item that they get is outside it, and so they know what the model did not say.
    """
    if member.role != Role.MANAGER:
        return None
    mine = open_to(project, member)
    kept = [each for each in rules_of(project) if each["tested"] and _route(each) not in mine]
    answers = suggestions.answer_columns(project) if kept else set()
    return next((each for each in kept if answers.intersection(each["tested"])), None)


def gives_away(actor: Actor, item_id: int) -> bool:
    """Whether being handed the item tells this person an answer: managers can read how a subset was chosen."""
    if not actor.can(Role.MANAGER):
        return False
    if _ruled_out_by(actor.project, actor.person):
        return True
    rules = (each for each in rules_of(actor.project) if each["revealing"])
    telling = [listed_in(each, "%(item)s") for each in rules if each["first"] or each["people"]]
    return bool(telling) and any(raw_sql.fetch(f"SELECT {', '.join(telling)}", {"item": item_id})[0])


@dataclass(frozen=True)
class Stranded:
    """Sampled items that nobody may be handed, all for one reason."""

    items: int
    reason: str

    @property
    def sentence(self) -> str:
        stay = "It stays in its sample" if self.items == 1 else "They stay in their sample"
        return f"Nobody may take {count(self.items, 'sampled item')}: {self.reason}. {stay}, which waits."


def team_routes(project: Project) -> list[str]:
    """The routes that are open to somebody on the team. Empty without routing."""
    if not is_on(project):
        return []
    return sorted(
        {ANYONE, *(route for state in ledger.team(project) for route in open_to(project, state.member))}
    )


def closed(project: Project, item_ids: Iterable[int]) -> set[int]:
    """Those of the items whose route is open to nobody on the team."""
    found, routes = set[int](), set(team_routes(project))
    for some in raw_sql.batched(item_ids if routes else ()):
        rows = f"SELECT id, {_route_sql(project, 'item.id')} FROM projects_item item WHERE id IN ({_listed(some)})"
        found |= {pk for pk, route in raw_sql.fetch(rows, _params(project)) if route not in routes}
    return found


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(f"{pk:d}" for pk in ids)


def stranded(project: Project, among: set[int] | None = None) -> list[Stranded]:
    """The sampled items that routing keeps from everyone who could label them. It reads only waiting requests."""
    if not is_on(project):
        return []
    waiting = raw_sql.fetch(
        f"""SELECT {_route_sql(project, "request.item_id")}, id, item_id FROM annotation_request request
        WHERE project_id = %(project)s AND status = 'open' AND free_at <= %(now)s
        AND purpose IN ({", ".join(f"'{each}'" for each in SAMPLES)})""",
        _params(project) | {"project": project.pk, "now": raw_sql.db_time(timezone.now())},
    )
    by_route: dict[str, dict[int, int]] = defaultdict(dict)
    for route, request, item in waiting:
        if route != ANYONE and (among is None or item in among):
            by_route[route][request] = item
    team = [(state, open_to(project, state.member)) for state in ledger.team(project)] if by_route else []
    found = []
    for route, requests in by_route.items():
        allowed = [state for state, routes in team if route in routes]
        if items := {requests[pk] for pk in _beyond(allowed, set(requests))}:
            found.append(Stranded(len(items), _reason(project, route, anybody=bool(allowed))))
    return sorted(found, key=lambda each: (-each.items, each.reason))


def _beyond(people: Sequence[MemberState], requests: set[int]) -> set[int]:
    """Those of the requests that none of these people can still answer blind."""
    for state in people:
        for some in list(raw_sql.batched(requests)):
            theirs = raw_sql.fetch(
                f"""SELECT id FROM annotation_request this WHERE id IN ({_listed(some)})
                AND {turns.has_turn("this")} AND NOT {turns.seen("this.item_id")}""",
                turns.seen_params(state),
            )
            requests = requests - {pk for (pk,) in theirs}
    return requests


def _reason(project: Project, route: str, *, anybody: bool) -> str:
    kind, _, value = route.partition(":")
    used_up = "each of them has had it or seen its answers" if anybody else "nobody on the team is among them"
    if kind == "value":
        attribute = Assignment.of(project).matched_attribute
        return f"only people whose {attribute} is “{value}” may, and {used_up}"
    name = next(rule["name"] for rule in rules_of(project) if _route(rule) == route)
    if kind == "paused":
        return f"the subset “{name}” is paused"
    return f"the subset “{name}” goes only to named people, and {used_up}"


def notices(actor: Actor) -> list[Notice]:
    """Notices for managers, on every page, of samples that cannot end."""
    found = stranded(actor.project) if actor.can(Role.MANAGER) else []
    return [
        Notice("warn", each.sentence, reverse("subsets", args=[actor.project.slug]))
        for each in found[:MOST_NOTICES]
    ]


def _waiting_routes(project: Project) -> Iterator[str]:
    """The routes that pending items have, apart from `ANYONE`. Each costs one step of the index."""
    following = (
        "SELECT route FROM annotation_pendingitem WHERE project_id = %s AND route > %s ORDER BY route LIMIT 1"
    )
    route = ANYONE
    while found := raw_sql.fetch(following, [project.pk, route]):
        yield (route := found[0][0])


def waits_for_newcomers(project: Project) -> bool:
    """Whether any pending item is neither paused nor sent to named people."""
    unrouted = PendingItem.objects.filter(project=project, route=ANYONE)
    return unrouted.exists() or any(route.startswith("value:") for route in _waiting_routes(project))


def paused_since(project: Project, member: Member, since: datetime) -> bool:
    """Whether a subset that was paused after this time holds work that the person could otherwise take."""
    if not (rules := [each for each in rules_of(project) if each["paused"]]):
        return False
    recent = set(project.subsets.filter(changed_at__gt=since).values_list("listing", flat=True))
    for rule in (each for each in rules if each["listing"] in recent):
        waiting = f"""SELECT (SELECT 1 FROM annotation_pendingitem this WHERE project_id = %(project)s
            AND route = %(route)s AND {turns.has_turn("this", any_meaning=True)} LIMIT 1),
        (SELECT 1 FROM annotation_request this WHERE project_id = %(project)s AND status = 'open' AND member_id IS NULL
            AND {listed_in(rule, "this.item_id")} = 1 AND {turns.has_turn("this")} LIMIT 1)"""
        if any(
            raw_sql.fetch(waiting, {"project": project.pk, "route": _route(rule), "member": member.pk})[0]
        ):
            return True
    return False


def waiting_values(project: Project) -> list[dict[str, Any]]:
    """The first values of the routing column that pending items have, each with the people who may take them."""
    team = [(state.member.name, open_to(project, state.member)) for state in ledger.team(project)]
    values = (route for route in _waiting_routes(project) if route.startswith("value:"))
    return [
        {"value": route.partition(":")[2], "people": sorted(name for name, own in team if route in own)}
        for route in islice(values, MOST_VALUES)
    ]


def why_no_samples(actor: Actor) -> str:
    if (rule := _ruled_out_by(actor.project, actor.person)) is None:
        return ""
    return gettext(
        "You get no sampled items while the subset “%(name)s” is kept from you. It was chosen by a "
        "model’s answers, so you would know something of those on any other item."
    ) % {"name": rule["name"]}


def why_no_work(actor: Actor) -> str:
    """Say so where items wait that routing keeps from this person."""
    project = actor.project
    if not is_on(project) or Assignment.of(project).order == "engine":
        return ""
    mine = open_to(project, actor.person)
    kept = any(route not in mine for route in islice(_waiting_routes(project), len(mine)))
    return gettext("No item is left for you. Others are paused, or kept for other people.") * kept
