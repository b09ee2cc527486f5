"""Posing a question: from a contract's terms and the items' columns, the items that it uses and its estimand."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from certification.questions import columns
from certification.questions.columns import EMPTY, NO_DATE, Cells, Columns
from projects.errors import Invalid
from projects.tables import plain_label
from projects.words import count, listed

if TYPE_CHECKING:
    from labelstats.questions import Estimand, Fitted

Terms = dict[str, Any]
LEAST_SIZE, USUAL_SIZE, MOST_BY_DEFAULT = 10, 200, 2000
SMALLEST_GROUP = 10  # the figure of a smaller one would give away its items' answers
FEWEST_CLUSTERS = 5
MOST_GROUPS, MOST_COEFFICIENTS, MOST_VALUES = 400, 20, 50
MOST_ALIKE = 3
HASHED = ("paired", "cluster")  # the terms that name a column of which a look keeps no value
# The fewest labels, and the usual number.
FOR_A_GROUP, FOR_A_COEFFICIENT = (5, 50), (10, 100)


@dataclass(frozen=True, eq=False)
class Posed:
    """The `estimand` covers the items that are `used`. `names` are those of its groups or its coefficients."""

    used: np.ndarray
    estimand: "Estimand"
    names: list[list[str]]
    fewest: int = LEAST_SIZE  # labels that could answer it
    usual: int = USUAL_SIZE
    lost: np.ndarray | None = None  # a mask, among the used items, of those withdrawn after the draw

    def size(self, asked: int | None) -> int:
        return asked or max(self.fewest, min(max(self.usual, USUAL_SIZE), MOST_BY_DEFAULT))


def as_figure(found: "Fitted", machine_only: float | None) -> dict[str, Any]:
    """A figure as results hold it."""
    own = found.estimate
    limits = {"estimate": own.value, "lo": own.lo, "hi": own.hi, "level": own.level, "n": own.n}
    return limits | {"standard_error": found.error, "reason": own.reason, "machine_only": machine_only}


class Posing(ABC):
    """Both steps raise `Invalid` if the columns cannot answer the question."""

    @abstractmethod
    def named(self, terms: Terms) -> list[str]:
        """The columns that the terms name."""

    @abstractmethod
    def read(self, terms: Terms, text: Columns, secret: str) -> dict[str, Cells]:
        """What a look keeps of those columns. `secret` hides the ones that only identify a pair or a cluster."""

    @abstractmethod
    def pose(self, terms: Terms, cells: Columns) -> Posed: ...

    def without(self, withdrawn: np.ndarray, terms: Terms, cells: Columns) -> Posed:
        """`pose`, as if the items of this mask were not there."""
        if not withdrawn.any():
            return self.pose(terms, cells)
        posed = self.pose(terms, {name: each.part(~withdrawn) for name, each in cells.items()})
        used = np.zeros(len(withdrawn), dtype=bool)
        used[~withdrawn] = posed.used
        return replace(posed, used=used)

    def look_alikes(self, terms: Terms, text: Columns, cells: Columns) -> list[tuple[str, list[str]]]:
        """The columns' values that a look keeps, where another differs from one only in case or spacing."""
        kept = {name for each in cells.values() for name in each.names or ()}
        hidden = [terms.get(key) for key in HASHED]
        return [
            (column, sorted(values, key=lambda value: value not in kept))
            for column, each in text.items()
            if column not in hidden
            for values in columns.look_alikes(each.names or ())
            if kept.intersection(values)
        ][:MOST_ALIKE]


class ByGroup(Posing):
    def named(self, terms: Terms) -> list[str]:
        return [terms[key] for key in ("by", "and_by") if terms[key]]

    def read(self, terms: Terms, text: Columns, secret: str) -> dict[str, Cells]:
        found = {
            key: text[terms[key]].renamed(lambda name: name or EMPTY)
            for key in ("by", "and_by")
            if terms[key]
        }
        if terms["period"]:
            written = found["by"]
            found["by"] = written.renamed(lambda name: columns.period_of(name, terms["period"]))
            if written.names and found["by"].names == [NO_DATE]:
                raise Invalid(
                    f"“{terms['by']}” holds no dates like 2025-03-31. It has “{written.names[-1][:40]}”."
                )
        return found

    def pose(self, terms: Terms, cells: Columns) -> Posed:
        from labelstats.questions import GroupMeans

        own = [cells[key] for key in ("by", "and_by") if key in cells]
        joint = np.ravel_multi_index([each.values for each in own], [len(each.names or ()) for each in own])
        _, examples, codes, sizes = np.unique(
            joint, return_index=True, return_inverse=True, return_counts=True
        )
        kept = np.flatnonzero(sizes >= SMALLEST_GROUP)
        if not 0 < len(kept) <= MOST_GROUPS:
            raise Invalid(
                f"There are {len(kept):,} groups of {SMALLEST_GROUP} items or more, and there must be 1 to "
                f"{MOST_GROUPS}. Group by a column with fewer values, or dates by a longer period."
            )
        names = {
            each: [(column.names or [])[column.values[examples[each]]] for column in own] for each in kept
        }
        order = sorted(names, key=lambda each: _in_order(names[each]))
        place = np.full(len(sizes), -1)
        place[order] = np.arange(len(order))
        used, (fewest, usual) = place[codes] >= 0, FOR_A_GROUP
        estimand = GroupMeans(place[codes][used])
        return Posed(used, estimand, [names[each] for each in order], fewest * len(kept), usual * len(kept))


def _in_order(values: Sequence[str]) -> list[tuple[bool, float, str]]:
    """A sort key that puts 2 before 10, and the items with no value last."""
    numbers = (np.nan_to_num(columns.number_in(value) or 0) for value in values)
    return [(value in (EMPTY, NO_DATE), number, value) for value, number in zip(values, numbers, strict=True)]


def compared(terms: Terms) -> list[str]:
    """The group and the baseline of a difference, as cells are read."""
    return [plain_label(terms["group"]), plain_label(terms["baseline"])]


class BetweenGroups(Posing):
    def named(self, terms: Terms) -> list[str]:
        return [terms[key] for key in ("by", "paired") if terms[key]]

    def read(self, terms: Terms, text: Columns, secret: str) -> dict[str, Cells]:
        by, names = text[terms["by"]], compared(terms)
        for name in (each for each in names if each not in (by.names or ())):
            values = listed(each[:40] for each in by.names or () if each) or "none"
            raise Invalid(f"No item has “{name}” in the column “{terms['by']}”. Its values: {values}.")
        paired = {"paired": columns.as_ids(text[terms["paired"]], secret)} if terms["paired"] else {}
        return {"by": by.renamed(lambda name: name * (name in names)), **paired}

    def pose(self, terms: Terms, cells: Columns) -> Posed:
        from labelstats.questions import Difference

        by, names = cells["by"], compared(terms)
        for name in names:
            if (items := int(by.holds(name).sum())) < SMALLEST_GROUP:
                raise Invalid(f"“{name}” has {count(items, 'item')}, and a group needs {SMALLEST_GROUP}.")
        used = by.holds(names[0]) | by.holds(names[1])
        first, pairs = by.holds(names[0])[used], columns.units(cells.get("paired"), used)
        if pairs is not None and not np.isin(pairs[first], pairs[~first]).any():
            raise Invalid(f"No value of “{terms['paired']}” is in both groups, so it pairs nothing.")
        require_clusters(pairs, terms["paired"])
        return Posed(used, Difference(first, pairs), [[name] for name in names])


def require_clusters(ids: np.ndarray | None, column: str) -> None:
    if ids is not None and (found := len(np.unique(ids))) < FEWEST_CLUSTERS:
        raise Invalid(
            f"An interval needs {FEWEST_CLUSTERS} or more values of “{column}”, and there are {found}."
        )


def is_logistic(terms: Terms) -> bool:
    return bool(terms["label"]) and terms["model"] != "linear"


def coefficient_name(parts: Sequence[str]) -> str:
    return "=".join(parts[:2])


class OnColumns(Posing):
    """A regression. Items that lack a predictor, or have a rare value of one, are not used."""

    def named(self, terms: Terms) -> list[str]:
        return [*terms["predictors"], *filter(None, [terms["cluster"]])]

    def read(self, terms: Terms, text: Columns, secret: str) -> dict[str, Cells]:
        found = {
            f"x{index}": columns.as_numbers(text[name], SMALLEST_GROUP)
            for index, name in enumerate(terms["predictors"])
        }
        return found | (
            {"cluster": columns.as_ids(text[terms["cluster"]], secret)} if terms["cluster"] else {}
        )

    def pose(self, terms: Terms, cells: Columns) -> Posed:
        from labelstats.questions import Regression, Unanswerable

        # The first cohort may have held too few numbers to tell.
        own = {
            name: columns.as_numbers(cells[f"x{index}"], SMALLEST_GROUP)
            for index, name in enumerate(terms["predictors"])
        }
        used = np.logical_and.reduce([_usable(name, each) for name, each in own.items()])
        coded = [column for name, each in own.items() for column in _coded(name, each, used)]
        if len(coded) > MOST_COEFFICIENTS:
            raise Invalid(
                f"These predictors give {len(coded)} coefficients, and {MOST_COEFFICIENTS} is the most."
            )
        fewest, usual = FOR_A_COEFFICIENT[0] * (len(coded) + 1), FOR_A_COEFFICIENT[1] * len(coded)
        if used.sum() < fewest:
            raise Invalid(
                f"This needs {fewest} items that have every predictor, and there are {used.sum():,}."
            )
        clusters = columns.units(cells.get("cluster"), used)
        require_clusters(clusters, terms["cluster"])
        try:
            estimand = Regression(
                np.column_stack([x for _, x in coded]).astype(float), is_logistic(terms), clusters
            )
        except Unanswerable as error:
            raise Invalid(str(error)) from error
        return Posed(used, estimand, [["intercept"], *(name for name, _ in coded)], fewest, usual)


def _usable(name: str, cells: Cells) -> np.ndarray:
    """A mask of the items that have a number, or a value that enough others have."""
    if cells.names is None:
        return np.isfinite(cells.values)
    if len(cells.names) > MOST_VALUES:
        text = next((each for each in cells.names if columns.number_in(each) is None), "")
        raise Invalid(
            f"“{name}” has text such as “{text[:40]}”, and {len(cells.names):,} different values. A predictor must "
            f"be a number, or have at most {MOST_VALUES} values."
        )
    return (np.bincount(cells.values) >= SMALLEST_GROUP)[cells.values] & ~cells.holds("")


def _coded(name: str, cells: Cells, used: np.ndarray) -> list[tuple[list[str], np.ndarray]]:
    """The predictor's columns. Each is named by it, and for text by its value and the one that it is set against."""
    values = cells.values[used]
    if len(present := np.unique(values)) < 2:
        raise Invalid(f"“{name}” does not vary among the {used.sum():,} items that have every predictor.")
    if cells.names is None:
        return [([name], values)]
    return [([name, cells.names[each], cells.names[present[0]]], values == each) for each in present[1:]]
