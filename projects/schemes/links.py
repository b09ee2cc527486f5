"""The span_link scheme type, whose answer joins spans that another scheme has marked."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from random import Random
from typing import Any

from pydantic import Field

from projects.errors import Invalid
from projects.schemes.display_logic import DisplayLogic
from projects.schemes.labels import Label, names_in
from projects.schemes.question import (
    Compound,
    Fields,
    Json,
    Question,
    Value,
    held_by_majority,
    json_object,
)
from projects.schemes.span import MAX_SPANS, OffsetOptions, WithOffsets, extent_in, place_of_quote, quoted

ENDS = ("source", "target")

Links = list[dict[str, Any]]
Extent = tuple[int, int]
Link = tuple[Extent, Extent, str]


class LinkOptions(OffsetOptions):
    span_schema: str = Field(min_length=1, description="The span scheme whose spans are linked.")
    target_field: str = Field("", description="The displayed field that it marks, if not the main text.")
    undirected: list[str] = Field([], description="The labels whose links have no direction, one a line.")
    allowed_sources: dict[str, str] = Field(
        {}, description="Limit where a label's links start, with lines such as works_for: person | team"
    )
    allowed_targets: dict[str, str] = Field({}, description="Limit where they end, in the same way.")


class SpanLink(WithOffsets, Compound):
    """Labelled links between two spans of a span scheme. A link holds the offsets of its source and its target."""

    type = widget = "span_link"
    shape = "links"
    takes_labels = has_parts = has_classes = True
    by_chance = False
    level = "parts"
    likeness_name = "F1"
    Options = LinkOptions

    def __init__(self, name: str, description: str, options: LinkOptions, labels: Sequence[Label]) -> None:
        if not options.display_logic:  # which also brings the spans to every page that asks for links
            logic = DisplayLogic.model_validate(
                {"show_when": [{"schema": options.span_schema, "operator": "not_empty"}]}
            )
            options = options.model_copy(update={"display_logic": logic})
        super().__init__(name, description, options, labels)
        self.undirected = {self._named(each) for each in options.undirected}
        self.allowed = {
            end: {self._named(label): names_in(names, "|") for label, names in given.items()}
            for end, given in zip(ENDS, (options.allowed_sources, options.allowed_targets), strict=True)
        }

    def _named(self, name: str) -> str:
        if (label := self.label_set.find(name)) is None:
            raise Invalid(f"Its options name the label {name!r}, which it does not have.")
        return label.name

    def page_fault(self, others: Mapping[str, Question]) -> tuple[str, str] | None:
        spans = others.get(self.options.span_schema)
        if spans is not None and spans.about_steps:
            return "span_schema", f"It must be asked of each step, as {spans.name} is."
        if spans is None or not spans.marks_text:
            return "span_schema", f"There is no span scheme {self.options.span_schema!r}."
        if spans.options.target_field != self.options.target_field:
            return "target_field", f"It must be the field that {spans.name} marks."
        if spans.options.marks_json != self.options.marks_json:
            return "marks_json", f"It must mark a dialogue’s JSON if {spans.name} does, and only then."
        named = (name for by_label in self.allowed.values() for names in by_label.values() for name in names)
        unknown = next((name for name in named if spans.label_set.find(name) is None), None)
        return ("span_schema", f"{unknown!r} is not a label of {spans.name}.") if unknown else None

    def check_on_page(
        self, value: Links, answers: Mapping[str, Value], others: Mapping[str, Question]
    ) -> None:
        if (name := self.options.span_schema) not in others:
            return
        marked: dict[Extent, set[str]] = {}
        for span in answers.get(name, ()):
            marked.setdefault((span["start"], span["end"]), set()).add(span["label"])
        allowed = self._allowed_now(others[name])
        for source, target, label in _links_of(value):
            ways = [(source, target), *[(target, source)] * (label in self.undirected)]
            fits = (
                all(
                    any(name in allowed[end].get(label, [name]) for name in marked.get(extent, ()))
                    for end, extent in zip(ENDS, way, strict=True)
                )
                for way in ways
            )
            if not any(fits):
                raise Invalid(f"{self.name}: a {label} link must join two spans of {name} that it allows.")

    def _allowed_now(self, spans: Question) -> dict[str, dict[str, list[str]]]:
        """The limits, under the present names of the spans' labels."""
        return {
            end: {
                label: [found.name for found in map(spans.label_set.find, names) if found]
                for label, names in each.items()
            }
            for end, each in self.allowed.items()
        }

    def _listed(self, links: Iterable[Link]) -> Links:
        turned = {
            (b, a, label) if label in self.undirected and b < a else (a, b, label) for a, b, label in links
        }
        return [
            {
                "label": label,
                **{end: {"start": at[0], "end": at[1]} for end, at in zip(ENDS, ends, strict=True)},
            }
            for *ends, label in sorted(turned)
        ]

    def _clean(self, value: object, fields: Fields) -> Links:
        text = self.text_of(fields)
        return self._listed(
            self._link(each, *(extent_in(text, each.get(end)) for end in ENDS)) for each in _records(value)
        )

    def _link(self, given: Mapping[str, Any], source: Extent, target: Extent) -> Link:
        if source == target:
            raise Invalid("a link must join two different spans.")
        return source, target, self.label_set.match(given.get("label")).name

    def store(self, value: Links) -> list[list[int]]:
        return [[*a, *b, self.label_set.by_name[label].id] for a, b, label in _links_of(value)]

    def read(self, stored: list[list[int]]) -> Links:
        return self._listed(
            ((a, b), (c, d), self.label_set.by_id[label].name) for a, b, c, d, label in stored
        )

    def export(self, value: Links, fields: Fields) -> Links:
        text = self.text_of(fields)
        return [
            link | {end: link[end] | {"text": text[link[end]["start"] : link[end]["end"]]} for end in ENDS}
            for link in value
        ]

    def units(self, value: Links, fields: Fields) -> dict[int, Hashable]:
        return {0: frozenset(_links_of(value))}

    def distance(self, a: Links, b: Links) -> float:
        """One minus the F1 of exact matches."""
        return len({*_links_of(a)} ^ {*_links_of(b)}) / max(len(a) + len(b), 1)

    def likeness(self, a: Links, b: Links) -> float:
        return 1 - self.distance(a, b)

    def consensus(self, values: Sequence[Links]) -> Links | None:
        links = held_by_majority([_links_of(value) for value in values])
        return None if links is None else self._listed(links)

    def what_is_wrong(self, distance: float) -> str:
        return f"An item is wrong when the F1 of its links against people's is under {1 - distance:g}."

    def wrong_answer(self, truth: Links, text: str, rng: Random) -> Links:
        return (
            [] if truth or len(text) < 2 else self._listed([((0, 1), (1, 2), rng.choice(self.labels).name)])
        )

    def reply_wanted(self) -> str:
        return (
            'a list of {"label": the name of a link\'s label, "source": where it starts, "target": where it ends}, '
            'empty if there is no link. Each end is {"text": an exact quotation from the item, "occurrence": 1 if '
            "you mean the first place where that quotation appears, 2 for the second, and so on}"
        )

    def reply_schema(self) -> Json:
        end = json_object(text={"type": "string"}, occurrence={"type": "integer"})
        return {"type": "array", "items": json_object(label=super().reply_schema(), source=end, target=end)}

    def from_reply(self, given: Any, fields: Fields) -> Links:
        text = self.text_of(fields)
        return self._listed(
            self._link(each, *(place_of_quote(each.get(end), text) for end in ENDS))
            for each in _records(given)
        )

    def to_reply(self, value: Links, fields: Fields) -> Any:
        text = self.text_of(fields)
        return [link | {end: quoted(link[end], text) for end in ENDS} for link in value]

    def summary(self, value: Links) -> str:
        counts = Counter(link["label"] for link in value)
        return ", ".join(f"{count} × {name}" for name, count in counts.items()) or "(no links)"

    def words(self, value: Links, text: str = "") -> str:
        lines = (
            f"{label}: {text[slice(*a)]} {'↔' if label in self.undirected else '→'} {text[slice(*b)]}"
            for a, b, label in _links_of(value)
        )
        return "\n".join(lines) if text and value else self.summary(value)

    def describe_among(self, others: Mapping[str, Question]) -> dict[str, Any]:
        spans = others.get(self.options.span_schema)
        allowed = self._allowed_now(spans) if spans else self.allowed
        return self.describe() | {"undirected": sorted(self.undirected), "allowed": allowed}


def _records(value: object) -> Sequence[Mapping[str, Any]]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, Mapping) for each in value):
        raise Invalid(f"{reprlib.repr(value)} is no list of links, each with a label, a source and a target.")
    if len(value) > MAX_SPANS:
        raise Invalid(f"an answer can have at most {MAX_SPANS:,} links.")
    return value


def _links_of(value: Links) -> list[Link]:
    return [
        (
            (each["source"]["start"], each["source"]["end"]),
            (each["target"]["start"], each["target"]["end"]),
            each["label"],
        )
        for each in value
    ]
