"""Taking answers out of everything that counts them, and putting them back.

An excluded answer is moved to a twin table with its id, so no reader of answers has to know of exclusion.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, Max, Model, OuterRef, Q, QuerySet

from annotation import assignment, signals
from annotation.models import Answer, Answers, ExcludedAnswer, ExcludedNonAnswer, NonAnswer, Purpose
from projects import raw_sql, reports
from projects.models import Item, Project, Rejection, Scheme

MOST_WITHDRAWN = 0.01  # the share of its items that a figure may lose and stay in force
TWINS: dict[Any, Any] = {Answer: ExcludedAnswer, NonAnswer: ExcludedNonAnswer}
# Excluded for what they are, and not only because their item has gone.
DISOWNED = Q(rejection__isnull=False) | ~Q(holder="")


class Loss(NamedTuple):
    """What a manager is about to take out: these answers, and with a withdrawal these items."""

    project: Project
    answers: Answers
    items: QuerySet[Item] | None = None


# Hooks that say beforehand what a loss would change in a higher app.
AT_STAKE: list[Callable[[Loss], Iterable[str]]] = []


def at_stake(loss: Loss) -> list[str]:
    return list(dict.fromkeys(sentence for source in AT_STAKE for sentence in source(loss)))


@transaction.atomic
def exclude(project: Project, answers: QuerySet[Answer], *, holder: str) -> None:
    """Leave these answers out until `restore`. Their authors have a new turn at the items."""
    project.lock()
    settle(project, move_out(answers, holder=holder))


@transaction.atomic
def restore(project: Project, *, holder: str) -> None:
    project.lock()
    settle(project, move_back(project, Q(holder=holder), holder=""))


def move_out(rows: QuerySet[Any], *, rejection: Rejection | None = None, holder: str = "") -> set[int]:
    """Move answers or non-answers to their twin table. Returns their items' ids. Call `settle` afterwards."""
    found = dict(rows.values_list("pk", "item"))
    _move(rows.model, TWINS[rows.model], found, rejection_id=rejection and rejection.pk, holder=holder)
    return set(found.values())


def move_back(project: Project, which: Q, **cleared: Any) -> set[int]:
    """Clear one cause of exclusion, and move back the rows that have no other. Returns their items' ids."""
    items: set[int] = set()
    for model, twin in TWINS.items():
        own = twin.objects.filter(member__project=project)
        found = dict(own.filter(which).values_list("pk", "item"))
        items.update(found.values())
        for some in raw_sql.batched(found):
            own.filter(pk__in=some).update(**cleared)
            free = twin.objects.filter(pk__in=some, item__withdrawal=None).exclude(DISOWNED)
            if model is Answer:
                _give_way(free)
            _move(twin, model, list(free.values_list("pk", flat=True)))
    signals.restored.send(Answer, project=project)
    return items


def _give_way(returning: QuerySet[ExcludedAnswer]) -> None:
    """Let a later answer by the same person stand in place of a returning one."""
    own = Answer.objects.filter(
        item=OuterRef("item"), scheme=OuterRef("scheme"), member=OuterRef("member")
    ).exclude(request=None)
    returning.filter(purpose=Purpose.REVIEW).update(current=False)  # `settle` picks the one that stands
    returning.filter(Exists(own.filter(current=True))).exclude(request=None).update(current=False)
    returning.filter(Exists(own.filter(evidence=True, meaning=OuterRef("meaning")))).update(evidence=False)


def _move(source: type[Model], target: type[Model], ids: Iterable[int], **more: Any) -> None:
    live = source if source in TWINS else target
    columns = [f'"{field.column}"' for field in live._meta.concrete_fields]
    for some in raw_sql.batched(ids):
        rows = f"FROM {source._meta.db_table} WHERE id IN ({raw_sql.placeholders(some)})"
        raw_sql.execute(
            f"INSERT INTO {target._meta.db_table} ({', '.join([*columns, *more])}) "
            f"SELECT {', '.join(columns + ['%s'] * len(more))} {rows}",
            [*more.values(), *some],
        )
        raw_sql.execute(f"DELETE {rows}", some)


def settle(project: Project, items: Collection[int]) -> None:
    """Bring everything that was worked out from these items' answers up to date. Needs the project's lock."""
    project.store(exclusions=project.exclusions + 1)
    _let_last_decisions_stand(items)
    assignment.reset(project)
    reports.expire_all(project)
    signals.excluded.send(Answer, project=project, items=items)


def _let_last_decisions_stand(items: Collection[int]) -> None:
    """A decision comes back when the one that replaced it is taken out, and gives way again when that returns."""
    decisions = Answer.objects.filter(purpose=Purpose.REVIEW)
    replaced = Exists(
        decisions.filter(item=OuterRef("item"), scheme=OuterRef("scheme"), pk__gt=OuterRef("pk"))
    )
    for some in raw_sql.batched(items):
        decisions.filter(replaced, item__in=some, current=True).update(current=False)
        decisions.filter(~replaced, item__in=some, current=False).update(current=True)


def disowned(scheme: Scheme) -> set[int]:
    """The ids of the answers that no recorded sample of this scheme may rest on any more."""
    if not scheme.project.exclusions:
        return set()
    found = ExcludedAnswer.objects.filter(DISOWNED, member__project=scheme.project_id, visibility="blind")
    return set(found.values_list("pk", flat=True))


def values_in_use(scheme: Scheme) -> Iterable[Any]:
    """The stored values of the answers that may yet come back."""
    waiting = ExcludedAnswer.objects.filter(scheme=scheme, item__withdrawal=None)
    return waiting.values_list("stored", flat=True).distinct().iterator()


def reserve_ids(**_: Any) -> None:
    """Keep new rows from taking the ids of excluded ones.

    Restoring a backup, and on SQLite rebuilding a table, sets its counter from the rows that are in it.
    """
    tables = connection.introspection.table_names()
    for model, twin in TWINS.items():
        last = twin._meta.db_table in tables and twin.objects.aggregate(last=Max("id"))["last"]
        where = {"table": model._meta.db_table, "last": last}
        if last and connection.vendor == "sqlite":
            mine = "FROM sqlite_sequence WHERE name = %(table)s"
            raw_sql.execute(f"DELETE {mine} AND seq < %(last)s", where)
            raw_sql.execute(
                f"INSERT INTO sqlite_sequence SELECT %(table)s, %(last)s WHERE NOT EXISTS (SELECT 1 {mine})",
                where,
            )
        elif last:
            sequence = "pg_get_serial_sequence(%(table)s, 'id')"
            raw_sql.execute(f"SELECT setval({sequence}, GREATEST(nextval({sequence}), %(last)s))", where)
