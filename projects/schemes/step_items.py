"""A step seen as a small item: its text, and the values that its own keys or the item's columns hold for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from projects.schemes.question import Fields
from projects.tables.rows import unpacked
from projects.traces import Step
from projects.traces.steps import as_words

TEXT = "text"


def words_of(step: Step) -> str:
    """A step's own text. Spans in a step count into it, so it must never change."""
    return _whole(without(step, step.own_keys))


def transcript(steps: Sequence[Step]) -> str:
    """Steps as one text for people. Spans on a whole dialogue count into it, so it must never change."""
    return "\n".join(f"{step.speaker}: " * bool(step.speaker) + _whole(step) for step in steps)


def _whole(step: Step) -> str:
    return f"{step.name}({step.text})\n{step.result or ''}".rstrip() if step.kind == "call" else step.text


def own_values(step: Step) -> Mapping[str, Any]:
    """The further keys of a message. Where it makes several steps, they belong to the one whose text ends with them."""
    return step.own_keys if step.own_keys and step.text.endswith(as_words(step.own_keys)) else {}


def without(step: Step, keys: Collection[str]) -> Step:
    """The step, with a text that does not show these keys of its own."""
    own = own_values(step)
    if not any(key in own for key in keys):
        return step
    rest = {key: value for key, value in own.items() if key not in keys}
    parts = step.text.removesuffix(as_words(own)).removesuffix("\n"), as_words(rest or None)
    return replace(step, text="\n".join(filter(None, parts)), own_keys=rest)


def by_step_number(cell: Any, count: int) -> dict[str, Any] | None:
    """A column's value for each of `count` steps, or None if it is one value for them all.

    A list of another length gives nothing, since nobody can tell which steps it leaves out.
    """
    found = unpacked(cell, "{[")
    if isinstance(found, list):
        return {str(number): each for number, each in enumerate(found, 1)} if len(found) == count else {}
    return dict(found) if isinstance(found, Mapping) else None


def small_items(steps: Sequence[Step], keys: Collection[str], fields: Fields) -> list[Fields]:
    """Each step's text, and its value for each of these keys: its own, or else the column's."""
    columns = {key: by_step_number(fields.get(key), len(steps)) for key in keys}

    def value(step: Step, key: str) -> Any:
        column = columns[key]
        return own_values(step).get(key, fields.get(key) if column is None else column.get(str(step.number)))

    return [{TEXT: words_of(step), **{key: value(step, key) for key in keys}} for step in steps]
