"""A running blind sample of accepted labels. It comes in instalments, and is read only when one is settled."""

from math import ceil
from typing import Any

import numpy as np
from django.utils import timezone

from annotation.models import Purpose
from certification import pins, truth
from certification.engine import budget, draws, looks
from certification.engine.case import Case
from certification.kinds.base import NO_TIER, Sample
from certification.models import BatchState, Certificate, Draw
from labelstats.audit import audit

SMALLEST_INSTALMENT, LARGEST_INSTALMENT = 10, 500


def wanted(case: Case, certificate: Certificate) -> int:
    """How many more of its labels are due for an audit."""
    if not (case.kind.certifies and certificate.accepted):
        return 0
    due = ceil(round(case.humans.audit_rate * certificate.accepted, 9))
    return max(0, due - sum(certificate.audits.filter(abandoned=False).values_list("size", flat=True)))


def draw_next(case: Case, certificate: Certificate) -> bool:
    """Draw the next instalment, if one is due and the budget allows. Says whether it did."""
    size = wanted(case, certificate)
    if not size:
        return False
    if (left := budget.left(case.project)) is not None:
        # Samples come first in the budget, and so do the labels that the promise has counted on.
        all_asked = BatchState.objects.filter(batch=case.batch, cursor=case.size)
        if any(other.may_draw for other in case.others) or (case.counts_on_people and not all_asked.exists()):
            return False
        size = min(size, int(left / case.humans.labels_an_item))
    earlier = list(certificate.audits.filter(abandoned=False))
    done = sum(draw.size for draw in earlier)
    size = min(size, LARGEST_INSTALMENT, max(SMALLEST_INSTALMENT, done // 4))
    if not size or case.study.memory.get("audited_out") == [certificate.pk, case.team_stamp]:
        return False
    frame = (certificate.arrays["tier"] != NO_TIER) & case.frame()
    for draw in earlier:
        frame[draw.arrays["positions"]] = False
    if not frame.any():
        case.study.memory["audited_out"] = [certificate.pk, case.team_stamp]
        return False
    seed = case.seed("audit", certificate.digest, done)
    sample = Sample.uniform(frame, min(size, int(frame.sum())), seed, "accepted items not yet audited")
    machine = looks.stored_answers(
        case, certificate.look.versions, certificate.arrays["tier"], sample.positions
    )
    instalment = draws.prepare(case, Purpose.AUDIT, sample, certificate=certificate, machine=machine)
    with case.run.step():
        draws.record(case.project, instalment)
    return True


def conclude(case: Case, draw: Draw, answers: list[Any]) -> None:
    """End an instalment. If the audit now shows a breach, the labels are withdrawn in the same transaction."""
    certificate = draw.certificate
    assert certificate is not None
    with case.run.step():
        draws.end(case.project, draw, answers)
        found = read(certificate)
        if found and found["breached"]:
            case.study.certificates.filter(pk__in=_refuted_with(certificate), withdrawn_at=None).update(
                withdrawn_at=timezone.now()
            )


def _refuted_with(breached: Certificate) -> list[int]:
    """It, and the earlier ones that promise as much of the same labellers. Going back to one must not revive it."""
    earlier = Certificate.objects.filter(study=breached.study_id, pk__lte=breached.pk, accepted__gt=0)
    versions, target = breached.look.versions, breached.document["audit_target"]
    return [
        each.pk
        for each in earlier
        if each.look.versions == versions and each.document["audit_target"] <= target
    ]


def instalments(certificate: Certificate) -> list[dict[str, Any]]:
    settled = certificate.audits.filter(answers__isnull=False)
    return [dict(each) for each in settled.values("frame_size", "machine", "answers")]


def read(certificate: Certificate) -> dict[str, Any] | None:
    look = certificate.look
    return judge(look.pins, look.terms, certificate.document.get("audit_target"), instalments(certificate))


def judge(
    pinned: pins.Pins, terms: dict[str, Any], target: float | None, settled: list[dict[str, Any]]
) -> dict[str, Any] | None:
    """The audit's result so far, from plain data, or None before its first instalment."""
    if not settled or target is None:
        return None
    question, flags = pins.question_of(pinned), []
    for each in settled:
        machine = truth.machine_values(question, each["machine"])
        truths = truth.truths(question, truth.panels_of(question, each["answers"]), pinned["truth"])
        flags.append(truth.wrong_flags(question, machine, truths, terms.get("distance")))
    wrong = np.concatenate(flags)
    population = max(settled[0]["frame_size"], len(wrong))
    return audit(wrong, target, level=terms["confidence"], population=population).as_dict() | {
        "target": target
    }
