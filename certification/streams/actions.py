"""What managers do to a stream: start it, change its settings, and end it."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from annotation import ledger, queue
from annotation.models import Purpose
from annotation.options import Assignment
from certification.streams import jobs, status
from certification.streams.models import Stream, merges_of
from judging import labellers
from judging.models import Labeller
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.models import Project, Scheme
from projects.options import Layout
from projects.words import listed

MOST_COLUMNS, MOST_BUDGET, MOST_ITEMS = 5, 10_000, 100_000_000


@transaction.atomic
def start(
    actor: Actor,
    *,
    scheme: str,
    labeller: str,
    daily_budget: int,
    daily_items: int | None = None,
    error: float = 0.1,
    confidence: float = 0.9,
    columns: Sequence[str] = (),
    with_present: bool = False,
) -> Stream:
    """Start a stream of the items that come from now on. Annotators then get only the items that are sampled.

    `daily_items` is the expected traffic, by default 20 times the budget. `with_present` has it begin with the
    items that the project holds.
    """
    project = actor.project
    project.lock()
    queue.require_open(project)
    if project.streams.filter(stop=None).exists():
        raise Conflict("This project already has a stream. End that one first.")
    asked = _scheme(actor, scheme)
    judge = _labeller(project, labeller, asked)
    if with_present and not can_cover_present(project):
        raise Conflict(
            "The project's items have been sampled or withdrawn, so a stream can cover only later ones."
        )
    first = 0 if with_present else project.item_count
    expected, mark = daily_items or 20 * daily_budget, [first, 0, 1.0]
    stream = project.streams.create(
        scheme=asked,
        meaning=asked.meaning,
        codebook_version=asked.codebook_version,
        merges=merges_of(asked),
        labeller=judge,
        error=error,
        confidence=confidence,
        planned_chance=daily_budget / expected,
        daily_budget=daily_budget,
        columns=_columns(project, columns),
        start=first,
        pace={"expected": expected, "seen": 0, "spent": 0},
        end=mark,
        released=mark,
    )
    Assignment.of(project).model_copy(update={"order": "engine"}).save(project)
    actor.log(
        "stream.started", f'Started {stream}, judged by "{judge.name}". People get only what is asked for.'
    )
    if with_present:
        jobs.queue_pass(project)
    return stream


def can_cover_present(project: Project) -> bool:
    """Whether the project's items are as good as newly arrived, since no stream or contract has covered them."""
    return not (project.streams.exists() or project.studies.exists() or project.withdrawn_count)


def _columns(project: Project, columns: Sequence[str]) -> list[str]:
    if hidden := set(columns) & (set(labellers.answer_columns(project)) | Layout.of(project).open_keys):
        raise Invalid(f"The column {min(hidden)!r} holds an item's id or text, or a model's answers.")
    return list(dict.fromkeys(columns))


def _scheme(actor: Actor, name: str) -> Scheme:
    choices = {scheme.name: scheme for scheme in actor.schemes if scheme.question.one_label}
    if name not in choices:
        known = listed(iter(choices)) or "none"
        raise Invalid(
            f"A stream needs a scheme with a single choice, and {name!r} is not one. The project has: {known}."
        )
    return choices[name]


def _labeller(project: Project, name: str, scheme: Scheme) -> Labeller:
    labeller = project.labellers.filter(name=name).first()
    if labeller is None:
        known = listed(project.labellers.values_list("name", flat=True)) or "none"
        raise Invalid(f"There is no labeller {name!r}. The project has: {known}.")
    if not labellers.schemes_of(labeller, [scheme]):
        raise Invalid(f"The labeller {name!r} does not label {scheme.name}.")
    return labeller


def _open(actor: Actor) -> Stream:
    actor.project.lock()
    queue.require_open(actor.project)
    stream = status.require(actor.project)
    if stream.stop is not None:
        raise Conflict("This stream has ended. Start a new one.")
    return stream


@transaction.atomic
def change(
    actor: Actor,
    *,
    labeller: str | None = None,
    daily_budget: int | None = None,
    columns: Sequence[str] | None = None,
) -> Stream:
    """Change the labeller or the budget for the items that are yet to be judged. The promise holds through both.

    A new column is counted for the earlier items too.
    """
    stream = _open(actor)
    if labeller is not None:
        stream.labeller = _labeller(actor.project, labeller, stream.scheme)
    stream.daily_budget = daily_budget or stream.daily_budget
    if columns is not None:
        stream.columns = _columns(actor.project, columns)
    stream.save(update_fields=["labeller", "daily_budget", "columns"])
    actor.log(
        "stream.changed", f'Set {stream} to "{stream.labeller}" and {stream.daily_budget:,} labels a day.'
    )
    jobs.queue_pass(actor.project)
    return stream


@transaction.atomic
def ask_now(actor: Actor) -> None:
    """Hand out the sampled items that wait for a later day's budget. They were drawn already, so no chance changes."""
    queue.require_open(actor.project)
    if moved := status.sampled_for(status.require(actor.project), later=True).update(free_at=timezone.now()):
        actor.log("stream.changed", f"Asked for {moved:,} of a later day’s labels now.")


@transaction.atomic
def end(actor: Actor) -> None:
    """Take no more items. Unless it is stale, those that have come are still judged, labelled and released."""
    stream = _open(actor)
    stream.stop = actor.project.item_count
    stream.save(update_fields=["stop"])
    if stream.stale:
        own = actor.project.requests.filter(purpose=Purpose.STREAM, item__position__gte=stream.start)
        ledger.cancel(own, "The question has changed.")
    actor.log("stream.ended", f"Ended {stream}.")
