"""A solo study: starting and ending it, and keeping its model, the scheme's judge, ahead of the expert."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.http import Http404
from django.utils import timezone

from annotation import assignment, labels, queue, routing
from annotation.models import PendingItem, Purpose, Request
from annotation.options import Assignment, Suggestions
from certification import terms
from certification.models import Contract
from certification.solo.options import LATEST, Solo
from judging import labellers
from judging.alignment import cases, judges, running
from judging.alignment.store import JudgeScores
from judging.asking.asker import ASKING_DEFAULTS
from judging.connections import usable_by
from judging.inline import BACK_OFF
from judging.models import Connection, Version
from judging.models.alignment import Judge
from judging.runs.jobs import SMALL_RUN
from projects import jobs
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.models import Project, Scheme
from projects.schemes import Value

RANDOM_ORDERS = ("random", "least_annotated")
# The server drew these items, for a contract or for the judge's verdict, and asked for them blind.
SAMPLED = cases.COMPARED - {Purpose.ASSIGNED, Purpose.IMPORTED, Purpose.ROUND}
TURN_SECONDS = 60


class BlindResult(NamedTuple):
    agrees: bool
    tested: bool  # the answer was given in a handoff's test


@dataclass(frozen=True)
class SoloStudy:
    project: Project
    options: Solo
    judge: Judge

    @property
    def scheme(self) -> Scheme:
        return self.judge.scheme

    @cached_property
    def version(self) -> Version:
        return judges.current(self.judge)

    @cached_property
    def contracts(self) -> list[Contract]:
        """The contracts that keep this judge's labels, wherever they were made. A handoff is one."""
        return terms.contracts_keeping(self.scheme, self.judge.labeller)

    @property
    def handoff_id(self) -> str:
        """Names the handoff in force, so that a page which was left open cannot undo a later one."""
        return ",".join(str(each.pk) for each in self.contracts)

    @property
    def handed_over(self) -> bool:
        return bool(self.contracts)

    @property
    def out_of_order(self) -> bool:
        """Whether items are not served at random, as after the assignment changed or the contract was deleted."""
        return not self.handed_over and Assignment.of(self.project).order not in RANDOM_ORDERS

    def agrees(self, a: Value, b: Value) -> bool:
        return self.scheme.question.agrees(a, b, self.options.distance)

    def latest_items(self) -> list[int]:
        """The ids of the items labelled last, and of those labelled blind last, newest first."""
        answers = self.scheme.answers.present().filter(purpose__in=cases.COMPARED).order_by("-id")
        items = answers.values_list("item", flat=True)
        enough = max(LATEST, 2 * Suggestions.of(self.project).minimum_blind_sample)
        blind = items.filter(evidence=True).exclude(purpose=Purpose.IMPORTED)
        return list(dict.fromkeys([*items[:LATEST], *blind[:enough]]))

    @cached_property
    def comparisons(self) -> cases.Comparisons:
        return cases.Comparisons(self.judge, self.version, self.latest_items(), self.options.distance)

    @cached_property
    def blind_results(self) -> list[BlindResult]:
        """The comparisons on items that chance made blind, not those merely answered before the model replied."""
        display, rows, results = Suggestions.of(self.project), self.comparisons.rows, []
        items = self.project.items_among([row.item_id for row in rows])
        names: Any = items.values_list("pk", "external_id", named=True)  # quicker to load than items
        hidden = {item.pk for item in names if display.hides(self.project, item)}
        for row in rows:
            drawn = SAMPLED | {Purpose.ASSIGNED} if row.item_id in hidden else SAMPLED
            votes = [vote for vote in row.votes if vote.evidence and vote.purpose in drawn]
            if (blind := labels.blind(row.question, votes)) is not None:
                tested = any(vote.purpose == Purpose.CERTIFY for vote in votes)
                results.append(BlindResult(self.agrees(blind, row.said), tested))
        return results

    def open_cases(self, actor: Actor, ids: Sequence[int]) -> list[cases.JudgeCase]:
        """A page of disagreements. Once one is read, none of the labels so far can be held out."""
        if ids:
            JudgeScores(self.judge).open_all()
        return cases.open_cases(actor, self.judge, self.version, ids)

    def require_labelling(self) -> None:
        queue.require_open(self.project)
        if self.handed_over:
            raise Conflict("The work is handed over to the model as it is now. Take it back first.")


def find(project: Project) -> SoloStudy | None:
    """The project's study, or None where solo mode is off, or its scheme or judge is gone."""
    options = Solo.of(project)
    judge = options.scheme and judges.judges_of(project).filter(scheme=options.scheme).first()
    return SoloStudy(project, options, judge) if judge else None


def study_of(project: Project) -> SoloStudy:
    if study := find(project):
        return study
    raise Http404("Solo mode is not set up in this project.")


@transaction.atomic
def start(
    actor: Actor, scheme: Scheme, connection: Connection, settings: Mapping[str, Any] | None = None
) -> SoloStudy:
    """Turn solo mode on. A judge that the scheme already has is kept, with its rubric, and moved to this model."""
    project = actor.project
    queue.require_open(project)
    project.lock()
    if (before := find(project)) and before.scheme != scheme:
        judges.show_inline(actor, before.judge, shown=False)
    if judge := judges.judges_of(project).filter(scheme=scheme).first():
        judges.revise(actor, judge, connection=connection, settings=settings)
    else:
        # The handoff's test is what vouches for the model, so the judge asks for no sample of its own.
        judge = judges.create(actor, scheme, connection, settings=settings, reference_size=0)
    judges.show_inline(actor, judge, shown=True)
    if Solo.of(project).model_copy(update={"scheme": scheme.pk}).save(project):
        actor.log("solo.started", f"Started solo mode on {scheme.name}.")
    study = study_of(project)
    if not study.handed_over:
        serve_at_random(project)
    return study


def serve_at_random(project: Project) -> None:
    """Blind items are a random sample only if the items come in a random order."""
    options = Assignment.of(project)
    if options.order not in RANDOM_ORDERS:
        options.model_copy(update={"order": "random"}).save(project)
        assignment.reset(project)


@transaction.atomic
def stop(actor: Actor) -> None:
    """Turn solo mode off, which ends suggestions. The answers, the judge and any contract stay."""
    project = actor.project
    queue.require_open(project)
    project.lock()
    if study := find(project):
        judges.show_inline(actor, study.judge, shown=False)
    if Solo.of(project).model_copy(update={"scheme": None}).save(project):
        actor.log("solo.stopped", "Turned solo mode off.")


def needs_blind_items(project: Project) -> bool:
    """Whether solo mode needs items to stay blind. After the handoff the engine decides."""
    study = find(project)
    return study is not None and not study.handed_over


def catch_up(run: jobs.Run) -> None:
    """Ask the model about a few items at a time, choosing afresh, so that the one on screen never waits long."""
    study, until = find(run.project), time.monotonic() + TURN_SECONDS
    if study is None or not _due_now(study):
        return
    if assignment.behind(run.project):
        jobs.run_now(assignment.refill.enqueue(run.project, key=""))
    recovering, trouble = bool(study.judge.trouble), ""
    tried: dict[Version, set[int]] = {}
    while not trouble:
        version = labellers.current_version(study.judge.labeller, study.scheme)
        seen = tried.setdefault(version, set())
        if not (due := _unasked(study, version, study.options.ahead, seen, retry=recovering)):
            break
        if time.monotonic() > until:
            run.later(0)
        seen.update(due)
        trouble = running.ask_now(version, due)
        # One item that the server chokes on is no reason to leave the model.
        if trouble and (
            others := _unasked(study, version, study.options.ahead + SMALL_RUN, seen, retry=False)
        ):
            trouble = running.ask_now(version, others)
        if trouble and _fail_over(study, version, due, tried):
            trouble = ""
    running.note_trouble(study.judge, trouble)


def _due_now(study: SoloStudy) -> bool:
    """Whether to call the model now. With no rubric and nobody labelling, the version is about to be replaced."""
    failed_at = study.judge.trouble_at
    if study.project.archived or study.handed_over or (failed_at and timezone.now() < failed_at + BACK_OFF):
        return False
    return bool(study.version.rubric) or study.project.requests.exists()


def _unasked(
    study: SoloStudy, version: Version, ahead: int, tried: Collection[int], *, retry: bool
) -> list[int]:
    """The positions of the next few items to ask about: those on screen, those to come, then those labelled."""
    project = study.project
    held = project.requests.filter(status=Request.Status.OPEN, purpose=Purpose.ASSIGNED)
    unserved = PendingItem.objects.filter(
        ~Exists(Request.objects.filter(item=OuterRef("item"))), project=project, route=routing.ANYONE
    )
    coming = list(unserved.order_by("rank").values_list("item", flat=True)[:ahead])
    soon, later = coming[:SMALL_RUN], coming[SMALL_RUN:]
    wanted = [*held.values_list("item", flat=True)[:SMALL_RUN], *soon, *study.latest_items(), *later]
    asked = version.predictions.filter(item__in=wanted)
    done = set((asked.exclude(retryable=True) if retry else asked).values_list("item", flat=True))
    lacking = [item for item in dict.fromkeys(wanted) if item not in done][: len(tried) + SMALL_RUN]
    positions = dict(project.items_among(lacking).values_list("pk", "position"))
    return [positions[item] for item in lacking if positions[item] not in tried][:SMALL_RUN]


def _fail_over(study: SoloStudy, failing: Version, positions: list[int], tried: Collection[Version]) -> bool:
    """Try the fallback models. A version is one model's work, so the first to answer becomes current."""
    for candidate in _fallbacks(study, failing):
        if candidate not in tried and not running.ask_now(candidate, positions):
            with transaction.atomic():
                study.project.lock()
                now = find(study.project)
                if now and not now.handed_over and now.version == failing:
                    actor = Actor.host(study.project, "solo mode")
                    judges.go_to(actor, study.judge, candidate)
                    actor.log("solo.failed_over", f"{failing.model} failed, so {candidate.model} took over.")
            return True
    return False


def _fallbacks(study: SoloStudy, failing: Version) -> Iterator[Version]:
    usable = usable_by(study.project).in_bulk([model.connection for model in study.options.models])
    for model in study.options.models:
        if model.connection in usable and model.connection != failing.connection_id:
            with suppress(Invalid):
                yield labellers.revise(
                    failing.labeller,
                    study.scheme,
                    connection=usable[model.connection],
                    settings=failing.settings | ASKING_DEFAULTS | model.asking,
                    make_current=False,
                )
