"""A text with each annotator's spans."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from labelstats.agreement.ratings import UnusableAnswers
from labelstats.span_matching import Span, distinct


@dataclass(frozen=True)
class Document:
    """An empty list means that the annotator read the text and marked nothing."""

    id: Any
    text: str
    spans: Mapping[Any, list[Span]]

    @classmethod
    def checked(cls, id: Hashable, text: str, spans: Mapping[Any, Iterable[Span]]) -> "Document":
        """With repeated spans counted once, and any outside the text refused."""
        document = cls(id, text, {person: distinct(marked) for person, marked in spans.items()})
        for person, marked in document.spans.items():
            for start, end, _ in marked:
                if not 0 <= start < end <= len(text):
                    raise UnusableAnswers(
                        f"In item {id}, the span {start}-{end} by {person} is empty or lies outside the text, "
                        f"which has {len(text):,} characters. Offsets count code points, and the end is exclusive."
                    )
        return document
