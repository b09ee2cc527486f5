"""The pairwise scheme type, whose answer says which of an item's two sides is preferred.

Values are always in the item's own order: `A` is its first side. What people read, such as a caption, belongs to a
place on the page, so `mirror` turns a value round wherever the sides have changed places.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median_low
from typing import Any, Literal, Self

from django.utils.translation import gettext
from django.utils.translation.trans_null import gettext_noop  # the usual one needs settings at import
from pydantic import Field, model_validator

from projects.errors import Invalid
from projects.schemes.choice import Choice
from projects.schemes.labels import Label, LabelSet
from projects.schemes.question import Fields, LabelOptions, Question, field_text, plurality
from projects.tables.rows import unpacked

TIE = "tie"
TEXT_KEYS = ("text", "content", "response", "output", "value")
# The words for each strength of preference, by how many there are.
STRENGTHS = {
    1: [""],
    2: ["slightly", "strongly"],
    3: ["slightly", "clearly", "strongly"],
    4: ["barely", "slightly", "clearly", "strongly"],
    5: [
        gettext_noop("barely"),
        gettext_noop("slightly"),
        gettext_noop("clearly"),
        gettext_noop("strongly"),
        gettext_noop("very strongly"),
    ],
}
ARENA_NAMES = {-1: ("model_a",), 0: ("tie (bothbad)",), 1: ("model_b",)}  # as Chatbot Arena's files have them


class PairwiseOptions(LabelOptions):
    items_key: str = Field(
        "text",
        min_length=1,
        title="Column of the sides",
        description="It holds a list of the two sides, or only the first if the second has a column of its own.",
    )
    second_key: str = Field("", title="Column of the second side", description="If each side has its own.")
    allow_tie: bool = Field(False, title="Allow a tie", description="A scale always has one.")
    mode: Literal["binary", "scale"] = Field(
        "binary", description="Binary asks which side is preferred. A scale also asks how strongly."
    )
    strengths: int = Field(3, ge=1, le=len(STRENGTHS), description="On a scale, the points on each side.")
    shuffle_sides: bool = Field(
        True,
        description="Show the sides in a random order. Turn it off if another question speaks of A or B.",
    )
    first_label: str = Field("", title="First caption", description="Over the side that is shown first.")
    second_label: str = Field("", title="Second caption", description="Over the side that is shown second.")
    show_labels: bool = Field(True, title="Show the captions")
    tie_label: str = Field("", title="Words for a tie")
    min_label: str = Field("", description="On a scale, words at the end that prefers the side shown first.")
    max_label: str = Field("", description="On a scale, words at the other end.")
    sequential_key_binding: bool = Field(True, description="Give the answers keys along a keyboard row.")

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.items_key == self.second_key:
            raise ValueError("the two sides need different columns")
        if self.captions[0] == self.captions[1]:
            raise ValueError("the two sides need different captions")
        return self

    @property
    def captions(self) -> tuple[str, str]:
        first, second = ("A", "B") if self.show_labels else (gettext_noop("First"), gettext_noop("Second"))
        return self.first_label or first, self.second_label or second


def name_of(point: int) -> str:
    """The label of a point on the scale, which is below 0 where A is preferred.

    >>> [name_of(point) for point in range(-2, 3)]
    ['A2', 'A', 'tie', 'B', 'B2']
    """
    return "AB"[point > 0] + str(abs(point)) * (abs(point) > 1) if point else TIE


POINTS = {name_of(point): point for point in range(-len(STRENGTHS), len(STRENGTHS) + 1)}


def winner(value: str) -> int:
    """-1 where A is preferred, 1 where B is, and 0 for a tie."""
    return max(-1, min(1, POINTS[value]))


def flips(as_given: str, swapped: str) -> bool:
    """Whether the answers in the two orders name different winners. A tie differs from either side."""
    return winner(as_given) != winner(swapped)


def mirror(value: str) -> str:
    """The same preference, with the sides in the other order."""
    return name_of(-POINTS[value])


def share_of_a(value: str) -> float:
    """A's share of the win: a tie is half, and strength does not count."""
    return (1 - winner(value)) / 2


class Pairwise(Choice):
    """Which of two sides is preferred, and perhaps how strongly. The labels follow from the options."""

    type = widget = "pairwise"
    shape = "pair"
    takes_labels = False
    Options = PairwiseOptions

    def __init__(
        self, name: str, description: str, options: PairwiseOptions, labels: Sequence[Label]
    ) -> None:
        if labels:
            raise Invalid("A pairwise scheme's answers are fixed. Its options give their words.")
        self.on_scale = options.mode == "scale"
        points = range(-options.strengths, options.strengths + 1) if self.on_scale else (-1, 1, 0)
        super().__init__(name, description, options, ())
        self.label_set = LabelSet([_label(options, point) for point in points])
        self.labels = self.label_set.live
        if self.on_scale:
            self.level = "ordinal"  # type: ignore[misc]

    @property
    def pair(self) -> Self:
        return self

    @property
    def side_keys(self) -> list[str]:
        return [key for key in (self.options.items_key, self.options.second_key) if key]

    def sides(self, fields: Fields) -> tuple[Any, Any] | None:
        """The item's two sides, or None if it has no two. Of a side that is a record, only the text is given."""
        found: Any = [fields.get(key) for key in self.side_keys]
        if len(found) == 1:
            found = unpacked(found[0], "[")
        if not isinstance(found, list) or len(found) != 2 or found[0] is found[1] is None:
            return None
        return _text_of(found[0]), _text_of(found[1])

    @property
    def further_keys(self) -> list[str]:
        return self.side_keys

    def further_texts(self, fields: Fields) -> dict[str, str]:
        return dict(zip(self.options.captions, map(field_text, self.sides(fields) or ()), strict=False))

    def lacks(self, fields: Fields) -> str:
        if self.sides(fields) and all(fields.get(key) is not None for key in self.side_keys):
            return ""
        return f"two sides in {' and '.join(map(repr, self.side_keys))}"

    def not_a_pair(self) -> str:
        """The sentence for an item that has no two sides."""
        if self.options.second_key:
            return f"The item has neither {self.options.items_key!r} nor {self.options.second_key!r}."
        return f"The item's {self.options.items_key!r} is not a list of two sides."

    def longer(self, fields: Fields) -> int:
        """-1 where A has more characters, 1 where B has, and else 0."""
        first, second = (len(field_text(side)) for side in self.sides(fields) or ("", ""))
        return (second > first) - (second < first)

    def both_ways(self, as_given: str, swapped: str) -> str | None:
        """One verdict from the answers in both orders: the milder if they agree, else a tie where one is allowed."""
        if not flips(as_given, swapped):
            return min(as_given, swapped, key=lambda value: abs(POINTS[value]))
        return None if self.label_set.by_name[TIE].retired else TIE

    def distance(self, a: str, b: str) -> float:
        return abs(POINTS[a] - POINTS[b]) / (2 * self.options.strengths) if self.on_scale else float(a != b)

    def consensus(self, values: Sequence[str]) -> str | None:
        """The side that most prefer, at their median strength."""
        side = plurality(map(winner, values))
        if side is None:
            return None
        return name_of(side * median_low(abs(POINTS[each]) for each in values if winner(each) == side))

    def _from_unpacked(self, value: Any) -> Any:
        """On a scale, a file may hold the point as a number, as Potato's do."""
        points = {str(point): name for name, point in POINTS.items()} if self.on_scale else {}
        value = super()._from_unpacked(value)
        return points.get(str(value).strip().removeprefix("+").removesuffix(".0"), value)

    def labels_in(self, value: str) -> list[str]:
        return [value]

    def text_key(self, displayed: Iterable[str]) -> str:
        return self.options.items_key if set(self.side_keys) <= set(displayed) else ""

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        labels = [
            label
            | {
                "mirror": mirror(label["name"]),
                "display": _label(self.options, POINTS[label["name"]], gettext).display,
            }
            for label in described["labels"]
        ]
        return described | {"labels": labels}


def any_pair(name: str, **options: Any) -> Pairwise:
    """A question that reads every pairwise answer, for a file that has no project."""
    return Pairwise(name, "", PairwiseOptions(mode="scale", strengths=len(STRENGTHS), **options), ())


def pairs_among(questions: Iterable[Question]) -> list[Pairwise]:
    return [each.pair for each in questions if each.pair]


def overlapping_pairs(questions: Iterable[Question]) -> Iterator[tuple[str, str]]:
    """The names of any two that share only a part of their sides. One page could not show both."""
    for one, other in combinations(pairs_among(questions), 2):
        if one.side_keys != other.side_keys and {*one.side_keys} & {*other.side_keys}:
            yield one.name, other.name


def _label(options: PairwiseOptions, point: int, say: Callable[[str], str] = str) -> Label:
    """A point's id is the same on every scale, so that stored answers outlast a change of mode.

    `say` translates the words that the project did not choose.
    """
    aliases, on_scale = ARENA_NAMES.get(point, ()), options.mode == "scale"
    if not point:
        offered = options.allow_tie or on_scale
        return Label(
            3, TIE, options.tie_label or say(gettext_noop("Tie")), retired=not offered, aliases=aliases
        )
    caption = (options.first_label, options.second_label)[point > 0] or say(options.captions[point > 0])
    strength = STRENGTHS[options.strengths][abs(point) - 1] * on_scale
    words = caption, strength and say(strength)
    number = 2 * abs(point) + (point > 0) - (abs(point) == 1)
    return Label(number, name_of(point), ", ".join(filter(None, words)), aliases=aliases)


def _text_of(side: Any) -> Any:
    """A record's other keys may name the system that wrote it."""
    if isinstance(side, Mapping):
        return next((side[key] for key in TEXT_KEYS if key in side), side)
    return "" if side is None else side
