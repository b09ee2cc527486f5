"""Stores what a pass found: each study's report and diagnostics, and each contract's summary.

Pages then only read them. Nothing here reads a sealed answer.
"""

from collections import defaultdict
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from annotation import labels
from annotation.gate import FEW
from certification import notices, pins, status, truth
from certification.cohorts import people
from certification.cohorts.cohort import NO_TIER, Cohort, Pass, fields_of
from certification.engine import audits, looks, losses
from certification.engine.standing import Standing, drift, is_completing
from certification.engine.work import ContractGroup, Work, basis_of_study
from certification.figures import AuditReading, OpenSample, Overruled, Report, Result, Terms, Tested, plain
from certification.kinds.base import Chart, Column, ContractKind, chart
from certification.kinds.ppi_estimates import grouped
from certification.models import Certificate, Draw, EngineState, Look, Phase, Status, Study, Summary
from certification.words import Table, estimate, table
from judging.labellers import meaning_of
from labelstats.calibration import reliability
from labelstats.estimate import wilson
from projects import charts as plots
from projects.models import Project, Scheme
from projects.reports import basis_of
from projects.tables import as_text

MOST_CLASSES = 30
STUDY_FIELDS = ("active", "phase", "certificate", "report", "diagnostics", "memory")


def diagnose(cohort: Cohort) -> tuple[list[Table], list[Chart], dict[str, Any]]:
    """The labellers' errors on unsealed blind labels: a table, a chart and its numbers. They certify nothing."""
    dev = {
        position: value for position, value in cohort.dev().items() if value not in (None, truth.NOT_ASKED)
    }
    rows, traces, numbers = [], [], {}
    # Every manager sees these, and figures on a few items would give their answers away.
    for tier, version in enumerate(cohort.versions if len(dev) >= FEW else ()):
        machine = dict(zip(dev, cohort.machine(version, dev), strict=True))
        at = [position for position, value in machine.items() if value is not None]
        answers = [machine[position] for position in at]
        wrong = truth.wrong_flags(
            cohort.question, answers, [dev[each] for each in at], cohort.terms.get("distance")
        )
        name = version.labeller.name
        rows += _error_rows(name, answers if cohort.question.categories else [], wrong)
        found = reliability(
            cohort.predictions(version, np.array(at, np.int64) + cohort.start).confidence, ~wrong
        )
        numbers[name] = found.as_dict()
        if found.buckets:
            traces.append(plots.calibration_points(name, numbers[name]["buckets"], plots.TONES[tier]))
    note = (
        "On the blind labels that were known when the last sample ended. The riskiest items are asked for first, "
        "so these shares can be far above those of the whole corpus."
    )
    caption = (
        "Below the line, the model is surer than it should be on the items labelled so far, which lean to its "
        "riskiest. Only the order of its confidences matters here."
    )
    charts = [chart("Calibration", caption, plots.calibration(traces))] if traces else []
    return table("Error by predicted label", note, rows), charts, numbers


def _error_rows(name: str, classes: list[Any], wrong: np.ndarray) -> list[dict[str, str]]:
    by_class = defaultdict(list)
    for label, flag in zip(classes, wrong.tolist(), strict=False):
        by_class[label].append(flag)
    largest = sorted(by_class.items(), key=lambda pair: (-len(pair[1]), pair[0]))[:MOST_CLASSES]
    return [
        {"Labeller": name, "Predicted label": label, "Wrong, with a 95% interval": estimate(found, "percent")}
        for label, flags in [("All", wrong.tolist()), *largest]
        if (found := wilson(sum(flags), len(flags))).n
    ]


def store_study(work: Work, standing: Standing) -> None:
    study = work.study
    stored = Study.objects.values_list(*STUDY_FIELDS).get(pk=study.pk)
    study.diagnostics = stored[STUDY_FIELDS.index("diagnostics")]
    renewed = _renew_diagnostics(work, standing)
    study.report = plain(_report(work, standing, renewed).model_dump(exclude_defaults=True))
    study.active = True
    study.phase = standing.phase
    study.certificate = standing.certificate or study.certificate
    work.memory.basis = basis_of_study(work)
    study.memory = work.memory.model_dump(exclude_defaults=True)
    if stored != (True, study.phase, study.certificate_id, study.report, study.diagnostics, study.memory):
        with work.run.step():
            study.save(update_fields=STUDY_FIELDS)


def _report(work: Work, standing: Standing, renewed: bool) -> Report:
    certificate, draw, before = standing.certificate, standing.draw, Report.model_validate(work.study.report)
    look = certificate.look if certificate else draw.look if draw else None
    sampling = draw is not None and not draw.certificate_id
    plan = look.plan if look else {}
    missing = int(standing.progress.missing.sum()) if standing.progress else 0
    outdated = bool(look and not look.outcome and drift(work, look))
    loosened = look and sampling and work.kind.looks_again and work.kind.stricter(look.terms, work.terms)
    tested, since = None, losses.withdrawn_since(work, look) if look else np.zeros(0, dtype=bool)
    if certificate:
        known = None if renewed or before.certificate_id != certificate.short_id else before.tested
        tested = known or looks.tested(certificate.look, certificate.answers, certificate.groups, work.scheme)
    stuck = standing.phase == Phase.COMPLETING and not is_completing(work)
    lapsed = (
        standing.idle
        and not sampling
        and standing.phase not in (Phase.FINISHED, Phase.DEFERRED, Phase.COMPLETING)
    )
    return Report(
        reason=standing.reason,
        advice=standing.advice,
        idle=standing.idle,
        can_retest=lapsed or outdated or stuck,
        cascade=look.pins["cascade"] if look else [pins.describe(version) for version in work.versions],
        outdated=outdated,
        stricter_terms=look.terms if look and loosened else None,
        sample=draw and _open_sample(draw, missing),
        labels_needed=_labels_needed(work, draw, missing)
        if draw and sampling
        else standing.keeping.lacking
        if standing.idle
        else None,
        look=look.number if look and work.kind.certifies else None,
        alpha=look and look.alpha,
        n_cert=len(certificate.answers) if certificate else draw.size if draw and draw.look else 0,
        n_dev=plan.get("n_dev", 0),
        chance=plan.get("chance") if sampling else None,
        expected=plan.get("expected") if sampling else None,
        forecast=plan.get("forecast") if sampling else None,
        certificate_id=certificate and certificate.short_id,
        meaning=work.scheme.prompt_meaning,
        simulated=bool(certificate and certificate.document["warning"]),
        tested=tested,
        failed=None if certificate else _failed(work, before),
        keeping=standing.keeping,
        overruled=_overruled(work, certificate) if certificate and standing.phase.passed else None,
        audit=_audit(work, standing, certificate, missing) if certificate else None,
        withdrawn=work.size - work.remaining,
        withdrawn_since=int(since.sum()),
        labels_withdrawn=int((certificate.arrays["tier"][since] != NO_TIER).sum())
        if certificate and certificate.accepted and since.any()
        else 0,
        looks_withdrawn=0 if work.remaining else work.study.looks.count(),
        spent=losses.spent_looks(work),
        **standing.facts,
    )


def _open_sample(draw: Draw, missing: int) -> OpenSample:
    most = draw.look.plan.get("most_items", 0) if draw.look else 0
    return OpenSample(
        id=draw.pk,
        purpose=draw.purpose,
        labels=draw.labels,
        done=draw.labels - missing,
        can_end=draw.team == 1,
        round=draw.study.draws.filter(purpose=draw.purpose, abandoned=False, meaning=draw.meaning).count(),
        most_items=most if most > draw.size else 0,
    )


def _labels_needed(work: Work, draw: Draw, missing: int) -> int:
    """The labels that the sample still needs. During a pilot, add the planner's guess at the look that follows."""
    guess = work.study.diagnostics.get("forecast", {}).get("items_to_go")
    if not guess or draw.look:
        return missing
    return missing + max(0, ceil(guess * work.humans.labels_an_item) - draw.labels)


def _audit(work: Work, standing: Standing, certificate: Certificate, waiting: int) -> AuditReading | None:
    if certificate.document["audit_target"] is None:
        return None
    due = audits.wanted(work, certificate, standing.audit) if standing.phase.passed else 0
    return AuditReading(result=standing.audit, due=waiting + due)


def _failed(work: Work, before: Report) -> Tested | None:
    """The last look, if it failed on these items under this meaning and the kind looks again by itself."""
    ended = work.study.looks.filter(outcome__in=[Look.Outcome.PASSED, Look.Outcome.FAILED])
    look = ended.last() if work.kind.looks_again else None
    if look and (
        look.outcome == Look.Outcome.PASSED
        or (look.start, look.stop) != (work.start, work.stop)
        or look.pins["meaning"] != meaning_of(work.scheme)
    ):
        return None
    if look is None or (before.failed and before.failed.look == look.number):
        return before.failed if look else None
    return looks.tested(look, look.draw.answers or [], {}, work.scheme)


def _overruled(work: Work, certificate: Certificate) -> Overruled | None:
    """How far reviewers' decisions depart from the look's blind answers. They are reported, but are no evidence."""
    draw = Draw.objects.filter(look=certificate.look_id, team=1).first()
    items = draw.arrays["items"].tolist() if draw else []
    if not (decisions := labels.decisions(work.scheme, items)):
        return None
    record = looks.record_of(certificate.look, certificate.answers, certificate.groups, work.scheme)
    changed = {
        place: decisions[item]
        for place, (item, blind) in enumerate(zip(items, record.truths, strict=True))
        if item in decisions and blind is not None and blind != decisions[item]
    }
    if not changed:
        return None
    answers: list[Any] = [
        [[0, 0, work.question.store(changed[place])]] if place in changed else given
        for place, given in enumerate(certificate.answers)
    ]
    machine = [record.machine[place] for place in changed]
    against = truth.wrong_flags(work.question, machine, list(changed.values()), work.terms.get("distance"))
    instead = looks.tested(certificate.look, answers, certificate.groups, work.scheme)
    return Overruled(items=len(changed), against_model=int(against.sum()), instead=instead)


def _renew_diagnostics(work: Work, standing: Standing) -> bool:
    """Rebuild the diagnostics if their basis has changed, and say whether it had. They read the whole cohort."""
    certificate, names = standing.certificate, [label.name for label in work.question.labels]
    ended = (
        work.ended_draws().filter(certificate=None, start__lt=work.stop, study__stop__gt=work.start).count()
    )
    seen = [ended, [version.pk for version in work.versions], work.stop, work.project.exclusions]
    seen.append(standing.reason if standing.phase == Phase.STALE else "")  # it counts the revised answers
    basis = basis_of([certificate and certificate.pk, names, work.terms, seen, standing.phase.status])
    # While a model is still at work, there is nothing new to show.
    if work.study.diagnostics.get("basis") == basis or not (standing.draw or standing.idle):
        return False
    readable = bool(work.versions) and work.kind.certifies and standing.phase != Phase.DEFERRED
    readable &= bool(work.remaining)
    forecast = work.kind.forecast(work) if readable else {}
    tables, charts, forecast["reliability"] = diagnose(work) if readable else ([], [], {})
    work.study.diagnostics = plain({"basis": basis, "forecast": forecast, "tables": tables, "charts": charts})
    return True


def summary_of(group: ContractGroup) -> Summary:
    """The group's summary, to be taken before it advances. A new one starts from the status that its studies had."""
    known = [Phase(study.phase).status for study in group.studies if study.active]
    before = min(known, key=Status.values.index, default=Status.INSUFFICIENT)
    stored = Summary.objects.filter(scheme=group.scheme, key=group.key).first()
    return stored or Summary(scheme=group.scheme, key=group.key, status=before)


def store_summary(this_pass: Pass, group: ContractGroup, summary: Summary, state: EngineState) -> None:
    """Store the group's combined result and status, and announce a change of status."""
    before = (summary.pk, summary.status, summary.basis)
    finished = [study for study in group.studies if study.phase == Phase.FINISHED and group.kind.pools]
    names, erasures = [each.name for each in group.scheme.question.labels], this_pass.run.project.exclusions
    basis = basis_of([[study.certificate_id for study in finished], names, erasures])
    if summary.basis != basis:
        issued = [study.certificate for study in finished if study.certificate]
        summary.basis = basis
        summary.combined = combined_of(group.scheme, group.kind, group.terms, issued)
    figure = status.figure_from(group.contracts, group.studies, summary, state)
    summary.status = group.kind.status(figure)
    if before != (summary.pk or 0, summary.status, summary.basis):  # an unsaved one always differs
        with this_pass.run.step():
            summary.save()
            if summary.status != before[1]:
                notices.announce(group.contracts, figure, previous=before[1])


def combined_of(scheme: Scheme, kind: ContractKind, terms: Terms, issued: list[Certificate]) -> Result:
    """One result from the certificates of a pooling kind's finished cohorts, given in the items' order."""
    if not issued:
        return {}
    gone = list(scheme.project.withdrawn().values_list("position", flat=True))
    records = [
        replace(looks.record_of(each.look, each.answers, each.groups, scheme), gone_now=gone)
        for each in issued
    ]
    column = column_of(scheme.project, kind.column(terms), issued[-1].look.stop)
    return plain(kind.combine(records, terms, column) | {"certificates": [each.short_id for each in issued]})


def column_of(project: Project, name: str, stop: int) -> Column | None:
    if not name:
        return None
    cells = (as_text(fields.get(name)) for fields in fields_of(project, 0, stop))
    return grouped(cells, people.withdrawn(project, 0, stop))
