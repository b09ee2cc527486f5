"""Read a table with a column for each person and each model."""

import reprlib
from pathlib import Path

from potato_site.commands.label_columns import Answers, as_people_spell, model_column
from projects.errors import Invalid
from projects.tables import BadRow, as_number, as_text, open_table, plain_label


def read_panel(path: Path, model: str | None, *, numeric: bool) -> tuple[dict[str, Answers], Answers]:
    """Each person's answers, and the model's."""
    table = open_table(path, expected=("id",))
    people, machine, id_column = table.named("human"), model_column(table, model), table.find("id")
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
                try:
                    given[line] = as_number(text) if numeric else plain_label(text)
                except BadRow:
                    problems.add(line, f"has {reprlib.repr(text)} under {column}, where a number is needed")

    # Two headings that give one name are still two people.
    distinct = len(set(people.values())) == len(people)
    humans = {name if distinct else column: answers[column] for column, name in people.items()}
    return humans, answers[machine] if numeric else as_people_spell(answers[machine], humans)
