"""The columns human_NAME and machine_NAME, as `alt-test` and `replay` read them."""

import re
import unicodedata
from typing import Any

from projects.errors import Invalid
from projects.schemes.labels import loosely
from projects.tables import Table, fold, unpadded

Answers = dict[int, Any]  # by the row's line


def named_columns(table: Table, prefix: str) -> dict[str, str]:
    """Each column headed by this prefix, with the name that follows it."""
    pattern = re.compile(rf"{prefix}(?:[\s_-]+|(?=\d)|$)(.*)", re.IGNORECASE)
    matches = {column: pattern.fullmatch(column.strip()) for column in table.columns}
    return {column: match[1] or prefix for column, match in matches.items() if match}


def model_column(table: Table, model: str | None) -> str:
    models = named_columns(table, "machine")
    if not models:
        raise Invalid(f"{table.name} has no column of a model's answers. Name it machine or machine_NAME.")
    wanted = [column for column, name in models.items() if model in (None, name, column)] or [
        column for column, name in models.items() if fold(name) == fold(model or "")
    ]
    if len(wanted) != 1:
        raise Invalid(f"Give --model one of the models in {table.name}: {', '.join(models.values())}.")
    return wanted[0]


def plain_label(text: str) -> str:
    return unpadded(unicodedata.normalize("NFC", text))


def as_people_spell(machine: Answers, humans: dict[str, Answers]) -> Answers:
    """A model's "Safe." is the people's "safe"."""
    labels = sorted({label for given in humans.values() for label in given.values()})
    spelling = {loosely(label): label for label in labels} | {label: label for label in labels}
    return {line: spelling.get(text) or spelling.get(loosely(text), text) for line, text in machine.items()}
