"""Draws: recording a sample, asking people for it, and ending it once settled. A draw is never redrawn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation import gate, ledger, turns
from annotation.models import NonAnswer, Purpose, Request, Seal
from annotation.queue import MAX_SKIPS
from certification.cohorts import budget, people
from certification.cohorts.cohort import Cohort, Sample
from certification.models import Draw, pack
from certification.options import LabelBudget
from projects import raw_sql
from projects.jobs import Run
from projects.models import Project

REQUESTS_A_STEP = 2000
FOR_EVIDENCE = (*budget.EVIDENCE, Purpose.CONTROL)
HELD_BACK = "A sample may need this item, or its place in the budget."
NOT_NEEDED = "The sample no longer needs it."


@dataclass(frozen=True)
class Progress:
    """An open draw's progress: each item's answers so far, and how many more it waits for."""

    answers: list[list[list[Any]]]
    missing: np.ndarray
    unasked: np.ndarray  # of those, how many have no open request
    held: int  # requests on somebody's screen
    passed_on: int  # items that wait for somebody other than the people who have had them
    short_of_people: bool

    @property
    def settled(self) -> bool:
        return not self.missing.any()


def prepare(cohort: Cohort, purpose: Purpose, sample: Sample, **more: Any) -> Draw:
    """Build an unsaved `Draw`. This is the slow part of recording a sample, so it stays outside the transaction."""
    raters = cohort.raters(sample)
    arrays = {
        "frame": sample.frame,
        "positions": sample.positions,
        "probabilities": sample.probabilities,
        "items": cohort.item_ids(sample.positions),
        "raters": raters,
    }
    return Draw(
        study=cohort.study,
        purpose=purpose,
        seed=f"{sample.seed:x}",
        description=sample.description,
        frame_size=int(sample.frame.sum()),
        size=len(raters),
        labels=int(raters.sum()),
        team=sample.team,
        start=cohort.start,
        meaning=cohort.scheme.meaning,
        packed=pack(arrays),
        **more,
    )


def record(project: Project, draw: Draw, reserved: Sequence[int] = ()) -> None:
    """Save the draw, and seal its items and those `reserved` for its later stages.

    Call it inside `Run.step`, before `ask_missing` tells anybody of it.
    """
    if draw.purpose != Purpose.AUDIT:  # audits have their part of the budget set aside
        waiting = budget.waiting_to_verify(project)
        if LabelBudget.of(project).labels is None:
            waiting = people.within(waiting, draw.study.start, draw.study.stop)
        ledger.cancel(waiting, HELD_BACK)
    draw.save()
    gate.seal(project, draw.holder, [*draw.arrays["items"], *reserved])


def grow(cohort: Cohort, draw: Draw, sample: Sample) -> None:
    """Extend the draw to a sample that begins with its own. Call it inside `Run.step`."""
    arrays = prepare(cohort, Purpose(draw.purpose), sample).arrays
    arrays["raters"][: draw.size] = draw.arrays["raters"]
    draw.arrays, draw.packed = arrays, pack(arrays)
    draw.size, draw.labels = len(arrays["raters"]), int(arrays["raters"].sum())
    draw.grown_at = draw.grown_at or timezone.now()
    draw.save(update_fields=["packed", "size", "labels", "grown_at"])
    asked = Request.objects.filter(item__in=_sealed(cohort.project, draw), created_at__gte=draw.created_at)
    own = asked.filter(turns.asks(cohort.scheme), purpose=draw.purpose)
    own.update(inclusion_probability=float(sample.probabilities[0]))  # a larger share is drawn now


def _sealed(project: Project, draw: Draw) -> QuerySet[Seal, Any]:
    return project.seals.filter(holder=draw.holder).values("item")


def progress(cohort: Cohort, draw: Draw) -> Progress:
    """The draw's progress. An item is settled once it has its raters' answers, or nobody is left to give the rest."""
    sealed, now, scheme = _sealed(cohort.project, draw), timezone.now(), cohort.scheme
    # Requests are read first: one that is answered between the two reads then counts twice, and is never missed.
    waiting = Request.objects.filter(item__in=sealed, status=Request.Status.OPEN, purpose__in=FOR_EVIDENCE)
    asked, held, skips, blank = (Counter[int]() for _ in range(4))
    for item, free_at in waiting.filter(turns.asks(scheme)).values_list("item", "free_at"):
        asked[item] += 1
        held[item] += free_at > now
    evidence = defaultdict(list, people.outcomes(scheme, draw.arrays["items"].tolist()))
    had = set(evidence)
    unanswered = NonAnswer.objects.filter(item__in=sealed, scheme=scheme, meaning=draw.meaning)
    for item, member, skipped, purpose, at in unanswered.values_list(
        "item", "member", "skipped", "request__purpose", "request__closed_at"
    ):
        had.add(item)
        skips[item] += skipped
        hidden = any(member == outcome[1] for outcome in evidence[item])
        blank[item] += not (skipped or hidden) and purpose in FOR_EVIDENCE and (at or now) > draw.created_at

    items, raters = draw.arrays["items"].tolist(), draw.arrays["raters"].tolist()
    short = _short_of_people(cohort, draw)
    lost = set() if short else _unreachable(cohort, draw)
    gone = cohort.project.withdrawn_among(items)
    answers = [evidence[item][:wanted] for item, wanted in zip(items, raters, strict=True)]
    missing = np.array(
        [
            0
            if draw.closing or item in gone or (not held[item] and (skips[item] >= MAX_SKIPS or item in lost))
            else max(0, wanted - len(given) - blank[item])
            for item, wanted, given in zip(items, raters, answers, strict=True)
        ],
        dtype=np.int64,
    )
    unasked = np.maximum(missing - [asked[item] for item in items], 0)
    lacking = draw.arrays["items"][missing > 0].tolist()
    return Progress(
        answers, missing, unasked, sum(held[item] for item in lacking), len(had.intersection(lacking)), short
    )


def is_untouched(project: Project, draw: Draw) -> bool:
    """Whether nobody has been handed any of its items since it was drawn."""
    return not Request.objects.filter(
        item__in=_sealed(project, draw), served_at__gte=draw.created_at
    ).exists()


def _short_of_people(cohort: Cohort, draw: Draw) -> bool:
    """Whether too few people can label the cohort blind. Somebody may yet join, so no item is given up."""
    return sum(not state.has_seen_all(cohort.stop) for state in cohort.this_pass.team) < draw.team


def _unreachable(cohort: Cohort, draw: Draw) -> set[int]:
    drawn = cohort.project.items_among(_sealed(cohort.project, draw))
    return set(ledger.out_of_reach(cohort.project, drawn, cohort.scheme).values_list("pk", flat=True))


def ask_missing(cohort: Cohort, draw: Draw, now: Progress) -> None:
    items, chances = (
        np.repeat(draw.arrays[name], now.unasked).tolist() for name in ("items", "probabilities")
    )
    for start in range(0, len(items), REQUESTS_A_STEP):
        some = slice(start, start + REQUESTS_A_STEP)
        if start:
            raw_sql.let_others_write()
        with cohort.run.step():
            schemes = dict.fromkeys(items[some], (cohort.scheme.pk,))
            ledger.ask(
                cohort.project,
                Purpose(draw.purpose),
                items[some],
                schemes=schemes,
                probabilities=chances[some],
            )


def end(project: Project, draw: Draw, answers: list[Any] | None) -> None:
    """Freeze the draw's answers, or with None abandon it. Its items are unsealed, unless another draw holds them."""
    scheme = draw.study.scheme
    others = Draw.objects.filter(study__scheme=scheme, ended_at=None).exclude(pk=draw.pk)
    shared = Seal.objects.filter(item=OuterRef("item"), holder__in=[other.holder for other in others])
    waiting = Request.objects.filter(
        ~Exists(shared),
        item__in=_sealed(project, draw),
        purpose__in=budget.EVIDENCE,
        status=Request.Status.OPEN,
    )
    own = {scheme.pk, *turns.ids(people.parents_of(scheme))}
    spare = (pk for pk, asked in waiting.values_list("pk", "schemes") if asked is None or set(asked) == own)
    for some in raw_sql.batched(list(spare)):
        ledger.cancel(Request.objects.filter(pk__in=some), NOT_NEEDED)
    gate.unseal(project, draw.holder)
    draw.answers, draw.abandoned, draw.ended_at = answers, answers is None, timezone.now()
    draw.save(update_fields=["answers", "abandoned", "ended_at"])


def cancel_strays(run: Run) -> bool:
    """Withdraw requests that outlived their draw: they were on a screen when it ended, and were skipped or left."""
    waiting = ledger.requests_for(run.project, budget.EVIDENCE, Request.Status.OPEN)
    strays = waiting.filter(~Exists(Seal.objects.filter(item=OuterRef("item"))))
    if not strays.exists():
        return False
    with run.step():
        return bool(ledger.cancel(strays, NOT_NEEDED))


def describe(draw: Draw) -> dict[str, Any]:
    chances = draw.arrays["probabilities"]
    return {
        "purpose": draw.purpose,
        "frame": draw.description,
        "frame_size": draw.frame_size,
        "items": draw.size,
        "labels_asked": draw.labels,
        "inclusion_probability": [float(chances.min()), float(chances.max())],
        "unanswered": None if draw.answers is None else sum(not answers for answers in draw.answers),
    }
