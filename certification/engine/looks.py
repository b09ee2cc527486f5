"""Looks: freezing one with its sample, then concluding it with a certificate or abandoning it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.db.models import Q
from django.utils import timezone

from annotation.models import Purpose
from certification import delivered, pins
from certification.cohorts import people
from certification.cohorts.cohort import NO_TIER, Cohort, PlannedLook, Sample
from certification.documents import issuing
from certification.engine import draws
from certification.engine.work import Work
from certification.figures import Tested, plain
from certification.kinds import KINDS
from certification.kinds.base import Finding, Record
from certification.models import TESTS, Certificate, Draw, Look, Status, Study, Tier, pack
from certification.truth import Recorded
from judging import predictions
from judging.models import Version
from projects.models import Project, Scheme


def draw_pilot(cohort: Cohort, sample: Sample) -> None:
    draw = draws.prepare(cohort, Purpose.CALIBRATE, sample)
    with cohort.run.step():
        draws.record(cohort.project, draw)


def begin(work: Work, planned: PlannedLook) -> None:
    """Store the rule and count the look, in the transaction that stores its sample."""
    positions = planned.sample.positions if planned.sample else np.zeros(0, dtype=int)
    corrected = delivered.CorrectedLabels.of(work.question, planned.plan, planned.arrays)
    machine = _answers(work.scheme, work.start, work.versions, corrected, planned.arrays["tier"], positions)
    packed, draw = (
        pack(planned.arrays | ({"withdrawn": work.withdrawn} if work.withdrawn.any() else {})),
        planned.sample and draws.prepare(work, Purpose.CERTIFY, planned.sample),
    )
    reserved = () if planned.reserved is None else work.item_ids(planned.reserved).tolist()
    series = work.kind.name if planned.alpha is None else TESTS
    with work.run.step():
        look = work.study.looks.create(
            scheme=work.scheme,
            start=work.start,
            stop=work.stop,
            kind=work.kind.name,
            series=series,
            number=work.looks_taken(series) + 1,
            alpha=planned.alpha,
            terms={**work.terms, **planned.terms},
            pins=pins.pin(work.scheme, work.versions, work.humans.truth),
            plan=plain(planned.plan),
            machine=machine,
            packed=packed,
        )
        Tier.objects.bulk_create(Tier(look=look, version=version) for version in work.versions)
        work.cover(True)
        if draw:
            draw.look = look
            draws.record(work.project, draw, reserved)


def stored_answers(look: Look, tiers: np.ndarray, positions: np.ndarray) -> list[Any]:
    """The machine's answer to each of these items, from the tier that stands for it or from that tier's corrector."""
    corrected = delivered.CorrectedLabels.of_look(look)
    return _answers(look.scheme, look.start, look.versions, corrected, tiers, positions)


def _answers(
    scheme: Scheme,
    start: int,
    versions: Sequence[Version],
    corrected: delivered.CorrectedLabels | None,
    tiers: np.ndarray,
    positions: np.ndarray,
) -> list[Any]:
    found: dict[int, Any] = {}
    for tier, version in enumerate(versions):
        values = predictions.values_at(version, (positions[tiers[positions] == tier] + start).tolist())
        if corrected and tier in corrected.tiers:
            values = {at: scheme.question.read(corrected.stored(at - start)) for at in values}
        found |= {position - start: scheme.question.store(value) for position, value in values.items()}
    return [found.get(position) for position in positions.tolist()]


def record_of(
    look: Look, answers: Sequence[Any], groups: Mapping[str, str], now: Scheme | None = None
) -> Record:
    draw = Draw.objects.filter(look=look).first()
    return Record(
        question=pins.question_of(look.pins, now),
        terms=look.terms,
        start=look.start,
        number=look.number,
        alpha=look.alpha,
        plan=look.plan,
        arrays=look.arrays,
        sources=[tier["source"] for tier in look.pins["cascade"]],
        truth_method=look.pins["truth"],
        draw=draw.arrays if draw else {},
        seed=int(draw.seed, 16) if draw else 0,
        stored_machine=look.machine,
        answers=answers,
        groups=groups,
    )


def conclude(work: Work, look: Look, draw: Draw | None, answers: list[Any]) -> None:
    """Test the look on its settled sample. The answers, the outcome and the certificate are stored together."""
    record = record_of(look, answers, work.kind.groups(work))
    finding = work.kind.conclude(record)
    if draw and finding.next_stage and not draw.closing:
        _go_on(work, look, draw, finding.next_stage)
        return
    passed = finding.status == Status.MET
    look.outcome = Look.Outcome.PASSED if passed else Look.Outcome.FAILED
    look.result, look.ended_at = plain({"n": len(answers), **finding.result}), timezone.now()
    final = passed or not work.kind.looks_again
    certificate = _certificate(work, look, record, finding) if final else None
    with work.run.step():
        if draw and _corrected(work.scheme, draw, answers):
            return  # somebody revised an answer meanwhile, so the look stays open
        if draw:
            draws.end(work.project, draw, answers)
        look.save(update_fields=["outcome", "result", "ended_at"])
        if certificate:
            certificate.save()


def _go_on(work: Work, look: Look, draw: Draw, sample: Sample) -> None:
    """Add the next stage to the look's sample. Its items have been sealed since the look began."""
    look.machine += stored_answers(look, look.arrays["tier"], sample.positions[draw.size :])
    with work.run.step():
        draws.grow(work, draw, sample)
        look.save(update_fields=["machine"])


def _certificate(work: Work, look: Look, record: Record, finding: Finding) -> Certificate:
    document, digest = issuing.look_document(
        work, work.kind, look, record, finding, _designs(work, look, record)
    )
    return Certificate(
        study=work.study,
        look=look,
        status=finding.status,
        accepted=0 if finding.tiers is None else int((finding.tiers != NO_TIER).sum()),
        answers=record.answers,
        groups=record.groups,
        document=document,
        digest=digest,
        packed=pack({} if finding.tiers is None else {"tier": finding.tiers}),
    )


def _designs(cohort: Cohort, look: Look, record: Record) -> list[dict[str, Any]]:
    """The study's pilots under this meaning, and then the look's own sample."""
    own = cohort.study.draws.filter(Q(look=None) | Q(look=look), certificate=None, abandoned=False)
    designs = [
        draws.describe(draw)
        for draw in own.filter(meaning=cohort.scheme.meaning, created_at__lte=look.ended_at)
        if draw.look_id != look.pk
    ]
    if sample := own.filter(look=look).first():  # it ends in the transaction that stores the certificate
        designs.append(
            draws.describe(sample) | {"unanswered": sum(not answers for answers in record.answers)}
        )
    return designs


def tested(look: Look, answers: Sequence[Any], groups: Mapping[str, str], now: Scheme) -> Tested:
    """The look's result on these answers, under the names that the labels have now."""
    record = record_of(look, answers, groups, now)
    return KINDS[look.kind].conclude(record).tested(record)


def abandon(project: Project, study: Study) -> None:
    """End the study's open draws and looks untested. A look that was drawn stays counted."""
    for draw in study.draws.filter(ended_at=None):
        draws.end(project, draw, None)
    study.looks.filter(outcome=Look.Outcome.OPEN).update(
        outcome=Look.Outcome.ABANDONED, ended_at=timezone.now()
    )


def corrected(scheme: Scheme, certificate: Certificate) -> set[int]:
    """The places in the certificate's sample whose evidence has since been revised by its author, or struck out."""
    draw = Draw.objects.filter(look=certificate.look_id).first()
    return _corrected(scheme, draw, certificate.answers) if draw else set()


def _corrected(scheme: Scheme, draw: Draw, sample: Sequence[Recorded]) -> set[int]:
    now = people.revised(scheme, draw.arrays["items"].tolist(), sample)
    return {place for place, (then, since) in enumerate(zip(sample, now, strict=True)) if then != since}


def read_again(work: Work, certificate: Certificate) -> None:
    """Test the same sample with its corrected items unsettled. It may only accept less, and costs no look."""
    look, changed = certificate.look, corrected(work.scheme, certificate)
    answers: list[Recorded] = [
        [] if place in changed else given for place, given in enumerate(certificate.answers)
    ]
    record = record_of(look, answers, certificate.groups)
    finding = work.kind.conclude(record)
    again = _certificate(work, look, record, finding)
    if again.status == Status.MET and again.accepted <= certificate.accepted:
        with work.run.step():
            again.save()
