"""Sends the items that the machine may not keep to people, a page of requests at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef

from annotation import ledger
from annotation.models import Answer, Purpose, Request, Seal
from annotation.queue import MAX_SKIPS
from certification.engine import audits, budget
from certification.engine.case import Case
from certification.engine.draws import HELD_BACK
from certification.kinds.base import NO_TIER
from certification.models import BatchState, Draw, Status
from certification.options import Humans, LabelBudget
from judging import predictions
from projects import bulk
from projects.digests import digest
from projects.jobs import Run
from projects.models import Batch, Project

PAGE, LOW_WATER = 1000, 600


def top_up(run: Run, cases: Sequence[Case]) -> None:
    project = run.project
    limited = LabelBudget.of(project).labels is not None
    drawing = {case.batch for case in cases if case.may_draw}
    draws = Draw.objects.filter(study__project=project, certificate=None)
    epoch = [draws.count(), draws.filter(ended_at=None).count(), LabelBudget.of(project).labels]
    states = {state.pk: state for state in BatchState.objects.filter(batch__project=project)}
    for batch in project.batches.all():
        # A look may need any unlabelled item of its batch, and any part of a budget.
        held = batch in drawing or (limited and bool(drawing))
        governing = [] if held else _governing([case for case in cases if case.batch == batch])
        state = states.get(batch.pk) or BatchState(batch=batch)
        _restart_if_changed(run, state, governing, epoch)
        while governing and state.cursor < governing[0].size and (room := _room(project, cases)):
            _ask_page(run, state, governing, room)
            bulk.let_others_write()


def _governing(cases: Sequence[Case]) -> list[Case]:
    """For each scheme, the study that decides which labels the machine keeps. A certified one comes first."""
    by_scheme: dict[int, Case] = {}
    for case in cases:
        if case.kind.accepts:
            by_scheme.setdefault(case.scheme.pk, case)
    return [case for case in by_scheme.values() if case.versions]


def _blind(governing: Sequence[Case]) -> bool:
    """A promise about the whole dataset counts people's labels as right, so the machine must not steer them."""
    return any(case.humans.verify_visibility == "blind" or case.counts_on_people for case in governing)


def _restart_if_changed(run: Run, state: BatchState, governing: Sequence[Case], epoch: list[Any]) -> None:
    """Go through the batch again when what is accepted has changed, or who could take an item."""
    outcomes = [(case.study.pk, case.study.certificate_id, case.study.status) for case in governing]
    outcome = digest([outcomes, _blind(governing), Humans.of(run.project).audit_rate, epoch])[:16]
    stamp = f"{outcome}:{governing[0].team_stamp}" if governing else ""
    if stamp == state.stamp:
        return
    with run.step():
        if not state.stamp.startswith(outcome):
            ledger.cancel(_in(state.batch, budget.waiting_to_verify(run.project)), HELD_BACK)
        state.stamp, state.cursor = stamp, 0
        BatchState.objects.update_or_create(batch=state.batch, defaults={"stamp": stamp, "cursor": 0})


def _in(batch: Batch, requests: Any) -> Any:
    return requests.filter(item__position__gte=batch.start, item__position__lt=batch.stop)


def _room(project: Project, cases: Sequence[Case]) -> int:
    """How many more requests to open now. Those that somebody has skipped may wait for ever, so they take no room."""
    skipped = Request.objects.filter(item=OuterRef("item"), status=Request.Status.SKIPPED)
    waiting = budget.waiting_to_verify(project).filter(~Exists(skipped)).count()
    if waiting >= LOW_WATER:
        return 0
    if (left := budget.left(project)) is None:
        return PAGE - waiting
    for case in cases:
        if case.study.status == Status.MET and case.study.certificate and not case.counts_on_people:
            left -= ceil(audits.wanted(case, case.study.certificate) * case.humans.labels_an_item)
    return max(0, min(PAGE - waiting, left))


def _uncovered(case: Case) -> np.ndarray:
    """Items left to people. Those of a stale or withdrawn certificate wait for the next look."""
    certificate = case.study.certificate
    if certificate is None or case.study.status in (Status.INFEASIBLE, Status.INSUFFICIENT):
        return np.ones(case.size, dtype=bool)
    return certificate.arrays["tier"] == NO_TIER


def _ask_page(run: Run, state: BatchState, governing: Sequence[Case], room: int) -> None:
    uncovered = {case: _uncovered(case) for case in governing}
    ahead = np.flatnonzero(np.logical_or.reduce(list(uncovered.values()))[state.cursor :]) + state.cursor
    positions = ahead[:PAGE]
    items = dict(zip(governing[0].item_ids(positions).tolist(), positions.tolist(), strict=True))
    labels = Answer.objects.standing().filter(item__in=items)
    labelled, blind = set(labels.values_list("item", "scheme")), _blind(governing)
    busy = _not_to_ask(governing[0], list(items), blind)
    wanted = [
        item
        for item, position in items.items()
        if item not in busy
        and any(uncovered[case][position] and (item, case.scheme.pk) not in labelled for case in governing)
    ]
    after_page = int(ahead[PAGE]) if len(ahead) > PAGE else governing[0].size
    state.cursor = items[wanted[room]] if len(wanted) > room else after_page
    offers = _offers(governing, wanted[:room])
    with run.step():
        ledger.ask(run.project, Purpose.VERIFY, wanted[:room], blind=blind, machine=offers)
        state.save(update_fields=["cursor"])


def _not_to_ask(case: Case, items: list[int], blind: bool) -> set[int]:
    """Items that are in a sample, asked for already, or that nobody is left to take."""
    busy = set(Seal.objects.filter(item__in=items).values_list("item", flat=True))
    had, skips, team = defaultdict(set), Counter[int](), {seat.pk for seat in case.team}
    requests = Request.objects.filter(item__in=items).exclude(status=Request.Status.CANCELLED)
    for item, member, status, purpose in requests.values_list("item", "member", "status", "purpose"):
        had[item].add(member)
        skips[item] += status == Request.Status.SKIPPED
        verified = status == Request.Status.DONE and purpose == Purpose.VERIFY
        if (
            status == Request.Status.OPEN
            or verified
            or skips[item] >= MAX_SKIPS
            or (team and team <= had[item])
        ):
            busy.add(item)
    if blind:
        unreachable = ledger.out_of_reach(case.project, case.project.items.filter(pk__in=items))
        busy.update(unreachable.values_list("pk", flat=True))
    return busy


def _offers(governing: Sequence[Case], items: list[int]) -> dict[int, dict[int, Any]]:
    """Each scheme's answer from the last tier that gave one."""
    offers: dict[int, dict[int, Any]] = defaultdict(dict)
    for case in governing:
        for version in case.versions:
            answered = version.predictions.filter(item__in=items, status=predictions.OK)
            for item, stored in answered.values_list("item", "stored"):
                offers[item][case.scheme.pk] = stored
    return offers
