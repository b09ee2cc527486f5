"""The rubric: written by the expert, or by a model for the expert to read. Each one saved is a judge version."""

from collections.abc import Callable
from typing import Any

from django.db import transaction

from certification.solo import disagreements
from certification.solo.comparing import compare
from certification.solo.study import SoloStudy, find, study_of
from judging.alignment import drafting, judges, running
from judging.connections import usable_by
from judging.kinds.llm import shown_to_model
from judging.models import Connection, Version
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.models import Job

CASES = 8
APPROACH = "Keep what works, and add or mend only the rules that these cases call for."


@transaction.atomic
def save(actor: Actor, rubric: str, connection: Connection | None = None) -> Version:
    actor.project.lock()
    study = study_of(actor.project)
    study.require_labelling()
    running.note_trouble(study.judge, "")
    if study.scheme.answers.exists():
        disagreements.learn_from_all(study)
    asking = next(
        (each.asking for each in study.options.models if connection and each.connection == connection.pk), {}
    )
    return judges.revise(actor, study.judge, rubric=rubric, connection=connection, settings=asking)


@transaction.atomic
def ask_for_draft(actor: Actor, description: str) -> Job:
    """The draft is used at once if there is no rubric yet. Otherwise it is only proposed."""
    if not description.strip():
        raise Invalid("Describe the task first.")
    study = _ready_to_write(actor)
    study.options.model_copy(update={"description": description.strip()}).save(actor.project)
    return write.enqueue(actor.project, drafting_anew=True)


@transaction.atomic
def ask_for_revision(actor: Actor) -> Job:
    study = _ready_to_write(actor)
    if not _mistakes(study):
        raise Conflict("The model has no mistake to learn from. Label more items first.")
    return write.enqueue(actor.project, drafting_anew=False)


def _ready_to_write(actor: Actor) -> SoloStudy:
    actor.project.lock()
    study = study_of(actor.project)
    study.require_labelling()
    if (last := last_writing(study)) and not last.ended:
        raise Conflict("A model is already writing a rubric.")
    actor.log("solo.writing", "Asked a model for a rubric.")
    return study


def last_writing(study: SoloStudy) -> Job | None:
    """The latest request for a rubric, unless a version has been chosen since it ended."""
    last = study.project.jobs.filter(kind=write.path).order_by("-id").first()
    chosen_at = study.version.chosen_at
    return None if last and last.ended_at and chosen_at and chosen_at > last.ended_at else last


def proposal_of(study: SoloStudy, writing: Job | None) -> str | None:
    written = writing and writing.result and writing.result["rubric"]
    return written if written and written != study.version.rubric else None


@job("Write a rubric")
def write(run: Run, drafting_anew: bool) -> dict[str, Any]:
    if (study := find(run.project)) is None:
        raise Conflict("Solo mode was turned off.")
    scheme, before = study.scheme, study.version.rubric
    if drafting_anew:
        text = _first_reply(
            study, lambda writer: drafting.draft_rubric(scheme, writer, study.options.description)
        )
    else:
        cases = _mistakes(study)
        text = _first_reply(
            study, lambda writer: drafting.revise_rubric(scheme, writer, before, cases, APPROACH)
        )
    text = text.replace("\r\n", "\n")
    with run.step():
        run.project.lock()
        now = find(run.project)
        if drafting_anew and now and not now.version.rubric and not now.handed_over:
            save(Actor.host(run.project, "a model"), text)
    return {"rubric": text}


def _mistakes(study: SoloStudy) -> list[drafting.Mistake]:
    """Those that the expert has confirmed come first. One settled in the model's favour is none."""
    found = compare(study)
    settled = disagreements.among(study, found, settled=True)
    upheld = [row for row in settled if not study.agrees(row.decision, row.verdict)]
    rows = [*upheld, *disagreements.among(study, found, settled=False)][:CASES]
    return [
        drafting.Mistake(
            shown_to_model(study.version, each.item.fields),
            each.label if each.decision is None else each.decision,
            each.verdict.value,
            each.verdict.reasoning,
            each.note,
        )
        for each in disagreements.described(study, rows)
    ]


def _first_reply(study: SoloStudy, ask: Callable[[Connection], str]) -> str:
    options, faults = study.options, []
    ids = options.writers or (study.version.connection_id or 0, *(each.connection for each in options.models))
    usable = usable_by(study.project).in_bulk(ids)
    for writer in (usable[pk] for pk in dict.fromkeys(ids) if pk in usable):
        try:
            return ask(writer)
        except Conflict as refusal:
            faults.append(f"{writer.model or writer.name}: {refusal}")
    raise Conflict("\n".join(faults) or "The connection to the model that writes rubrics was deleted.")
