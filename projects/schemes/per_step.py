"""`PerStep`: any question, asked of each step of a trace or a dialogue as if the step were an item."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache
from random import Random
from typing import TYPE_CHECKING, Any, Self

from projects.errors import Invalid
from projects.schemes.question import (
    Compound,
    Fields,
    Json,
    Question,
    Value,
    json_object,
)
from projects.schemes.step_items import TEXT, by_step_number, small_items, without
from projects.schemes.steps import AboutSteps, step_on_page
from projects.traces import Step
from projects.words import listed

if TYPE_CHECKING:
    from labelstats.agreement.distances import Metric

MAX_STEPS = 5000
STEPS_IN_A_SUMMARY = 12
FURTHER = "What to consider at each step"

StepAnswers = list[dict[str, Any]]  # each is {"step", "value"}, in the order of the steps


class PerStep(AboutSteps, Compound):
    """Another question, asked of each step. `for_each_step` makes its class for each scheme type."""

    widget = "steps"
    has_parts = True
    swapped = False  # a model reads each step's second side first

    def __init__(self, one: Question) -> None:
        self.one, self.name, self.description, self.options = one, one.name, one.description, one.options
        self.label_set, self.labels = one.label_set, one.labels

    @property
    def asked(self) -> str:
        return self.one.asked

    @property
    def allows_empty(self) -> bool:
        """An item may have no step to ask about. `required` is checked step by step."""
        return True

    @property
    def unit_level(self) -> "Metric":
        return self.one.unit_level

    @property
    def unit_order(self) -> Sequence[Hashable]:
        return self.one.unit_order

    @property
    def step_pair(self) -> Any:
        return self.one.pair

    @property
    def further_keys(self) -> list[str]:
        return [key for key in self.one.further_keys if key != TEXT]

    def turned(self) -> Self:
        other = copy(self)
        other.swapped = True
        return other

    def _supplied(self, fields: Fields) -> list[str]:
        """The further keys, without the field of the steps, which stands for a step's own text."""
        return [key for key in self.further_keys if key != self.text_key(fields)]

    def _small_items(self, fields: Fields) -> list[tuple[Step, Fields]]:
        steps = self.every_step(fields)
        aliases = [key for key in (self.one.target_field, *self.further_keys) if key]
        items = small_items(steps, self._supplied(fields), fields)
        return [
            (step, {TEXT: "", **dict.fromkeys(aliases, own[TEXT]), **own})
            for step, own in zip(steps, items, strict=True)
        ]

    def steps_in(self, fields: Fields) -> dict[int, Fields]:
        """Each step that it asks about, as an item. One that lacks what the question needs is passed over."""
        return {step.number: own for step, own in self._asked(fields)}

    def _asked(self, fields: Fields) -> list[tuple[Step, Fields]]:
        return [
            (step, own)
            for step, own in self._small_items(fields)
            if self._asks(step) and not self.one.lacks(own)
        ]

    def lacks(self, fields: Fields) -> str:
        lacking = [self.one.lacks(own) for step, own in self._small_items(fields) if self._asks(step)]
        return f"a step with {lacking[0]}" if lacking and all(lacking) else ""

    def apart(self, fields: Fields) -> Fields:
        """The item without what is read step by step, where sides have their captions and no system's name."""
        if not (keys := self._supplied(fields)):
            return fields
        steps = self.every_step(fields)
        rest = {
            key: value for key, value in fields.items() if key not in keys or by_step_number(value, 0) is None
        }
        stripped = [without(step, keys) for step in steps]
        return rest if stripped == steps else rest | {self.text_key(fields): stripped}

    def for_model(self, fields: Fields) -> Fields:
        lines = []
        for number, own in self.steps_in(fields).items():
            texts = self.one.further_texts(own)
            placed = zip(texts, [*texts.values()][:: -1 if self.swapped else 1], strict=True)
            lines += ["\n ".join(f"[{number}] {caption}: {text}".splitlines()) for caption, text in placed]
        return {**self.apart(fields), **({FURTHER: "\n".join(lines)} if lines else {})}

    def on_item(self, fields: Fields) -> Any:
        one, found = self.one, []
        for step, own in self._asked(fields):
            whole = {"text": one.text_of(own)} if one.reads_item and not one.scores_texts else {}
            about = [*one.further_texts(own).values()] if one.pair else one.on_item(own)
            found.append(step_on_page(step) | whole | ({"about": about} if about else {}))
        return found

    def _beside(self, others: Mapping[str, Question]) -> dict[str, Question]:
        """The questions that are asked of the same field's steps."""
        return {
            name: each.one
            for name, each in others.items()
            if isinstance(each, PerStep) and each.target_field == self.target_field
        }

    def page_fault(self, others: Mapping[str, Question]) -> tuple[str, str] | None:
        beside = self._beside(others)
        fault = self.one.page_fault(beside)
        if fault and (name := getattr(self.options, fault[0], "")) in others.keys() - beside.keys():
            return fault[0], f"{name} must be asked of each step too, in the same field."
        return fault

    def check_on_page(
        self, value: StepAnswers, answers: Mapping[str, Value], others: Mapping[str, Question]
    ) -> None:
        beside = self._beside(others)
        given = {name: _by_number(answers[name]) for name in beside if name in answers}
        for number, each in _by_number(value).items():
            here = {name: by_number[number] for name, by_number in given.items() if number in by_number}
            with self._in_step(number, f"{self.name}: "):
                self.one.check_on_page(each, here, beside)

    @contextmanager
    def _in_step(self, number: int, before: str = "") -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            raise Invalid(f"{before}step {number}: {str(error).removeprefix(f'{self.name}: ')}") from None

    def _given(self, value: object, asked: Mapping[int, Fields]) -> dict[int, Any]:
        """Each step's value by its number, from a list of {"step", "value"} or a mapping."""
        if isinstance(value, Mapping):
            value = [{"step": step, "value": each} for step, each in value.items()]
        if not isinstance(value, list | tuple) or not all(isinstance(each, Mapping) for each in value):
            raise Invalid('the answer must be a list of {"step": its number, "value": the answer for it}.')
        if len(value) > MAX_STEPS:
            raise Invalid(f"an answer can have at most {MAX_STEPS:,} steps.")
        given = {self._number(each.get("step"), asked): each.get("value") for each in value}
        if len(given) < len(value):
            raise Invalid("a step can have only one answer.")
        return {step: each for step, each in given.items() if each is not None and str(each).strip()}

    def _each(self, value: object, fields: Fields, read: Any, *, whole: bool) -> StepAnswers:
        asked = self.steps_in(fields)
        if value and not asked and (wanted := self.lacks(fields)):
            raise Invalid(f"it needs {wanted}, and the item has none.")
        given, found = self._given(value, asked), {}
        for number, own in asked.items():
            if number in given or self.one.empty_by_default:
                with self._in_step(number):
                    found[number] = read(given.get(number, []), own)
        open_steps = [number for number in asked if number not in found] * (whole or self.options.required)
        empty = [number for number in found if found[number] == [] and not self.one.allows_empty]
        if lacking := sorted(open_steps + empty):
            raise Invalid(f"every step needs an answer, and these have none: {listed(map(str, lacking))}.")
        return _listed(found)

    def _clean(self, value: object, fields: Fields) -> StepAnswers:
        def read(cell: Any, own: Fields) -> Value:
            return self.one.clean(self.one.from_cell(cell), own)

        return self._each(value, fields, read, whole=False)

    def store(self, value: StepAnswers) -> list[list[Any]]:
        return [[step, self.one.store(each)] for step, each in _by_number(value).items()]

    def read(self, stored: list[list[Any]]) -> StepAnswers:
        return _listed({step: self.one.read(each) for step, each in stored})

    def by_step(self, value: StepAnswers, fields: Fields) -> dict[int, Value]:
        return {number: self.one.export(each, own) for number, each, own in self._with_steps(value, fields)}

    def _with_steps(self, value: StepAnswers, fields: Fields) -> list[tuple[int, Value, Fields]]:
        """Each step's number and answer, with the step as an item if the answer points into it."""
        items = {step.number: own for step, own in self._small_items(fields)} if self.one.reads_item else {}
        return [(number, each, items.get(number, {})) for number, each in _by_number(value).items()]

    def text_scores(self, value: StepAnswers, fields: Fields) -> list[tuple[str, int]]:
        return [
            score for _, *step in self._with_steps(value, fields) for score in self.one.text_scores(*step)
        ]

    def export(self, value: StepAnswers, fields: Fields) -> StepAnswers:
        return _listed(self.by_step(value, fields))

    def units(self, value: StepAnswers, fields: Fields) -> dict[int, Hashable]:
        return {number: self.one.units(each, own)[0] for number, each, own in self._with_steps(value, fields)}

    def distance(self, a: StepAnswers, b: StepAnswers) -> float:
        """The share of the steps on which they disagree. A step that only one answers is such a step."""
        first, second = _by_number(a), _by_number(b)
        same = sum(self.one.agrees(first[step], second[step]) for step in first.keys() & second.keys())
        return 1 - same / len(first | second) if first or second else 0.0

    def likeness(self, a: StepAnswers, b: StepAnswers) -> float:
        return 1 - self.distance(a, b)

    def consensus(self, values: Sequence[StepAnswers]) -> StepAnswers | None:
        return self._settled(values, self.one.consensus)

    def majority(self, values: Sequence[StepAnswers]) -> StepAnswers | None:
        return self._settled(values, self.one.majority)

    def _settled(self, values: Sequence[StepAnswers], settle: Any) -> StepAnswers | None:
        """Each step is settled among those who answered it. A tie on one step leaves the item with no label."""
        votes: dict[int, list[Value]] = {}
        for each in (each for value in values for each in value):
            votes.setdefault(each["step"], []).append(each["value"])
        settled = {step: settle(given) for step, given in votes.items()}
        return _listed(settled) if values and None not in settled.values() else None

    def what_is_wrong(self, distance: float) -> str:
        steps = f"over {100 * distance:g}% of its steps differ" if distance else "any of its steps differs"
        return f"An item is wrong when {steps} from people's."

    def wrong_answer(self, truth: StepAnswers, text: str, rng: Random) -> StepAnswers:
        at = rng.choice(truth) if truth else None
        return [
            each | {"value": self.one.wrong_answer(each["value"], "", rng)} if each is at else each
            for each in truth
        ]

    def reply_wanted(self) -> str:
        return (
            'a list with one entry for each of the steps to consider: {"step": its number, "value": '
            f"your answer for that step alone, which is {self.one.reply_wanted()}}}"
            + ". Where this speaks of the item or its field, it means that step's own text"
            * self.one.reads_item
        )

    def reply_schema(self) -> Json:
        return {
            "type": "array",
            "items": json_object(step={"type": "integer"}, value=self.one.reply_schema()),
        }

    def from_reply(self, given: Any, fields: Fields) -> StepAnswers:
        """A model must answer every step, or it could look right by leaving out the hard ones."""
        unasked = {str(step.number) for step in self.every_step(fields)}
        unasked -= {*map(str, self.steps_in(fields))}
        if isinstance(given, list):
            given = [
                each for each in given if not (isinstance(each, dict) and str(each.get("step")) in unasked)
            ]
        return self._each(given, fields, self.one.from_reply, whole=not self.free_text)

    def to_reply(self, value: StepAnswers, fields: Fields) -> Any:
        steps, given = self.steps_in(fields), _by_number(value)
        return _listed({n: self.one.to_reply(given[n], steps[n]) for n in given if n in steps})

    def labels_in(self, value: StepAnswers) -> list[str]:
        return [name for each in value for name in self.one.labels_in(each["value"])]

    def labels_lacking(self, value: StepAnswers) -> list[str]:
        return list(dict.fromkeys(name for each in value for name in self.one.labels_lacking(each["value"])))

    def summary(self, value: StepAnswers) -> str:
        groups = self._grouped(value, self.one.summary)
        more = len(groups) - STEPS_IN_A_SUMMARY
        return ("; ".join(groups[:STEPS_IN_A_SUMMARY]) or "(no steps)") + f"; and {more} more" * (more > 0)

    def words(self, value: StepAnswers, text: str = "") -> str:
        return "\n".join(self._grouped(value, self.one.words)) or "(no steps)"

    def _grouped(self, value: StepAnswers, in_words: Any) -> list[str]:
        """The steps that have each answer, such as "Steps 1–3, 7: good"."""
        steps: dict[str, list[int]] = {}
        for each in value:
            steps.setdefault(in_words(each["value"]), []).append(each["step"])
        return [f"Step{'s' * (len(each) > 1)} {_ranges(each)}: {said}" for said, each in steps.items()]

    def describe(self) -> dict[str, Any]:
        return self.describe_among({})

    def describe_among(self, others: Mapping[str, Question]) -> dict[str, Any]:
        one = self.one.describe_among(self._beside(others))
        keys = {key: one[key] for key in ("labels", "keybinding_strategy", "own_keys") if key in one}
        return super().describe() | keys | {"one": one, "grid": "", "description": self.asked}


@cache
def for_each_step(kind: type[Question]) -> type[PerStep]:
    """The class that asks a question of this type of each step, with the traits that follow from the type's."""
    traits = {
        "type": kind.type,
        "shape": f"{kind.shape} for each step",
        "Options": kind.Options,
        "takes_labels": kind.takes_labels,
        "free_text": kind.free_text,
        "scores_texts": kind.scores_texts,
        "level": None if kind.free_text and not kind.level else "parts",
    }
    return type(f"{kind.__name__}PerStep", (PerStep,), traits)


def _by_number(value: StepAnswers) -> dict[int, Value]:
    return {each["step"]: each["value"] for each in value}


def _listed(by_number: Mapping[int, Value]) -> StepAnswers:
    return [{"step": step, "value": by_number[step]} for step in sorted(by_number)]


def _ranges(numbers: Sequence[int]) -> str:
    held = set(numbers)
    starts, ends = ([number for number in numbers if number + way not in held] for way in (-1, 1))
    return ", ".join(f"{a}–{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
