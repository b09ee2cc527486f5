"""Hands out keyboard keys to the labels of a page. A label's own key always wins."""

import string
from collections.abc import Iterable
from typing import Any

ROWS = ("1234567890", "qwertyuiop", "asdfghjkl")

Described = dict[str, Any]


def assign_keys(page: list[Described]) -> None:
    taken = {label["key"] for question in page for label in question["labels"]}
    labelled = [question for question in page if question["labels"]]
    rows = iter(ROWS)
    for question in labelled:
        strategy = _strategy(question, alone=len(labelled) == 1)
        # A long list runs on into the next row.
        row = "".join(_rows_for(len(question["labels"]), rows)) if strategy == "sequential" else ""
        for place, label in enumerate(question["labels"]):
            if label["key"] or strategy == "none":
                continue
            choices = row[place:] if strategy == "sequential" else _mnemonics(label["name"])
            label["key"] = next((key for key in choices if key not in taken), "")
            taken.add(label["key"])


def _strategy(question: Described, alone: bool) -> str:
    if question["keybinding_strategy"]:
        return str(question["keybinding_strategy"])
    unasked = alone and len(question["labels"]) <= len(ROWS[0])
    return "sequential" if question["sequential_key_binding"] or unasked else "none"


def _rows_for(count: int, rows: Iterable[str]) -> Iterable[str]:
    for row in rows:
        yield row
        if (count := count - len(row)) <= 0:
            return


def _mnemonics(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum()) + string.ascii_lowercase
