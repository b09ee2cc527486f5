"""The question of win rates: which two systems each item compares, and the leaderboard that answers it."""

from dataclasses import replace
from math import log
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from certification.questions import columns
from certification.questions.columns import Cells, Columns
from certification.questions.posing import SMALLEST_GROUP, Posed, Posing, Terms, as_figure, require_clusters
from projects.errors import Invalid

if TYPE_CHECKING:
    from labelstats.questions import Battles, Evidence

MOST_SYSTEMS = 100
FEWEST_A_SYSTEM, USUAL_A_SYSTEM = 10, 100  # labels, each of which serves two systems
ELO_SCALE, ELO_MEAN = 400 / log(10), 1000  # a lead of 400 is odds of ten to one
SIDES = ("system_a", "system_b")


class BetweenSystems(Posing):
    """Items that lack a system, set one against itself, or have a rare one are not used."""

    def named(self, terms: Terms) -> list[str]:
        return [terms[key] for key in (*SIDES, "cluster") if terms[key]]

    def read(self, terms: Terms, text: Columns, secret: str) -> dict[str, Cells]:
        cluster = {"cluster": columns.as_ids(text[terms["cluster"]], secret)} if terms["cluster"] else {}
        return {side: _systems(text, terms[side], bool(terms.get("by_column"))) for side in SIDES} | cluster

    def pose(self, terms: Terms, cells: Columns) -> Posed:
        from labelstats.questions import Battles

        both = Cells.joined([cells[side] for side in SIDES])
        names, sides = both.names or [], both.values.reshape(2, -1)
        used = (sides[0] != sides[1]) & ~both.holds("").reshape(2, -1).any(axis=0)
        # Leaving out one system's items can make another system rare.
        while (rare := used & (_sizes(sides[:, used], len(names))[sides] < SMALLEST_GROUP).any(axis=0)).any():
            used &= ~rare
        kept, codes = np.unique(sides[:, used].ravel(), return_inverse=True)
        if not 2 <= len(kept) <= MOST_SYSTEMS:
            raise Invalid(
                f"“{terms['system_a']}” and “{terms['system_b']}” name {len(kept):,} systems that meet another in "
                f"{SMALLEST_GROUP} items or more, and there must be 2 to {MOST_SYSTEMS}."
            )
        clusters = columns.units(cells.get("cluster"), used)
        require_clusters(clusters, terms["cluster"])
        first, second = codes.reshape(2, -1)
        fewest, usual = min(FEWEST_A_SYSTEM * len(kept), int(used.sum())), USUAL_A_SYSTEM * len(kept)
        return Posed(used, Battles(first, second, clusters), [[names[each]] for each in kept], fewest, usual)


def _systems(text: Columns, column: str, by_column: bool) -> Cells:
    """Each item's system: its cell, or else the column's own name wherever the column has an output."""
    return text[column].renamed(lambda cell: cell and column) if by_column else text[column]


def _sizes(sides: np.ndarray, systems: int) -> np.ndarray:
    return np.bincount(sides.ravel(), minlength=systems)


def win_classes(shares: np.ndarray) -> np.ndarray:
    """The machine's answers, given as A's shares of the win, as classes to stratify by."""
    return columns.label_classes(2 * shares)


def ratings(posed: Posed, answers: np.ndarray) -> list[float | None]:
    """Each system's rating if these were every item's answers."""
    found = cast("Battles", posed.estimand).strengths(answers)
    return [None] * len(posed.names) if found is None else (found * ELO_SCALE + ELO_MEAN).tolist()


def leaderboard(
    posed: Posed, evidence: "Evidence", machine: np.ndarray, level: float, *, process: bool = False
) -> list[dict[str, Any]]:
    """A row for each system, best first: its win rate, its `rating` and its ranks."""
    battles, rows = cast("Battles", posed.estimand), []
    rates, rated = (
        battles.fit(evidence, level, process=process),
        battles.rated(evidence, level, process=process),
    )
    alone, rated_alone = battles.exact(machine), ratings(posed, machine)
    for at, [name] in enumerate(posed.names):
        strength, (best, worst) = rated[at].strength, rated[at].ranks
        error = strength.error and strength.error * ELO_SCALE
        rating = replace(strength, estimate=strength.estimate.scaled(ELO_SCALE, ELO_MEAN), error=error)
        rows.append(
            {
                "name": name,
                **as_figure(rates[at], alone[at]),
                "N": int(battles.sizes[at]),
                "rating": as_figure(rating, rated_alone[at]),
                "best_rank": best,
                "worst_rank": worst,
            }
        )
    rows.sort(key=_standing, reverse=True)
    return [
        row | {"rank": None if row["rating"]["estimate"] is None else place}
        for place, row in enumerate(rows, 1)
    ]


def _standing(row: dict[str, Any]) -> list[float]:
    return [-np.inf if each is None else each for each in (row["rating"]["estimate"], row["estimate"])]
