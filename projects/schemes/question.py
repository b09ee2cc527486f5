"""What every scheme type can do."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from projects.errors import Invalid
from projects.schemes.display_logic import DisplayLogic, parts_of
from projects.schemes.labels import Label, LabelSet
from projects.words import listed

# A label's name, a list of names, a number, a text, or a list of {"start", "end", "label"}.
Value = Any
# An item's displayed fields. The first is its main text.
Fields = Mapping[str, Any]
Shape = Literal["choice", "choices", "number", "text", "spans"]
Level = Literal["nominal", "ordinal", "interval", "set"]
Vote = TypeVar("Vote", bound=Hashable)


class CommonOptions(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    required: bool = Field(False, description="The page cannot be saved while this is empty.")
    display_logic: DisplayLogic | None = Field(None, description="Ask only after certain other answers.")


class LabelOptions(CommonOptions):
    sequential_key_binding: bool = Field(False, description="Give the labels keys along a keyboard row.")
    keybinding_strategy: Literal["sequential", "mnemonic", "none"] | None = Field(
        None, description="How labels without a key of their own get one."
    )
    humanize_labels: bool = Field(
        True, description="Show labels with a capital first letter, and spaces for underscores."
    )


class Question(ABC):
    """A scheme, ready for use. Methods take and give public values, except `store` and `read`."""

    type: ClassVar[str]
    widget: ClassVar[str]  # the module in annotation/static/annotation/schemes/ that asks it
    shape: ClassVar[Shape]
    level: ClassVar[Level | None] = None
    Options: ClassVar[Any] = CommonOptions
    takes_labels: ClassVar[bool] = False
    default_tolerance: ClassVar[float] = 0.0

    def __init__(self, name: str, description: str, options: Any, labels: Sequence[Label]) -> None:
        if labels and not self.takes_labels:
            raise Invalid(f"A {self.type} scheme has no labels.")
        self.name = name
        self.description = description
        self.options = options
        self.label_set = LabelSet(labels)
        self.labels = self.label_set.live
        if self.takes_labels and not self.labels:
            raise Invalid(f"A {self.type} scheme needs at least one label.")

    @property
    def categories(self) -> list[str] | None:
        """For a single choice, every value that a stored answer can have, retired labels included."""
        return None

    def clean(self, value: object, fields: Fields) -> Value:
        """The canonical form of an answer from outside, or `Invalid` with the cause."""
        try:
            return self._clean(value, fields)
        except Invalid as error:
            raise Invalid(f"{self.name}: {error}") from None

    def misfit(self) -> str:
        """What to say in place of `clean`'s cause, where the value itself may not be shown."""
        names = listed(label.name for label in self.labels)
        return f"{self.name}: it is no answer to this {self.type} scheme{f' ({names})' * bool(names)}."

    @abstractmethod
    def _clean(self, value: object, fields: Fields) -> Value: ...

    @abstractmethod
    def distance(self, a: Value, b: Value) -> float:
        """From 0 for the same answer to 1 for answers with nothing in common."""

    @abstractmethod
    def consensus(self, values: Sequence[Value]) -> Value | None:
        """What several people's answers amount to, or None on a tie or with no answers."""

    def agrees(self, a: Value, b: Value, tolerance: float | None = None) -> bool:
        limit = self.default_tolerance if tolerance is None else tolerance
        return self.distance(a, b) <= limit + 1e-12  # a distance is a ratio of floats

    def store(self, value: Value) -> Any:
        return value

    def read(self, stored: Any) -> Value:
        return stored

    def export(self, value: Value, fields: Fields) -> Value:
        return value

    def labels_in(self, value: Value) -> list[str]:
        return parts_of(value) if self.takes_labels else []

    def summary(self, value: Value) -> str:
        return str(value)

    def text_key(self, displayed: Iterable[str]) -> str:
        """The field that this question is about. It is "" if that is not among the displayed ones."""
        return next(iter(displayed), "")

    def text_of(self, fields: Fields) -> str:
        """That field's text, which span offsets count into."""
        return field_text(fields.get(self.text_key(fields)))

    def describe(self) -> dict[str, Any]:
        """All that the annotation page needs to ask this question."""
        return {
            "name": self.name,
            "type": self.type,
            "widget": self.widget,
            "shape": self.shape,
            "description": self.description,
            **self.options.model_dump(mode="json"),
            "labels": [self._describe_label(label) for label in self.labels],
        }

    def _describe_label(self, label: Label) -> dict[str, Any]:
        words = label.name.replace("_", " ").strip() or label.name
        shown = words[0].upper() + words[1:] if self.options.humanize_labels else label.name
        return {
            "id": label.id,
            "name": label.name,
            "display": label.display or shown,
            "tooltip": label.tooltip,
            "key": label.key.lower(),
            "color": label.color,
        }


def field_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return "\n".join(map(field_text, value))
    return json.dumps(value, ensure_ascii=False)


def plurality(votes: Iterable[Vote]) -> Vote | None:
    top = Counter(votes).most_common(2)
    return None if not top or (len(top) == 2 and top[0][1] == top[1][1]) else top[0][0]


def held_by_majority(answers: Sequence[Iterable[Vote]]) -> list[Vote] | None:
    """The parts that over half of the answers hold, or None if exactly half hold some part."""
    counts = Counter(part for answer in answers for part in set(answer))
    if not answers or any(2 * count == len(answers) for count in counts.values()):
        return None
    return [part for part, count in counts.items() if 2 * count > len(answers)]
