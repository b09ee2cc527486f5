"""Turns: which schemes a request asks, who has had or seen an item, and the locks that keep the queue exact.

A person has had their turn at an item's scheme once they answered it, left it empty or skipped it. A change of
meaning gives them a new turn. The locks matter on PostgreSQL: on SQLite every transaction already runs alone.
"""

from collections.abc import Collection, Iterable, Sequence

from django.db import connection
from django.db.models import BooleanField, Q
from django.db.models.expressions import RawSQL
from django.http import Http404

from annotation.models import MemberState, Purpose, Request
from projects import raw_sql
from projects.models import Item, Member, Scheme


def any_row(source: str) -> str:
    """SQL like EXISTS, for a query that wants its first row. PostgreSQL would join or hash the whole table for that."""
    return f"((SELECT 1 FROM {source} LIMIT 1) IS NOT NULL)"


def had(item: str, member: str = "%(member)s", *, any_meaning: bool = False) -> str:
    """SQL for whether a person has had their turn at the item, for the row of schemes that is called `scheme`."""
    theirs = f"item_id = {item} AND scheme_id = scheme.id AND member_id + 0 = {member}"  # "+ 0": use the item index
    theirs += "" if any_meaning else " AND meaning = scheme.meaning"
    return f"""(EXISTS (SELECT 1 FROM annotation_answer WHERE {theirs} AND request_id IS NOT NULL)
    OR EXISTS (SELECT 1 FROM annotation_nonanswer WHERE {theirs}))"""


def has_turn(row: str, *, any_meaning: bool = False) -> str:
    """SQL for whether a request or a pending item asks a scheme that the person has not had."""
    return any_row(f"""projects_scheme scheme WHERE scheme.project_id = {row}.project_id
    AND ({row}.schemes IS NULL OR {_lists(row, "scheme.id")})
    AND NOT {had(f"{row}.item_id", any_meaning=any_meaning)}""")


def asks(scheme: Scheme) -> Q:
    """Filters requests to those that ask the scheme."""
    listed = RawSQL(_lists("annotation_request", str(scheme.pk)), (), BooleanField())
    return Q(schemes__isnull=True) | Q(listed)


def _lists(row: str, scheme_id: str) -> str:
    if connection.vendor == "sqlite":
        return f"{scheme_id} IN (SELECT value FROM json_each({row}.schemes))"
    return f"{row}.schemes @> to_jsonb({scheme_id})"


def taken(project_id: int, item_id: int, member_id: int, *, any_meaning: bool = False) -> set[int]:
    """The ids of the schemes at which this person has had their turn on the item."""
    found = raw_sql.fetch(
        f"""SELECT id FROM projects_scheme scheme
        WHERE project_id = %(project)s AND {had("%(item)s", any_meaning=any_meaning)}""",
        {"project": project_id, "item": item_id, "member": member_id},
        often=True,
    )
    return {scheme_id for (scheme_id,) in found}


def with_conditions(schemes: Sequence[Scheme], wanted: Collection[int] | None) -> list[Scheme]:
    """The wanted schemes, and those that their display logic depends on, in the page's order. None wants all."""
    if wanted is None:
        return list(schemes)
    by_name = {scheme.name: scheme for scheme in schemes}
    needed = [scheme for scheme in schemes if scheme.pk in wanted]
    for scheme in needed:
        logic = scheme.question.options.display_logic
        for condition in logic.show_when if logic else ():
            if by_name[condition.scheme] not in needed:
                needed.append(by_name[condition.scheme])
    return [scheme for scheme in schemes if scheme in needed]


def ids(schemes: Iterable[Scheme]) -> list[int]:
    return [scheme.pk for scheme in schemes]


def requested(schemes: Sequence[Scheme], requests: Sequence[Request]) -> list[Scheme]:
    """The schemes that these requests need an answer to."""
    return with_conditions(schemes, {each.pk for each in schemes if any(r.asks(each.pk) for r in requests)})


def critiques(schemes: Sequence[Scheme], requests: Sequence[Request]) -> list[Scheme]:
    """The schemes of free text that a page of a judge's sample asks besides, since they hold people's reasons."""
    if not any(each.purpose == Purpose.REFERENCE for each in requests):
        return []
    asked = requested(schemes, requests)
    texts = [each for each in schemes if each.question.free_text and each not in asked]
    return [each for each in texts if {*with_conditions(schemes, [each.pk])} <= {*asked, *texts}]


def on_page(schemes: Sequence[Scheme], requests: Sequence[Request]) -> list[Scheme]:
    """The schemes that a page of these requests shows."""
    shown = {*requested(schemes, requests), *critiques(schemes, requests)}
    return [each for each in schemes if each in shown]


def note_unanswered(request: Request, meanings: Iterable[tuple[int, str]], *, skipped: bool = False) -> None:
    """Record that the request's holder gave no answer to these schemes, each an id with the meaning served."""
    same = (request.item_id, request.member_id, request.pk, skipped)
    if rows := [(*each, *same) for each in meanings]:
        raw_sql.execute(
            f"""INSERT INTO annotation_nonanswer (scheme_id, meaning, item_id, member_id, request_id, skipped)
            VALUES {", ".join(f"({raw_sql.placeholders(row)})" for row in rows)}""",
            [value for row in rows for value in row],
            often=True,
        )


def seen(item: str) -> str:
    """SQL for whether a person has been shown any answer to the item. Its parameters come from `seen_params`."""
    shown = any_row(f"annotation_exposure WHERE item_id = {item} AND member_id = %(member)s")
    return f"({shown} OR {any_row(f'projects_item WHERE id = {item} AND position < %(seen_items)s')})"


def promises(item: str) -> str:
    """SQL for the number of the person's colleagues to whom the item is promised. It needs the parameter `now`."""
    return f"""(SELECT COUNT(*) FROM annotation_memberstate
    WHERE promised_item = {item} AND member_id <> %(member)s AND promised_until > %(now)s)"""


def seen_params(state: MemberState) -> dict[str, int]:
    return {"member": state.pk, "seen_items": state.seen_items}


def state_of(member: Member) -> MemberState:
    """The member's state, unlocked. It is a new, unsaved one if they have none yet."""
    return member.queue_state if hasattr(member, "queue_state") else MemberState(member=member)


def lock_state(member: Member) -> MemberState:
    """The member's state, locked until the transaction ends."""
    while not (state := raw_sql.first(MemberState, f"member_id = %s{raw_sql.locking()}", [member.pk])):
        MemberState.objects.bulk_create([MemberState(member=member)], ignore_conflicts=True)
    return state


def save_state(state: MemberState, *, was_active: bool = False) -> None:
    """Save the state. With `was_active`, raise if the member was removed meanwhile, which rolls back their claim."""
    saved = raw_sql.execute(
        """UPDATE annotation_memberstate SET request_id = %s, answered = %s, started = %s,
        cursor = %s, cursor_basis = %s, promised_item = %s WHERE member_id = %s
        AND (NOT %s OR (SELECT active FROM projects_member WHERE id = member_id))""",
        [
            state.request_id,
            state.answered,
            state.started,
            state.cursor,
            state.cursor_basis,
            state.promised_item,
            state.pk,
            was_active,
        ],
        often=True,
    )
    if not saved:
        raise Http404("There is no such project, or you are not in it.")


def lock_item(item_id: int) -> Item:
    return raw_sql.select(Item, f"id = %s{raw_sql.locking()}", [item_id])[0]
