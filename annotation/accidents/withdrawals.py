"""Withdrawing items: by id, or a whole import.

A withdrawn item keeps its row and its position, since samples and certificates count by those. Its answers are
excluded, `Project.corpus` and `walk` leave it out, and the queue never serves it.
"""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import CharField, Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat, JSONObject, Left
from django.utils import timezone

from annotation import exclusion, queue
from annotation.browsing.models import ListingRow
from annotation.models import (
    Answer,
    Dispute,
    Flag,
    Gold,
    NonAnswer,
    PendingItem,
    Request,
)
from annotation.round_models import RoundTask
from projects import raw_sql
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.importing import LOCK
from projects.jobs import Run, job
from projects.models import Batch, Item, Job, Project, Role, Withdrawal
from projects.words import count

MAX_ITEMS = 1000  # in one transaction
Kind = Withdrawal.Kind


def named(project: Project, ids: Sequence[str]) -> QuerySet[Item]:
    """The items with these ids, withdrawn or not."""
    if not 0 < len(wanted := set(ids)) <= MAX_ITEMS:
        raise Invalid(f"Name from 1 to {MAX_ITEMS:,} items at a time.")
    items = project.items.filter(external_id__in=wanted, position__lt=project.item_count)
    if missing := wanted - set(items.values_list("external_id", flat=True)):
        raise Invalid(f"There is no item {min(missing)!r}.")
    return items


def changes(project: Project, items: QuerySet[Item]) -> list[str]:
    """What withdrawing these items would change, as sentences."""
    # By position, since indexes hold that, and no item's row is read.
    items = items.exclude(position__in=project.withdrawn().values("position"))
    if not (size := items.count()):
        return []
    on_these = Exists(items.filter(pk=OuterRef("item")))
    if size <= MAX_ITEMS:
        answers = Answer.objects.filter(item__in=items.values("pk"))
    else:  # a whole import may have millions of items, and few answers
        answers = Answer.objects.filter(on_these, scheme__in=project.schemes.all())
    current, gold = answers.filter(current=True), project.gold.filter(on_these).count()
    decided = current.filter(request=None).count()
    given = current.count() - decided
    return [
        f"{count(size, 'item')} will leave the queue, the search and exports, and {project.size - size:,} will stay.",
        *[f"{count(given, 'answer')} will leave the labels and agreement."] * bool(given),
        *[f"{count(decided, 'decision')} from review will go too."] * bool(decided),
        *[f"{count(gold, 'gold question')} will go, with the marks that people got on them."] * bool(gold),
        *exclusion.at_stake(exclusion.Loss(project, answers, items)),
    ]


def require_some(actor: Actor, items: QuerySet[Item]) -> None:
    queue.require_open(actor.require(Role.MANAGER).project)
    if not items.filter(withdrawal=None).exists():
        raise Conflict("These items have been withdrawn already.")


def preview(actor: Actor, ids: Sequence[str]) -> list[str]:
    require_some(actor, items := named(actor.project, ids))
    return [
        *changes(actor.project, items),
        "You can bring them back only as new items, without their answers. Importing them again does not.",
    ]


@transaction.atomic
def withdraw(actor: Actor, ids: Sequence[str]) -> Withdrawal:
    actor.project.lock()
    require_some(actor, items := named(actor.project, ids))
    withdrawal = begin(actor.project, Kind.WITHDRAWN)
    take_out(withdrawal, items)
    actor.log("items.withdrawn", f"Withdrew {count(withdrawal.size, 'item')}.")
    return withdrawal


def begin(project: Project, kind: Kind) -> Withdrawal:
    return project.withdrawals.create(kind=kind, item_count=project.item_count)


def take_out(withdrawal: Withdrawal, items: QuerySet[Item]) -> None:
    """Withdraw those of up to `MAX_ITEMS` items that are still in the corpus. Needs the project's lock."""
    project, now = withdrawal.project, timezone.now()
    # Their rows are locked, as a save locks its item, so that no answer slips in behind this.
    ids = list(items.filter(withdrawal=None).select_for_update(no_key=True).values_list("pk", flat=True))
    Item.objects.filter(pk__in=ids).update(withdrawal=withdrawal)
    waiting = Request.objects.filter(item__in=ids, status=Request.Status.OPEN)
    waiting.update(status=Request.Status.CANCELLED, reason=queue.why_gone(withdrawal), closed_at=now)
    for model in (Answer, NonAnswer):
        exclusion.move_out(model._default_manager.filter(item__in=ids))
    for table in (PendingItem, Dispute, Gold, ListingRow, RoundTask):
        table._default_manager.filter(item__in=ids).delete()
    Flag.objects.filter(item__in=ids, resolved_at=None).update(resolved_at=now)
    withdrawal.size += len(ids)
    withdrawal.save(update_fields=["size"])
    project.store(withdrawn_count=project.withdrawn_count + len(ids))
    exclusion.settle(project, set(ids))


def free_ids(items: QuerySet[Item]) -> None:
    """Rename withdrawn items, so that others can have their ids. An erased one keeps its id, and so stays out."""
    number = Cast(F("position") + 1, CharField())
    items.filter(former__isnull=True).update(
        former=JSONObject(id="external_id"),
        external_id=Concat(Left("external_id", 450), Value(" (withdrawn as item "), number, Value(")")),
    )


def imports(project: Project) -> QuerySet[Batch]:
    """The project's batches, each with its `size` and whether it is `undone`. Only its two ends are looked at."""
    ends = project.corpus().filter(Q(position=OuterRef("start")) | Q(position=OuterRef("stop") - 1))
    undoing = project.withdrawn().filter(
        withdrawal__kind=Kind.IMPORT_UNDONE, position__gte=OuterRef("start"), position__lt=OuterRef("stop")
    )
    corrections = project.withdrawals.filter(successor=OuterRef("start"))
    return project.batches.exclude(Exists(corrections)).annotate(
        size=F("stop") - F("start"), undone=Exists(undoing) & ~Exists(ends)
    )


def _items_of(batch: Batch) -> QuerySet[Item]:
    return _with_corrections(batch.project, batch.start, batch.stop)


def _with_corrections(project: Project, start: int, stop: int) -> QuerySet[Item]:
    """The items in a range, and their corrected versions."""
    corrected, later = project.withdrawals.filter(kind=Kind.CORRECTED), set[int]()
    for position, successor in corrected.values_list("items__position", "successor"):
        if start <= position < stop or position in later:
            later.add(successor or 0)
    return project.items.filter(Q(position__gte=start, position__lt=stop) | Q(position__in=later))


def preview_undo(actor: Actor, batch: Batch) -> list[str]:
    require_some(actor, _items_of(batch))
    earlier = actor.project.withdrawn().filter(position__range=(batch.start, batch.stop - 1)).exists()
    return [
        *changes(actor.project, _items_of(batch)),
        "Their ids become free, so that you can import the right file. Labels that the import gave to earlier items "
        "stay: to remove those, reject their annotator's work.",
        *["Items that you withdrew earlier keep their ids, and any that you brought back stay."] * earlier,
        "This cannot be undone.",
    ]


@transaction.atomic
def undo_import(actor: Actor, batch: Batch) -> Job:
    """Queue a job that withdraws every item which the import added."""
    require_some(actor, _items_of(batch))
    actor.log("items.import_undone", f"Started to undo the import of {batch.name}.")
    title, where = f"Undo the import of {batch.name}", {"start": batch.start, "stop": batch.stop}
    return withdraw_range.enqueue(actor.project, key=str(batch.pk), lock=LOCK, title=title, **where)


@job("Undo an import")
def withdraw_range(run: Run, start: int, stop: int) -> dict[str, int]:
    project = run.project
    for first in range(run.state.get("next", start), stop, MAX_ITEMS):
        with run.step():
            project.lock()
            withdrawal = project.withdrawals.filter(pk=run.state.get("withdrawal", 0)).first()
            withdrawal = withdrawal or begin(project, Kind.IMPORT_UNDONE)
            end = min(first + MAX_ITEMS, stop)
            items = _with_corrections(project, first, end)
            take_out(withdrawal, items)
            free_ids(items.filter(withdrawal=withdrawal))
            run.state.update(withdrawal=withdrawal.pk, next=first + MAX_ITEMS, withdrawn=withdrawal.size)
        run.progress(end - start, stop - start)
        raw_sql.let_others_write()
    run.remark = f"Withdrew {count(run.state['withdrawn'], 'item')}."
    return {"withdrawn": run.state["withdrawn"]}
