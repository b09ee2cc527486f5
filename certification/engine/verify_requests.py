"""Sends the items that the machine may not keep to people, a page of requests at a time.

A request asks only the schemes that its item lacks a label for.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
from django.db.models import F

from annotation import ledger, routing, turns
from annotation.models import Answer, NonAnswer, Purpose, Request, Seal
from annotation.queue import MAX_SKIPS
from certification import delivered
from certification.cohorts import blind_share, budget, people
from certification.cohorts.cohort import Pass, ids_at
from certification.engine.draws import HELD_BACK, cancel_strays
from certification.engine.work import ContractGroup, Work
from certification.models import Draw, EngineState, Phase
from certification.options import LabelBudget
from judging import predictions
from projects import raw_sql
from projects.models import Project, Scheme
from projects.reports import basis_of

PAGE, LOW_WATER = 1000, 600


@dataclass
class Needs:
    """Which items, from position `start` on, lack a label for which schemes."""

    this_pass: Pass
    accepting: list[Work]  # those that decide which labels the machine keeps, the certifying ones first
    held: set[Work]  # a look may yet need their unlabelled items, or the budget
    start: int

    @cached_property
    def governing(self) -> dict[Scheme, np.ndarray]:
        """For each item, the place in `accepting` of the work that sends it to people, or -1."""
        items, found = self.this_pass.run.project.item_count, dict[Scheme, np.ndarray]()
        for place, work in reversed(list(enumerate(self.accepting))):
            own = found.setdefault(work.scheme, np.full(items, -1, np.int32))
            own[work.start : work.stop] = np.where(work.left_to_people() & (work not in self.held), place, -1)
        for scheme, own in found.items():
            labelled = people.within(Answer.objects.standing().filter(scheme=scheme), self.start, items)
            own[people.positions_of(labelled)] = -1
            own[people.withdrawn(scheme.project, 0, items)] = -1
            own[self.start :][delivered.voided(scheme, self.start, items)[0]] = -1
        # Labels that are withheld for now may yet hide the questions that depend on them.
        for work in (each for each in self.accepting if each.study.phase != Phase.FINISHED):
            for scheme in {other.scheme for other in work.dependents} & set(found):
                found[scheme][work.start : work.stop][~work.left_to_people()] = -1
        return found

    def ahead(self, cursor: int) -> np.ndarray:
        wanted = [own[cursor:] >= 0 for own in self.governing.values()]
        return np.flatnonzero(np.logical_or.reduce(wanted)) + cursor if wanted else np.zeros(0, np.int64)

    def at(self, position: int) -> list[Work]:
        return [self.accepting[own[position]] for own in self.governing.values() if own[position] >= 0]


def top_up(this_pass: Pass, groups: Sequence[ContractGroup], state: EngineState) -> None:
    """Withdraw the verify requests that are no longer wanted, and open more if the queue is low."""
    project, drawing = this_pass.run.project, [cohort for cohort in this_pass.cohorts if cohort.may_draw]
    accepting = [work for group in groups if group.kind.accepts and group.versions for work in group.works]
    limited = LabelBudget.of(project).labels is not None
    held = {work for work in accepting if any(limited or work.overlaps(other) for other in drawing)}
    held |= {work for work in accepting if work.study.report.get("missing_source")}
    basis = _basis(this_pass, accepting, held, state)
    restart = basis != state.verify_basis or _free_stranded_controls(this_pass, accepting)
    needs = Needs(this_pass, accepting, held, 0 if restart else state.verify_cursor)
    if restart:
        cancel_strays(this_pass.run)  # whoever held one may have left
        unwanted = _unwanted(needs)
        with this_pass.run.step():
            for some in raw_sql.batched(unwanted):
                ledger.cancel(Request.objects.filter(pk__in=some), HELD_BACK)
            state.verify_basis, state.verify_cursor = basis, 0
            state.save(update_fields=["verify_basis", "verify_cursor"])
    if limited and (left := _budget_left(project, accepting)) < 0:
        with this_pass.run.step():
            last = list(
                budget.waiting_to_verify(project).order_by("-id").values_list("pk", flat=True)[:-left]
            )
            if ledger.cancel(Request.objects.filter(pk__in=last), HELD_BACK):
                state.verify_cursor, needs.start = 0, 0
                state.save(update_fields=["verify_cursor"])
    while (
        accepting
        and state.verify_cursor < project.item_count
        and (room := _room(project, accepting, limited))
    ):
        _ask_page(needs, state, room)
        raw_sql.let_others_write()


def _basis(this_pass: Pass, accepting: list[Work], held: set[Work], state: EngineState) -> str:
    """A digest of what is accepted and of who could take an item. When it changes, the cursor starts again."""
    project = this_pass.run.project
    outcomes = [
        (
            work.study.pk,
            work.stop,
            work.study.certificate_id,
            work.study.phase,
            work in held,
            _blind([work]),
        )
        for work in accepting
    ]
    samples: list[Any] = [
        Draw.objects.filter(study__project=project).count(),
        project.seals.count(),
        project.exclusions,
    ]
    conditional = any(work.question.options.display_logic for work in accepting)
    if routes := routing.team_routes(project):
        samples.append([routing.basis(project), routes])
    return basis_of(
        [outcomes, samples, this_pass.team_basis, this_pass.humans.blind_share, conditional and state.answers]
    )


def labelled_meanwhile(project: Project) -> bool:
    """Whether an import or a reviewer has given a label that a waiting request asks for."""
    rows = budget.waiting_to_verify(project).filter(
        item__answers__purpose__in=[Purpose.IMPORTED, Purpose.REVIEW],
        item__answers__created_at__gte=F("created_at"),
    )
    pairs = rows.values_list("schemes", "item__answers__scheme")
    return any(asked is None or scheme in asked for asked, scheme in pairs)


def _blind(works: Sequence[Work]) -> bool:
    """Whether to hide the machine's answer. A promise about the whole dataset counts people's labels as right."""
    return any(work.humans.verify_visibility == "blind" or work.counts_on_people for work in works)


def _blind_share(work: Work) -> float:
    """After a look in stages, so few items are left that a share of them would be no sample for later estimates."""
    share, certificate = work.humans.blind_share, work.study.certificate
    return 1.0 if share and certificate and "stages" in certificate.document["result"] else share


def _unwanted(needs: Needs) -> list[int]:
    """The waiting requests whose schemes, or whose blindness, no longer suit their items."""
    project = needs.this_pass.run.project
    schemes, found = list(project.schemes.all()), []
    rows = budget.waiting_to_verify(project).values_list(
        "pk", "item__position", "schemes", "purpose", "blind"
    )
    for pk, position, asked, purpose, blind in rows:
        works = needs.at(position)
        wanted = turns.ids(turns.with_conditions(schemes, [work.scheme.pk for work in works]))
        if wanted != (asked or turns.ids(schemes)) or (purpose == Purpose.VERIFY and blind != _blind(works)):
            found.append(pk)
    return found


def _free_stranded_controls(this_pass: Pass, accepting: list[Work]) -> bool:
    """Withdraw the last blind requests if everybody has seen their answers, so that they can be asked openly."""
    project, waiting = this_pass.run.project, budget.waiting_to_verify(this_pass.run.project)
    if not accepting or set(waiting.values_list("purpose", flat=True).distinct()) != {Purpose.CONTROL}:
        return False
    items, freed = project.items_among(waiting.values("item")), 0
    for scheme in {work.scheme for work in accepting}:
        stranded = waiting.filter(turns.asks(scheme), item__in=ledger.out_of_reach(project, items, scheme))
        if ids := list(stranded.values_list("pk", flat=True)):
            with this_pass.run.step():
                freed += ledger.cancel(Request.objects.filter(pk__in=ids), HELD_BACK)
    return bool(freed)


def _budget_left(project: Project, accepting: Sequence[Work]) -> int:
    """The budget left for verify requests, once audits have their part. Negative if too many are open."""
    audits = (
        work for work in accepting if work.study.phase == Phase.FINISHED and work.study.report.get("audit")
    )
    reserved = sum(
        ceil(work.study.report["audit"]["due"] * work.humans.labels_an_item) - _waiting_for_audit(work)
        for work in audits
    )
    return (LabelBudget.of(project).labels or 0) - budget.labels_spent(project) - max(0, reserved)


def _waiting_for_audit(work: Work) -> int:
    sample = work.study.report.get("sample")
    return int(sample["labels"] - sample["done"]) if sample else 0


def _room(project: Project, accepting: Sequence[Work], limited: bool) -> int:
    """How many more requests to open now."""
    items = list(budget.unskipped(budget.waiting_to_verify(project)).values_list("item", flat=True))
    closed = routing.closed(project, items)  # these may wait for ever, and must not hold up the rest
    waiting = sum(item not in closed for item in items)
    if waiting >= LOW_WATER:
        return 0
    return max(0, min(PAGE - waiting, _budget_left(project, accepting))) if limited else PAGE - waiting


def _ask_page(needs: Needs, state: EngineState, room: int) -> None:
    this_pass, project, ahead = needs.this_pass, needs.this_pass.run.project, needs.ahead(state.verify_cursor)
    positions = dict(zip(ids_at(project, ahead[:PAGE]).tolist(), ahead[:PAGE].tolist(), strict=True))
    busy, seen = _not_to_ask(needs, list(positions))
    wanted: dict[int, list[Work]] = {}
    for item, position in positions.items():
        works = [work for work in needs.at(position) if (item, work.scheme.pk) not in busy]
        if works and not (_blind(works) and any((item, work.scheme.pk) in seen for work in works)):
            wanted[item] = works
    items, after_page = list(wanted), int(ahead[PAGE]) if len(ahead) > PAGE else project.item_count
    state.verify_cursor = positions[items[room]] if len(items) > room else after_page
    machine = _machine_answers({item: wanted[item] for item in items[:room]}, positions)
    shares = {work: _blind_share(work) for work in needs.accepting}

    def how(item: int) -> tuple[Purpose, bool, float | None]:
        """The request's purpose, whether it is blind, and the chance that the item got that purpose."""
        if any((item, work.scheme.pk) in seen for work in wanted[item]):
            return Purpose.VERIFY, False, None
        share = min(shares[work] for work in wanted[item])
        if blind_share.is_control(project, positions[item], share):
            return Purpose.CONTROL, True, share
        return Purpose.VERIFY, _blind(wanted[item]), 1 - share

    with this_pass.run.step():
        # Controls keep their places in the queue, so that they are a random share of however much gets labelled.
        for (purpose, blind, chance), alike in groupby(items[:room], how):
            some = list(alike)
            ledger.ask(
                project,
                purpose,
                some,
                schemes={item: [work.scheme.pk for work in wanted[item]] for item in some},
                blind=blind,
                probabilities=None if chance is None else [chance] * len(some),
                machine={item: machine[item] for item in some if item in machine},
            )
        state.save(update_fields=["verify_cursor"])


def _not_to_ask(needs: Needs, items: list[int]) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    """Two sets of (item, scheme): those sampled, asked, given up or kept from all; those none can label blind."""
    project, schemes = needs.this_pass.run.project, {scheme.pk: scheme for scheme in needs.governing}
    busy = {
        (item, pk)
        for item in (
            *Seal.objects.filter(item__in=items).values_list("item", flat=True),
            *routing.closed(project, items),
        )
        for pk in schemes
    }
    for item, asked in Request.objects.filter(item__in=items, status=Request.Status.OPEN).values_list(
        "item", "schemes"
    ):
        busy.update((item, pk) for pk in asked or schemes)
    had, skips, team = (
        defaultdict(set),
        Counter[tuple[int, int]](),
        {state.pk for state in needs.this_pass.team},
    )
    rows = NonAnswer.objects.filter(item__in=items, scheme__in=schemes)
    for item, pk, meaning, member, skipped, purpose in rows.values_list(
        "item", "scheme", "meaning", "member", "skipped", "request__purpose"
    ):
        if meaning == schemes[pk].meaning:
            had[item, pk].add(member)
            skips[item, pk] += skipped
            left_empty = not skipped and purpose in budget.REST
            if left_empty or skips[item, pk] >= MAX_SKIPS or (team and team <= had[item, pk]):
                busy.add((item, pk))
    page = project.items_among(items)
    seen = {
        (item, pk)
        for pk, scheme in schemes.items()
        for item in ledger.out_of_reach(project, page, scheme).values_list("pk", flat=True)
    }
    return busy, seen


def _machine_answers(wanted: dict[int, list[Work]], positions: dict[int, int]) -> dict[int, dict[int, Any]]:
    """Each needed scheme's answer from the last tier that gave one, corrected if the certificate in force is."""
    by_work, machine = defaultdict[Work, list[int]](list), defaultdict[int, dict[int, Any]](dict)
    for item, works in wanted.items():
        for work in works:
            by_work[work].append(item)
    for work, items in by_work.items():
        certificate = (
            work.study.certificate if work.study.phase in (Phase.FINISHED, Phase.COMPLETING) else None
        )
        corrected = certificate and delivered.CorrectedLabels.of_look(certificate.look)
        for version in work.versions:
            answered = version.predictions.filter(item__in=items, status=predictions.OK)
            for item, stored in answered.values_list("item", "stored"):
                code = corrected.suggested[positions[item] - work.start] if corrected else -1
                machine[item][work.scheme.pk] = corrected.ids[code] if corrected and code >= 0 else stored
    return dict(machine)
