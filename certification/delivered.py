"""The machine labels that exports deliver, and their certificates. People see them only through `annotation.gate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from annotation import labels
from annotation.export import walk
from certification import pins
from certification.cohorts.cohort import NO_TIER
from certification.kinds import KINDS, accepting
from certification.models import Arrays, Certificate, Look, Phase, Study
from certification.streams.delivering import add_labels as add_stream_labels
from judging import predictions
from judging.models import Version
from projects import raw_sql
from projects.models import Item, Project, Scheme
from projects.schemes import Question, Value

ACCEPTED = "accepted"
UNCERTIFIED = "accepted_uncertified"
AWAITING = "pending_recert"
REVOKED = "revoked"
PENDING = "pending"
WITHDRAWN = "withdrawn"
NOT_ASKED = labels.NOT_ASKED
DELIVERED = (ACCEPTED, UNCERTIFIED)
ORIGINS = {ACCEPTED: walk.CERTIFIED, UNCERTIFIED: walk.UNCERTIFIED}
ITEMS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class CorrectedLabels:
    """The labels that a look's corrector gave its pool. Positions count from the start of the cohort."""

    tiers: list[int]  # those that it corrects
    ids: list[int]  # each class's label, as it is stored
    classes: np.ndarray
    confidence: np.ndarray
    suggested: np.ndarray  # the class to show a person who verifies, outside the pool too, or -1

    @classmethod
    def of(cls, question: Question, plan: Mapping[str, Any], arrays: Arrays) -> "CorrectedLabels | None":
        if "corrector" not in plan:
            return None
        names, size = question.categories or [], len(arrays["tier"])
        classes, confidence = np.full(size, -1), np.full(size, np.nan)
        classes[arrays["pool"]], confidence[arrays["pool"]] = arrays["classes"], arrays["confidence"]
        ids = [question.store(names[place]) for place in plan["class_order"]]
        return cls(plan["corrector"]["tiers"], ids, classes, confidence, arrays.get("suggested", classes))

    @classmethod
    def of_look(cls, look: Look) -> "CorrectedLabels | None":
        corrected = look.terms.get("corrected")
        return cls.of(pins.question_of(look.pins), look.plan, look.arrays) if corrected else None

    def stored(self, position: int) -> int:
        return self.ids[self.classes[position]]


def corrected_in_use(scheme: Scheme) -> Iterator[int]:
    """The stored labels that correctors gave. No answer or prediction need have them."""
    for look in scheme.looks.filter(terms__corrected=True).exclude(outcome=Look.Outcome.MARGIN):
        if own := CorrectedLabels.of_look(look):
            yield from (own.ids[code] for code in np.union1d(own.classes, own.suggested) if code >= 0)


@dataclass(frozen=True)
class CohortCertificate:
    """One cohort's certificate for a scheme, and the `status` that its labels have now."""

    study: Study
    certificate: Certificate
    status: str
    displaced: np.ndarray  # the cohort's items that another study governs

    @cached_property
    def tiers(self) -> np.ndarray:
        return np.where(self.displaced, NO_TIER, self.certificate.arrays["tier"])

    @cached_property
    def corrected(self) -> CorrectedLabels | None:
        return CorrectedLabels.of_look(self.certificate.look)


@dataclass(frozen=True)
class MachineLabel:
    value: Value
    status: str
    confidence: float | None
    version: Version
    certificate: Certificate
    corrected: bool = False  # the value and the confidence are those of the version's corrector

    @property
    def origin(self) -> str:
        return walk.CORRECTED if self.corrected else ORIGINS[self.status]


def certificates_of(scheme: Scheme) -> list[CohortCertificate]:
    """The scheme's certificates, with no item in two. A contract that certifies overrules one that does not."""
    studies = list(scheme.studies.filter(kind__in=accepting()).defer("report", "diagnostics", "memory"))
    governed, found = np.zeros(max((study.stop for study in studies), default=0), dtype=bool), []
    for study in sorted(studies, key=lambda each: (not each.active, KINDS[each.kind].order)):
        own = governed[study.start : study.stop]
        if not own.all() and study.certificate:
            found.append(CohortCertificate(study, study.certificate, _status(study), own.copy()))
        own[:] = True
    return found


def _status(study: Study) -> str:
    if not study.active or study.phase == Phase.INFEASIBLE:
        return REVOKED
    if study.phase != Phase.FINISHED:
        return AWAITING
    return ACCEPTED if KINDS[study.kind].certifies else UNCERTIFIED


def machine_labels(held: Sequence[CohortCertificate], items: Sequence[Any]) -> dict[int, MachineLabel]:
    """The machine's label by item id, for those of `items` (with `pk` and `position`) that a certificate covers.

    A person's label, where there is one, is delivered in its place.
    """
    first, last = (extreme((item.position for item in items), default=-1) for extreme in (min, max))
    near = (holding for holding in held if holding.study.start <= last and first < holding.study.stop)
    return {item: label for holding in near for item, label in _labels(holding, items)}


def _labels(holding: CohortCertificate, items: Sequence[Any]) -> Iterator[tuple[int, MachineLabel]]:
    study, certificate = holding.study, holding.certificate
    inside = [item for item in items if study.start <= item.position < study.stop]
    tiers = holding.tiers[[item.position - study.start for item in inside]].tolist() if inside else []
    for tier in set(tiers) - {NO_TIER}:
        version = certificate.look.versions[tier]
        own = [item.pk for item, its in zip(inside, tiers, strict=True) if its == tier]
        rows = version.predictions.filter(item__in=own, status=predictions.OK)
        corrected = holding.corrected if holding.corrected and tier in holding.corrected.tiers else None
        for item, position, stored, confidence in rows.values_list(
            "item", "position", "stored", "confidence"
        ):
            if corrected:
                place = position - study.start
                stored, confidence = corrected.stored(place), round(float(corrected.confidence[place]), 6)
            value = version.scheme.question.read(stored)
            yield item, MachineLabel(value, holding.status, confidence, version, certificate, bool(corrected))


def with_machine_labels(project: Project, items: Iterator[walk.Labelled]) -> Iterator[walk.Labelled]:
    """The items of a walk, each with the machine labels that are delivered."""
    held = {scheme.name: certificates_of(scheme) for scheme in project.schemes.all()}
    if not any(held.values()):
        yield from items
        return
    for some in raw_sql.batched(items, ITEMS_AT_ONCE):
        found = {name: machine_labels(own, some) for name, own in held.items()}
        for item in some:
            yield with_kept(item, {name: own[item.pk] for name, own in found.items() if item.pk in own})


def with_kept(item: walk.Labelled, machine: Mapping[str, MachineLabel]) -> walk.Labelled:
    """The item with those of the machine's labels, by scheme name, that are delivered."""
    kept = {
        name: labels.Final(each.value, each.origin, [])
        for name, each in machine.items()
        if each.status in DELIVERED
    }
    return item._replace(machine={**kept, **item.machine})


def voided(scheme: Scheme, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Two masks over a range of items: other labels hide this question, and a tie leaves that undecided."""
    project = scheme.project
    hidden, undecided = np.zeros((2, stop - start), dtype=bool)
    if scheme.question.options.display_logic:
        labels_of = walk.label_reader(project)
        for item in with_machine_labels(project, add_stream_labels(project, walk.walk(project, start, stop))):
            origin, place = labels_of(item)[scheme.name].origin, item.position - start
            hidden[place], undecided[place] = origin == labels.NOT_ASKED, origin == labels.TIE
    return hidden, undecided


def certificates_for(version: Version, items: Sequence[Item]) -> dict[int, str]:
    found = machine_labels(certificates_of(version.scheme), items)
    return {
        pk: label.certificate.short_id
        for pk, label in found.items()
        if (label.version, label.status) == (version, ACCEPTED) and not label.corrected
    }
