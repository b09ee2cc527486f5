"""Read a fully labelled table: a human label, and each model's label and confidence, in every row."""

import math
import reprlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from certification.replay import Labelled
from potato_site.commands.label_columns import Answers, as_people_spell, model_column
from projects.errors import Invalid
from projects.tables import BadRow, Table, as_number, as_text, open_table, plain_label

_GAPS = ("", "na", "n/a", "nan", "null", "none")


def read_labelled(path: Path, models: Sequence[str], *, needs_confidence: bool = True) -> Labelled:
    table = open_table(path, expected=("human",))
    human_column, names = table.require("human"), table.named("machine")
    columns = [model_column(table, model) for model in models] or [model_column(table, None)]
    if len(set(columns)) < len(columns):
        raise Invalid("Each --model can be given only once.")
    sureness = [_confidence_column(table, column, names[column], needs_confidence) for column in columns]
    text_column = table.find("text")

    human: Answers = {}
    machine: list[Answers] = [{} for _ in columns]
    confidence, texts, problems = [], [], table.problems()
    for line, row in table.rows(problems):
        human[line] = plain_label(row.get(human_column))
        if not human[line]:
            problems.add(line, "has no human label, and a replay needs one in every row")
        for column, answers in zip(columns, machine, strict=True):
            answers[line] = plain_label(row.get(column))
        if text_column:
            texts.append(as_text(row.get(text_column)))
        cells = [as_text(row.get(column or "")).strip() for column in sureness]
        try:
            confidence.append([_confidence(cell) for cell in cells])
        except BadRow:
            problems.add(line, f"has {reprlib.repr(', '.join(cells))} where a confidence is needed")
    if not human:
        raise Invalid(f"{table.name} has no rows.")

    spelled = [list(as_people_spell(answers, {"human": human}).values()) for answers in machine]
    labels = sorted(set(human.values()).union(*spelled) - {""})
    code = {label: index for index, label in enumerate(labels)} | {"": -1}
    return Labelled(
        labels=labels,
        models=[names[column] for column in columns],
        human=np.array([code[label] for label in human.values()]),
        machine=np.array([[code[label] for label in answers] for answers in spelled]),
        confidence=np.array(confidence).T.copy(),
        texts=texts,
    )


def _confidence_column(table: Table, column: str, model: str, needed: bool) -> str | None:
    name = "confidence" if model == "machine" else f"confidence_{model}"
    alone = ["confidence"] if list(table.named("machine")) == [column] else []
    return table.require(name, *alone) if needed else table.find(name, *alone)


def _confidence(cell: str) -> float:
    """Only the order of confidences matters, so any scale will do. Spreadsheets may write 0,93 or 93%."""
    if cell.casefold() in _GAPS:
        return math.nan
    number = as_number(cell.removesuffix("%"))
    return number / 100 if cell.endswith("%") else number
