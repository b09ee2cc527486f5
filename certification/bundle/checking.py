"""A reviewer's check of a bundle. It reads the bundle alone, and works each certificate out again."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from certification import delivered, pins
from certification.bundle.rows import count_key
from certification.bundle.writing import DATA_FILES, FILES, RENDERINGS, batches_in, file_digest
from certification.documents import reading, whole
from certification.documents.issuing import evidence_digest
from certification.engine import audits
from certification.kinds import kind_named
from certification.kinds.base import NO_TIER, Record
from certification.plain import plain
from labelstats.selective import look_level
from projects.digests import digest
from projects.errors import Invalid
from projects.schemes import Question, Value
from projects.words import count

Json = Mapping[str, Any]
# What reading a file can raise once somebody has changed its shape.
DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    Invalid,
)


@dataclass
class Checked:
    certificate_id: str | None = None
    recomputed: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reworked:
    """One certificate of the bundle, worked out again."""

    scheme: str
    entry: Json
    evidence: Json
    record: Record
    tiers: np.ndarray | None
    labels: Mapping[int, Value]

    @cached_property
    def now(self) -> Question:
        """The question with the names that its labels had when the bundle was written."""
        return pins.question_of({"scheme": self.evidence["scheme"] | {"labels": self.evidence["labels_now"]}})


def check(folder: Path, expected_id: str | None = None) -> Checked:
    checked = Checked()
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        checked.problems = [f"{name} is missing." for name in missing]
        return checked
    try:
        checked.problems.extend(_problems(folder, checked, expected_id))
    except DAMAGE as error:
        checked.problems.append(
            f"The bundle's files are damaged, or do not fit together ({type(error).__name__})."
        )
    return checked


def _problems(folder: Path, checked: Checked, expected_id: str | None) -> Iterator[str]:
    text = (folder / "certificate.json").read_bytes().decode()
    document = json.loads(text)
    checked.certificate_id = str(document["certificate_id"])
    if expected_id and expected_id != checked.certificate_id:
        yield f"This is certificate {checked.certificate_id}, not {expected_id}."
    yield from _edits(folder, document, text)
    evidence = {row["certificate_id"]: row for row in _lines(folder / "evidence.jsonl")}
    reworked: list[Reworked] = []
    for scheme, entry in batches_in(document):
        found = _rework(scheme, entry, evidence[entry["certificate_id"]], reworked)
        yield from (f"Certificate {entry['certificate_id']}: {problem}" for problem in found)
        summary = {key: entry[key] for key in ("certificate_id", "status", "statement")}
        checked.recomputed.append({"schema": scheme, "kind": entry["certificate"]["kind"], **summary})
    yield from _answers(folder, reworked)
    yield from _labels(folder, document, reworked)


def _lines(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def _edits(folder: Path, document: Json, text: str) -> Iterator[str]:
    content = whole.content_digest(document)
    sealed = (document["content_sha256"], document["certificate_id"]) == (content, content[:16])
    if (
        not sealed
        or text != reading.render(document, "json")
        or set(document["renderings"]) != set(RENDERINGS)
    ):
        yield "certificate.json has been changed."
    for name in DATA_FILES:
        if file_digest(folder / name) != document["files"][name]:
            yield f"{name} has been changed."
    for name in RENDERINGS:
        # Another version of this program may word it differently, and then only its hash can be checked.
        same_words = (
            document["software"] != whole.software()
            or (folder / name).read_bytes() == reading.render(document, name.partition(".")[2]).encode()
        )
        if not same_words or file_digest(folder / name) != document["renderings"][name]:
            yield f"{name} does not match certificate.json."


def _array(values: Any) -> np.ndarray:
    array = np.array(values)
    return np.array(values, dtype=float) if array.dtype == object else array  # JSON has null for NaN


def _rework(scheme: str, entry: Json, evidence: Json, reworked: list[Reworked]) -> Iterator[str]:
    issued = entry["certificate"]
    kind = kind_named(issued["kind"])
    record = Record(
        question=pins.question_of(evidence),
        terms=issued["terms"],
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
    if digest(issued)[:16] != entry["certificate_id"]:
        yield "its text is not the one that was issued."
    if evidence_digest(record) != issued["evidence_sha256"]:
        yield "its evidence is not what it was issued on."
    if record.alpha is not None and not math.isclose(
        record.alpha, look_level(record.terms["confidence"], record.number)
    ):
        yield f"its level is not that of look {record.number}."
    if kind.certifies and [each["look"] for each in issued["earlier_looks"]] != list(range(1, record.number)):
        yield "it does not list every earlier look."
    yield from kind.faults(record)
    finding = kind.conclude(record)
    again = plain([finding.status.value, finding.result, finding.audit_target])
    if not _alike(again, [issued["status"], issued["result"], issued["audit_target"]]):
        yield "its draws and answers give another result."
    audit = audits.judge(
        {**evidence, "truth": issued["truth"]}, record.terms, finding.audit_target, evidence["audits"]
    )
    if not _alike(plain(audit), entry["audit"]):
        yield "its audits give another result."
    if entry["status"] == "met" and (finding.status != "met" or (audit and audit["breached"])):
        yield "it is given as met, and is not."
    reworked.append(Reworked(scheme, entry, evidence, record, finding.tiers, kind.frozen_labels(record)))


def _alike(a: Any, b: Any) -> bool:
    """Equal, but for rounding that differs between machines."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_alike(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_alike, a, b))
    if isinstance(a, float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)
    return bool(a == b)


def _answers(folder: Path, reworked: list[Reworked]) -> Iterator[str]:
    """Each answer that a certificate rests on must be among the blind answers that are published."""
    wanted = defaultdict(list)
    for each in reworked:
        for item, answers in zip(each.evidence["item_ids"], each.record.answers, strict=True):
            for _, member, stored in answers:
                wanted[item, each.scheme, each.evidence["annotators"][str(member)]].append(
                    each.now.read(stored)
                )
    for row in _lines(folder / "answers.jsonl"):
        if (key := (row["id"], row["schema"], row["annotator"])) in wanted and row["visibility"] == "blind":
            wanted[key] = [value for value in wanted[key] if value != _without_text(row["value"])]
    if lacking := sum(map(bool, wanted.values())):
        yield f"answers.jsonl lacks {lacking:,} of the blind answers that the certificate rests on."


def _without_text(value: Any) -> Any:
    if isinstance(value, list):
        return [
            {k: v for k, v in each.items() if k != "text"} if isinstance(each, dict) else each
            for each in value
        ]
    return value


def _labels(folder: Path, document: Json, reworked: list[Reworked]) -> Iterator[str]:
    """Every machine label that is delivered must be one that a certificate in force accepts."""
    in_force = {each.entry["certificate_id"]: each for each in reworked if each.entry["status"] == "met"}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    positions, strays = Counter[str](), 0
    for row in _lines(folder / "labels.jsonl"):
        scheme = row["schema"]
        counts[scheme][count_key(row)] += 1
        if row["label_origin"] == "auto" and row["status"] in delivered.DELIVERED:
            strays += not _accepted(in_force.get(row["contract_version"]), row, positions[scheme])
        positions[scheme] += 1
    if strays:
        yield f"labels.jsonl delivers {count(strays, 'machine label')} that no certificate accepts."
    if any(dict(counts[name]) != scheme["delivered"] for name, scheme in document["schemes"].items()):
        yield "labels.jsonl does not hold the labels that the certificate counts."


def _accepted(source: Reworked | None, row: Json, position: int) -> bool:
    if source is None or source.tiers is None or source.scheme != row["schema"]:
        return False
    issued = source.entry["certificate"]
    place = position - issued["batch"]["start"]
    if not 0 <= place < len(source.tiers) or source.tiers[place] == NO_TIER:
        return False
    if (
        place in source.labels
        and source.now.read(source.record.question.store(source.labels[place])) != row["label"]
    ):
        return False
    same_version = issued["cascade"][source.tiers[place]]["version"] == row["source_version"]
    return same_version and (row["status"] == delivered.ACCEPTED) == issued["certified"]
