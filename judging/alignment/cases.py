"""Cases, which set people's answers beside a judge's verdict, and finding them. Held-out ones are never listed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from annotation import gate, labels, queue
from annotation.models import Answer, Flag, Purpose
from judging import predictions
from judging.alignment import judges, reference, reports, scoring
from judging.alignment.reference import Basis, Table
from judging.alignment.store import JudgeScores
from judging.asking.prompts import item_text
from judging.models import Prediction, Version
from judging.models.alignment import Judge, Mark
from projects.access import Actor
from projects.errors import Invalid
from projects.models import Item, Scheme
from projects.options import Layout
from projects.raw_sql import fields_of
from projects.schemes import Question, Value

CHANNEL = "a judge's disagreements"
# A verify request is a disagreement settled already, and a gold question is no label.
COMPARED = frozenset(Purpose) - {Purpose.VERIFY, Purpose.GOLD, Purpose.REVIEW, Purpose.PILOT}
MAX_SEARCHED = 2000
SWAPPED = " (written with the two sides the other way round)"
LISTS = {
    "disagreements": "Disagreements",
    "agreements": "Agreements",
    "compared": "All compared items",
    "failed": "No verdict",
    "fixed": "Fixed",
    "broken": "Broken",
    "tie": "Ties",
    "shown": "Answered with a suggestion in view",
    "unknown": "Imported, not declared blind",
    "verified": "Labelled only to complete a contract",
}
MARKS = {"wrong": "Judge marked wrong", "noted": "With a note", "none": "Not yet marked"}


class Reason(NamedTuple):
    """Something that a person wrote beside their label: a note, an answer in free text, or a flag's comment."""

    person: str
    about: str
    text: str


def reasons_for(scheme: Scheme, item_ids: Collection[int]) -> dict[int, list[Reason]]:
    """Reasons by item id. They are colleagues' answers, so put the items through the gate before showing them."""
    found, schemes = defaultdict(list), scheme.project.schemes.in_bulk()
    for answer in Answer.objects.standing().filter(item__in=item_ids).select_related("member").order_by("id"):
        question, person = schemes[answer.scheme_id].question, answer.member.name
        order = SWAPPED * bool(answer.swapped)
        if question.free_text and answer.stored:
            said = question.words(question.read(answer.stored))
            found[answer.item_id].append(
                Reason(person, (question.description or question.name) + order, said)
            )
        if answer.note:
            about = (
                "Reviewer's note"
                if answer.purpose == Purpose.REVIEW
                else f"Note on {question.grid or question.name}"
            )
            found[answer.item_id].append(Reason(person, about + order, answer.note))
    for flag in (
        Flag.objects.filter(item__in=item_ids).exclude(comment="").select_related("member").order_by("id")
    ):
        found[flag.item_id].append(Reason(flag.member.name, "Flag", flag.comment))
    return found


@dataclass(frozen=True)
class Comparison:
    """One item's answers and the label that the judge `said`. It has not passed the gate."""

    item_id: int
    question: Question
    votes: Sequence[labels.Vote]
    said: Value | None

    @property
    def reference(self) -> Value | None:
        return labels.blind(self.question, self.votes)

    @property
    def decision(self) -> Value | None:
        return labels.decision(self.votes)

    @property
    def label(self) -> Value | None:
        """The consensus of people's latest answers, blind or not. On a tie, any decision."""
        own = labels.final(self.question, [vote for vote in self.votes if vote.purpose in COMPARED]).value
        return self.decision if own is None else own

    @property
    def to_teach(self) -> Value | None:
        return labels.to_teach(self.question, self.votes)


class Comparisons:
    """A version's comparisons on these items, in their order, without those of a sample that is being tested."""

    def __init__(
        self, judge: Judge, version: Version, ids: Sequence[int], distance: float | None = None
    ) -> None:
        """Two answers agree up to `distance`."""
        self.judge, self.version, self.distance = judge, version, distance
        scheme, sealed = judge.scheme, gate.sealed(judge.project)
        ids = [pk for pk in ids if pk not in sealed]
        asked = version.predictions.filter(item__in=ids).values_list("item", "status", "stored")
        said = {pk: scheme.question.read(stored) for pk, status, stored in asked if status == predictions.OK}
        votes = labels.rows_of([scheme], Answer.objects.present().filter(item__in=said))
        self.rows = [
            Comparison(pk, scheme.question, votes[pk, scheme.pk], said[pk]) for pk in ids if pk in said
        ]
        self.waiting, self.failed = len(ids) - len(asked), len(asked) - len(said)

    def differ(self, label: Value | None, other: Value) -> bool:
        return label is not None and not self.judge.scheme.question.agrees(label, other, self.distance)

    def disagreements(self, *, settled: bool) -> list[Comparison]:
        """The disagreements that a decision has settled, or those that still need one."""
        return [row for row in self.rows if self._settled(row) is settled]

    def listed(self, actor: Actor, *, settled: bool) -> list[int]:
        """The ids of the disagreements that this reader may see. Being listed reveals something of a verdict."""
        hidden = withheld(actor)
        return [row.item_id for row in self.disagreements(settled=settled) if row.item_id not in hidden]

    def _settled(self, row: Comparison) -> bool | None:
        """Whether a disagreement is settled, or None where nothing differs."""
        label, decision = row.label, row.decision
        if not (self.differ(label, row.said) or self.differ(decision, row.said)):
            return None
        if decision is None:
            return False
        # A decision that sided with an earlier version against people is open again if this version differs.
        sided_with_judge = row.item_id in self._decided_earlier and self.differ(label, decision)
        return not (sided_with_judge and self.differ(decision, row.said))

    @cached_property
    def _decided_earlier(self) -> set[int]:
        """The items that were decided before this version was chosen, and not against the judge of the time."""
        decided = {row.item_id for row in self.rows if row.decision is not None}
        decided -= set(self.judge.marks.filter(wrong=True).values_list("item", flat=True))
        earlier = Answer.objects.decisions().filter(item__in=decided, created_at__lt=self.version.chosen_at)
        return {
            item for item, scheme in earlier.values_list("item", "scheme") if scheme == self.judge.scheme_id
        }


@dataclass(frozen=True)
class JudgeCase(Comparison):
    """A comparison that has passed the gate, with all that a page shows of it."""

    item: Item
    answers: list[Answer]  # people's, without a reviewer's decision
    verdict: Prediction | None
    mark: Mark | None
    in_review: bool
    is_example: bool
    held_back: bool
    reasons: list[Reason]
    text: str  # the text that span offsets count into

    @property
    def can_teach(self) -> bool:
        return not self.held_back and self.to_teach is not None

    @property
    def markings(self) -> list[tuple[str, Value]]:
        """The spans of the reference, the judge and each person, to stack over the text."""
        rows = [("Reference", self.reference), ("Judge", self.said)]
        if len(self.answers) > 1 or self.reference is None:
            rows += [(answer.member.name, answer.value) for answer in self.answers]
        return [(name, spans) for name, spans in rows if spans is not None]

    def as_dict(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "id": self.item.external_id,
            "fields": Layout.of(self.item.project).visible(self.item.fields),
            "gold": self.reference,
            "decision": self.decision,
            "answers": [
                {"annotator": each.member.name, "value": each.value, "visibility": each.visibility}
                for each in self.answers
            ],
            "reasons": [each._asdict() for each in self.reasons],
            "verdict": verdict and verdict.as_dict(),
            "wrong": bool(self.mark and self.mark.wrong),
            "note": self.mark.note if self.mark else "",
            "in_review": self.in_review,
            "example": self.is_example,
        }


def withheld(actor: Actor) -> set[int]:
    """Of the labelled items, those that the gate keeps from this reader: sealed, or on their own screen."""
    return gate.withheld(actor, queue.items_held(actor)) | gate.sealed(actor.project)


def open_cases(
    actor: Actor, judge: Judge, version: Version, ids: Sequence[int], *, held_back: Collection[int] = ()
) -> list[JudgeCase]:
    """The cases that the gate allows, recorded as seen by this reader. `held_back` ones get no verdict."""
    items = actor.project.items.in_bulk(ids)
    question, layout = judge.scheme.question, Layout.of(actor.project)
    shown = gate.reveal(actor, items.values(), CHANNEL)
    answers = reference.answers_to(judge.scheme, shown)
    verdicts = predictions.for_items(version, shown.difference(held_back))
    marks = {mark.item_id: mark for mark in judge.marks.filter(item__in=shown)}
    in_review = set(judge.scheme.disputes.filter(item__in=shown, sent=True).values_list("item", flat=True))
    reasons = reasons_for(judge.scheme, shown)
    taught = {each["item"] for each in judges.current(judge).examples}
    return [
        JudgeCase(
            item_id=pk,
            question=question,
            votes=answers[pk],
            said=verdicts[pk].value if pk in verdicts else None,
            item=items[pk],
            answers=[answer for answer in answers[pk] if answer.request_id],
            verdict=verdicts.get(pk),
            mark=marks.get(pk),
            in_review=pk in in_review,
            is_example=pk in taught,
            held_back=pk in held_back,
            reasons=reasons[pk],
            text=question.text_of(layout.visible(items[pk].fields)),
        )
        for pk in ids
        if pk in shown
    ]


@dataclass(frozen=True)
class Filter:
    show: str = "disagreements"
    human: str = ""  # with `judge`, a cell of the matrix
    judge: str = ""
    label: str = ""  # in either answer
    search: str = ""
    mark: str = ""
    sure_first: bool = True
    since: Version | None = None  # what "fixed" and "broken" are measured from


@dataclass(frozen=True)
class Found:
    item_ids: list[int]
    unsearched: int  # items past the limit of a search


def find(actor: Actor, scores: JudgeScores, version: Version, wanted: Filter) -> Found:
    """The tuning items that pass the filter and the gate, since being listed reveals something of a verdict."""
    scores.open_tuning_part()
    ids = _listed(scores, version, wanted)
    ids = ids[~np.isin(ids, list(withheld(actor)))]
    if wanted.mark:
        marks = scores.judge.marks.all()
        marks = {"wrong": marks.filter(wrong=True), "noted": marks.exclude(note="")}.get(wanted.mark, marks)
        ids = ids[np.isin(ids, list(marks.values_list("item", flat=True)), invert=wanted.mark == "none")]
    if not (wanted.search or wanted.label):
        return Found(ids.tolist(), 0)
    searched = ids[:MAX_SEARCHED].tolist()
    found = _with_label(scores, version, searched, wanted.label) if wanted.label else searched
    found = _with_words(scores, version, found, wanted.search) if wanted.search else found
    return Found(found, len(ids) - len(searched))


def _listed(scores: JudgeScores, version: Version, wanted: Filter) -> Table:
    if wanted.show.upper() in Basis.__members__:
        table = scores.labelled
        return table["item"][table["basis"] == Basis[wanted.show.upper()]]
    rows = scoring.in_part(scores.outcomes(version), "tuning")
    if wanted.show == "failed":
        return rows["item"][rows["status"] != predictions.OK]
    if wanted.show in ("fixed", "broken"):
        if wanted.since is None:
            raise Invalid("Name the version to compare with, as `since`.")
        old, rows = reports.paired(scores.outcomes(wanted.since), rows)
        keep = (old["agrees"] != rows["agrees"]) & (rows["agrees"] == (wanted.show == "fixed"))
    else:
        rows = scoring.answered(rows)
        keep = (rows["agrees"] == (wanted.show == "agreements")) | (wanted.show == "compared")
    for column, name in (("gold", wanted.human), ("judge", wanted.judge)):
        if name:
            keep &= rows[column] == _code(scores.judge.scheme.question, name)
    confidence = rows["confidence"][keep]
    return rows["item"][keep][np.argsort(-confidence if wanted.sure_first else confidence, kind="stable")]


def _code(question: Question, name: str) -> int:
    if name not in (question.categories or ()):
        raise Invalid(f"{name!r} is not a single choice of {question.name!r}.")
    return question.label_set.rank[name]


def _with_label(scores: JudgeScores, version: Version, ids: list[int], label: str) -> list[int]:
    scheme = scores.judge.scheme
    people = Answer.objects.evidence().filter(item__in=ids).values_list("item", "scheme", "stored")
    readable = set(ids) - scores.held_back(ids)
    said = version.predictions.filter(item__in=readable, status=predictions.OK).values_list("item", "stored")
    values = [*said, *((item, value) for item, of_scheme, value in people if of_scheme == scheme.pk)]
    having = {
        item for item, value in values if label in scheme.question.labels_in(scheme.question.read(value))
    }
    return [item for item in ids if item in having]


def _with_words(scores: JudgeScores, version: Version, ids: list[int], words: str) -> list[int]:
    layout = Layout.of(scores.judge.project)
    names = dict(Item.objects.filter(pk__in=ids).values_list("id", "external_id"))
    reasoned = list(set(ids) - scores.held_back(ids))
    texts = chain(
        ((pk, f"{names[pk]}\n{item_text(layout.visible(fields))}") for pk, fields in fields_of(ids)),
        version.predictions.filter(item__in=reasoned).values_list("item", "reasoning"),
        scores.judge.marks.filter(item__in=ids).values_list("item", "note"),
        (
            (pk, each.text)
            for pk, written in reasons_for(scores.judge.scheme, ids).items()
            for each in written
        ),
    )
    having = {item for item, text in texts if words.casefold() in text.casefold()}
    return [item for item in ids if item in having]


def found_cases(
    actor: Actor, scores: JudgeScores, version: Version, item_ids: Iterable[int]
) -> list[JudgeCase]:
    """A page of what `find` gave. Records that the reader has seen them."""
    ids = list(item_ids)
    return open_cases(actor, scores.judge, version, ids, held_back=scores.held_back(ids))
