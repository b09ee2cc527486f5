"""From people's blind answers to the label that a machine's is held against."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from projects.schemes import Question, Value

# One item's answers, as a draw records them: [[answer id, member id, stored value], ...].
Recorded = Sequence[Sequence[Any]]
Panel = Mapping[int, Value]  # one item's answers, by member id
TIE = 1e-6


def panels_of(question: Question, recorded: Sequence[Recorded]) -> list[Panel]:
    return [{member: question.read(stored) for _, member, stored in answers} for answers in recorded]


def machine_values(question: Question, stored: Sequence[Any]) -> list[Value | None]:
    """None stays for an item that the machine did not answer."""
    return [None if each is None else question.read(each) for each in stored]


def truths(question: Question, panels: Sequence[Panel], method: str) -> list[Value | None]:
    """None for an item that is tied or has no answer. Dawid-Skene applies to a single choice only."""
    found = [question.consensus(list(panel.values())) for panel in panels]
    if method == "dawid_skene" and question.categories and any(len(panel) > 1 for panel in panels):
        for index, value in _likeliest(panels).items():
            found[index] = value
    return found


def _likeliest(panels: Sequence[Panel]) -> dict[int, Value | None]:
    """The fit's choice for the items on which people differ. It never overrules a unanimous item."""
    from labelstats.agreement.dawid_skene import dawid_skene
    from labelstats.agreement.ratings import Ratings

    ratings = Ratings.from_rows(
        (index, member, value)
        for index, panel in enumerate(panels)
        if len(panel) > 1
        for member, value in panel.items()
    )
    likeliest = {}
    for index, belief in zip(ratings.items, dawid_skene(ratings).posterior, strict=True):
        if len(set(panels[index].values())) > 1:
            second, first = np.argsort(belief)[-2:]
            likeliest[index] = ratings.values[first] if belief[first] - belief[second] > TIE else None
    return likeliest


def wrong_flags(
    question: Question, machine: Sequence[Value | None], truth: Sequence[Value | None], distance: float | None
) -> np.ndarray:
    """A failed prediction is wrong, and so is any on an item that people left unsettled."""
    pairs = zip(machine, truth, strict=True)
    return np.array(
        [a is None or b is None or not question.agrees(a, b, distance) for a, b in pairs], dtype=bool
    )


def allowed_distance(question: Question, tolerance: float | None) -> float:
    """A contract's `tolerance` is a distance, except for spans, where it is the least F1 that counts as right."""
    if tolerance is None:
        return question.default_tolerance
    return round(1 - tolerance, 12) if question.shape == "spans" else tolerance
