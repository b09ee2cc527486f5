"""Which machine labels are delivered, and on what. They reach a person only through `annotation.gate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from certification.kinds import KINDS, accepting
from certification.kinds.base import NO_TIER
from certification.models import Certificate, Status, Study
from judging import predictions
from judging.models import Version
from projects.models import Scheme
from projects.schemes import Value

ACCEPTED, UNCERTIFIED, AWAITING, REVOKED, PENDING = (
    "accepted",
    "accepted_uncertified",
    "pending_recert",
    "revoked",
    "pending",
)
DELIVERED = (ACCEPTED, UNCERTIFIED)


@dataclass(frozen=True)
class Holding:
    """One batch's certificate for a scheme, and the `status` that its labels have now."""

    study: Study
    certificate: Certificate
    status: str


@dataclass(frozen=True)
class MachineLabel:
    value: Value
    status: str
    confidence: float | None
    version: Version
    certificate: Certificate


def holdings(scheme: Scheme) -> list[Holding]:
    """For each batch that has one. A contract that certifies overrules one that does not."""
    studies = scheme.studies.filter(kind__in=accepting()).select_related("batch").defer("figures", "memory")
    governing: dict[int, Study] = {}
    for study in sorted(studies, key=lambda each: (not each.active, KINDS[each.kind].order)):
        governing.setdefault(study.batch_id, study)
    return [
        Holding(study, study.certificate, _status(study)) for study in governing.values() if study.certificate
    ]


def _status(study: Study) -> str:
    if not study.active or study.status == Status.INFEASIBLE:
        return REVOKED
    if study.status != Status.MET:
        return AWAITING
    return ACCEPTED if KINDS[study.kind].certifies else UNCERTIFIED


def machine_labels(held: Sequence[Holding], items: Sequence[Any]) -> dict[int, MachineLabel]:
    """By item id, for those of `items` (with `pk` and `position`) that a certificate covers.

    A person's label, where there is one, is delivered in its place.
    """
    return {item: label for holding in held for item, label in _labels(holding, items)}


def _labels(holding: Holding, items: Sequence[Any]) -> Iterator[tuple[int, MachineLabel]]:
    batch, certificate = holding.study.batch, holding.certificate
    inside = [item for item in items if batch.start <= item.position < batch.stop]
    tiers = (
        certificate.arrays["tier"][[item.position - batch.start for item in inside]].tolist()
        if inside
        else []
    )
    for tier in set(tiers) - {NO_TIER}:
        version = certificate.look.versions[tier]
        own = [item.pk for item, its in zip(inside, tiers, strict=True) if its == tier]
        rows = version.predictions.filter(item__in=own, status=predictions.OK)
        for item, stored, confidence in rows.values_list("item", "stored", "confidence"):
            value = version.scheme.question.read(stored)
            yield item, MachineLabel(value, holding.status, confidence, version, certificate)
