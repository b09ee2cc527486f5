"""`Question`, the base class of every scheme type.

A shape is the form of an answer, such as one label or a list of spans, and several types may share one. Code outside
this package never asks which shape it has. It calls a method, or reads one of the traits below.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from projects.errors import Invalid
from projects.schemes.display_logic import Condition, DisplayLogic, parts_of
from projects.schemes.labels import Label, LabelSet
from projects.tables.rows import unpacked
from projects.words import listed

if TYPE_CHECKING:
    from labelstats.agreement.distances import Metric

# A label's name, a list of names, a number, a text, or a list of {"start", "end", "label"}.
Value = Any
# An item's displayed fields. The first is its main text.
Fields = Mapping[str, Any]
Json = dict[str, Any]
ReplyKey = Literal["label", "labels", "answer", "value", "spans"]
Vote = TypeVar("Vote", bound=Hashable)

MAX_ENUM = 250  # providers refuse a JSON schema with many more
NAMING_LABELS = ("equals", "contains")


class Closeness(NamedTuple):
    """A score that falls from 1 to `lowest` as the distance between two answers grows from 0 to 1."""

    title: str
    meaning: str
    lowest: float = 0


class CommonOptions(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    required: bool = Field(False, description="The page cannot be saved while this is empty.")
    display_logic: DisplayLogic | None = Field(None, description="Ask only after certain other answers.")
    text_above: str = Field("", max_length=20_000, description="Words to read before the question.")
    text_below: str = Field("", max_length=20_000, description="Words to read after it.")
    turn_level: bool = Field(
        False,
        title="Ask of each step",
        description="Ask it of each step of a trace, or each turn of a dialogue.",
    )
    turn_field: str = Field(
        "",
        title="Field with the steps",
        description="The displayed field that has them, if not the main text.",
    )
    turn_speakers: list[str] = Field(
        [], title="Only these speakers", description="One a line, such as assistant."
    )
    turn_kinds: list[Literal["message", "reasoning", "call", "result"]] = Field(
        [], title="Only these kinds", description="One a line: message, reasoning, call or result."
    )
    turn_tools: list[str] = Field([], title="Only these tools", description="The names of tools, one a line.")
    turn_first: int = Field(1, ge=1, title="From step", description="Steps are numbered from 1.")
    turn_last: int | None = Field(None, ge=1, title="Up to step", description="By default, the last one.")


STEP_OPTIONS = tuple(name for name in CommonOptions.model_fields if name.startswith("turn_"))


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
    shape: ClassVar[str]  # a scheme with answers can change only to a type of the same shape
    Options: ClassVar[Any] = CommonOptions
    takes_labels: ClassVar[bool] = False

    # Traits of the answer.
    one_label: ClassVar[bool] = False
    numeric: ClassVar[bool] = False
    free_text: ClassVar[bool] = False  # it has no agreement figures and no judge
    marks_text: ClassVar[bool] = False  # it holds offsets into `text_of`
    has_parts: ClassVar[bool] = False  # it is a list of parts that each stand alone, and may be empty
    has_classes: ClassVar[bool] = False  # it picks among the labels, so each label has a count and a share
    compound: ClassVar[bool] = (
        False  # it is made of mappings, so `words` shows it and its labels alone do not
    )
    reads_item: ClassVar[bool] = False  # it points into the field `text_key`, which `clean` and `export` need
    about_steps: ClassVar[bool] = False  # it names that field's steps by number, and has `by_step`
    scores_texts: ClassVar[bool] = False  # it has `text_scores`

    # Comparing answers.
    level: ClassVar["Metric | None"] = None  # the level of measurement for Krippendorff's alpha
    default_tolerance: ClassVar[float] = 0.0
    likeness_name: ClassVar[str] = "agreement"
    closeness: ClassVar[Closeness | None] = None  # scores a judge where neither kappa nor F1 can
    ordered: ClassVar[bool] = False  # the same parts in another order are another answer
    by_chance: ClassVar[bool] = False  # a judge's score is a kappa over `units`

    # Files, models and pages.
    column: ClassVar[Literal["text", "number", "choices", "spans"]] = "text"  # its type in an exported table
    takes_columns: ClassVar[tuple[str, ...]] = ()  # the kinds of imported column that match it by default
    reply_key: ClassVar[ReplyKey] = "answer"
    label_separator: ClassVar[str] = " "  # between the chips of an answer's labels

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

    @property
    def plain_reply(self) -> bool:
        """Whether a model's answer is just a label, a list of them or a number, which needs no item and no rules."""
        return self.reply_key in ("label", "labels", "value") and not self.reads_item

    @property
    def grid(self) -> str:
        """The name of the grid in which this question is a criterion, if it is one."""
        return ""

    @property
    def pair(self) -> Any:
        """The question itself if it is a `Pairwise`, which can find and swap an item's two sides. Else None."""
        return None

    @property
    def step_pair(self) -> Any:
        """The `Pairwise` that the question asks of each step, if it asks one."""
        return None

    @property
    def further_keys(self) -> list[str]:
        """The fields that it needs beside a text, such as a pair's sides. A step that is asked must supply them."""
        return []

    def further_texts(self, fields: Fields) -> dict[str, str]:
        """What those fields hold, by the caption under which it is read."""
        return {}

    def lacks(self, fields: Fields) -> str:
        """What the question needs and this item does not have, if anything."""
        return ""

    @property
    def asked(self) -> str:
        """The whole question, for a reader who does not see the rest of the page."""
        return self.description

    @property
    def allows_empty(self) -> bool:
        """Whether the empty list is an answer on a page."""
        return not self.options.required

    @property
    def empty_by_default(self) -> bool:
        """Whether someone who enters nothing has answered "none"."""
        return self.has_parts and self.allows_empty

    @property
    def unit_level(self) -> "Metric":
        """The level of measurement of `units`."""
        return self.level or "parts"

    @property
    def unit_order(self) -> Sequence[Hashable]:
        """The values that `units` gives, where they have an order."""
        return self.categories or ()

    def units(self, value: Value, fields: Fields) -> dict[int, Hashable]:
        """The answer as alpha compares it. An answer with several units, such as steps, gives each by its number."""
        return {0: value}

    def page_fault(self, others: Mapping[str, "Question"]) -> tuple[str, str] | None:
        """The option that does not fit the page's questions, and why."""
        return None

    def check_on_page(  # noqa: B027
        self, value: Value, answers: Mapping[str, Value], others: Mapping[str, "Question"]
    ) -> None:
        """Raise `Invalid` if the answer does not fit the answers that its display logic depends on."""

    def clean(self, value: object, fields: Fields) -> Value:
        """The canonical form of an answer from outside, or `Invalid` with the cause."""
        try:
            return self._clean(value, fields)
        except Invalid as error:
            raise Invalid(f"{self.name}: {error}") from None

    def misfit(self) -> str:
        """The message to use in place of `clean`'s, where the value itself may not be shown."""
        names = listed(label.name for label in self.labels)
        return f"{self.name}: it is no answer to this {self.type} scheme{f' ({names})' * bool(names)}."

    @abstractmethod
    def _clean(self, value: object, fields: Fields) -> Value: ...

    @abstractmethod
    def distance(self, a: Value, b: Value) -> float:
        """From 0 for the same answer to 1 for answers with nothing in common."""

    @abstractmethod
    def consensus(self, values: Sequence[Value]) -> Value | None:
        """The consensus of several people's answers, or None on a tie or with no answers."""

    def agrees(self, a: Value, b: Value, tolerance: float | None = None) -> bool:
        limit = self.default_tolerance if tolerance is None else tolerance
        return self.distance(a, b) <= limit + 1e-12  # a distance is a ratio of floats

    def majority(self, values: Sequence[Value]) -> Value | None:
        """The consensus as an answer that a person could give. A reviewer starts from it."""
        return self.consensus(values)

    def likeness(self, a: Value, b: Value) -> float:
        """1 where two answers agree and 0 where not."""
        return float(self.agrees(a, b))

    def allowed_distance(self, tolerance: float | None) -> float:
        """The distance that a contract's `tolerance` allows."""
        return self.default_tolerance if tolerance is None else tolerance

    def what_is_wrong(self, distance: float) -> str:
        """The sentence in which a certificate explains that distance."""
        sentence = f"A label is wrong when it is more than {distance:g} from people's, on a scale of 0 to 1."
        return sentence if distance else ""

    @abstractmethod
    def wrong_answer(self, truth: Value, text: str, rng: Random) -> Value:
        """A mistake for a simulated model to make."""

    def from_cell(self, cell: Any) -> Any:
        """A file's cell in this shape, still to be cleaned. None is no answer."""
        if self.labels and self.label_set.find(cell):
            return cell
        return self._from_unpacked(unpacked(cell))

    def _from_unpacked(self, value: Any) -> Any:
        return next(iter(value), None) if isinstance(value, list) and len(value) < 2 else value

    @abstractmethod
    def reply_wanted(self) -> str:
        """The words in which a prompt tells a model what to put under `reply_key`."""

    def reply_schema(self) -> Json:
        """The JSON schema of that reply. By default it is a text, or one of the labels if there are any."""
        names = [label.name for label in self.labels]
        return {"type": "string", "enum": names} if 0 < len(names) <= MAX_ENUM else {"type": "string"}

    def from_reply(self, given: Any, fields: Fields) -> Value:
        """The answer that a model put under `reply_key`, or `Invalid`."""
        return self.clean(given, fields)

    def to_reply(self, value: Value, fields: Fields) -> Any:
        """An answer as a model should have written it, for examples."""
        return value

    def for_model(self, fields: Fields) -> Fields:
        """The item as a model should read it."""
        return fields

    def item_note(self, fields: Fields) -> str:
        """What a prompt says after this item, where the question differs from one item to the next."""
        return ""

    def from_prose(self, text: str) -> Any:
        """The input for `from_reply` from a reply that is not JSON, or None if the reply is unclear."""
        return None

    def condition_fault(self, condition: Condition) -> str:
        """Why display logic cannot put this condition on the question's answer, if it cannot."""
        named = condition.wanted if self.labels and condition.test in NAMING_LABELS else []
        unknown = [each for each in named if self.label_set.find(each) is None]
        return f"{unknown[0]!r} is not a label of {self.name}." if unknown else ""

    def store(self, value: Value) -> Any:
        return value

    def read(self, stored: Any) -> Value:
        return stored

    def export(self, value: Value, fields: Fields) -> Value:
        return value

    def by_step(self, value: Value, fields: Fields) -> dict[int, Value]:
        """What the answer says of each step, by its number, as it is exported."""
        return {}

    def text_scores(self, value: Value, fields: Fields) -> list[tuple[str, int]]:
        """Each text that the item lists, with the score from -1 to 1 that the answer gives it."""
        return []

    def labels_in(self, value: Value) -> list[str]:
        return parts_of(value) if self.takes_labels else []

    def labels_lacking(self, value: Value) -> list[str]:
        """The labels that every answer must hold now, and that this earlier one does not."""
        return []

    def summary(self, value: Value) -> str:
        return str(value)

    def words(self, value: Value, text: str = "") -> str:
        """The whole answer in words, where `summary` may cut it short. `text` is what `text_of` gives."""
        return self.summary(value)

    @property
    def target_field(self) -> str:
        """The field that the options name for this question, or "" for the main text."""
        return getattr(self.options, "target_field", "")

    def text_key(self, displayed: Iterable[str]) -> str:
        """The field that this question is about. It is "" if that is not among the displayed ones."""
        target = self.target_field
        return (target if target in displayed else "") if target else next(iter(displayed), "")

    def text_of(self, fields: Fields) -> str:
        """That field's text, which span offsets count into."""
        return field_text(fields.get(self.text_key(fields)))

    def on_item(self, fields: Fields) -> Any:
        """What the widget needs to know of this item, if anything."""
        return None

    def describe_among(self, others: Mapping[str, "Question"]) -> dict[str, Any]:
        return self.describe()

    def describe(self) -> dict[str, Any]:
        """All that the annotation page needs to ask this question."""
        return {
            "name": self.name,
            "type": self.type,
            "widget": self.widget,
            "one_label": self.one_label,
            "free_text": self.free_text,
            "marks_text": self.marks_text,
            "has_parts": self.has_parts,
            "ordered": self.ordered,
            "label_separator": self.label_separator,
            "description": self.description,
            **self.options.model_dump(mode="json", exclude=set(STEP_OPTIONS)),
            "target_field": self.target_field,
            "allows_empty": self.allows_empty,
            "empty_by_default": self.empty_by_default,
            "labels": [self._describe_label(label) for label in self.labels],
        }

    def page_keys(self, keys: Mapping[str, str]) -> dict[str, Any]:
        """The part of a description that gives keyboard keys to choices which are no labels. "" asks for any key."""
        labels = [{"name": name, "display": name, "tooltip": "", "key": key} for name, key in keys.items()]
        in_a_row = getattr(self.options, "sequential_key_binding", False)
        return {
            "labels": labels,
            "keybinding_strategy": "sequential" if in_a_row else "none",
            "own_keys": all(keys.values()),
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


class Compound(Question):
    """A question whose answer is a mapping, or a list of them."""

    compound = by_chance = True

    def from_cell(self, cell: Any) -> Any:
        return self._from_unpacked(unpacked(cell, "{["))

    def _from_unpacked(self, value: Any) -> Any:
        return value

    def condition_fault(self, condition: Condition) -> str:
        return (
            ""
            if condition.test == "empty"
            else f"Only empty and not_empty can test an answer to {self.name}."
        )


def json_object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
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
