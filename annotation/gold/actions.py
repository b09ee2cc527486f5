"""Turning items into gold questions, one by one or from a column, and back into ordinary items."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from django.db import transaction

from annotation import answers
from annotation.export.walk import stretches, withdrawn_in
from annotation.gold.grading import regrade
from annotation.importing.answers import member_named
from annotation.models import Answer, Gold
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.models import Item, Job, Project, Role, Scheme
from projects.options import Layout
from projects.schemes import Value
from projects.words import count

MAX_GOLD = 5000
STAND_IN = "gold answers"  # the member who decides when no person does; no user name has a space
CHUNK = 10
NAMED_FAULTS = 10


@transaction.atomic
def make_gold(actor: Actor, right_answers: Sequence[tuple[Item, Mapping[str, Any]]]) -> None:
    """Add these schemes to each item's gold tests. Each value becomes a decision; with none, the present ones serve."""
    _mark(actor, right_answers)
    actor.log("gold.set", f"Made {count(len(right_answers), 'item')} gold.")


def _mark(actor: Actor, right_answers: Sequence[tuple[Item, Mapping[str, Any]]]) -> None:
    project = actor.project
    decider = actor if actor.member else Actor(project, member_named(project, STAND_IN), Role.MANAGER)
    for item, values in right_answers:
        try:
            tested = _decide(decider, item, values)
        except Invalid as refusal:
            raise Invalid(f"Item {item.external_id}: {refusal}") from None
        gold, new = Gold.objects.get_or_create(
            item=item, defaults={"project": project, "shuffle": item.shuffle}
        )
        gold.schemes.add(*tested)
        if not new:
            regrade.ensure_queued(project)
    if project.gold.count() > MAX_GOLD:
        raise Conflict(f"A project can have at most {MAX_GOLD:,} gold questions.")
    _update_has_gold(project)


def _update_has_gold(project: Project) -> None:
    project.lock()
    project.store(has_gold=project.gold.exists())


def _decide(actor: Actor, item: Item, values: Mapping[str, Any]) -> list[Scheme]:
    schemes = {scheme.name: scheme for scheme in actor.schemes}
    fields = Layout.of(actor.project).visible(item.fields)
    decisions = item.answers.decisions().present().prefetch_related("scheme")
    standing = {answer.scheme.name: answer.value for answer in decisions}
    if not values and not standing:
        raise Invalid("it needs a right answer before it can be a gold question.")
    values = values or standing
    for name, value in values.items():
        if name not in schemes:
            raise Invalid(f"there is no scheme {name!r}.")
        if schemes[name].question.clean(value, fields) != standing.get(name):
            answers.decide(actor, item, schemes[name], value)
    return [schemes[name] for name in values]


@transaction.atomic
def make_only_gold(actor: Actor, item: Item, values: Mapping[str, Any]) -> None:
    """Make the item gold for these schemes, and for no other."""
    if not values:
        raise Invalid("Choose the right answer to at least one question.")
    make_gold(actor, [(item, values)])
    Gold.objects.get(item=item).schemes.set(map(actor.scheme, values))


@transaction.atomic
def make_ordinary(actor: Actor, items: Sequence[Item]) -> None:
    """Make gold questions ordinary items again. Their grades are deleted, and their decisions stay."""
    gone = actor.project.gold.filter(item__in=items).delete()[1].get(Gold._meta.label, 0)
    _update_has_gold(actor.project)
    actor.log("gold.removed", f"Made {count(gone, 'gold item')} ordinary again.")


def start_from_column(actor: Actor, scheme: Scheme, column: str) -> Job:
    if column in Layout.of(actor.project).displayed_keys:
        raise Invalid(f"Annotators see the column {column!r}, so it cannot hold gold answers.")
    actor.log("gold.column", f'Took gold answers for {scheme.name} from the column "{column}".')
    return from_column.enqueue(actor.project, lock="gold", scheme=scheme.name, column=column)


@job("Take gold questions from a column")
def from_column(run: Run, scheme: str, column: str) -> dict[str, Any]:
    """Make every item with a value in the column gold. It checks all cells first, and is safe to run again."""
    actor = Actor.host(run.project, "gold column")
    found = _read_column(run, actor.scheme(scheme), column)
    ids = list(found)
    for start in range(run.state.get("written", 0), len(ids), CHUNK):
        items = Item.objects.filter(pk__in=ids[start : start + CHUNK], withdrawal=None)
        with run.step():
            decided = Answer.objects.decisions().present().filter(item__in=items, scheme__name=scheme)
            before = set(decided.values_list("pk", flat=True))
            _mark(actor, [(item, {scheme: found[item.pk]}) for item in items])
            replaced = run.state.get("replaced", 0) + len(before - set(decided.values_list("pk", flat=True)))
            run.state.update(written=start + CHUNK, replaced=replaced)
        raw_sql.let_others_write()
    run.remark = count(len(ids), "item is a gold question.", "items are gold questions.")
    if replaced := run.state["replaced"]:
        run.remark += (
            f" The column replaced {count(replaced, 'decision')}. Each item’s history keeps the earlier one."
        )
    return {"summary": run.remark, "items": len(ids)}


def _read_column(run: Run, scheme: Scheme, column: str) -> dict[int, Value]:
    project, question, layout = run.project, scheme.question, Layout.of(run.project)
    found, faults, already = {}, [], set(project.gold.values_list("item", flat=True))
    for start, stop, rows in stretches(project):
        gone = withdrawn_in(project, start, stop)
        for pk, _, item_id, text in rows:
            fields = orjson.loads(text)
            if pk in gone or (cell := fields.get(column)) is None or not str(cell).strip():
                continue
            try:
                found[pk] = question.clean(question.from_cell(cell), layout.visible(fields))
            except Invalid:  # its message quotes the cell, which only the gate may show
                faults.append(f"Item {item_id}: {question.misfit()}")
        if len(faults) >= NAMED_FAULTS:
            break
        if len(already | found.keys()) > MAX_GOLD:
            raise Invalid(
                f"No item was made gold: a project can have at most {MAX_GOLD:,}. Leave the other cells empty."
            )
        run.progress(stop, project.item_count)
    if faults or not found:
        causes = faults[:NAMED_FAULTS] or [f"No item has a value in the column {column!r}."]
        raise Invalid("\n".join(["No item was made gold.", *causes]))
    return found
