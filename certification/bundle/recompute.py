"""Recomputes a bundle's looks from their evidence, and checks its rows of answers and labels against them."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from annotation.models import IN_A_SAMPLE
from certification import delivered, pins, truth
from certification.bundle.leaving_out import without_text
from certification.bundle.writing import count_key
from certification.cohorts.cohort import NO_TIER
from certification.documents.issuing import evidence_digest
from certification.engine import audits
from certification.figures import ID_LENGTH, plain
from certification.kinds import ContractKind, kind_named
from certification.kinds.base import Delivery, Finding, Record
from labelstats.selective import look_level
from projects.digests import digest
from projects.schemes import Question, Value
from projects.words import count

Json = Mapping[str, Any]


@dataclass(frozen=True)
class RecomputedLook:
    """One look of a bundle, worked out again from its plan, its draw and its answers."""

    scheme: str
    terms: Json  # those that its contract has now
    cohort: Json
    evidence: Json
    format: int  # of the bundle

    @property
    def id(self) -> str:
        return str(self.cohort["certificate_id"])

    @property
    def issued(self) -> dict[str, Any]:
        return dict(self.cohort["certificate"])

    @property
    def kind(self) -> ContractKind:
        return kind_named(self.issued["kind"])

    @property
    def in_force(self) -> bool:
        return bool(self.cohort["status"] == "met")

    @cached_property
    def items(self) -> range:
        covered = self.issued.get("cohort") or self.issued["batch"]
        return range(covered["start"], covered["stop"])

    @cached_property
    def now(self) -> Question:
        """The question with the names that its labels had when the bundle was written."""
        return pins.question_of({"scheme": self.evidence["scheme"] | {"labels": self.evidence["labels_now"]}})

    @cached_property
    def record(self) -> Record:
        issued, evidence = self.issued, self.evidence
        return Record(
            question=pins.question_of(evidence),
            terms=issued["terms"],
            start=self.items.start,
            number=issued["look"],
            alpha=issued["alpha"],
            plan=evidence["plan"],
            arrays={name: _array(values) for name, values in evidence["arrays"].items()},
            sources=[tier["source"] for tier in issued["cascade"]],
            truth_method=issued["truth"],
            draw={name: _array(values) for name, values in evidence["draw"].items()},
            seed=int(evidence["seed"], 16),
            stored_machine=evidence["machine"],
            answers=evidence["answers"],
            groups=evidence["groups"],
        )

    @cached_property
    def finding(self) -> Finding:
        return self.kind.conclude(self.record)

    @cached_property
    def labels(self) -> Mapping[int, Value]:
        return self.kind.frozen_labels(self.record)

    def problems(self) -> Iterator[str]:
        issued, record, kind = self.issued, self.record, self.kind
        if digest(issued)[:ID_LENGTH] != self.id:
            yield "its text is not the one that was issued."
        if evidence_digest(record) != issued["evidence_sha256"]:
            yield "its evidence is not what it was issued on."
        if record.alpha is not None:
            if not math.isclose(record.alpha, look_level(record.terms["confidence"], record.number)):
                yield f"its level is not that of look {record.number}."
            if max((each["look"] for each in issued["earlier_looks"]), default=0) != record.number - 1:
                yield "it does not list every earlier look."
        yield from kind.faults(record)
        finding = self.finding
        again = plain([finding.status.value, finding.result, finding.audit_target])
        if not matches(again, [issued["status"], issued["result"], issued["audit_target"]]):
            yield "its draws and answers give another result."
        # Format 1 counted an audited item that had no settled answer as wrong.
        pinned, first = {**self.evidence, "truth": issued["truth"]}, self.format == 1
        audit = audits.result_of(
            pinned, issued, dict(self.terms), self.evidence["audits"], unknown_is_wrong=first
        )
        if not matches(audit, self.cohort["audit"] if first else (self.cohort["audit"] or {}).get("result")):
            yield "its audits give another result."
        if self.in_force and (finding.status != "met" or (audit and audit["breached"])):
            yield "it is given as met, and is not."
        if self.in_force and not kind.implies(record.terms, dict(self.terms)):
            yield "it tested less than its contract promises."


def _array(values: Any) -> np.ndarray:
    array = np.array(values)
    return np.array(values, dtype=float) if array.dtype == object else array  # JSON has null for NaN


def matches(found: Any, claimed: Any) -> bool:
    """Whether `found` equals all that is `claimed`, allowing for rounding that differs between machines."""
    if isinstance(found, dict) and isinstance(claimed, dict):
        return all(key in found and matches(found[key], value) for key, value in claimed.items())
    if isinstance(found, list) and isinstance(claimed, list):
        return len(found) == len(claimed) and all(map(matches, found, claimed))
    if isinstance(found, float) and isinstance(claimed, int | float):
        return math.isclose(found, claimed, rel_tol=1e-6, abs_tol=1e-9)
    return bool(found == claimed)


class AnswerRows:
    """Reads answers.jsonl once. `sampled` has each (item id, scheme) that was answered for a random sample.

    `lacking` counts the blind answers that the looks rest on and the file does not have. It has none
    for the `withdrawn` items.
    """

    def __init__(
        self, rows: Iterable[Json], looks: Sequence[RecomputedLook], withdrawn: Container[str]
    ) -> None:
        wanted = defaultdict(list)
        for each in looks:
            for item, answers in zip(each.evidence["item_ids"], each.record.answers, strict=True):
                for _, member, stored in (
                    answer for answer in answers if answer[2] is not None and item not in withdrawn
                ):
                    wanted[item, each.scheme, each.evidence["annotators"][str(member)]].append(
                        each.now.read(stored)
                    )
        self.sampled = set[tuple[str, str]]()
        for row in rows:
            if row["purpose"] in IN_A_SAMPLE:
                self.sampled.add((row["id"], row["schema"]))
            key = row["id"], row["schema"], row["annotator"]
            if key in wanted and row["visibility"] == "blind":
                wanted[key] = [value for value in wanted[key] if value != without_text(row["value"])]
        self.lacking = sum(map(bool, wanted.values()))


class _LookRows:
    """Gathers what labels.jsonl says of the items of one look that accepts labels."""

    def __init__(self, look: RecomputedLook, tiers: np.ndarray) -> None:
        self.look, self.tiers, self.labelled = look, tiers, 0
        self.kept, self.drawn, self.found = np.zeros((3, len(tiers)), dtype=bool)
        evidence = look.evidence
        self.machine = dict(
            zip(evidence.get("replaced", ()), evidence.get("replaced_machine", ()), strict=True)
        )
        self.at_random = set(evidence.get("replaced_at_random", ()))
        self.hidden_by_people = set(evidence.get("hidden_by_people", ()))

    def accepts(self, row: Json, place: int) -> bool:
        look, issued = self.look, self.look.issued
        if not look.in_force or self.tiers[place] == NO_TIER:
            return False
        if place in look.labels and self._frozen(place) != row["label"]:
            return False
        if bool(row.get("corrected")) != (
            self.tiers[place] in look.record.plan.get("corrector", {}).get("tiers", ())
        ):
            return False
        same_version = issued["cascade"][self.tiers[place]]["version"] == row["source_version"]
        return same_version and (row["status"] == delivered.ACCEPTED) == issued["certified"]

    def read(self, row: Json, place: int, answers: AnswerRows) -> None:
        by_people = row["label_origin"] in ("human", "adjudicated")
        self.labelled += by_people
        if self.tiers[place] == NO_TIER or row["label_origin"] == "auto":
            return
        # Format 1 did not say which scheme's sample an answer was for.
        sampled = (row["id"], row["schema"]) in answers.sampled or row["status"] == delivered.NOT_ASKED
        self.drawn[place] = sampled and (self.look.format == 1 or place in self.at_random)
        self.found[place] = row["status"] == delivered.NOT_ASKED and place in self.hidden_by_people
        if by_people and (machine := self._frozen(place)) is not None:
            question, distance = self.look.now, self.look.terms.get("distance")
            self.found[place] = truth.wrong_flags(
                question, [machine], [without_text(row["label"])], distance
            )[0]

    def _frozen(self, place: int) -> Any:
        look = self.look
        stored = (
            look.record.question.store(look.labels[place])
            if place in look.labels
            else self.machine.get(place)
        )
        return None if stored is None else look.now.read(stored)

    def problems(self) -> Iterator[str]:
        look = self.look
        if look.cohort["accepted"] != self.kept.sum() and look.format > 1:
            yield f"Certificate {look.id} counts other machine labels than labels.jsonl delivers."
        if not (look.in_force and look.kind.certifies):
            return
        margin = look_level(look.record.terms["confidence"], look.record.number + 1) * look.evidence.get(
            "margin", True
        )
        now = Delivery(self.kept, self.drawn, self.found, self.labelled)
        if not look.kind.keeping(look.record, dict(look.terms), now, margin).holds:
            yield f"Certificate {look.id}: its promise does not hold for the labels that labels.jsonl delivers."


def label_problems(
    rows: Iterable[Json], document: Json, looks: Sequence[RecomputedLook], answers: AnswerRows
) -> Iterator[str]:
    """Check that each delivered machine label is accepted by a certificate whose promise still holds."""
    accepting = [_LookRows(look, look.finding.tiers) for look in looks if look.finding.tiers is not None]
    covering: dict[str, list[list[_LookRows]]] = {
        name: [[]] * document["items"] for name in document["schemes"]
    }
    for each in accepting:
        own, items = covering[each.look.scheme], each.look.items
        joined = {id(others): [*others, each] for others in own[items.start : items.stop]}
        own[items.start : items.stop] = [joined[id(others)] for others in own[items.start : items.stop]]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    positions, strays = Counter[str](), 0
    for row in rows:
        scheme = row["schema"]
        position, positions[scheme] = positions[scheme], positions[scheme] + 1
        counts[scheme][count_key(row)] += 1
        stray = row["label_origin"] == "auto" and row["status"] in delivered.DELIVERED
        for each in covering[scheme][position]:
            place = position - each.look.items.start
            each.read(row, place, answers)
            if stray and row["contract_version"] == each.look.id and each.accepts(row, place):
                each.kept[place], stray = True, False
        strays += stray
    if strays:
        yield f"labels.jsonl delivers {count(strays, 'machine label')} that no certificate accepts."
    if any(dict(counts[name]) != scheme["delivered"] for name, scheme in document["schemes"].items()):
        yield "labels.jsonl does not hold the labels that the certificate counts."
    for each in accepting:
        yield from each.problems()
