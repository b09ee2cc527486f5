"""Picks the reader for a field's value."""

from typing import Any

from .exports import read_records, records_in
from .messages import is_message, messages_in, read_messages
from .steps import Step, as_words, parsed


def steps_of(value: Any) -> list[Step]:
    """The steps of a trace or a dialogue, numbered from 1. They depend on the value alone, not on how it is shown.

    A value of no known form has a step for each entry of a list, or for each line of a text.
    """
    if isinstance(value, list) and value and isinstance(value[0], Step):  # they have been read already
        return value
    found = parsed(value)
    if records := records_in(found):
        steps = read_records(records)
    else:
        lines = found if isinstance(found, list) else filter(str.strip, as_words(value).splitlines())
        steps = read_messages(messages_in(found) or lines)
    for number, step in enumerate(steps, 1):
        step.number = number
    return steps


def is_trace(value: Any) -> bool:
    """Whether a value records more than people's or a model's messages, such as calls of tools."""
    found = parsed(value)
    steps = read_messages(messages_in(found) or [])
    return bool(records_in(found)) or any(
        step.kind != "message" or step.seconds is not None for step in steps
    )


def has_steps(value: Any) -> bool:
    """Whether a value is a trace or a dialogue in a known format. A lone message is neither."""
    found = parsed(value)
    return not isinstance(found, str) and bool(
        records_in(found) or (messages_in(found) and not is_message(found))
    )


def is_conversation(value: Any) -> bool:
    """Whether a value is a list of nothing but messages."""
    return isinstance(value, list) and bool(value) and all(map(is_message, value))
