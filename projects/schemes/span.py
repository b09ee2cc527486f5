import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from labelstats.span_matching import span_f1
from projects.errors import Invalid
from projects.schemes.question import Fields, LabelOptions, Question, held_by_majority

MAX_SPANS = 1000

Spans = list[dict[str, Any]]
Triple = tuple[int, int, str]


class SpanOptions(LabelOptions):
    title: str = Field("", description="A heading above the labels.")
    target_field: str = Field("", description="The displayed field to mark, if not the main text.")
    snap_to_words: bool = Field(False, description="Widen each selection to whole words.")
    show_span_labels: bool = Field(True, description="Show each span's label beside it.")
    columns: int = Field(1, ge=1, le=12, description="Lay the labels out in this many columns.")
    bad_text_label: str = Field("", description="Offer to skip the item, with these words as the reason.")


class Span(Question):
    """Labelled stretches of the text, which may overlap. Offsets are code points, the end excluded."""

    type = widget = "span"
    shape = "spans"
    takes_labels = True
    Options = SpanOptions

    def text_key(self, displayed: Iterable[str]) -> str:
        target = self.options.target_field
        return (target if target in displayed else "") if target else super().text_key(displayed)

    def _clean(self, value: object, fields: Fields) -> Spans:
        if not isinstance(value, list | tuple):
            raise Invalid("the answer must be a list of spans, each with a start, an end and a label.")
        if len(value) > MAX_SPANS:
            raise Invalid(f"an answer can have at most {MAX_SPANS:,} spans.")
        text = self.text_of(fields)
        return _spans(self._clean_one(span, text) for span in value)

    def _clean_one(self, span: object, text: str) -> Triple:
        if not isinstance(span, Mapping) or not all(type(span.get(edge)) is int for edge in ("start", "end")):
            raise Invalid(f"the span {reprlib.repr(span)} needs whole numbers for its start and end.")
        start, end = span["start"], span["end"]
        if not 0 <= start < end <= len(text):
            raise Invalid(f"the span {start}–{end} is not a stretch of the text's {len(text):,} characters.")
        if span.get("text") not in (None, text[start:end]):
            found, given = reprlib.repr(text[start:end]), reprlib.repr(span["text"])
            raise Invalid(f"the span {start}–{end} covers {found}, not {given}. Offsets count code points.")
        return start, end, self.label_set.match(span.get("label", span.get("name"))).name

    def store(self, value: Spans) -> list[list[int]]:
        return [[start, end, self.label_set.by_name[name].id] for start, end, name in triples_of(value)]

    def read(self, stored: list[list[int]]) -> Spans:
        return _spans((start, end, self.label_set.by_id[label].name) for start, end, label in stored)

    def export(self, value: Spans, fields: Fields) -> Spans:
        text = self.text_of(fields)
        return [{**span, "text": text[span["start"] : span["end"]]} for span in value]

    def distance(self, a: Spans, b: Spans) -> float:
        """One minus the F1 of exact matches."""
        return 1.0 - span_f1(triples_of(a), triples_of(b))

    def consensus(self, values: Sequence[Spans]) -> Spans | None:
        triples = held_by_majority([triples_of(value) for value in values])
        return None if triples is None else _spans(triples)

    def summary(self, value: Spans) -> str:
        counts = Counter(span["label"] for span in value)
        return ", ".join(f"{count} × {name}" for name, count in counts.items()) or "(no spans)"


def triples_of(spans: Spans) -> list[Triple]:
    return [(span["start"], span["end"], span["label"]) for span in spans]


def _spans(triples: Iterable[Triple]) -> Spans:
    return [{"start": start, "end": end, "label": label} for start, end, label in sorted(set(triples))]
