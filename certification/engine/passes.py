"""One pass over a project's contracts. Passes never overlap, and one that finds nothing new reads a few rows."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from django.utils import timezone

from annotation.models import Request
from certification import contracts, meanings
from certification.engine import advancing, budget, looks, reporting, tally, verifying, waking
from certification.engine.case import Case
from certification.kinds import kind_named
from certification.models import Contract, EngineState, Study
from judging import labellers
from judging.models import Version
from projects.errors import Invalid
from projects.jobs import Run
from projects.models import Project, Scheme
from projects.reports import rest_left

SLOW_SECONDS, FAR_FROM_THE_END = 0.1, 1000
SLOWEST_RESTED = 0.5  # seconds; a slower pass rests no longer, since annotators may be waiting for it


def run_pass(run: Run, *, drawing: bool, exact: bool = False) -> None:
    """With `exact`, the counts are taken now even where that is slow."""
    project, began = run.project, time.monotonic()
    state, _ = EngineState.objects.get_or_create(project=project)
    if not exact and (rest := _rest(state)):
        waking.wake(project, delay=rest)
        return
    cases = _cases(run, state)
    _retire_others(run, cases)
    for case in cases:
        standing = advancing.advance(case, drawing=drawing)
        case.may_draw = not standing.idle
        reporting.store(case, standing)
    if drawing:
        verifying.top_up(run, cases)
    tally.refresh(state, exact=exact)
    state.last_pass = {"at": timezone.now().isoformat(), "seconds": round(time.monotonic() - began, 3)}
    with run.step():
        state.save(update_fields=["last_pass", "tally"])


def _rest(state: EngineState) -> float:
    """Seconds to put this pass off. Reading a large sample takes a while, and is idle work while its end is far."""
    if not state.last_pass or state.last_pass["seconds"] < SLOW_SECONDS:
        return 0
    seconds, at = state.last_pass["seconds"], datetime.fromisoformat(state.last_pass["at"])
    rest = rest_left(min(seconds, SLOWEST_RESTED), at)
    waiting = budget.asked(state.project, budget.EVIDENCE, Request.Status.OPEN).count()
    return rest if waiting > FAR_FROM_THE_END else 0


def _cases(run: Run, state: EngineState) -> list[Case]:
    project = run.project
    schemes = {scheme.pk: scheme for scheme in project.schemes.all()}
    batches = [batch for batch in project.batches.all() if batch.start < batch.stop <= project.item_count]
    known = {(study.scheme_id, study.batch_id, study.key): study for study in project.studies.all()}
    together: dict[tuple[int, str], list[Contract]] = defaultdict(list)
    for contract in project.contracts.all():
        contract.scheme = schemes[contract.scheme_id]
        together[contract.scheme_id, contracts.study_key(contract)].append(contract)
    after = _answers_after(run, state, list(schemes.values()))
    cases = []
    for (scheme_id, key), group in together.items():
        scheme, kind, names = schemes[scheme_id], kind_named(group[0].kind), contracts.cascade_of(group[0])
        options, versions = list(map(contracts.options_of, group)), _versions(project, scheme, names)
        for batch in batches:
            if (study := known.get((scheme_id, batch.pk, key))) is None:
                with run.step():
                    study = project.studies.create(scheme=scheme, batch=batch, key=key, kind=kind.name)
            study.scheme, study.batch = scheme, batch
            may_draw = not (study.active and study.report.get("idle"))
            cases.append(
                Case(run, study, kind, group, options, names, versions, after[scheme_id], may_draw=may_draw)
            )
    cases.sort(key=lambda case: (case.kind.order, case.batch.start))
    for case in cases:
        case.others = [other for other in cases if other is not case]
    return cases


def _versions(project: Project, scheme: Scheme, names: list[str]) -> list[Version]:
    """The current version of each of these labellers, or none if one of them cannot label the scheme."""
    found = {each.name: each for each in project.labellers.filter(name__in=names)}
    with suppress(KeyError, Invalid):
        if all(scheme in labellers.schemes_of(found[name]) for name in names):
            return [labellers.current_version(found[name], scheme) for name in names]
    return []


def _answers_after(run: Run, state: EngineState, schemes: list[Scheme]) -> dict[int, int]:
    """For each scheme, the last answer that was given before it came to mean what it means now."""
    noted = state.meanings
    if any(noted.get(str(each.pk), [None])[0] != meanings.to_people(each) for each in schemes):
        with run.step():
            noted = meanings.note(run.project)
    return {scheme.pk: noted[str(scheme.pk)][1] for scheme in schemes}


def _retire_others(run: Run, cases: list[Case]) -> None:
    """End the work that no contract asks for any more."""
    wanted = {case.study.pk for case in cases}
    for pk in set(run.project.studies.filter(active=True).values_list("pk", flat=True)) - wanted:
        with run.step():
            looks.abandon(run.project, Study(pk=pk))
            Study.objects.filter(pk=pk).update(active=False)
