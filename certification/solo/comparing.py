"""The expert's latest labels beside the current version's verdicts. None of it has passed the gate yet."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import F

from annotation import gate
from annotation.models import Purpose
from annotation.options import Suggestions
from certification.solo.options import LATEST
from certification.solo.study import SoloStudy
from judging.models import Prediction
from projects.schemes import Value

# A verify request is a disagreement settled already, and a gold question is no label.
COMPARED = (Purpose.ASSIGNED, Purpose.IMPORTED, Purpose.CALIBRATE, Purpose.CERTIFY, Purpose.AUDIT)
_COLUMNS = ("item", "external_id", "purpose", "stored", "current", "evidence")


class Comparison(NamedTuple):
    item: int
    label: Value | None  # as it stands, without any decision; None on a tie
    blind: Value | None  # as first given, on an item of the blind sample
    decision: Value | None
    verdict: Value


@dataclass(frozen=True)
class Comparisons:
    rows: list[Comparison]  # the newest first
    waiting: int  # labelled items that this version has not been asked about
    failed: int


def latest_items(study: SoloStudy) -> list[int]:
    """The ids of the items labelled last, and of those labelled blind last, newest first."""
    answers = study.scheme.answers.filter(purpose__in=COMPARED).order_by("-id").values_list("item", flat=True)
    enough = max(LATEST, 2 * Suggestions.of(study.project).minimum_blind_sample)
    blind = answers.filter(evidence=True, purpose=Purpose.ASSIGNED)
    return list(dict.fromkeys([*answers[:LATEST], *blind[:enough]]))


def compare(study: SoloStudy) -> Comparisons:
    """Items of a sample that is still being tested are left out."""
    sealed = gate.sealed(study.project)
    items = [item for item in latest_items(study) if item not in sealed]
    asked = study.version.predictions.filter(item__in=items).values_list("item", "status", "stored")
    verdicts = {item: stored for item, status, stored in asked if status == Prediction.Status.OK}
    given = defaultdict(list)
    answers = study.scheme.answers.filter(item__in=verdicts).annotate(external_id=F("item__external_id"))
    for answer in answers.values_list(*_COLUMNS, named=True):
        given[answer.item].append(answer)
    display = Suggestions.of(study.project)
    rows = [_row(study, display, given[item], verdicts[item]) for item in items if item in verdicts]
    return Comparisons(rows, len(items) - len(asked), len(asked) - len(verdicts))


def _row(study: SoloStudy, display: Suggestions, answers: list[Any], verdict: Any) -> Comparison:
    question = study.scheme.question

    def amounts_to(votes: list[Any]) -> Value | None:
        values = [question.read(vote.stored) for vote in votes]
        return values[0] if len(values) == 1 else question.consensus(values)

    # An answer that is blind only because it beat the model is no random one.
    drawn = display.hides(study.project, answers[0])
    return Comparison(
        item=answers[0].item,
        label=amounts_to([each for each in answers if each.current and each.purpose in COMPARED]),
        blind=amounts_to(
            [each for each in answers if drawn and each.evidence and each.purpose == Purpose.ASSIGNED]
        ),
        decision=amounts_to([each for each in answers if each.current and each.purpose == Purpose.REVIEW]),
        verdict=question.read(verdict),
    )
