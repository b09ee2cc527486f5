"""The release check on a contract.

A build asks again and again, so the answer must be valid at every reading. It rests only on settled samples, whose
sizes were fixed beforehand, and each new look at the same question is read at a stricter level.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, Q, Value

from certification import status, terms
from certification.engine.reporting import combined_of
from certification.figures import Figure, Result
from certification.kinds import KINDS
from certification.kinds.questions.words import AND_MORE
from certification.models import Certificate, Contract, Look, Phase, Status
from certification.release_check.reading import Reading, ReleaseCheck, limit_of
from certification.sentences import Sentences
from labelstats.limits import level_at_look
from projects.reports import SUMMARY, Parts, StoredReport

WORKING = "The interval is being worked out. Ask again in a moment."
LARGER = "A larger sample could tell, but it is a new look, with a stricter level."
WIDER = "This is look {look} at the question, so the interval is wider than the contract's own."
ON_THEIR_WAY = (Phase.WAITING, Phase.PILOT, Phase.LOOK)


def check(
    contract: Contract,
    *,
    floor: float | None = None,
    ceiling: float | None = None,
    margin: float | None = None,
    label: str = "",
    group: str = "",
) -> ReleaseCheck:
    """Hold one of the contract's figures to one limit. Reading it draws nothing and costs no look."""
    interval = CheckedInterval(contract)
    figure, question = interval.figure, contract.scheme.question
    checked = KINDS[contract.kind].checked(question, figure.terms, label, group)
    reading = Reading(checked, limit_of(checked, floor, ceiling, margin))
    said = Sentences(figure, question)
    if not figure.finished or any(part.status != Status.MET for part in figure.parts):
        waiting = [part for part in figure.parts if part.status != Status.MET]
        stuck = any(part.phase not in ON_THEIR_WAY or (part.reason and part.idle) for part in waiting)
        why = [part.population.about(said.of_part(part)) for part in waiting[:1]] or [said.headline]
        return reading.unknown(
            why[0], settled=stuck, notes=[part.advice for part in waiting[:1] if part.advice]
        )
    if not figure.combined:
        return reading.unknown(WORKING, settled=False)
    found, notes = checked.find(KINDS[contract.kind].whole(figure)), said.notes
    if found["lo"] is not None and found["level"] < interval.level:
        if (result := interval.stricter()) is None:
            return reading.unknown(WORKING, settled=False)
        found, notes = checked.find(result), [*notes, WIDER.format(look=interval.look)]
    reply = reading.of(found, f"{figure.population}{AND_MORE * checked.about_process}", LARGER)
    return {
        **reply,
        "notes": reply["notes"] + notes,
        "look": interval.look,
        "certificate_id": figure.certificate_id,
    }


class CheckedInterval(StoredReport[Contract]):
    """A contract's result at the level that its latest look has left. Only a later look needs it stored."""

    kind = "release_check"
    instant_size = 20_000

    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self.figure: Figure = status.figure_of(contract, status.state_of(self.project))
        finished = terms.studies_of([contract]).filter(active=True, phase=Phase.FINISHED)
        self.issued = Certificate.objects.filter(pk__in=list(finished.values_list("certificate", flat=True)))
        self.look = self._looks_so_far()
        self.level = level_at_look(self.figure.terms["confidence"], max(self.look, 1))

    def _looks_so_far(self) -> int:
        """The samples of this question up to the figure's latest, under any contract.

        An abandoned one is free unless an export showed its answers. One that other people answered anew counts again.
        """
        kind, latest = KINDS[self.subject.kind], self.issued.aggregate(last=Max("look", default=0))["last"]
        looks = Look.objects.filter(scheme=self.subject.scheme_id, kind=kind.name, pk__lte=latest)
        while_open = {"created_at__gte": OuterRef("created_at"), "created_at__lte": OuterRef("ended_at")}
        exported = Exists(self.project.exposures.filter(item=None, **while_open))
        drawn = looks.filter(~Q(outcome=Look.Outcome.ABANDONED) | exported).exclude(draw=None)
        answers = F("draw__answers") if self.project.exclusions else Value("")
        rows = drawn.order_by("pk").values_list(
            "terms", "study__key", "start", answers, "draw__seed", "draw__size", "plan__sample"
        )
        question = self.subject.scheme.question
        # Each look ends a figure, made of its contract's samples so far. Two contracts may read the same one.
        samples, figures = defaultdict[str, dict[int, Any]](dict), set()
        for asked, key, start, given, *sample in rows:
            if kind.subject(question, asked) == kind.subject(question, self.figure.terms):
                samples[key][start] = (*sample, frozenset(answer[1] for own in given or () for answer in own))
                figures.add(frozenset(samples[key].items()))
        return len(figures)

    def stricter(self) -> Result | None:
        """The result for the whole project at this level, or None until it has been worked out for today's looks."""
        combined = self.part() if self.latest().current else {}
        # A pass may have ended between two of the reads.
        if combined.get("certificates") != [each.certificate_id for each in self.figure.finished]:
            return None
        return KINDS[self.subject.kind].whole(self.figure.model_copy(update={"combined": combined}))

    @cached_property
    def _ids(self) -> list[str]:
        return [each.short_id for each in self.issued.only("digest").order_by("look__start")]

    def facts(self) -> tuple[Any, int]:
        labels = [each.name for each in self.subject.scheme.question.labels]
        return [self._ids, self.level, labels, self.figure.terms], self.project.item_count

    def build(self) -> Parts:
        kind, stricter = KINDS[self.subject.kind], self.figure.terms | {"confidence": self.level}
        return {
            SUMMARY: combined_of(
                self.subject.scheme, kind, stricter, list(self.issued.order_by("look__start"))
            )
        }
