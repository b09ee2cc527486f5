"""The tuning part item by item, and what a manager does there. Held-out items are never listed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.http import Http404

from annotation import gate, queue
from annotation.models import Answer
from annotation.review import disputes
from judging import predictions
from judging.alignment import comparing, examples, gold, judges, scoring
from judging.alignment.gold import Basis, Table
from judging.alignment.store import Stored
from judging.asking.prompts import item_text
from judging.models import Prediction, Version
from judging.models.alignment import Mark
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.layout import Layout
from projects.models import Item
from projects.schemes import Question, Value

CHANNEL = "a judge's disagreements"
MAX_SEARCHED = 2000
MAX_NOTE = 10_000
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
}
MARKS = {"wrong": "Judge marked wrong", "noted": "With a note", "none": "Not yet marked"}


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


@dataclass(frozen=True)
class Case:
    item: Item
    answers: list[Answer]  # people's, without a reviewer's decision
    gold: Value | None
    decision: Value | None
    verdict: Prediction | None
    mark: Mark | None
    in_review: bool
    is_example: bool
    can_teach: bool  # it has a label to teach, and is not held out
    text: str  # that spans count into

    @property
    def markings(self) -> list[tuple[str, Value]]:
        """For spans: each party's, to stack over the text."""
        rows = [("Gold", self.gold), ("Judge", self.verdict and self.verdict.value)]
        if len(self.answers) > 1 or self.gold is None:
            rows += [(answer.member.name, answer.value) for answer in self.answers]
        return [(name, spans) for name, spans in rows if spans is not None]

    def as_dict(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "id": self.item.external_id,
            "fields": Layout.of(self.item.project).visible(self.item.fields),
            "gold": self.gold,
            "decision": self.decision,
            "answers": [
                {"annotator": each.member.name, "value": each.value, "visibility": each.visibility}
                for each in self.answers
            ],
            "verdict": verdict and verdict.as_dict(),
            "wrong": bool(self.mark and self.mark.wrong),
            "note": self.mark.note if self.mark else "",
            "in_review": self.in_review,
            "example": self.is_example,
        }


def find(actor: Actor, stored: Stored, version: Version, wanted: Filter) -> Found:
    """The items that pass the filter and that this reader may see, since a place in the list tells."""
    stored.open_tuning_part()
    ids = _listed(stored, version, wanted)
    ids = ids[~np.isin(ids, list(withheld(actor)))]
    if wanted.mark:
        marks = stored.judge.marks.all()
        marks = {"wrong": marks.filter(wrong=True), "noted": marks.exclude(note=""), "none": marks}[
            wanted.mark
        ]
        ids = ids[np.isin(ids, list(marks.values_list("item", flat=True)), invert=wanted.mark == "none")]
    if not (wanted.search or wanted.label):
        return Found(ids.tolist(), 0)
    searched = ids[:MAX_SEARCHED].tolist()
    found = _with_label(stored, version, searched, wanted.label) if wanted.label else searched
    found = _with_words(stored, version, found, wanted.search) if wanted.search else found
    return Found(found, len(ids) - len(searched))


def withheld(actor: Actor) -> set[int]:
    """Of the labelled items, those that the gate keeps from this reader: sealed, or on their own screen."""
    return gate.withheld(actor, queue.items_held(actor)) | gate.sealed(actor.project)


def _listed(stored: Stored, version: Version, wanted: Filter) -> Table:
    if wanted.show.upper() in Basis.__members__:
        table = stored.labelled
        return table["item"][table["basis"] == Basis[wanted.show.upper()]]
    rows = scoring.in_part(stored.outcomes(version), "tuning")
    if wanted.show == "failed":
        return rows["item"][rows["status"] != predictions.OK]
    if wanted.show in ("fixed", "broken"):
        if wanted.since is None:
            raise Invalid("Name the version to compare with, as `since`.")
        old, rows = comparing.paired(stored.outcomes(wanted.since), rows)
        keep = (old["agrees"] != rows["agrees"]) & (rows["agrees"] == (wanted.show == "fixed"))
    else:
        rows = scoring.answered(rows)
        keep = (rows["agrees"] == (wanted.show == "agreements")) | (wanted.show == "compared")
    for column, name in (("gold", wanted.human), ("judge", wanted.judge)):
        if name:
            keep &= rows[column] == _code(stored.judge.scheme.question, name)
    confidence = rows["confidence"][keep]
    return rows["item"][keep][np.argsort(-confidence if wanted.sure_first else confidence, kind="stable")]


def _code(question: Question, name: str) -> int:
    if name not in (question.categories or ()):
        raise Invalid(f"{name!r} is not a single choice of {question.name!r}.")
    return question.label_set.rank[name]


def _with_label(stored: Stored, version: Version, ids: list[int], label: str) -> list[int]:
    scheme = stored.judge.scheme
    people = Answer.objects.evidence().filter(item__in=ids).values_list("item", "scheme", "stored")
    readable = set(ids) - _reserved(stored, ids)
    said = version.predictions.filter(item__in=readable, status=predictions.OK).values_list("item", "stored")
    values = [*said, *((item, value) for item, of_scheme, value in people if of_scheme == scheme.pk)]
    having = {
        item for item, value in values if label in scheme.question.labels_in(scheme.question.read(value))
    }
    return [item for item in ids if item in having]


def _with_words(stored: Stored, version: Version, ids: list[int], words: str) -> list[int]:
    layout = Layout.of(stored.judge.project)
    items = Item.objects.filter(pk__in=ids).values_list("id", "external_id", "fields")
    reasoned = list(set(ids) - _reserved(stored, ids))
    texts = [
        *((pk, f"{name}\n{item_text(layout.visible(fields))}") for pk, name, fields in items),
        *version.predictions.filter(item__in=reasoned).values_list("item", "reasoning"),
        *stored.judge.marks.filter(item__in=ids).values_list("item", "note"),
    ]
    having = {item for item, text in texts if words.casefold() in text.casefold()}
    return [item for item in ids if item in having]


def _reserved(stored: Stored, ids: Sequence[int]) -> set[int]:
    held_back = stored.labelled["item"][stored.held_back]
    return set(held_back[np.isin(held_back, ids)].tolist())


def cases(actor: Actor, stored: Stored, version: Version, item_ids: Iterable[int]) -> list[Case]:
    """A page of what `find` gave. Records that the reader has seen them."""
    ids, judge, layout = list(item_ids), stored.judge, Layout.of(actor.project)
    items, question = actor.project.items.in_bulk(ids), judge.scheme.question
    shown = gate.reveal(actor, items.values(), CHANNEL)
    answers = gold.answers_to(judge.scheme, shown)
    reserved = _reserved(stored, ids)
    verdicts = predictions.for_items(version, shown - reserved)
    marks = {mark.item_id: mark for mark in judge.marks.filter(item__in=shown)}
    in_review = set(judge.scheme.disputes.filter(item__in=shown, sent=True).values_list("item", flat=True))
    taught = {each["item"] for each in judges.current(judge).examples}
    return [
        Case(
            item=items[pk],
            answers=[answer for answer in answers[pk] if answer.request_id],
            gold=gold.gold_in(question, answers[pk]),
            decision=gold.decision_in(answers[pk]),
            verdict=verdicts.get(pk),
            mark=marks.get(pk),
            in_review=pk in in_review,
            is_example=pk in taught,
            can_teach=pk not in reserved and gold.best_label(question, answers[pk]) is not None,
            text=question.text_of(layout.visible(items[pk].fields)),
        )
        for pk in ids
        if pk in shown
    ]


def act(
    actor: Actor,
    stored: Stored,
    external_id: str,
    *,
    wrong: bool | None = None,
    note: str | None = None,
    review: bool = False,
    example: bool | None = None,
) -> Item:
    """Mark the judge wrong, write a note, send the gold for review, or make the item an example or stop that."""
    judge = stored.judge
    queue.require_open(actor.project)
    stored.open_tuning_part()
    item = actor.project.corpus().filter(external_id=external_id).first()
    row = stored.labelled[stored.labelled["item"] == (item.pk if item else -1)]
    if item is None or not len(row) or gate.withheld(actor, [item]):
        raise Http404("No labelled item with this id is open to you.")
    held_out = item.pk in _reserved(stored, [item.pk])
    if held_out and (example or row["basis"][0] == Basis.GOLD):
        raise Conflict("This item is held out from tuning.")
    if example:
        label = gold.best_label(judge.scheme.question, gold.answers_to(judge.scheme, [item.pk])[item.pk])
        if label is None:
            raise Conflict("This item has no gold. Send it for review, and use it once it is decided.")
        examples.add(actor, judge, item, label)
    elif example is False:
        examples.remove(actor, judge, item)
    given = {name: value for name, value in {"wrong": wrong, "note": note}.items() if value is not None}
    if given:
        judge.marks.update_or_create(item=item, defaults=given)
        judge.marks.filter(item=item, wrong=False, note="").delete()
    if review:
        disputes.send(actor, item, judge.scheme, note or "The gold was questioned while aligning a judge.")
    return item
