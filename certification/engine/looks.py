"""A look's life: frozen, drawn, concluded or abandoned."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.utils import timezone

from annotation.models import Answer, Purpose
from certification import pins
from certification.documents import issuing
from certification.engine import draws
from certification.engine.case import Case
from certification.kinds.base import NO_TIER, Finding, Record, Rule, Sample
from certification.models import Certificate, Draw, Look, Status, Study, Tier
from certification.models.evidence import TESTS, pack
from certification.plain import plain
from certification.truth import Recorded
from judging.models import Version
from projects import bulk
from projects.models import Project, Scheme


def draw_pilot(case: Case, sample: Sample) -> None:
    draw = draws.prepare(case, Purpose.CALIBRATE, sample)
    with case.run.step():
        draws.record(case.project, draw)


def begin(case: Case, rule: Rule) -> None:
    """Store the rule and count the look, in the transaction that stores its sample."""
    positions = rule.sample.positions if rule.sample else np.zeros(0, dtype=int)
    machine = stored_answers(case, case.versions, rule.arrays["tier"], positions)
    packed, draw = pack(rule.arrays), rule.sample and draws.prepare(case, Purpose.CERTIFY, rule.sample)
    series = case.kind.name if rule.alpha is None else TESTS
    with case.run.step():
        look = case.study.looks.create(
            scheme=case.scheme,
            batch=case.batch,
            kind=case.kind.name,
            series=series,
            number=case.looks.filter(series=series).count() + 1,
            alpha=rule.alpha,
            terms=case.terms,
            pins=pins.pin(case.scheme, case.versions, case.humans.truth),
            plan=plain(rule.plan),
            machine=machine,
            packed=packed,
        )
        Tier.objects.bulk_create(Tier(look=look, version=version) for version in case.versions)
        if draw:
            draw.look = look
            draws.record(case.project, draw)


def stored_answers(
    case: Case, versions: Sequence[Version], tiers: np.ndarray, positions: np.ndarray
) -> list[Any]:
    """The machine's answer to each of these items, from the tier that stands for it."""
    found: dict[int, Any] = {}
    for tier, version in enumerate(versions):
        own = positions[tiers[positions] == tier].tolist()
        values = zip(own, case.machine(version, own), strict=True)
        found |= {position: case.question.store(value) for position, value in values if value is not None}
    return [found.get(position) for position in positions.tolist()]


def record_of(
    look: Look, answers: Sequence[Any], groups: Mapping[str, str], now: Scheme | None = None
) -> Record:
    draw = Draw.objects.filter(look=look).first()
    return Record(
        question=pins.question_of(look.pins, now),
        terms=look.terms,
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


def conclude(case: Case, look: Look, draw: Draw | None, answers: list[Any]) -> None:
    """Test the look on its settled sample. The answers, the outcome and the certificate are stored together."""
    record = record_of(look, answers, case.kind.groups(case))
    finding = case.kind.conclude(record)
    passed = finding.status == Status.MET
    look.outcome = Look.Outcome.PASSED if passed else Look.Outcome.FAILED
    look.result, look.ended_at = plain({"statement": finding.statement, **finding.result}), timezone.now()
    final = passed or not case.kind.retries
    certificate = _certificate(case, look, record, finding) if final else None
    with case.run.step():
        if corrected(answers):  # somebody revised an answer meanwhile, and the look has not ended yet
            return
        if draw:
            draws.end(case.project, draw, answers)
        look.save(update_fields=["outcome", "result", "ended_at"])
        if certificate:
            certificate.save()


def _certificate(case: Case, look: Look, record: Record, finding: Finding) -> Certificate:
    document, digest = issuing.document(case, look, record, finding)
    return Certificate(
        study=case.study,
        look=look,
        status=finding.status,
        accepted=0 if finding.tiers is None else int((finding.tiers != NO_TIER).sum()),
        answers=record.answers,
        groups=record.groups,
        document=document,
        digest=digest,
        packed=pack({} if finding.tiers is None else {"tier": finding.tiers}),
    )


def abandon(project: Project, study: Study) -> None:
    """End whatever is open, untested. A look that was drawn stays counted."""
    for draw in study.draws.filter(ended_at=None):
        draws.end(project, draw, None)
    study.looks.filter(outcome=Look.Outcome.OPEN).update(
        outcome=Look.Outcome.ABANDONED, ended_at=timezone.now()
    )


def corrected(sample: Sequence[Recorded]) -> set[int]:
    """The places in a sample of the items whose evidence has since been changed by its author, or struck out."""
    frozen = {answer[0]: (place, answer[2]) for place, answers in enumerate(sample) for answer in answers}
    changed = set()
    for ids in bulk.batched(frozen):
        for old in Answer.objects.filter(pk__in=ids, evidence=False):
            # A revision of another scheme, or of a note, also writes the answer anew.
            now = Answer.objects.evidence().filter(request=old.request_id, scheme=old.scheme_id)
            place, stored = frozen[old.pk]
            if [answer.stored for answer in now] != [stored]:
                changed.add(place)
    return changed


def read_again(case: Case, certificate: Certificate) -> None:
    """Test the same sample with its corrected items unsettled. It may only accept less, and costs no look."""
    look, changed = certificate.look, corrected(certificate.answers)
    answers: list[Recorded] = [
        [] if place in changed else given for place, given in enumerate(certificate.answers)
    ]
    record = record_of(look, answers, certificate.groups)
    finding = case.kind.conclude(record)
    again = _certificate(case, look, record, finding)
    if again.status == Status.MET and again.accepted <= certificate.accepted:
        with case.run.step():
            again.save()
