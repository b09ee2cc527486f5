"""Verifies a bundle from its files alone: its hashes, its texts, and each claim worked out again."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from certification import status
from certification.bundle import recompute
from certification.bundle.recompute import Json, RecomputedLook, matches
from certification.bundle.writing import DATA_FILES, FILES, RENDERINGS, file_digest, optional_files
from certification.delivered import WITHDRAWN
from certification.documents import fingerprints, issuing, rendering
from certification.figures import ID_LENGTH, joint_id, plain
from certification.kinds.base import Column
from certification.models import Phase
from certification.streams import certificate as standing_certificate
from projects.digests import digest
from projects.errors import Invalid
from projects.tables import as_text, open_table
from projects.words import count, listed

MOST_NAMED = 5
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
SINCE_FORMAT_2 = ("items.jsonl",)
SENTENCES = ("headline", "statement", "notes")


def _text_hash_problems(folder: Path, document: Json, looks: Sequence[RecomputedLook]) -> Iterator[str]:
    """Check that items.jsonl holds the hashes that each certificate was issued on, if it shows the same columns."""
    cohorts = {
        (each["start"], each["stop"], each["texts_sha256"])
        for each in (look.issued.get("cohort") for look in looks)
        if each and each["columns"] == document["columns"]["displayed"]
    }
    for start, stop, expected in sorted(cohorts):
        hashed = hashlib.sha256()
        with (folder / "items.jsonl").open("rb") as file:
            for line in islice(file, start, stop):
                hashed.update(line)
        if hashed.hexdigest() != expected:
            yield f"items.jsonl does not hold the texts that were certified, from item {start + 1:,} to {stop:,}."


def _text_differences(folder: Path, document: Json, files: Sequence[Path]) -> Iterator[str]:
    """Check that these files hold each of the bundle's items with the same text. A row with no id matches by text."""
    id_key, columns = document["columns"]["id"], document["columns"]["displayed"]
    by_id, unnamed = dict[str, str](), set[str]()
    for path in files:
        table = open_table(path, name=path.name, expected=(id_key, *columns))
        ids, problems = table.find(id_key), table.problems()
        names = {key: table.find(key) or key for key in columns}
        for _, values in table.rows(problems):
            hashed = fingerprints.text_hash({key: values.get(name) for key, name in names.items()}, columns)
            if item_id := as_text(values.get(ids or id_key)).strip():
                by_id[item_id] = hashed
            else:
                unnamed.add(hashed)
        problems.check()
    absent, changed = list[str](), list[str]()
    with (folder / "items.jsonl").open("rb") as file:
        withdrawn = _withdrawn(folder, document)
        for row in (orjson.loads(line) for position, line in enumerate(file) if position not in withdrawn):
            if row["id"] not in by_id and row["text_sha256"] not in unnamed:
                absent.append(row["id"])
            elif by_id.get(row["id"], row["text_sha256"]) != row["text_sha256"]:
                changed.append(row["id"])
    if changed:
        yield f"The items' file has another text for {count(len(changed), 'item')}: {listed(changed, MOST_NAMED)}."
    if absent:
        yield f"The items' file lacks {count(len(absent), 'item')}: {listed(absent, MOST_NAMED)}."


@dataclass
class Checked:
    certificate_id: str | None = None
    recomputed: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def check(folder: Path, expected_id: str | None = None, items: Sequence[Path] = ()) -> Checked:
    """Verify the bundle in `folder`. Given the files that the `items` were imported from, check their texts too."""
    checked = Checked()
    try:
        checked.problems.extend(_problems(folder, checked, expected_id))
    except DAMAGE as error:
        checked.problems.append(
            f"The bundle's files are damaged, or do not fit together ({type(error).__name__})."
        )
    if items and not checked.problems:
        document = json.loads((folder / "certificate.json").read_bytes())
        if "columns" not in document:
            raise Invalid("This bundle holds no hashes of its texts. Export it again with this version.")
        checked.problems.extend(_text_differences(folder, document, items))
    return checked


def _problems(folder: Path, checked: Checked, expected_id: str | None) -> Iterator[str]:
    missing = [name for name in FILES if not (folder / name).is_file()]
    if set(missing) - set(SINCE_FORMAT_2):
        yield from (f"{name} is missing." for name in missing)
        return
    text = (folder / "certificate.json").read_bytes().decode()
    document = json.loads(text)
    version = document.get("format", 1)
    if version > issuing.FORMAT:
        yield f"This bundle has format {version}, and this version reads up to {issuing.FORMAT}. Upgrade Potato Site."
        return
    missing += [name for name in optional_files(document) if not (folder / name).is_file()]
    if missing and version > 1:
        yield from (f"{name} is missing." for name in missing)
        return
    checked.certificate_id = document["certificate_id"]
    evidence = list(_lines(folder / "evidence.jsonl"))
    looks = list(_looks(document, version, {row.get("certificate_id"): row for row in evidence}))
    if expected_id and expected_id not in _ids(document, looks):
        yield f"This is certificate {checked.certificate_id}, not {expected_id}."
    yield from _edits(folder, document, text, version)
    for look in looks:
        yield from (f"Certificate {look.id}: {problem}" for problem in look.problems())
    withdrawn = _withdrawn(folder, document)
    yield from _withdrawal_problems(document, withdrawn)
    answers = recompute.AnswerRows(_lines(folder / "answers.jsonl"), looks, set(withdrawn.values()))
    if answers.lacking:
        yield f"answers.jsonl lacks {answers.lacking:,} of the blind answers that the certificate rests on."
    yield from recompute.label_problems(_lines(folder / "labels.jsonl"), document, looks, answers)
    if version == 1:
        yield from _format_1_claims(looks, checked)
    else:
        yield from _text_hash_problems(folder, document, looks)
        yield from _claims(document, looks, evidence, withdrawn, checked)
    yield from _stream_claims(folder, document, checked)


def _withdrawn(folder: Path, document: Json) -> dict[int, str]:
    """By position, the ids of the items that labels.jsonl gives as withdrawn."""
    rows = _lines(folder / "labels.jsonl") if document.get("withdrawals") else ()
    firsts = islice(rows, 0, None, len(document["schemes"]) or 1)
    return {position: row["id"] for position, row in enumerate(firsts) if row["status"] == WITHDRAWN}


def _withdrawal_problems(document: Json, withdrawn: Collection[int]) -> Iterator[str]:
    """Check that the certificate lists each withdrawn item, and that no figure leaves out any other."""
    if document["schemes"] and sum(each["items"] for each in document.get("withdrawals", ())) != len(
        withdrawn
    ):
        yield "labels.jsonl gives other items as withdrawn than the certificate lists."
    contracts = (each for scheme in document["schemes"].values() for each in scheme["contracts"].values())
    for part in (part for each in contracts for part in (each, *each.get("cohorts", ()))):
        span = part.get("population", {})
        if span.get("withdrawn", 0) > sum(span["start"] <= at < span["stop"] for at in withdrawn):
            yield "A figure leaves out items that were not withdrawn."


def _stream_claims(folder: Path, document: Json, checked: Checked) -> Iterator[str]:
    claims = document.get("streams", [])
    yield from standing_certificate.problems(
        claims, lambda name: _lines(folder / name), worded_alike=_worded_alike(document)
    )
    for claim in claims:
        checked.recomputed.append(
            claim | {"kind": "stream", "status": "met" if claim["released"] else "insufficient"}
        )


def _lines(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def _looks(document: Json, version: int, evidence: Json) -> Iterator[RecomputedLook]:
    """Each look that has a certificate. One that serves several contracts comes once."""
    for name, scheme in document["schemes"].items():
        found = {
            cohort["certificate_id"]: (contract.get("terms") or cohort["certificate"]["terms"], cohort)
            for contract in scheme["contracts"].values()
            for cohort in contract["batches" if version == 1 else "cohorts"]
            if cohort["certificate"]
        }
        yield from (
            RecomputedLook(name, terms, cohort, evidence[key], version)
            for key, (terms, cohort) in found.items()
        )


def _ids(document: Json, looks: Sequence[RecomputedLook]) -> set[str | None]:
    """The ids that `--id` accepts: the one to cite, those of its parts, and the hash that pins every byte."""
    contracts = (each for scheme in document["schemes"].values() for each in scheme["contracts"].values())
    parts = {*(look.id for look in looks), *(each["contract_version_id"] for each in contracts)}
    return {document["certificate_id"], *parts, document["content_sha256"]}


def _edits(folder: Path, document: Json, text: str, version: int) -> Iterator[str]:
    if version == 1:  # its id was the start of its content's hash
        content = digest(
            {
                key: value
                for key, value in document.items()
                if key not in (*issuing.UNHASHED, "certificate_id")
            }
        )
        own_id: str | None = content[:ID_LENGTH]
    else:
        content = issuing.content_digest(document)
        own_id = joint_id(cohort["certificate_id"] for _, _, cohort in issuing.cohorts_in(document))
    sealed = (document["content_sha256"], document["certificate_id"]) == (content, own_id)
    if (
        not sealed
        or text != rendering.render(document, "json")
        or set(document["renderings"]) != set(RENDERINGS)
    ):
        yield "certificate.json has been changed."
    for name in (
        each for each in (*DATA_FILES, *optional_files(document)) if version > 1 or each not in SINCE_FORMAT_2
    ):
        if file_digest(folder / name) != document["files"][name]:
            yield f"{name} has been changed."
    for name in RENDERINGS:
        same_words = (
            not _worded_alike(document)
            or (folder / name).read_bytes() == rendering.render(document, name.partition(".")[2]).encode()
        )
        if not same_words or file_digest(folder / name) != document["renderings"][name]:
            yield f"{name} does not match certificate.json."


def _worded_alike(document: Json) -> bool:
    """Whether this release wrote the bundle. Another may word it differently, so only its figures can be checked."""
    return (document.get("format"), document["software"]) == (issuing.FORMAT, issuing.software())


def _claims(
    document: Json,
    looks: Sequence[RecomputedLook],
    evidence: Sequence[Json],
    withdrawn: Collection[int],
    checked: Checked,
) -> Iterator[str]:
    """Check that what each contract says of the project follows from its looks, and covers every item."""
    by_id = {look.id: look for look in looks}
    for name, scheme in document["schemes"].items():
        for title, contract in scheme["contracts"].items():
            said = issuing.sentences_of(scheme, contract)
            figure, kind = said.figure, said.kind
            edges = [
                0,
                *(edge for part in figure.parts for edge in (part.population.start, part.population.stop)),
            ]
            if (
                edges[::2] != [*edges[1::2], document["items"]]
                or figure.population.items != document["items"]
            ):
                yield f"The contract {title} does not account for every item."
            records = []
            for part, cohort in zip(figure.parts, contract["cohorts"], strict=True):
                if cohort["status"] != part.status:
                    yield f"The contract {title} gives {part.population} a status that they do not have."
                if part.phase != Phase.FINISHED:
                    continue
                look = by_id[cohort["certificate_id"]]
                records.append(record := replace(look.record, question=look.now, gone_now=withdrawn))
                found = kind.conclude(replace(record, gone_now=())).tested(record).model_dump()
                if not matches(found, cohort["tested"]) or look.items != range(
                    part.population.start, part.population.stop
                ):
                    yield f"The contract {title} claims another result for {part.population} than their look gives."
                if (look.issued.get("codebook") or cohort["codebook"][0])["meaning"] != scheme["meaning"]:
                    yield f"The evidence for the contract {title} was given under another meaning of the question."
            if kind.pools and records:
                again = kind.combine(
                    records, figure.terms, _column(evidence, kind.column(figure.terms), figure.combined)
                )
                if not matches(figure.combined, plain(again)):
                    yield f"The contract {title} claims other estimates than its samples give."
            claims = plain(status.claims(said))
            skipped = {"cohorts", *(() if _worded_alike(document) else SENTENCES)}
            checkable = {key: claims[key] for key in claims if key not in skipped}
            if not matches(contract, checkable):
                yield f"The contract {title} says something that its figures do not."
            checked.recomputed.append(
                {
                    "schema": name,
                    **{key: contract[key] for key in ("kind", "certificate_id", "status", "statement")},
                }
            )


def _column(evidence: Sequence[Json], name: str, combined: Json) -> Column | None:
    rows = (row for row in evidence if row.get("column") == name and len(row["codes"]) == combined["grouped"])
    return next((Column(row["names"], np.array(row["codes"])) for row in rows), None)


def _format_1_claims(looks: Sequence[RecomputedLook], checked: Checked) -> Iterator[str]:
    """Check a format 1 bundle, which reported each import apart and left unsampleable items out of its estimates."""
    for look in looks:
        if look.in_force and look.kind.pools and (left_out := look.finding.result["left_out"]):
            yield f"Certificate {look.id}: its intervals leave out {left_out:,} of the items that it speaks of."
        about = f"Items {look.items.start + 1:,} to {look.items.stop:,}: {look.cohort['statement']}"
        found = {
            "schema": look.scheme,
            "kind": look.kind.name,
            "certificate_id": look.id,
            "status": look.cohort["status"],
        }
        checked.recomputed.append(found | {"statement": about})
