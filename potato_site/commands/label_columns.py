"""The columns human_NAME and machine_NAME, as `alt-test` and `replay` read them."""

from typing import Any

from potato_site.commands.output import warn
from projects.errors import Invalid
from projects.schemes.labels import loosely, spelling_notes
from projects.tables import Table, fold

Answers = dict[int, Any]  # by the row's line


def model_column(table: Table, model: str | None) -> str:
    models = table.named("machine")
    if not models:
        raise Invalid(f"{table.name} has no column of a model's answers. Name it machine or machine_NAME.")
    wanted = [column for column, name in models.items() if model in (None, name, column)] or [
        column for column, name in models.items() if fold(name) == fold(model or "")
    ]
    if len(wanted) != 1:
        raise Invalid(f"Give --model one of the models in {table.name}: {', '.join(models.values())}.")
    return wanted[0]


def as_people_spell(machine: Answers, humans: dict[str, Answers]) -> Answers:
    """A model's "Safe." is the people's "safe"."""
    labels = sorted({label for given in humans.values() for label in given.values()})
    warn(spelling_notes(labels))
    spelling = {loosely(label): label for label in labels} | {label: label for label in labels}
    return {line: spelling.get(text) or spelling.get(loosely(text), text) for line, text in machine.items()}
