"""The document of one look. It is written once, and its digest is the certificate's id."""

import hashlib
from typing import Any

import numpy as np
import orjson
from django.db.models import Count, Max, Min, Q

from annotation.export.walk import Progress
from certification.engine import draws
from certification.engine.case import Case
from certification.kinds.base import Finding, Record
from certification.models import BatchState, Look
from certification.plain import plain
from certification.words import with_and
from judging.kinds import kind_named
from projects import bulk
from projects.digests import digest
from projects.models import Batch

ITEMS_A_READ = 2000
ITEMS = """SELECT external_id, CAST(fields AS text) FROM projects_item
    WHERE project_id = %s AND position >= %s AND position < %s ORDER BY position"""
AS_A_SORTED_LINE = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
ABOUT_PEOPLE = (
    "It is about agreement with the people who labelled the sample, not about the truth. If they are careless, it "
    "certifies agreement with careless people.",
    "It holds only for these items, these versions of the labellers and this wording of the question.",
    "It rests on those people having seen no answer outside this site.",
)
SIMULATED = "The evidence comes from simulated annotators, so this is a demonstration and not human work."
FITTED_TRUTH = "The Dawid-Skene truth is fitted to the sample itself, so the stated level is approximate."


def document(case: Case, look: Look, record: Record, finding: Finding) -> tuple[dict[str, Any], str]:
    kind, batch = case.kind, case.batch
    earlier = case.looks.filter(series=look.series, number__lt=look.number)
    own_draws = case.study.draws.filter(Q(look=None) | Q(look=look), certificate=None, abandoned=False)
    designs = [draws.describe(draw) for draw in own_draws]
    if record.answers:  # the look's own draw ends in the transaction that stores this
        designs[-1]["unanswered"] = sum(not answers for answers in record.answers)
    several = any(len(answers) > 1 for answers in record.answers)
    fitted = [FITTED_TRUTH] * (several and record.truth_method == "dawid_skene")
    simulated = case.project.members.filter(pk__in=record.people, attributes__simulated=True).exists()
    methods = [_labelled_by(look, case.size), kind.methods(record, finding), *[SIMULATED] * simulated]
    written = plain(
        {
            "kind": kind.name,
            "schema": look.pins["scheme"]["name"],
            "status": finding.status.value,
            "certified": kind.certifies,
            "statement": finding.statement,
            "terms": look.terms,
            "batch": {
                "name": batch.name,
                "start": batch.start,
                "stop": batch.stop,
                "sha256": items_hash(batch),
            },
            "cascade": look.pins["cascade"],
            "look": look.number,
            "alpha": look.alpha,
            "n_cert": len(record.answers),
            "n_dev": look.plan.get("n_dev", 0),
            "annotators": len(record.people),
            "warning": SIMULATED if simulated else None,
            "truth": record.truth_method,
            "result": finding.result,
            "audit_target": finding.audit_target,
            "sampling_designs": designs,
            "earlier_looks": [_earlier(each) for each in earlier] if kind.certifies else [],
            "host_reveals": _host_reveals(case, look) if record.answers else [],
            "not_promised": [*kind.limits, *(ABOUT_PEOPLE if kind.certifies else ()), *fitted],
            "methods": " ".join(methods),
            "evidence_sha256": evidence_digest(record),
        }
    )
    return written, digest(written)


def _earlier(look: Look) -> dict[str, Any]:
    versions = [tier["version"] for tier in look.pins["cascade"]]
    outcome = look.outcome or "open"
    return {
        "look": look.number,
        "kind": look.kind,
        "alpha": look.alpha,
        "terms": look.terms,
        "versions": versions,
        "outcome": outcome,
    }


def _host_reveals(case: Case, look: Look) -> list[dict[str, Any]]:
    """Bulk reveals to a command or a project's key while the look was open. Others cannot show a sealed item."""
    reveals = case.project.exposures.filter(
        member=None, item=None, created_at__range=(look.created_at, look.ended_at)
    )
    rows = reveals.values_list("via", "channel").annotate(Count("id"), Min("created_at"), Max("created_at"))
    return [
        {"via": via, "channel": channel, "times": times, "first": first.isoformat(), "last": last.isoformat()}
        for via, channel, times, first, last in rows.order_by("via", "channel")
    ]


def _labelled_by(look: Look, items: int) -> str:
    def tier(each: dict[str, Any]) -> str:
        prompt = f", prompt {each['prompt_hash']}" if each["prompt_hash"] else ""
        kind = kind_named(each["kind"]).title.lower()
        return f"{each['model'] or each['source']} ({kind}, version {each['number']}{prompt})"

    cascade = look.pins["cascade"]
    who = with_and(map(tier, cascade))
    return (
        f"We model-labelled “{look.pins['scheme']['name']}” on a corpus of {items:,} items with "
        f"{'a cascade of ' * (len(cascade) > 1)}{who}, using Potato Site."
    )


def evidence_digest(record: Record) -> str:
    """Binds a certificate to everything that its result was worked out from, whatever types the arrays come in."""

    def hashed(arrays: Any) -> dict[str, str]:
        numbers = {
            name: np.nan_to_num(np.asarray(arrays[name], "<f8"), nan=-1e300)
            for name in arrays
            if name != "items"
        }
        return {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in numbers.items()}

    answers = [[answer[1:] for answer in answers] for answers in record.answers]
    asked = [
        record.question.type,
        record.question.description,
        [label.name for label in record.question.labels],
    ]
    given = [record.plan, record.seed, record.stored_machine, answers, record.groups]
    return digest(plain([asked, hashed(record.arrays), hashed(record.draw), *given]))


def items_hash(batch: Batch, progress: Progress | None = None) -> str:
    """The SHA-256 of one line of compact JSON for each item, [id, fields], with sorted keys. Items never change."""
    if known := BatchState.objects.filter(batch=batch).values_list("items_hash", flat=True).first():
        return known
    hashed = hashlib.sha256()
    for start in range(batch.start, batch.stop, ITEMS_A_READ):
        stop = min(start + ITEMS_A_READ, batch.stop)
        for name, fields in bulk.fetch(ITEMS, [batch.project_id, start, stop]):
            hashed.update(orjson.dumps([name, orjson.loads(fields)], option=AS_A_SORTED_LINE))
        if progress:
            progress(stop, batch.project.item_count)
    BatchState.objects.update_or_create(batch=batch, defaults={"items_hash": hashed.hexdigest()})
    return hashed.hexdigest()
