"""The scheme types whose answer marks labelled stretches of the text: span, extractive_qa and error_span."""

import re
import reprlib
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import Field

from labelstats.span_matching import span_f1
from projects.errors import Invalid
from projects.schemes.labels import Label, loosely
from projects.schemes.question import (
    Fields,
    Json,
    LabelOptions,
    Question,
    field_text,
    held_by_majority,
    json_object,
    plurality,
)
from projects.schemes.step_items import transcript
from projects.traces import has_steps, steps_of

MAX_SPANS = 1000

Spans = list[dict[str, Any]]
Triple = tuple[int, int, str]


class OffsetOptions(LabelOptions):
    marks_json: bool = Field(
        False,
        title="Mark a dialogue’s JSON",
        description="As version 0.1.0 did. Otherwise a dialogue or a trace is marked as a transcript.",
    )


class WithOffsets(Question):
    """A question whose answer holds offsets. In a dialogue or a trace they count into its transcript."""

    reads_item = True

    def _transcript(self, fields: Fields) -> str | None:
        value = fields.get(self.text_key(fields))
        return transcript(steps_of(value)) if not self.options.marks_json and has_steps(value) else None

    def text_of(self, fields: Fields) -> str:
        return self._transcript(fields) or super().text_of(fields)

    def for_model(self, fields: Fields) -> Fields:
        text = self._transcript(fields)
        return {**fields, self.text_key(fields): text} if text else fields

    def on_item(self, fields: Fields) -> Any:
        text = self._transcript(fields)
        return {"text": text} if text else None


class SpanOptions(OffsetOptions):
    title: str = Field("", description="A heading above the labels.")
    target_field: str = Field("", description="The displayed field to mark, if not the main text.")
    snap_to_words: bool = Field(False, description="Widen each selection to whole words.")
    show_span_labels: bool = Field(True, description="Show each span's label beside it.")
    columns: int = Field(1, ge=1, le=12, description="Lay the labels out in this many columns.")
    bad_text_label: str = Field("", description="Offer to skip the item, with these words as the reason.")


class Span(WithOffsets):
    """Labelled stretches of the text, which may overlap. Offsets are code points, the end excluded."""

    type = widget = "span"
    shape = "spans"
    takes_labels = marks_text = has_parts = has_classes = True
    likeness_name = "F1"
    column: ClassVar[Literal["text", "spans"]] = "spans"
    takes_columns = ("spans",)
    reply_key = "spans"
    Options: ClassVar[Any] = SpanOptions

    def _clean(self, value: object, fields: Fields) -> Spans:
        if not isinstance(value, list | tuple):
            raise Invalid("the answer must be a list of spans, each with a start, an end and a label.")
        if len(value) > MAX_SPANS:
            raise Invalid(f"an answer can have at most {MAX_SPANS:,} spans.")
        text = self.text_of(fields)
        return _spans(self._clean_one(span, text) for span in value)

    def _clean_one(self, span: Any, text: str) -> Triple:
        return *extent_in(text, span), self.label_set.match(span.get("label", span.get("name"))).name

    def store(self, value: Spans) -> list[list[int]]:
        return [[start, end, self.label_set.by_name[name].id] for start, end, name in triples_of(value)]

    def read(self, stored: list[list[int]]) -> Spans:
        return _spans((start, end, self.label_set.by_id[label].name) for start, end, label in stored)

    def export(self, value: Spans, fields: Fields) -> Spans:
        text = self.text_of(fields)
        return [{**span, "text": text[span["start"] : span["end"]]} for span in value]

    def units(self, value: Spans, fields: Fields) -> dict[int, Hashable]:
        return {0: frozenset(triples_of(value))}

    def distance(self, a: Spans, b: Spans) -> float:
        """One minus the F1 of exact matches."""
        return 1.0 - span_f1(triples_of(a), triples_of(b))

    def consensus(self, values: Sequence[Spans]) -> Spans | None:
        triples = held_by_majority([triples_of(value) for value in values])
        return None if triples is None else _spans(triples)

    def likeness(self, a: Spans, b: Spans) -> float:
        """The F1 of two answers, since whole sets of spans are seldom equal."""
        return 1 - self.distance(a, b)

    def allowed_distance(self, tolerance: float | None) -> float:
        """The tolerance is the least F1 that counts as right."""
        return self.default_tolerance if tolerance is None else round(1 - tolerance, 12)

    def what_is_wrong(self, distance: float) -> str:
        return f"An item is wrong when the F1 of its spans against people's is under {1 - distance:g}."

    def wrong_answer(self, truth: Spans, text: str, rng: Random) -> Spans:
        return [] if truth or not text else _spans([(0, len(text), rng.choice(self.labels).name)])

    def _from_unpacked(self, value: Any) -> Any:
        return spans_of(value) if isinstance(value, list) else value

    def reply_wanted(self) -> str:
        """Ask for quotations, since models cannot count characters. `from_reply` finds the offsets."""
        target = self.options.target_field
        return (
            'a list, in reading order, of {"text": an exact quotation from the '
            + (f"item's field {target!r}" if target else "item's first field")
            + ', "label": the name of its label, "occurrence": 1 if you mean the first place where '
            "that quotation appears, 2 for the second, and so on}, empty if nothing should be marked"
        )

    def reply_schema(self) -> Json:
        span = json_object(
            text={"type": "string"}, label=super().reply_schema(), occurrence={"type": "integer"}
        )
        return {"type": "array", "items": span}

    def from_reply(self, given: Any, fields: Fields) -> Spans:
        if not isinstance(given, list) or len(given) > MAX_SPANS:
            raise Invalid(f"The spans must be a list of at most {MAX_SPANS:,} quotations.")
        text, spans = self.text_of(fields), []
        taken: set[tuple[int, int]] = set()
        for span in given:
            start, end = place_of_quote(span, text, taken)
            taken.add((start, end))
            spans.append({**span, "start": start, "end": end, "text": None})
        return self.clean(spans, fields)

    def to_reply(self, value: Spans, fields: Fields) -> Any:
        text = self.text_of(fields)
        return [{"text": "", "label": span["label"]} | quoted(span, text) for span in value]

    def summary(self, value: Spans) -> str:
        counts = Counter(span["label"] for span in value)
        return ", ".join(f"{count} × {name}" for name, count in counts.items()) or "(no spans)"


class AnswerSpanOptions(SpanOptions):
    question_field: str = Field("", description="The displayed field that has the question to answer.")
    allow_unanswerable: bool = Field(True, description="People may say that the text has no answer.")


class AnswerSpan(Span):
    """The one stretch of a text that answers a question. With no span, the text has no answer."""

    type = widget = "extractive_qa"
    shape = "answer span"
    Options = AnswerSpanOptions

    def __init__(
        self, name: str, description: str, options: AnswerSpanOptions, labels: Sequence[Label]
    ) -> None:
        super().__init__(name, description, options, labels or [Label(1, "answer")])

    @property
    def allows_empty(self) -> bool:
        return bool(self.options.allow_unanswerable)

    @property
    def empty_by_default(self) -> bool:
        return False

    @property
    def further_keys(self) -> list[str]:
        return [self.options.question_field] * bool(self.options.question_field)

    def further_texts(self, fields: Fields) -> dict[str, str]:
        key = self.options.question_field
        asked = field_text(fields.get(key)) if key != self.text_key(fields) else ""
        return {"question": asked} if asked else {}

    def lacks(self, fields: Fields) -> str:
        key = self.options.question_field
        return f"a question in {key!r}" if key and not field_text(fields.get(key)).strip() else ""

    def on_item(self, fields: Fields) -> Any:
        return (super().on_item(fields) or {}) | self.further_texts(fields) or None

    def _clean(self, value: object, fields: Fields) -> Spans:
        spans = super()._clean(value, fields)
        if len(spans) > 1 or not (spans or self.allows_empty):
            raise Invalid(f"the answer must have {'at most' if self.allows_empty else 'exactly'} one span.")
        return spans

    def _clean_one(self, span: Any, text: str) -> Triple:
        unnamed = isinstance(span, Mapping) and span.get("label") is None
        return super()._clean_one({**span, "label": self.labels[0].name} if unnamed else span, text)

    def consensus(self, values: Sequence[Spans]) -> Spans | None:
        """Two people who mark different answers have not said that there is none."""
        found = plurality(tuple(triples_of(value)) for value in values)
        return None if found is None else _spans(found)

    def reply_wanted(self) -> str:
        return super().reply_wanted() + ". Give at most one: the shortest stretch that answers the question"

    def summary(self, value: Spans) -> str:
        return super().summary(value) if value else "(no answer in the text)"


class ErrorSpanOptions(SpanOptions):
    severities: dict[str, float] = Field(
        {"Minor": -1, "Major": -5, "Critical": -10},
        min_length=1,
        max_length=10,
        description="One a line, from the mildest, with what it adds to the score: Minor: -1",
    )
    max_score: float = Field(100, description="The score of a text with no errors.")
    show_score: bool = Field(True, description="Show the score while people mark.")


class ErrorSpan(Span):
    """Errors in a text, each with a label for its type and a severity, as in MQM."""

    type = widget = "error_span"
    shape = "error spans"
    column = "text"  # a table's spans have no place for the severity
    Options = ErrorSpanOptions

    def _clean(self, value: Any, fields: Fields) -> Spans:
        super()._clean(value, fields)
        text = self.text_of(fields)
        return _errors({self._clean_one(span, text): self._severity(span.get("severity")) for span in value})

    def _severity(self, given: object) -> str:
        names = self.options.severities
        if found := next((name for name in names if loosely(name) == loosely(str(given))), None):
            return str(found)
        raise Invalid(f"each span needs a severity ({', '.join(names)}), and {reprlib.repr(given)} is none.")

    def _from_unpacked(self, value: Any) -> Any:
        return value

    def store(self, value: Spans) -> list[list[Any]]:
        return [[*row, span["severity"]] for row, span in zip(super().store(value), value, strict=True)]

    def read(self, stored: list[list[Any]]) -> Spans:
        return _errors({(a, b, self.label_set.by_id[label].name): how for a, b, label, how in stored})

    def export(self, value: Spans, fields: Fields) -> Spans:
        weights = self.options.severities
        return [span | {"weight": weights.get(span["severity"])} for span in super().export(value, fields)]

    def distance(self, a: Spans, b: Spans) -> float:
        """One minus the F1 of exact matches, severity included."""
        first, second = ({*_severities(each).items()} for each in (a, b))
        return len(first ^ second) / max(len(first) + len(second), 1)

    def consensus(self, values: Sequence[Spans]) -> Spans | None:
        given, agreed = [_severities(value) for value in values], super().consensus(values)
        found = {
            span: plurality(each[span] for each in given if span in each) for span in triples_of(agreed or [])
        }
        return None if agreed is None or None in found.values() else _errors(found)

    def wrong_answer(self, truth: Spans, text: str, rng: Random) -> Spans:
        mildest = next(iter(self.options.severities))
        return [span | {"severity": mildest} for span in super().wrong_answer(truth, text, rng)]

    def reply_wanted(self) -> str:
        return (
            super().reply_wanted() + f'. Each also has a "severity": {" or ".join(self.options.severities)}'
        )

    def reply_schema(self) -> Json:
        severity = {"type": "string", "enum": list(self.options.severities)}
        return {
            "type": "array",
            "items": json_object(**super().reply_schema()["items"]["properties"], severity=severity),
        }

    def to_reply(self, value: Spans, fields: Fields) -> Any:
        quotes = super().to_reply(value, fields)
        return [quote | {"severity": span["severity"]} for quote, span in zip(quotes, value, strict=True)]

    def summary(self, value: Spans) -> str:
        return super().summary([{"label": f"{span['label']} ({span['severity']})"} for span in value])


def _severities(spans: Spans) -> dict[Triple, str]:
    return {triple: span["severity"] for triple, span in zip(triples_of(spans), spans, strict=True)}


def _errors(severities: Mapping[Triple, str | None]) -> Spans:
    return [span | {"severity": severities[each]} for each in sorted(severities) for span in _spans([each])]


def extent_in(text: str, span: object) -> tuple[int, int]:
    """The start and the end of a span from outside, or `Invalid` if it is no stretch of this text."""
    if not isinstance(span, Mapping) or not all(type(span.get(edge)) is int for edge in ("start", "end")):
        raise Invalid(f"the span {reprlib.repr(span)} needs whole numbers for its start and end.")
    start, end = span["start"], span["end"]
    if not 0 <= start < end <= len(text):
        raise Invalid(f"the span {start}–{end} is not a stretch of the text's {len(text):,} characters.")
    if span.get("text") not in (None, text[start:end]):
        found, given = reprlib.repr(text[start:end]), reprlib.repr(span["text"])
        raise Invalid(f"the span {start}–{end} covers {found}, not {given}. Offsets count code points.")
    return start, end


def place_of_quote(span: object, text: str, taken: Container[tuple[int, int]] = ()) -> tuple[int, int]:
    """Where a model's {"text", "occurrence"} lies. With no usable occurrence, it is the first that is not `taken`."""
    if not isinstance(span, Mapping) or not isinstance(quote := span.get("text"), str):
        raise Invalid("Each span must quote the text.")
    if not (places := find_quote(quote, text)):
        raise Invalid(f"The quotation {reprlib.repr(quote)} is not in the text.")
    nth = span.get("occurrence")
    if type(nth) is int and 1 <= nth <= len(places):
        return places[nth - 1]
    return next((place for place in places if place not in taken), places[0])


def quoted(span: Mapping[str, Any], text: str) -> Json:
    """The reverse of `place_of_quote`."""
    quote = text[span["start"] : span["end"]]
    return {"text": quote, "occurrence": 1 + sum(end <= span["start"] for _, end in find_quote(quote, text))}


def spans_of(parts: list[Any]) -> list[dict[str, Any]]:
    """A file's spans, from [start, end, label] or objects with `start` or `start_offset` and `label` or `labels`."""
    spans = []
    for part in parts:
        if isinstance(part, list) and len(part) == 3:
            spans.append(dict(zip(("start", "end", "label"), part, strict=True)))
        elif isinstance(part, dict):
            extent = {edge: part.get(edge, part.get(f"{edge}_offset")) for edge in ("start", "end")}
            labels = part.get("labels", [part.get("label", part.get("name"))])
            for label in labels if isinstance(labels, list) else [labels]:
                spans.append({**extent, "label": label, "text": part.get("text")})
        else:
            raise Invalid("a span needs a start, an end and a label.")
    return spans


def find_quote(quote: str, text: str) -> list[tuple[int, int]]:
    """The quotation's offsets in the text. Matches in the same case come first, and then whole words."""
    words = r"\s+".join(map(re.escape, quote.split()))
    if not words or len(quote) > 2 * len(text):
        return []
    for flags in (re.NOFLAG, re.IGNORECASE):
        for pattern in (rf"(?<!\w){words}(?!\w)", words):
            if places := [found.span() for found in re.finditer(pattern, text, flags)]:
                return places
    return []


def triples_of(spans: Spans) -> list[Triple]:
    return [(span["start"], span["end"], span["label"]) for span in spans]


def _spans(triples: Iterable[Triple]) -> Spans:
    return [{"start": start, "end": end, "label": label} for start, end, label in sorted(set(triples))]
