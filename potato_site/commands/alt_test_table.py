"""Read a table with a column for each person and each model."""

import re
import reprlib
import unicodedata
from pathlib import Path
from typing import Any

from projects.errors import Invalid
from projects.schemes.labels import loosely
from projects.tables import Table, as_text, fold, open_table

Answers = dict[int, Any]  # by the row's line

LARGEST = 1e100  # its square is still a number


def read_panel(path: Path, model: str | None, *, numeric: bool) -> tuple[dict[str, Answers], Answers]:
    """Each person's answers, and the model's."""
    table = open_table(path, expected=("id",))
    people, machine, id_column = named_columns(table, "human"), model_column(table, model), table.find("id")
    if not people:
        raise Invalid(f"{table.name} has no column of a person's answers. Name each one human_NAME.")
    answers: dict[str, Answers] = {column: {} for column in (*people, machine)}
    problems, ids = table.problems(), set[str]()
    for line, row in table.rows(problems):
        if id_column and (item := as_text(row.get(id_column))):
            if item in ids:
                problems.add(line, f"repeats the id {reprlib.repr(item)}")
            ids.add(item)
        for column, given in answers.items():
            if text := as_text(row.get(column)).strip():
                given[line] = _number(text) if numeric else plain_label(text)
                if given[line] is None:
                    problems.add(line, f"has {reprlib.repr(text)} under {column}, where a number is needed")

    # Two headings that give one name are still two people.
    distinct = len(set(people.values())) == len(people)
    humans = {name if distinct else column: answers[column] for column, name in people.items()}
    return humans, answers[machine] if numeric else as_people_spell(answers[machine], humans)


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
    """Tools write 3 as 3.0 in any column that has a gap."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", text))


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if abs(number) < LARGEST else None


def as_people_spell(machine: Answers, humans: dict[str, Answers]) -> Answers:
    """A model's "Safe." is the people's "safe"."""
    labels = sorted({label for given in humans.values() for label in given.values()})
    spelling = {loosely(label): label for label in labels} | {label: label for label in labels}
    return {line: spelling.get(text) or spelling.get(loosely(text), text) for line, text in machine.items()}
