"""A contract's `Figure` in words. Pages, the API, commands, notices and certificates all use these sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from certification import pins
from certification.figures import Figure, OpenSample, Part
from certification.kinds import KINDS, ContractKind
from certification.models import Phase, Status
from certification.words import count, estimate, percent, with_and
from projects.schemes import Question

MOST_NAMED = 3
NOT_STARTED = "The engine has not started on this contract."
STARTS = "It starts by itself once the project has items, the engine is on and a worker is running."
SIMULATED = "The evidence comes from simulated annotators, so this is a demonstration and not human work."
TAKEN_OUT = "withdrawn or replaced by a corrected version"
TOO_FEW_TO_SAMPLE = "Too few for a sample of their own, so they wait for more items."
TOO_FEW_TO_TEST = "Left to people, as too few for a test."
NONE_ACCEPTED = "No machine label is accepted."
DISPLACED = "This keeps no labels: a contract that certifies decides which of them the scheme keeps."


def may_grow(sample: OpenSample) -> str:
    """A sentence, after a space, for a sample that grows in stages."""
    return f" If those leave doubt, the sample grows, to at most {sample.most_items:,} items." * bool(
        sample.most_items
    )


@dataclass(frozen=True)
class Sentences:
    figure: Figure
    question: Question

    @property
    def kind(self) -> ContractKind:
        return KINDS[self.figure.kind]

    @cached_property
    def status(self) -> Status:
        return self.kind.status(self.figure)

    @cached_property
    def lead(self) -> Part | None:
        """The part that most needs attention."""

        def urgency(part: Part) -> tuple[bool, bool, bool]:
            return (
                part.status != self.status,
                part.phase not in (Phase.PILOT, Phase.LOOK),
                part.phase == Phase.DEFERRED,
            )

        return min(self.figure.parts, key=urgency, default=None)

    @cached_property
    def headline(self) -> str:
        """The result for the whole project. Unless the contract is met, the unfinished cohorts come first."""
        figure = self.figure
        if figure.displaced:
            return DISPLACED
        if len(figure.parts) == 1 and figure.finished and not (self.kind.accepts or self.kind.pools):
            return self.of_part(figure.parts[0])
        if len(figure.parts) > 1 and not figure.finished and len(set(map(self.of_part, figure.parts))) == 1:
            return f"In each of {len(figure.parts):,} cohorts: {self.of_part(figure.parts[0])}"
        found = [self.kind.overall(self.question, figure)] if figure.finished else []
        unfinished = [
            part
            for part in figure.parts
            if part.phase != Phase.FINISHED and (part.population.size or not figure.population.size)
        ]
        if self.kind.pools and found:  # its summary counts them
            unfinished = [part for part in unfinished if part.phase != Phase.DEFERRED]
        unfinished.sort(key=lambda part: part is not self.lead)
        others = [
            part.population.about(NONE_ACCEPTED if self._is_exception(part) else self.of_part(part))
            for part in unfinished[:MOST_NAMED]
        ]
        if more := sum(part.population.size for part in unfinished[MOST_NAMED:]):
            others.append(f"Another {count(more, 'item has', 'items have')} no result either.")
        if self.status == Status.MET or not others:
            return " ".join(found + others) or NOT_STARTED
        return " ".join([*others, *(f"In all, so far: {each}" for each in found if each)])

    def _is_exception(self, part: Part) -> bool:
        """Whether the contract is met without this cohort. Its cause is advice, and no part of the result."""
        return part.phase == Phase.INFEASIBLE and self.status == Status.MET

    def of_part(self, part: Part) -> str:
        """One cohort's state, without its name."""
        if part.phase in (Phase.PILOT, Phase.LOOK) and (sample := part.sample):
            pilot = "The pilot" if sample.round == 1 else f"Round {sample.round} of the pilot"
            stage = (
                pilot
                if part.phase == Phase.PILOT
                else "The sample"
                if part.alpha is None
                else f"Look {part.look}"
            )
            needs = count(sample.labels - sample.done, "more label")
            return f"{stage} needs {needs}, of {sample.labels:,}.{may_grow(sample)}"
        if part.phase == Phase.DEFERRED:
            return part.reason or (TOO_FEW_TO_TEST if self.kind.accepts else TOO_FEW_TO_SAMPLE)
        if part.phase == Phase.COMPLETING:
            return (
                f"Look {part.look} has passed. The promise is about all delivered labels, so it holds once people "
                f"have labelled {count(part.keeping.lacking, 'more item')}. Until then, the machine's are withheld."
            )
        if part.reason or not part.tested:
            return part.reason or NOT_STARTED
        return self.kind.statement(self.question, part.tested)

    @cached_property
    def notes(self) -> list[str]:
        """The caveats to show beside the headline."""
        parts = self.figure.parts
        notes = [SIMULATED] * any(part.simulated for part in parts)
        if withdrawn := self.figure.population.withdrawn:
            notes.append(
                f"This leaves out {count(withdrawn, 'item that was', 'items that were')} {TAKEN_OUT}."
            )
        return notes + [part.population.about(note) for part in parts for note in self._notes(part)]

    def replaced(self, part: Part) -> int:
        """How many of the part's certified labels people's labels have replaced."""
        if part.phase == Phase.FINISHED and part.tested and self.kind.accepts and self.kind.certifies:
            return max(0, int(part.result["accepted"]) - part.accepted - part.labels_withdrawn)
        return 0

    def _notes(self, part: Part) -> Iterator[str]:
        if self._is_exception(part) and part.population.size:
            yield self.of_part(part)
        if (overruled := part.overruled) and part.tested:
            yield (
                f"Reviewers have overruled {overruled.items:,} of the {count(part.tested.n, 'blind answer')} that this "
                f"rests on, {overruled.against_model:,} of them against the model. Decisions are no evidence, since "
                f"reviewers see the answers. Taken as evidence, they would give this: "
                f"{self.kind.statement(self.question, overruled.instead)}"
            )
        if part.phase.passed and part.audit and part.audit.result and part.audit.result["worrying"]:
            yield audit_sentence(part.audit.result, part.audit.due)
        if part.withdrawn > part.population.withdrawn:
            yield (
                f"This still counts {count(part.withdrawn_since, 'item that was', 'items that were')} {TAKEN_OUT} "
                "after its sample was drawn."
            )
        if part.labels_withdrawn and part.phase == Phase.FINISHED:
            yield (
                f"{count(part.labels_withdrawn, 'accepted item was', 'accepted items were')} {TAKEN_OUT} after "
                "the look was frozen."
                + " The promise holds even if all of those were right."
                * self.kind.certifies
            )
        if part.looks_withdrawn:
            yield f"These were all withdrawn or replaced after {count(part.looks_withdrawn, 'look')} at them."
        if part.spent:
            yield (
                f"{'Looks' if len(part.spent) > 1 else 'Look'} {with_and(map(str, part.spent))} rested on work that "
                "has since been rejected. Nothing here uses those answers, and every look stays counted."
            )
        if part.forecast:
            yield self.kind.outlook(self.figure.terms, part.forecast)
        if part.outdated:
            yield (
                f"This look goes on testing {pins.named(part.cascade)}, as it was frozen, so its certificate will be "
                "stale. “Certify again” gives it up for one on the current version; it still counts."
            )
        if part.stricter_terms:
            yield (
                "This look goes on testing the stricter promise that it was drawn for. "
                f"{self.kind.promise(self.question, part.stricter_terms)} “Stop waiting for the rest” ends it, and "
                "it still counts."
            )
        if part.failed and part.status == Status.INSUFFICIENT:
            stricter = " It tested another promise than today’s." * self.kind.stricter(
                part.failed.terms, self.figure.terms
            )
            yield f"{self.kind.statement(self.question, part.failed)}{stricter} Its labels now help to plan the next."
        if replaced := self.replaced(part):
            yield (
                f"The look accepted {count(part.result['accepted'], 'label')}. People have since labelled "
                f"{replaced:,} of those items, and their labels are used instead."
            )
        certified = part.phase == Phase.FINISHED and self.kind.accepts and self.kind.certifies
        if certified and part.tested and self.kind.stricter(part.tested.terms, self.figure.terms):
            yield f"The test was of a stricter promise. {self.kind.promise(self.question, part.tested.terms)}"


def audit_sentence(audit: Mapping[str, Any], due: int) -> str:
    target, settled = percent(audit["target"]), audit["error"]["n"] - audit["unknown"]
    unknown = f" Another {audit['unknown']:,} got no settled answer, which shows nothing either way." * bool(
        audit["unknown"]
    )
    more = f" {count(due, 'more is', 'more are')} due." * bool(due)
    if not settled:
        return (
            f"None of the {audit['unknown']:,} audited items got a settled answer, so nothing is shown.{more}"
        )
    if audit["breached"] or audit["confirmed"]:
        verdict = f"That is shown to be {'over' if audit['breached'] else 'within'} the {target} allowed."
    elif audit["worrying"]:
        verdict = f"That points to more than the {target} allowed, and does not prove it yet."
    elif audit["detectable"] is None:
        verdict = f"That is too few labels to show any breach of the {target} allowed."
    else:
        verdict = (
            f"That neither confirms nor refutes the {target} allowed: an audit of this size is likely to expose "
            f"only an error of {percent(audit['detectable'], 0)} or more."
        )
    found = f"{audit['wrong']:,} of {count(settled, 'audited label')} wrong"
    return f"The audit has found {found}: {estimate(audit['error'], 'percent')}.{unknown} {verdict}{more}"
