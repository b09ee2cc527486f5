"""Questions about the steps of a trace or a dialogue: which steps they ask about, and the first wrong step."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from projects.errors import Invalid
from projects.schemes.question import (
    Fields,
    Json,
    Question,
    Value,
    plurality,
)
from projects.schemes.step_items import words_of
from projects.traces import Step, steps_of
from projects.words import listed

EXCERPT = 120
NO_STEP = 0
# A dialogue may tell a turn's kind by a key of its own, or only by its speaker, as in "Agent (Thought)".
KIND_WORDS = {
    "reasoning": re.compile(r"\b(thought|thinking|reasoning|planning)\b", re.IGNORECASE),
    "result": re.compile(r"\b(observation|environment|result|output)\b", re.IGNORECASE),
    "call": re.compile(r"\b(action|tool|function)\b", re.IGNORECASE),
}


class AboutSteps(Question):
    """What the questions about steps share: which steps of an item they ask about."""

    reads_item = about_steps = True

    @property
    def target_field(self) -> str:
        return str(self.options.turn_field)

    def every_step(self, fields: Fields) -> list[Step]:
        return steps_of(fields.get(self.text_key(fields)))

    def steps_in(self, fields: Fields) -> Mapping[int, Any]:
        """The steps that it asks about, by number."""
        return {step.number: step for step in self.every_step(fields) if self._asks(step)}

    def _asks(self, step: Step) -> bool:
        options, kinds = self.options, _kinds_of(step)
        agent, tool = (str(step.own_keys.get(key, "")) for key in ("agent_id", "tool"))
        tool = step.name if step.kind == "call" else tool or step.text.partition("(")[0].strip()
        tests = (
            (options.turn_speakers, [step.speaker, agent, *[step.name] * (step.kind != "call")]),
            (options.turn_kinds, kinds),
            (options.turn_tools, [tool] * ("call" in kinds)),
        )
        return options.turn_first <= step.number <= (options.turn_last or step.number) and all(
            not wanted or {*map(str.casefold, wanted)} & {*map(str.casefold, own)} for wanted, own in tests
        )

    def _number(self, given: object, asked: Mapping[int, Any]) -> int:
        text = str(given).strip().removesuffix(".0") if isinstance(given, str | int | float) else ""
        if not (text.isdecimal() and len(text) < 10 and int(text) in asked):
            steps = listed(map(str, asked)) or "none"
            raise Invalid(f"{reprlib.repr(given)} is not one of the steps that it asks about ({steps}).")
        return int(text)

    def item_note(self, fields: Fields) -> str:
        return f"The steps to consider, by number: {', '.join(map(str, self.steps_in(fields))) or 'none'}."

    def on_item(self, fields: Fields) -> Any:
        return [step_on_page(step) for step in self.steps_in(fields).values()]


def step_on_page(step: Step) -> Json:
    return {"number": step.number, "speaker": step.speaker, "text": words_of(step)[:EXCERPT]}


def _kinds_of(step: Step) -> list[str]:
    if step.kind == "message":
        own = step.own_keys
        signs = (own.get("step_type"), own.get("type"), own.get("tool") and "tool", step.speaker)
        found = (kind for sign in signs for kind, words in KIND_WORDS.items() if words.search(str(sign)))
        return [next(found, "message")]
    return [step.kind, *["result"] * (step.result is not None)]


class FirstError(AboutSteps):
    """The first step of a trace or a dialogue that went wrong. The answer is its number, or 0 if none did."""

    type = widget = "first_error"
    shape = "step"
    level = "nominal"
    column = "number"
    takes_columns = ("choice", "number")
    reply_key = "value"
    by_chance = True

    def _clean(self, value: object, fields: Fields) -> int:
        if str(value).strip().lower() in ("0", "0.0", "none"):
            return NO_STEP
        return self._number(value, self.steps_in(fields))

    def distance(self, a: int, b: int) -> float:
        return float(a != b)

    def consensus(self, values: Sequence[int]) -> int | None:
        return plurality(values)

    def wrong_answer(self, truth: int, text: str, rng: Random) -> int:
        return NO_STEP if truth else 1

    def reply_wanted(self) -> str:
        return "the number of the first step that went wrong, or 0 if none did"

    def reply_schema(self) -> Json:
        return {"type": "integer"}

    def from_prose(self, text: str) -> str:
        return text.lower().removeprefix("step").strip(" .[]")

    def by_step(self, value: int, fields: Fields) -> dict[int, Value]:
        """Later steps have no value, since nobody has judged them."""
        judged = (number for number in self.steps_in(fields) if not value or number <= value)
        return {number: "first_error" if number == value else "correct" for number in judged}

    def summary(self, value: int) -> str:
        return f"Step {value}" if value else "No step went wrong"

    def describe(self) -> dict[str, Any]:
        keys = self.page_keys({"here": "x", "none": "n"})
        return super().describe() | keys | {"one_label": True}
