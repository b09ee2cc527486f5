"""How a model is asked for each shape of answer, and how its JSON becomes a value."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar

from judging.providers.base import Json
from projects.errors import Invalid
from projects.schemes import Fields, Question, Value
from projects.schemes.span import MAX_SPANS

MAX_ENUM = 250  # providers refuse a schema with many more


def json_object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class Shape:
    key: ClassVar[str]

    def __init__(self, question: Question) -> None:
        self.question = question

    def wanted(self) -> str:
        raise NotImplementedError

    def schema(self) -> Json:
        return {"type": "string"}

    def read(self, given: Any, fields: Fields) -> Value:
        return self.question.clean(given, fields)

    def write(self, value: Value, fields: Fields) -> Any:
        """A value as the model should have written it, for examples."""
        return value

    def label_schema(self) -> Json:
        names = [label.name for label in self.question.labels]
        return {"type": "string", "enum": names} if len(names) <= MAX_ENUM else {"type": "string"}


class OneLabel(Shape):
    key = "label"

    def wanted(self) -> str:
        return "the name of exactly one label"

    def schema(self) -> Json:
        return self.label_schema()


class ManyLabels(Shape):
    key = "labels"

    def wanted(self) -> str:
        return "a list of the names of all labels that apply, empty if none does"

    def schema(self) -> Json:
        return {"type": "array", "items": self.label_schema()}


class Number(Shape):
    key = "value"

    def wanted(self) -> str:
        low, high = self.question.options.min_value, self.question.options.max_value
        bounds = [f"{words} {n:g}" for words, n in (("at least", low), ("at most", high)) if n is not None]
        return ", ".join(["a number", *bounds])

    def schema(self) -> Json:
        return {"type": "number"}


class Text(Shape):
    key = "answer"

    def wanted(self) -> str:
        return "your answer, as text"


class Spans(Shape):
    """Models cannot count characters, so they quote and we find the offsets."""

    key = "spans"

    def wanted(self) -> str:
        target = self.question.options.target_field
        return (
            'a list, in reading order, of {"text": an exact quotation from the '
            + (f"item's field {target!r}" if target else "item's first field")
            + ', "label": the name of its label, "occurrence": 1 if you mean the first place where '
            "that quotation appears, 2 for the second, and so on}, empty if nothing should be marked"
        )

    def schema(self) -> Json:
        span = json_object(text={"type": "string"}, label=self.label_schema(), occurrence={"type": "integer"})
        return {"type": "array", "items": span}

    def read(self, given: Any, fields: Fields) -> Value:
        if not isinstance(given, list) or len(given) > MAX_SPANS:
            raise Invalid(f"The spans must be a list of at most {MAX_SPANS:,} quotations.")
        text, spans = self.question.text_of(fields), []
        taken: set[tuple[int, int]] = set()
        for span in given:
            if not isinstance(span, Mapping) or not isinstance(quote := span.get("text"), str):
                raise Invalid("Each span must quote the text.")
            places = find_quote(quote, text)
            if not places:
                raise Invalid(f"The quotation {reprlib.repr(quote)} is not in the text.")
            nth = span.get("occurrence")
            if type(nth) is int and 1 <= nth <= len(places):
                start, end = places[nth - 1]
            else:
                start, end = next((place for place in places if place not in taken), places[0])
            taken.add((start, end))
            spans.append({"start": start, "end": end, "label": span.get("label")})
        return self.question.clean(spans, fields)

    def write(self, value: Value, fields: Fields) -> Any:
        text = self.question.text_of(fields)
        return [
            {
                "text": (quote := text[span["start"] : span["end"]]),
                "label": span["label"],
                "occurrence": 1 + sum(end <= span["start"] for _, end in find_quote(quote, text)),
            }
            for span in value
        ]


def find_quote(quote: str, text: str) -> list[tuple[int, int]]:
    """Where the quotation stands: as whole words if it does anywhere, and in the same case likewise."""
    words = r"\s+".join(map(re.escape, quote.split()))
    if not words or len(quote) > 2 * len(text):
        return []
    for flags in (re.NOFLAG, re.IGNORECASE):
        for pattern in (rf"(?<!\w){words}(?!\w)", words):
            if places := [found.span() for found in re.finditer(pattern, text, flags)]:
                return places
    return []


SHAPES: dict[str, type[Shape]] = {
    "choice": OneLabel,
    "choices": ManyLabels,
    "number": Number,
    "text": Text,
    "spans": Spans,
}
