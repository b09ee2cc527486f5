"""Recording a sample, asking people for it, and knowing when it is settled. A draw is never drawn again."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation import gate, ledger
from annotation.models import Answer, Purpose, Request, Seal
from annotation.queue import MAX_SKIPS
from certification.engine import budget
from certification.engine.case import Case
from certification.kinds.base import Sample
from certification.models import Draw
from certification.models.evidence import pack
from labelstats.selective.study import draw as lowest_keys
from projects import bulk
from projects.models import Project

REQUESTS_A_STEP = 2000
HELD_BACK = "A sample may need this item, or its place in the budget."
NOT_NEEDED = "The sample no longer needs it."


@dataclass(frozen=True)
class Progress:
    """By drawn item: its answers so far, and how many more it waits for."""

    answers: list[list[list[Any]]]
    missing: np.ndarray
    unasked: np.ndarray  # of those, how many have no open request
    held: int  # requests on somebody's screen
    passed_on: int  # items that wait for somebody other than the people who have had them
    short_of_people: bool

    @property
    def settled(self) -> bool:
        return not self.missing.any()


def prepare(case: Case, purpose: Purpose, sample: Sample, **more: Any) -> Draw:
    """The slow part of recording a sample, which stays outside the transaction."""
    raters = _raters(case, sample)
    arrays = {
        "frame": sample.frame,
        "positions": sample.positions,
        "probabilities": sample.probabilities,
        "items": case.item_ids(sample.positions),
        "raters": raters,
    }
    return Draw(
        study=case.study,
        purpose=purpose,
        seed=f"{sample.seed:x}",
        description=sample.description,
        frame_size=int(sample.frame.sum()),
        size=len(raters),
        labels=int(raters.sum()),
        team=sample.team,
        answers_after=case.answers_after,
        packed=pack(arrays),
        **more,
    )


def record(project: Project, draw: Draw) -> None:
    """Store the sample and seal it, inside a step. Only then does `ask_missing` tell anybody of it."""
    if draw.purpose != Purpose.AUDIT:  # audits have their part of the budget set aside
        ledger.cancel(budget.waiting_to_verify(project), HELD_BACK)
    draw.save()
    gate.seal(project, draw.holder, draw.arrays["items"])


def _raters(case: Case, sample: Sample) -> np.ndarray:
    size, humans = len(sample.positions), case.humans
    raters = np.full(size, sample.raters or 1)
    if sample.raters is None and (shared := int(humans.overlap * size + 1e-9)):
        raters[lowest_keys(size, shared, case.seed("overlap", sample.seed))] = humans.overlap_k
    return raters


def cost(case: Case, sample: Sample) -> int:
    """The labels that this sample would take from the budget."""
    return int(np.maximum(_raters(case, sample) - case.paid_for()[sample.positions], 0).sum())


def _sealed(project: Project, draw: Draw) -> QuerySet[Seal, Any]:
    return project.seals.filter(holder=draw.holder).values("item")


def progress(case: Case, draw: Draw) -> Progress:
    """An item is settled once it has its raters' answers, or nobody is left to give the rest."""
    sealed, now = _sealed(case.project, draw), timezone.now()
    # Requests are read first: one that is answered between the two reads then counts twice, and not never.
    requests = list(
        Request.objects.filter(item__in=sealed)
        .exclude(status=Request.Status.CANCELLED)
        .values_list("pk", "item", "status", "purpose", "free_at", "closed_at")
    )
    evidence, answered = _evidence(case, draw)
    skips, blank, asked, held, had = *(Counter[int]() for _ in range(4)), set[int]()
    for pk, item, status, purpose, free_at, closed_at in requests:
        for_evidence = purpose in budget.EVIDENCE
        if status == Request.Status.OPEN:
            asked[item] += for_evidence
            held[item] += for_evidence and free_at > now
            continue
        had.add(item)
        if status == Request.Status.SKIPPED:
            skips[item] += 1
        elif for_evidence and pk not in answered and closed_at and closed_at > draw.created_at:
            blank[item] += 1  # they left this scheme empty, or the page did not ask it

    items, raters = draw.arrays["items"].tolist(), draw.arrays["raters"].tolist()
    short = _short_of_people(case, draw)
    lost = set() if short else _unreachable(case, draw)
    answers = [evidence[item][:wanted] for item, wanted in zip(items, raters, strict=True)]
    missing = np.array(
        [
            0
            if draw.closing or (not held[item] and (skips[item] >= MAX_SKIPS or item in lost))
            else max(0, wanted - len(given) - blank[item])
            for item, wanted, given in zip(items, raters, answers, strict=True)
        ],
        dtype=np.int64,
    )
    unasked = np.maximum(missing - [asked[item] for item in items], 0)
    waiting = draw.arrays["items"][missing > 0].tolist()
    return Progress(
        answers, missing, unasked, sum(held[item] for item in waiting), len(had.intersection(waiting)), short
    )


def _evidence(case: Case, draw: Draw) -> tuple[dict[int, list[list[Any]]], set[int]]:
    """Each item's blind answers, in an order that a revision keeps, and the requests that answered the scheme."""
    rows = (
        Answer.objects.filter(Q(evidence=True) | Q(current=True), item__in=_sealed(case.project, draw))
        .exclude(purpose=Purpose.IMPORTED)
        .order_by("request_id")
        .values_list("scheme", "item", "request", "evidence", "pk", "member", "stored")
    )
    evidence, answered = defaultdict(list), set()
    for scheme, item, request, counts, *answer in rows:
        if scheme == case.scheme.pk:  # in SQL, this would lead the database to walk the scheme's answers
            answered.add(request)
            if counts and answer[0] > draw.answers_after:
                evidence[item].append(answer)
    return evidence, answered


def _short_of_people(case: Case, draw: Draw) -> bool:
    """Too few people have not seen the whole batch's answers. Somebody may yet join, so nothing is given up."""
    return sum(seat.seen_items < case.batch.stop for seat in case.team) < draw.team


def _unreachable(case: Case, draw: Draw) -> set[int]:
    drawn = case.project.items.filter(pk__in=_sealed(case.project, draw))
    return set(ledger.out_of_reach(case.project, drawn).values_list("pk", flat=True))


def ask_missing(case: Case, draw: Draw, now: Progress) -> None:
    items, chances = (
        np.repeat(draw.arrays[name], now.unasked).tolist() for name in ("items", "probabilities")
    )
    for start in range(0, len(items), REQUESTS_A_STEP):
        some = slice(start, start + REQUESTS_A_STEP)
        if start:
            bulk.let_others_write()
        with case.run.step():
            ledger.ask(case.project, Purpose(draw.purpose), items[some], probabilities=chances[some])


def end(project: Project, draw: Draw, answers: list[Any] | None) -> None:
    """Freeze its answers, or with None abandon it. Its items open, unless another draw holds them too."""
    shared = Seal.objects.filter(item=OuterRef("item")).exclude(holder=draw.holder)
    spare = Request.objects.filter(
        ~Exists(shared), item__in=_sealed(project, draw), purpose__in=budget.EVIDENCE
    )
    ledger.cancel(spare, NOT_NEEDED)
    gate.unseal(project, draw.holder)
    draw.answers, draw.abandoned, draw.ended_at = answers, answers is None, timezone.now()
    draw.save(update_fields=["answers", "abandoned", "ended_at"])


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
