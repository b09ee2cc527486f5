"""A pass over a project's contracts: split the items into cohorts, then advance each study as far as it can go.

Start at `run_pass`. Passes never overlap, and one that finds nothing new reads a few rows. Every step is stored
before the next, so a pass may die anywhere.
"""

import time
from datetime import datetime
from itertools import groupby

from django.utils import timezone

from annotation import ledger
from annotation.models import Request
from certification.cohorts import budget, tiers
from certification.cohorts.cohort import GO_AND_LABEL, Pass, PlannedLook, Wait
from certification.engine import audits, draws, looks, losses, reporting, verify_requests
from certification.engine.counts import EngineCounts
from certification.engine.standing import Standing, drift, is_completing, settle
from certification.engine.work import Changes, ContractGroup, Work, contract_groups
from certification.figures import Report
from certification.models import Certificate, Draw, EngineState, Look, Phase, Study, Summary
from certification.options import LabelBudget, is_on
from certification.words import with_and
from judging import predictions
from judging.labellers import meaning_of
from projects.jobs import Run
from projects.reports import basis_of, rest_left

# An untouched sample is redrawn only for this share of new items, so that a trickle cannot keep it from starting.
GROWTH_TO_REDRAW = 0.1
MOST_UNTESTED_COHORTS = 8
START, TURN_ON = "Start the site, or run: potato label run.", "Turn the engine on, under Manage › Settings."
ALL_WITHDRAWN = "All of these items have been withdrawn."
SLOW_SECONDS, FAR_FROM_THE_END = 0.1, 500
SLOWEST_RESTED = 0.5  # seconds. It caps the delay after a slow pass, since annotators may be waiting


def arrange(this_pass: Pass, group: ContractGroup) -> None:
    """Make `group.studies` cover every item once. Items that no look covers form one cohort, however they arrived.

    A closed group keeps only the studies with a certificate in force.
    """
    if group.closed:
        group.studies = [study for study in group.studies if study.active and study.phase == Phase.FINISHED]
        return
    project = this_pass.run.project
    if not group.studies and group.kind.pools:
        _follow_sibling(this_pass, group)
    end = group.studies[-1].stop if group.studies else 0
    if end < project.item_count:  # it is saved only if it joins no other
        group.studies.append(_new_study(this_pass, group, end, project.item_count))
    if this_pass.drawing:
        _withdraw_untouched(this_pass, group)
    joined = []
    for joinable, studies in groupby(group.studies, lambda study: _may_join(this_pass, group, study)):
        neighbours = list(studies)
        joined += [_join(this_pass, neighbours)] if joinable and len(neighbours) > 1 else neighbours
    for study in (each for each in joined if not each.pk):
        with this_pass.run.step():
            study.save()
    group.studies = joined


def _new_study(this_pass: Pass, group: ContractGroup, start: int, stop: int) -> Study:
    return Study(
        project=this_pass.run.project,
        scheme=group.scheme,
        key=group.key,
        kind=group.kind.name,
        start=start,
        stop=stop,
    )


def _follow_sibling(this_pass: Pass, group: ContractGroup) -> None:
    """Take the cohorts of an earlier contract of this kind, whose samples can then serve this one too."""
    earlier = group.scheme.studies.filter(
        kind=group.kind.name, covered=True, phase__in=[Phase.LOOK, Phase.FINISHED]
    )
    ranges = dict(
        earlier.filter(draws__meaning=group.scheme.meaning).order_by("id").values_list("start", "stop")
    )
    start = 0
    while start in ranges:
        group.studies.append(study := _new_study(this_pass, group, start, start := ranges[start]))
        study.covered = True


def _may_join(this_pass: Pass, group: ContractGroup, study: Study) -> bool:
    """Whether the study may merge with its neighbours. A kind that tests nothing loses nothing by starting again."""
    if not group.kind.certifies and not group.kind.accepts:  # a forecast is made again for all the items
        return not group.studies[-1].covered
    crowded = not group.kind.certifies and this_pass.drawing and len(group.studies) > MOST_UNTESTED_COHORTS
    return study.phase == Phase.FINISHED if crowded else not study.covered


def _withdraw_untouched(this_pass: Pass, group: ContractGroup) -> None:
    """Abandon a sample that tests nothing and that nobody has begun, so that the next covers the new items too."""
    project = this_pass.run.project
    for study in group.studies[-2:]:
        if not (study.pk and study.report.get("sample")) or group.studies[-1].covered:
            continue
        draw = study.draws.filter(ended_at=None, certificate=None, look__alpha=None).first()
        drawn_for = len(draw.arrays["frame"]) if draw else 0
        grown = draw and project.item_count - draw.start >= (1 + GROWTH_TO_REDRAW) * drawn_for
        if draw and grown and draws.is_untouched(project, draw):
            with this_pass.run.step():
                looks.abandon(project, study)
                study.covered = False
                study.save(update_fields=["covered"])


def _join(this_pass: Pass, studies: list[Study]) -> Study:
    """Merge these studies into the first, with their history. Their certificates stay on record, and lapse."""
    first, others = studies[0], [study for study in studies[1:] if study.pk]
    first.stop, first.certificate, first.phase, first.covered = studies[-1].stop, None, Phase.WAITING, False
    first.report, first.memory = {}, first.memory | {"basis": "", "stuck": ""}
    with this_pass.run.step():
        first.save(
            update_fields=["stop", "certificate", "phase", "covered", "report", "memory"]
            if first.pk
            else None
        )
        for other in others:
            looks.abandon(this_pass.run.project, other)
            for model in (Draw, Look, Certificate):
                model._default_manager.filter(study=other).update(study=first)
            other.delete()
    return first


def advance(work: Work) -> Standing:
    """Take one study as far as it can go without more answers."""
    if not work.remaining:
        return _emptied(work)
    while True:
        standing = settle(work)
        if standing and standing.phase.passed:  # a later lapse must be shown, not set aside
            work.memory.set_aside = 0
            if not work.study.covered:
                with work.run.step():
                    work.cover(True)
        _abandon_outdated(work, standing)
        if draw := work.study.draws.filter(ended_at=None).first():
            progress = draws.progress(work, draw)
            if progress.settled:
                _conclude(work, draw, progress)
                continue
            draws.ask_missing(work, draw, progress)
            standing = standing if standing and draw.certificate_id else _collecting(draw, progress)
            standing.draw, standing.progress = draw, progress
            return standing
        if look := _open_look(work):
            looks.conclude(work, look, None, [])
        elif standing:
            auditable = work.this_pass.drawing and standing.phase == Phase.FINISHED and standing.certificate
            if not (auditable and audits.draw_next(work, auditable, standing.audit)):
                return standing
        elif standing := _start(work):
            return standing


def _emptied(work: Work) -> Standing:
    """The standing of a cohort whose items have all been withdrawn. It holds up no other."""
    if work.study.draws.filter(ended_at=None).exists():
        with work.run.step():
            looks.abandon(work.project, work.study)
    return Standing(Phase.DEFERRED if work.project.size else Phase.WAITING, ALL_WITHDRAWN, idle=True)


def _open_look(work: Work) -> Look | None:
    return work.study.looks.filter(outcome=Look.Outcome.OPEN).first()


def _conclude(work: Work, draw: Draw, progress: draws.Progress) -> None:
    if draw.look:
        looks.conclude(work, draw.look, draw, progress.answers)
    else:
        with work.run.step():
            draws.end(work.project, draw, progress.answers)


def _abandon_outdated(work: Work, standing: Standing | None) -> None:
    """End a sample that no longer bears on the contract. A look goes on under the versions that it pinned."""
    draw, look = work.study.draws.filter(ended_at=None).first(), _open_look(work)
    if draw and draw.certificate_id:
        outdated = standing is None or standing.certificate != draw.certificate
    elif look:
        outdated = not work.kind.implies(look.terms, work.terms) or look.pins["meaning"] != meaning_of(
            work.scheme
        )
        outdated |= look.stop != work.stop or (standing is not None and standing.phase.passed)
        outdated |= losses.must_abandon(work, look, draw)
    else:
        outdated = draw is not None and standing is not None
    if outdated or (draw and draw.meaning != work.scheme.meaning):
        with work.run.step():
            looks.abandon(work.project, work.study)


def retest(work: Work) -> None:
    """Act on a manager's request for a new look. A look that is open, or in force, for today's labellers stays.

    Any other cohort is free to join its neighbours, so that one look covers them all.
    """
    standing, look = settle(work), _open_look(work)
    if standing and standing.certificate and _only_corrected(work, standing, standing.certificate):
        looks.read_again(work, standing.certificate)
        standing = settle(work)
    work.memory.retests, work.memory.stuck, work.memory.basis = work.study.retests, "", ""
    work.memory.set_aside = max(work.study.certificates.values_list("pk", flat=True), default=0)
    going_on = look is not None and not drift(work, look)
    with work.run.step():
        if look and not going_on:
            looks.abandon(work.project, work.study)
        work.cover(going_on or bool(standing and standing.phase.passed))
        work.study.memory = work.memory.model_dump()
        work.study.save(update_fields=["memory"])


def _only_corrected(work: Work, standing: Standing, certificate: Certificate) -> bool:
    """Whether the certificate is stale only through corrected answers, so that its sample can be tested again.

    Not for a team's sample, where an unsettled item is left out of the test and not held against it.
    """
    changed = drift(work, certificate.look) or losses.outgrown(work, certificate.look)
    sound = standing.phase == Phase.STALE and not changed
    single = Draw.objects.filter(look=certificate.look, team=1).exists()
    return sound and single and bool(looks.corrected(work.scheme, certificate))


def _collecting(draw: Draw, progress: draws.Progress) -> Standing:
    if progress.short_of_people:
        people = "somebody" if draw.team == 1 else f"{draw.team} people"
        advice = f"Invite annotators: the sample needs {people} who can label it blind."
    elif progress.held == progress.missing.sum():
        advice = (
            "The last items are on people's screens. If they have left, those go back to the queue in time."
        )
    elif progress.passed_on == (progress.missing > 0).sum():
        advice = "Ask the rest of the team to label: the items left need people who have not had them."
    else:
        advice = GO_AND_LABEL
    # A sample that needs a team has a fixed size, and no other follows it.
    return Standing(Phase.LOOK if draw.look else Phase.PILOT, advice=advice, idle=draw.team > 1)


def _start(work: Work) -> Standing | None:
    """Draw the next sample, or say why there is none."""
    if work.group.closed:
        return Standing(Phase.STALE, "Its look is spent, and a closed contract takes no other.", idle=True)
    if not work.study.covered and work.start and work.kind.defers(work.remaining, work.project.size):
        return Standing(Phase.DEFERRED, idle=True)
    before = Report.model_validate(work.study.report)
    if work.memory.stuck and work.memory.stuck == _planner_inputs(
        work, Phase(work.study.phase), before.budget_needed
    ):
        facts = before.model_dump(include={"budget_needed", "missing_source"})
        return Standing(Phase(work.study.phase), before.reason, before.advice, idle=True, facts=facts)
    work.memory.stuck = ""
    try:
        _require_ready(work)
        step = tiers.train_classifiers(work) or work.kind.plan(work)
    except Wait as wait:
        phase = Phase.INFEASIBLE if wait.infeasible else Phase.WAITING
        if wait.final:
            work.memory.stuck = _planner_inputs(work, phase, wait.facts.get("budget_needed"))
        return Standing(phase, wait.reason, wait.advice, idle=wait.final, facts=wait.facts)
    if isinstance(step, PlannedLook):
        looks.begin(work, step)
    else:
        looks.draw_pilot(work, step)
    return None


def _require_ready(work: Work) -> None:
    if not work.versions:
        which = f"{with_and(work.names)} to be able to label it" if work.names else "a labeller"
        raise Wait(
            f"This scheme needs {which}.",
            "Add a labeller under Use a model › Models, or name another.",
            final=True,
        )
    tiers.await_run(work)
    # Meanwhile more items may arrive and join these, and that sample's labels will plan this one.
    sampling = Draw.objects.filter(
        study__scheme=work.scheme, study__key=work.group.key, ended_at=None, certificate=None
    )
    if sampling.exclude(study=work.study).exists():
        raise Wait("Their sample comes after the one that is being labelled.", GO_AND_LABEL)
    if work.has_pilot:
        work.await_siblings()
        tiers.await_dependents(work)
    if not work.this_pass.drawing:
        raise Wait("The engine has not taken its next step yet.", START if is_on(work.project) else TURN_ON)


def _planner_inputs(work: Work, phase: Phase, budget_needed: int | None) -> str:
    """A digest of all that could give the planner a plan where it found none."""
    predicted = [
        (version.pk, predictions.change_count(version))
        for version in (*work.versions, *tiers.deciding_versions(work))
    ]
    settings = [work.terms, work.humans.model_dump(), LabelBudget.of(work.project).labels, work.stop]
    settings += [work.project.item_count] * work.kind.pools + [work.project.exclusions]
    team = work.this_pass.team_basis if phase == Phase.WAITING else None
    # Verifying goes on spending a budget that is too small, so what it lacks keeps changing.
    left = work.labels_left() if budget_needed else None
    return basis_of([predicted, settings, team, left, tiers.training_basis(work)])


def run_pass(run: Run, *, drawing: bool, exact: bool = False) -> float:
    """Make one pass. Returns the seconds until the next, if it put work off. With `exact` it puts nothing off."""
    project, began = run.project, time.monotonic()
    state, _ = EngineState.objects.get_or_create(project=project)
    state.project, state.exclusions = project, project.exclusions
    if not exact and (rest := _delay(state)):
        return rest
    schemes = {scheme.pk: scheme for scheme in project.schemes.all()}
    this_pass = Pass(run, drawing)
    changes = Changes.since(state, list(schemes))
    groups = contract_groups(project, schemes)
    before = [reporting.summary_of(group) for group in groups]
    for group in groups:
        _prepare(this_pass, group)
    _retire_others(run, groups)
    drew = False
    for work in (work for group in groups for work in sorted(group.works, key=_has_no_sample)):
        if changes.affect(work):
            had_none = _has_no_sample(work)
            _visit(work)
            drew |= had_none and not _has_no_sample(work)
    for work in (work for group in reversed(groups) for work in group.works):
        if work.study.phase == Phase.WAITING and work.may_draw and (work.dependents or drew):
            _visit(work)  # its dependents may just have finished, or it now waits for a newer sample
    state.answers = changes.counts
    if changes.answered and draws.cancel_strays(run) | verify_requests.labelled_meanwhile(project):
        state.verify_basis = ""  # the verify requests are then worked out again
    if drawing:
        verify_requests.top_up(this_pass, groups, state)
        _settle_without_people(groups)
    rest = EngineCounts(state).refresh(exact=exact)
    for group, summary in zip(groups, before, strict=True):
        reporting.store_summary(this_pass, group, summary, state)
    state.last_pass = {"at": timezone.now().isoformat(), "seconds": round(time.monotonic() - began, 3)}
    with run.step():
        state.save(update_fields=["last_pass", "answers", "exclusions", "verify_basis"])
    return rest


def _settle_without_people(groups: list[ContractGroup]) -> None:
    """Visit the studies that count on labels for which nobody could be asked, as a tighter bound may do instead."""
    for work in (work for group in groups for work in group.works):
        if work.study.phase == Phase.COMPLETING and not is_completing(work):
            _visit(work)


def _has_no_sample(work: Work) -> bool:
    """Sort key: a cohort with no sample comes last, since it may wait for a sample that ends in this pass."""
    return not work.study.report.get("sample")


def _visit(work: Work) -> None:
    standing = advance(work)
    work.may_draw = not standing.idle
    reporting.store_study(work, standing)


def _delay(state: EngineState) -> float:
    """Seconds to put this pass off. Reading many answers is slow, and can wait while people have plenty to label."""
    if not state.last_pass or state.last_pass["seconds"] < SLOW_SECONDS:
        return 0
    seconds, at = state.last_pass["seconds"], datetime.fromisoformat(state.last_pass["at"])
    rest = rest_left(min(seconds, SLOWEST_RESTED), at)
    waiting = ledger.requests_for(state.project, budget.PURPOSES, Request.Status.OPEN).count()
    return rest if waiting > FAR_FROM_THE_END else 0


def _prepare(this_pass: Pass, group: ContractGroup) -> None:
    for study in group.studies if this_pass.drawing and not group.closed else ():
        if study.retests != study.memory.get("retests", 0):
            retest(group.work_on(this_pass, study))
    arrange(this_pass, group)
    group.works = [group.work_on(this_pass, study) for study in group.studies]
    this_pass.cohorts += group.works


def _retire_others(run: Run, groups: list[ContractGroup]) -> None:
    """Deactivate the studies that no contract asks for any more."""
    wanted = {study.pk for group in groups for study in group.studies}
    for pk in set(run.project.studies.filter(active=True).values_list("pk", flat=True)) - wanted:
        with run.step():
            study = Study.objects.get(pk=pk)
            looks.abandon(run.project, study)
            Study.objects.filter(pk=pk).update(active=False)
            if not any((group.scheme.pk, group.key) == (study.scheme_id, study.key) for group in groups):
                Summary.objects.filter(scheme=study.scheme_id, key=study.key).delete()
