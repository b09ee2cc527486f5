"""Where the expert and the current version differ, and settling it."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.http import Http404

from annotation import gate
from annotation.review import cases as review
from certification.solo.comparing import Comparison, Comparisons, compare
from certification.solo.study import SoloStudy
from judging import predictions
from judging.alignment import gold
from judging.alignment.cases import CHANNEL, Case, open_cases, withheld
from judging.alignment.store import Stored
from projects.access import Actor
from projects.jobs import Run, job
from projects.schemes import Value

MAX_NOTE = 1000


def among(study: SoloStudy, found: Comparisons, *, settled: bool) -> list[Comparison]:
    differing = (
        row for row in found.rows if row.label is not None and not study.agrees(row.label, row.verdict)
    )
    return [row for row in differing if (row.decision is not None) == settled]


def listed(actor: Actor, study: SoloStudy, *, settled: bool) -> list[Comparison]:
    """Those that this reader may see, since a place in the list tells."""
    hidden = withheld(actor)
    return [row for row in among(study, compare(study), settled=settled) if row.item not in hidden]


def learn_from_all(study: SoloStudy) -> None:
    """The expert reads every disagreement, so the judge may hold out only labels that are given later."""
    if (stored := Stored(study.judge).latest()).current:
        gold.keep_for_tuning(study.judge, stored.labelled)
    else:
        open_for_tuning.nudge(study.project, key=str(study.judge.pk), judge=study.judge.pk)


@job("Note the labels that the expert has read", routine=True)
def open_for_tuning(run: Run, judge: int) -> None:
    if found := run.project.judges.filter(pk=judge).first():
        gold.keep_for_tuning(found, Stored(found).up_to_date().labelled)


def opened(actor: Actor, study: SoloStudy, rows: Sequence[Comparison]) -> list[tuple[Case, Value]]:
    """A page of what `listed` gave, each with the expert's label. Records that the reader has seen them."""
    if rows:
        learn_from_all(study)
    labels = {row.item: row.label for row in rows}
    return [
        (case, labels[case.item.pk]) for case in open_cases(actor, study.judge, study.version, list(labels))
    ]


@transaction.atomic
def settle(actor: Actor, study: SoloStudy, external_id: str, value: Any, note: str = "") -> Value:
    """Make `value` the item's label, as a decision. The blind answer stays the evidence."""
    item = actor.project.corpus().filter(external_id=external_id).first()
    verdict = study.version.predictions.filter(item=item, status=predictions.OK).first()
    if (
        item is None
        or verdict is None
        or not item.answers.exists()
        or not gate.reveal(actor, [item], CHANNEL)
    ):
        raise Http404("No item with this id has both a label and a verdict that are open to you.")
    decided = review.decide(actor, item, study.scheme, value, note).value
    wrong = not study.agrees(decided, verdict.value)
    study.judge.marks.update_or_create(item=item, defaults={"wrong": wrong, "note": note})
    return decided
