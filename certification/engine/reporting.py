"""Stores where a study stands, so that opening its page costs nothing. None of it reads a sealed answer."""

from math import ceil
from typing import Any

from annotation.options import Assignment
from certification import notices, pins
from certification.engine import audits, diagnostics, looks
from certification.engine.advancing import RETEST, Standing
from certification.engine.case import Case
from certification.models import Certificate, Draw, Look, Status, Study
from certification.plain import plain
from projects.digests import digest

FIELDS = ("active", "status", "certificate", "report", "figures", "memory")
OVERRULED = "This keeps no labels: a contract that certifies decides which of them the scheme keeps."


def store(case: Case, standing: Standing) -> None:
    study = case.study
    previous = study.status if study.active and study.report else None
    study.active, study.status = True, standing.status
    study.certificate = standing.certificate or study.certificate
    study.figures = _figures(case, standing)
    study.report = plain(_report(case, standing))
    study.memory = plain(study.memory)
    stored = Study.objects.values_list(*FIELDS).get(pk=study.pk)
    if stored != (True, study.status, study.certificate_id, study.report, study.figures, study.memory):
        with case.run.step():
            study.save(update_fields=FIELDS)
            if study.status != (previous or Status.INSUFFICIENT):
                notices.announce(study, case.contracts, previous)


def _report(case: Case, standing: Standing) -> dict[str, Any]:
    certificate, draw = standing.certificate, standing.draw
    look = certificate.look if certificate else draw.look if draw else None
    sampling = draw and not draw.certificate_id
    missing = int(standing.progress.missing.sum()) if standing.progress else 0
    audit = _audit(case, certificate, missing) if certificate else None
    return {
        "headline": OVERRULED if _overruled(case) else standing.headline,
        "next_step": standing.next_step or _after_success(case, standing),
        "promise": case.kind.promise(case.question, case.terms),
        "idle": standing.idle,
        "certified": standing.status == Status.MET and case.kind.certifies,
        "cascade": look.pins["cascade"] if look else [pins.describe(version) for version in case.versions],
        "look": look.number if look and case.kind.certifies else None,
        "alpha": look and look.alpha,
        "n_cert": len(certificate.answers) if certificate else draw.size if draw and draw.look else 0,
        "n_dev": look.plan.get("n_dev", 0) if look else 0,
        "chance": look.plan.get("chance") if look and sampling else None,
        "expected": look.plan.get("expected") if look and sampling else None,
        "sample": draw and _sample(draw, missing),
        "labels_needed": _needed(case, standing, missing) if sampling else 0 if standing.idle else None,
        "certificate_id": certificate and certificate.short_id,
        "audit": audit,
        "can_retest": standing.status != Status.MET
        and ((standing.idle and not sampling) or _pinned_to_old(case, look)),
        "notes": _notes(case, standing, look),
        **standing.facts,
    }


def _overruled(case: Case) -> bool:
    rivals = (other.kind for other in case.siblings if other.kind.accepts)
    return case.kind.accepts and not case.kind.certifies and any(kind.certifies for kind in rivals)


def _sample(draw: Draw, missing: int) -> dict[str, Any]:
    return {
        "id": draw.pk,
        "purpose": draw.purpose,
        "labels": draw.labels,
        "done": draw.labels - missing,
        "can_end": draw.team == 1,
    }


def _needed(case: Case, standing: Standing, missing: int) -> int:
    """What is left of the sample. During a pilot, with the planner's guess at the look that follows."""
    guess = case.study.figures.get("forecast", {}).get("items_to_go")
    if not guess or not standing.draw or standing.draw.look:
        return missing
    return missing + max(0, ceil(guess * case.humans.labels_an_item) - standing.draw.labels)


def _audit(case: Case, certificate: Certificate, waiting: int) -> dict[str, Any] | None:
    if certificate.document.get("audit_target") is None:
        return None
    stamp = [certificate.pk, certificate.audits.filter(answers__isnull=False).count()]
    if case.study.memory.get("audit", {}).get("stamp") != stamp:
        case.study.memory["audit"] = {"stamp": stamp, "result": audits.read(certificate)}
    due = 0 if certificate.withdrawn_at else waiting + audits.wanted(case, certificate)
    return {"result": case.study.memory["audit"]["result"], "due": due}


def _after_success(case: Case, standing: Standing) -> str:
    if not case.kind.accepts:
        return (
            "Report it. The certificate has a paragraph for a paper."
            if case.kind.certifies
            else "Choose a target, and make a contract that keeps machine labels."
        )
    checks = " A few accepted ones come too, blind, as an audit." if standing.draw else ""
    return (
        f"Export the labels. The items that the machine may not keep go to people on the Label tab.{checks}"
    )


def _pinned_to_old(case: Case, look: Look | None) -> bool:
    return bool(look and not look.outcome and pins.drift(look.pins, case.scheme, case.versions))


def _notes(case: Case, standing: Standing, look: Look | None) -> list[str]:
    warning = standing.certificate and standing.certificate.document["warning"]
    notes = [warning] if warning else []
    if look and _pinned_to_old(case, look):
        notes.append(
            f"This look goes on testing {pins.named(look.pins['cascade'])}, as it was frozen, so its certificate "
            f"will be stale. You can give it up for one on the current version; it still counts. {RETEST}"
        )
    if case.kind.accepts and len(case.contracts) > 1:
        names = ", ".join(map(str, case.contracts))
        notes.append(f"These contracts are tested as one, at the strictest of their terms: {names}.")
    if case.kind.accepts and Assignment.of(case.project).order != "engine":
        notes.append(
            "Once the engine's requests run out, people are also handed the other items, accepted ones included. "
            "To spare them that, set the order of assignment to “engine”."
        )
    if standing.status == Status.INSUFFICIENT and case.kind.retries:
        last = case.study.looks.filter(outcome=Look.Outcome.FAILED).values_list("result", flat=True).last()
        notes += [f"{last['statement']} Its labels now help to plan the next."] if last else []
    return notes


def _figures(case: Case, standing: Standing) -> dict[str, Any]:
    """Tables and charts. They read the whole batch, so they are made again only when what they show has changed."""
    certificate = standing.certificate
    names = [label.name for label in case.question.labels]
    seen = [case.ended_draws().filter(certificate=None).count(), [version.pk for version in case.versions]]
    stamp = digest([certificate and certificate.pk, names, case.terms, seen, standing.status])[:16]
    if case.study.figures.get("stamp") == stamp:
        return case.study.figures
    if not (standing.draw or standing.idle):  # a model is still at work
        return case.study.figures if certificate == case.study.certificate else {}
    result = _result(case, certificate) if certificate else {}
    readable = bool(case.versions) and case.kind.certifies
    forecast = case.kind.forecast(case) if readable else {}
    tables, charts, forecast["reliability"] = diagnostics.of(case) if readable else ([], [], {})
    return plain(
        {
            "stamp": stamp,
            "result": result,
            "forecast": forecast,
            "tables": case.kind.tables(result) + tables,
            "charts": case.kind.charts(case.terms, forecast | result) + charts,
        }
    )


def _result(case: Case, certificate: Certificate) -> dict[str, Any]:
    """The certificate's result under the names that the labels have now."""
    record = looks.record_of(certificate.look, certificate.answers, certificate.groups, case.scheme)
    renamed = record.question.labels != pins.question_of(certificate.look.pins).labels
    return case.kind.conclude(record).result if renamed else certificate.document["result"]
