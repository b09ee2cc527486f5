"""The reference that a judge is scored against: people's blind labels, their random sample, and the held-out half."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2b
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Max, Q
from numpy.typing import NDArray

from annotation import assignment, ledger, queue, turns
from annotation.agreement.reading import GROUPS, Answered, by_item
from annotation.models import PRESENT, Answer, NonAnswer, Purpose, Request, Visibility
from annotation.options import Assignment
from judging.asking.prompts import item_text
from judging.models.alignment import DEFAULT_REFERENCE, FEWEST_FOR_A_VERDICT, Judge, ReferenceSample
from labelstats.sampling import draw
from projects.access import Actor
from projects.digests import digest
from projects.errors import Conflict
from projects.models import Scheme
from projects.schemes import Conditions, Value

NOT_NEEDED = "The judge's sample no longer needs it."
ENOUGH_TO_SPLIT = 40

Table = NDArray[Any]
LABELLED = np.dtype(
    [
        ("item", "<i8"),
        ("position", "<i4"),
        ("basis", "i1"),
        ("reserved", "?"),  # held out, once there are enough references to split
        ("votes", "<i4"),
        ("share", "<f4"),  # of the blind answers, those that agree with the reference
        ("group", "<i4"),  # the same for items with the same labels
        ("length", "<i4"),
    ]
)


@dataclass(frozen=True)
class SampleProgress:
    """Where each item of a sample stands, by id. One that is in none of these has a label that stays unknown."""

    values: dict[int, Value]
    waiting: list[int]  # somebody can still label them blind, and is asked to
    not_asked: set[int]  # display logic hid the question


def sample_of(judge: Judge) -> ReferenceSample | None:
    return judge.samples.last()


def can_draw(judge: Judge) -> bool:
    """Whether the project has enough items for a sample, and any that the present one lacks."""
    sample, count = sample_of(judge), judge.project.size
    return count >= FEWEST_FOR_A_VERDICT and not _holds_every_item(judge, sample)


def _holds_every_item(judge: Judge, sample: ReferenceSample | None) -> bool:
    """Whether the sample holds just the project's items, and so no withdrawn one."""
    project = judge.project
    return bool(sample and len(sample.items) == project.size and not project.withdrawn_among(sample.items))


@transaction.atomic
def keep_up(judge: Judge) -> None:
    """Draw the sample, extend it to new items, and ask people for just what it lacks. It is safe to repeat."""
    project = judge.project
    project.lock()
    judge.refresh_from_db(fields=["active", "reference_size"])
    if project.archived:
        return
    sample = sample_of(judge)
    if judge.active and sample and sample.population < project.item_count:
        sample = _draw(judge, sample.number, sample.size, sample.requests_upto)
    elif judge.active and not sample and judge.reference_size and project.size >= FEWEST_FOR_A_VERDICT:
        sample = _draw(judge, 1, judge.reference_size)
    if sample:
        _ask_only(judge, sample, sample_progress(judge, sample).waiting if judge.active else [])


@transaction.atomic
def resize(actor: Actor, judge: Judge, size: int) -> None:
    """Set the sample's size; 0 asks people for no more. Once they have begun, it applies to the next sample."""
    judge.project.lock()
    if size == judge.reference_size:
        return
    judge.reference_size = size
    judge.save(update_fields=["reference_size"])
    actor.log("judge.sample", f"Set the sample of {judge} to {size:,} items.")
    sample = sample_of(judge)
    if size and sample and not _begun(judge, sample):
        _draw(judge, sample.number, size, sample.requests_upto)
    keep_up(judge)


def _begun(judge: Judge, sample: ReferenceSample) -> bool:
    """Whether people have begun on the sample. A size chosen after reading labels is not fixed beforehand."""
    found = sample_progress(judge, sample)
    answered = judge.scheme.answers.filter(purpose=Purpose.REFERENCE, request__gt=sample.requests_upto)
    return answered.exists() or len(found.values) >= FEWEST_FOR_A_VERDICT


@transaction.atomic
def draw_fresh(actor: Actor, judge: Judge, size: int | None = None) -> None:
    """Draw the first sample, or one in place of a settled one. Each further one is held to a stricter level."""
    project = actor.project
    queue.require_open(project)
    project.lock()
    for each in judge.together():
        _draw_fresh(actor, judge if each == judge else each, size)


def _draw_fresh(actor: Actor, judge: Judge, size: int | None) -> None:
    project = actor.project
    judge.refresh_from_db(fields=["active", "reference_size"])
    sample = sample_of(judge)
    if project.size < FEWEST_FOR_A_VERDICT:
        raise Conflict(f"A verdict takes {FEWEST_FOR_A_VERDICT} items, and the project has {project.size}.")
    if sample and sample_progress(judge, sample).waiting:
        raise Conflict("People are still labelling the present sample.")
    if _holds_every_item(judge, sample):
        raise Conflict("The present sample holds every item, so a fresh one would be the same.")
    size = size or max(judge.reference_size, DEFAULT_REFERENCE)
    judge.reference_size, judge.verdicts_seen = size, {}
    judge.save(update_fields=["reference_size", "verdicts_seen"])
    drawn = _draw(judge, sample.number + 1 if sample else 1, size)
    actor.log("judge.sample", f"Drew sample {drawn.number} for {judge}, of {len(drawn.items):,} items.")
    keep_up(judge)


def draw_after_loss(judge: Judge) -> None:
    """Replace a sample whose verdict rested on rejected answers. It was read, so the next is a further one."""
    sample = sample_of(judge)
    assert sample is not None
    judge.verdicts_seen = {}
    judge.save(update_fields=["verdicts_seen"])
    _draw(judge, sample.number + 1, sample.size)
    keep_up(judge)


def _draw(judge: Judge, number: int, size: int, requests_upto: int | None = None) -> ReferenceSample:
    """Draw a sample. Judges on several schemes draw the same items, so that people read each once."""
    project = judge.project
    seed = int(digest([project.seed, "reference sample", number]), 16)
    unsaved = ReferenceSample(judge=judge, number=number, population=project.item_count)
    gone = set(unsaved.left_out().values_list("position", flat=True))
    positions = [at for at in draw(project.item_count, size + len(gone), seed).tolist() if at not in gone][
        :size
    ]
    ids = dict(project.items.filter(position__in=positions).values_list("position", "id"))
    if requests_upto is None:
        requests_upto = Request.objects.aggregate(last=Max("id", default=0))["last"]
    return judge.samples.create(
        number=number,
        size=size,
        population=project.item_count,
        items=[ids[position] for position in positions],
        requests_upto=requests_upto,
    )


def sample_progress(judge: Judge, sample: ReferenceSample) -> SampleProgress:
    """How far the sample is labelled. Sealed answers count too, since only totals are made of them."""
    scheme, values = judge.scheme, _references(judge, sample)
    lacking = [item for item in sample.items if item not in values]
    blanks, skips = [], defaultdict[int, int](int)
    for each in NonAnswer.objects.filter(item__in=lacking, scheme=scheme, meaning=scheme.meaning):
        skips[each.item_id] += each.skipped
        blanks += [] if each.skipped else [each]
    closed = {each.item_id for each in blanks} | {item for item in skips if skips[item] >= queue.MAX_SKIPS}
    closed |= judge.project.withdrawn_among(lacking)
    waiting = [item for item in lacking if item not in closed] if judge.reference_size else []
    if waiting:
        items = judge.project.items_among(waiting)
        beyond = set(ledger.out_of_reach(judge.project, items, scheme).values_list("pk", flat=True))
        waiting = [item for item in waiting if item not in beyond]
    return SampleProgress(values, waiting, _hidden(judge, blanks))


def _references(judge: Judge, sample: ReferenceSample) -> dict[int, Value]:
    """The majority of the blind answers from before the draw, with as many later ones as it takes to have one.

    So an item's reference does not move as colleagues reach it in their ordinary work. Imported answers never count.
    """
    question, given = judge.scheme.question, defaultdict(list)
    found: dict[int, Value | None] = {}
    answers = Answer.objects.evidence().filter(item__in=sample.items).exclude(purpose=Purpose.IMPORTED)
    for item, scheme, request, stored in answers.order_by("request").values_list(
        "item", "scheme", "request", "stored"
    ):
        if scheme == judge.scheme_id and (request <= sample.requests_upto or found.get(item) is None):
            given[item].append(question.read(stored))
            found[item] = question.consensus(given[item])
    return {item: value for item, value in found.items() if value is not None}


def _hidden(judge: Judge, blanks: Collection[NonAnswer]) -> set[int]:
    """Of the items on which somebody gave no answer, those where their other answers hid the question."""
    if not (blanks and judge.scheme.question.options.display_logic):
        return set()
    schemes = judge.project.schemes.in_bulk()
    conditions = Conditions([each.question for each in schemes.values()])
    pages: dict[tuple[int, int], dict[str, Any]] = {
        (each.item_id, each.member_id): {scheme.name: None for scheme in schemes.values()} for each in blanks
    }
    for answer in Answer.objects.labels().filter(item__in=[each.item_id for each in blanks]):
        if page := pages.get((answer.item_id, answer.member_id)):
            page[schemes[answer.scheme_id].name] = schemes[answer.scheme_id].question.read(answer.stored)
    return {item for (item, _), page in pages.items() if judge.scheme.name in conditions.hidden(page)}


def _ask_only(judge: Judge, sample: ReferenceSample, wanted: list[int]) -> None:
    """Make the judge's open requests match the `wanted` items: cancel the spare ones and add the missing."""
    project, scheme_id = judge.project, judge.scheme_id
    # A request also asks the schemes that its own depends on, and those may have judges of their own.
    own = set(turns.ids(turns.with_conditions(list(project.schemes.all()), [scheme_id])))
    waiting = project.requests.filter(status=Request.Status.OPEN, purpose=Purpose.REFERENCE)
    mine = {
        pk: item
        for pk, item, asks in waiting.values_list("id", "item", "schemes")
        if asks and scheme_id in asks and own >= {*asks}
    }
    keep, asked = set(wanted), set(mine.values())
    spare = [pk for pk in mine if mine[pk] not in keep]
    missing = [item for item in wanted if item not in asked]
    cancelled = spare and ledger.cancel(Request.objects.filter(pk__in=spare), NOT_NEEDED)
    if missing:
        chances = [sample.inclusion_probability] * len(missing)
        schemes = {item: [scheme_id] for item in missing}
        ledger.ask(project, Purpose.REFERENCE, missing, schemes=schemes, probabilities=chances)
    if (missing or cancelled) and not Assignment.of(project).everyone_labels_everything:
        assignment.reset(project)  # these labels fill the items' places in ordinary work


def note_seen(judge: Judge, item_ids: Iterable[int]) -> None:
    """Call when held-out verdicts are shown item by item. Later versions may be fitted to those with a label.

    That goes for all of the judge's criteria, since they share one rubric.
    """
    ids = set(item_ids)
    for each in judge.together():
        _note_seen(judge if each == judge else each, ids)


def _note_seen(judge: Judge, item_ids: set[int]) -> None:
    sample = sample_of(judge)
    sampled = item_ids.intersection(sample.items if sample else ())
    labelled = Answer.objects.filter(item__in=sampled).values_list("item", "scheme")
    shown = {str(item) for item, scheme in labelled if scheme == judge.scheme_id}
    if shown - judge.verdicts_seen.keys():
        with transaction.atomic():
            judge.project.lock()
            judge.refresh_from_db(fields=["verdicts_seen"])
            latest = judge.labeller.versions.aggregate(last=Max("id"))["last"]
            judge.verdicts_seen = dict.fromkeys(shown, latest) | judge.verdicts_seen
            judge.save(update_fields=["verdicts_seen"])


class Basis(IntEnum):
    """Whether a labelled item has a reference and, if not, why."""

    REFERENCE = 0
    TIE = 1
    SHOWN = 2  # no blind answer
    UNKNOWN = 3  # imported, and not declared blind
    VERIFIED = 4  # answered only to deliver a label that a contract's model could not keep


@dataclass(frozen=True)
class Reference:
    """A scheme's labelled items. `table` is shuffled by the project's seed, so any prefix is a random sample."""

    table: Table
    values: dict[int, Value]  # by item id, for the items that have a reference
    counts: dict[str, int]
    split: bool


def read(judge: Judge) -> Reference:
    """Work out the reference, without sealed items. It reads all answers, so do it in a job unless they are few."""
    values: dict[int, Value] = {}
    rows = np.fromiter(_rows(judge, values), [("row", LABELLED), ("draw", "<i8"), ("shown", "<i4")])
    table, shown = rows["row"][np.argsort(rows["draw"])], int(rows["shown"].sum())
    # A sampled item that was read for tuning could never count in a revised version's verdict.
    sampled = judge.scheme.answers.filter(purpose=Purpose.REFERENCE).exists()
    split = judge.split or sampled or len(values) >= ENOUGH_TO_SPLIT
    return Reference(table, values, _counts(table, split) | {"shown_answers": shown}, split)


def _rows(judge: Judge, values: dict[int, Value]) -> Iterator[tuple[Any, int, int]]:
    """Each item's row of `LABELLED`, its draw and its number of shown answers. Its reference goes into `values`."""
    question, opened = judge.scheme.question, set(judge.opened)
    groups: dict[frozenset[str], int] = {}
    columns = ("item__position", "stored", "evidence", "visibility", "purpose")
    for each in by_item(judge.scheme, GROUPS["unaided"] | GROUPS["shown"], *columns, with_fields=True):
        blind = [question.read(answer.stored) for answer in each.answers if answer.evidence]
        value, position = question.consensus(blind), each.answers[0].item__position
        share, group, draw = 0.0, 0, _shuffle_key(judge.project.seed, position)
        if value is not None:
            values[each.item] = value
            share = sum(question.agrees(value, vote) for vote in blind) / len(blind)
            group = groups.setdefault(frozenset(question.labels_in(value)), len(groups))
        reserved = is_reserved(judge.project.seed, position) and each.item not in opened
        length = len(item_text(each.fields))
        row = (each.item, position, _basis(each, value), reserved, len(blind), share, group, length)
        yield row, draw, sum(answer.visibility == Visibility.SHOWN for answer in each.answers)


def _shuffle_key(seed: str, position: int) -> int:
    return int.from_bytes(blake2b(f"held out:{seed}:{position}".encode(), digest_size=7).digest())


def is_reserved(seed: str, position: int) -> bool:
    """Whether the item belongs to the half of the project that is held out from tuning."""
    return bool(_shuffle_key(seed, position) & 1)


def _basis(each: Answered, value: Value | None) -> Basis:
    if any(answer.evidence for answer in each.answers):
        return Basis.TIE if value is None else Basis.REFERENCE
    if any(answer.visibility == Visibility.SHOWN for answer in each.answers):
        return Basis.SHOWN
    verified = all(answer.purpose == Purpose.VERIFY for answer in each.answers)
    return Basis.VERIFIED if verified else Basis.UNKNOWN


def _counts(table: Table, split: bool) -> dict[str, int]:
    keys = {"gold" if each == Basis.REFERENCE else each.name.lower(): each for each in Basis}
    counts = {key: int((table["basis"] == basis).sum()) for key, basis in keys.items()}
    held_out = int(with_reference(table)["reserved"].sum()) if split else 0
    return counts | {"held_out": held_out, "tuning": counts["gold"] - held_out, "split": split}


def with_reference(table: Table) -> Table:
    return table[table["basis"] == Basis.REFERENCE]


def keep_for_tuning(judge: Judge, table: Table) -> None:
    """Never hold out the items that have a reference now. Call it before they are read item by item.

    That goes for the items that the judge gets right too: holding out only those would flatter it.
    """
    looked_at = with_reference(table)["item"][with_reference(table)["reserved"]].tolist()
    if not set(looked_at) <= set(judge.opened):
        note_seen(judge, looked_at)
        with transaction.atomic():
            for each in judge.together().select_for_update(no_key=True, of=["self"]).order_by("pk"):
                each.opened = sorted({*each.opened, *looked_at})
                each.save(update_fields=["opened"])
        judge.refresh_from_db(fields=["opened"])


def answers_to(scheme: Scheme, item_ids: Iterable[int]) -> dict[int, list[Answer]]:
    """For a few items: each person's blind answer and latest answer, and a reviewer's decision."""
    found: dict[int, list[Answer]] = {item_id: [] for item_id in item_ids}
    counting = GROUPS["unaided"] | GROUPS["shown"] | Q(PRESENT, current=True, request=None)
    for answer in Answer.objects.filter(counting, item__in=found).select_related("member").order_by("id"):
        if answer.scheme_id == scheme.pk:  # here, since SQLite would otherwise read the scheme's whole index
            answer.scheme = scheme
            found[answer.item_id].append(answer)
    return found
