"""Labels, and the matching of what people, files and models write to them."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from django.utils.translation import gettext

from projects.errors import Invalid
from projects.tables.rows import plain_label
from projects.words import listed

MAX_LABELS = 5000
QUOTES = "\"'`“”„‘’«»"
LIST_SEPARATORS = "|;,#"


@dataclass(frozen=True)
class Label:
    """A label of a scheme. Answers store `id`, so it can be renamed, merged or retired without rewriting them."""

    id: int
    name: str
    display: str = ""
    tooltip: str = ""
    key: str = ""
    color: str = ""
    retired: bool = False
    merged_into: int | None = None
    aliases: tuple[str, ...] = ()  # former names, which files and display logic may still use

    @classmethod
    def of(cls, stored: Mapping[str, Any], default_id: int) -> Self:
        return cls(**{"id": default_id, **stored, "aliases": tuple(stored.get("aliases", ()))})


def loosely(text: str) -> str:
    """Drop what does not change a label's meaning: case, width, outer quotes and spaces, a final stop or .0."""
    plain = plain_label(unicodedata.normalize("NFKC", text).casefold())
    return plain.strip().removesuffix(".").strip(QUOTES).strip().removesuffix(".")


def names_in(cell: str, separators: str) -> list[str]:
    parts = cell.translate(dict.fromkeys(map(ord, separators), "\0")).split("\0")
    return [name for part in parts if (name := part.strip())]


def spelling_notes(labels: Iterable[Any]) -> list[str]:
    """Warnings for a file with no scheme, where nothing says whether "Yes" and "yes." are one label."""
    spellings: dict[str, list[str]] = {}
    for label in (each for each in labels if isinstance(each, str)):
        spellings.setdefault(loosely(label), []).append(label)
    alike = [" and ".join(map(repr, forms)) for forms in spellings.values() if len(forms) > 1]
    return [
        f"{forms} differ only in case, width or punctuation, and count as different labels."
        for forms in alike[:5]
    ]


class LabelSet:
    def __init__(self, labels: Sequence[Label]) -> None:
        _check(labels)
        by_id = {label.id: label for label in labels}
        self.kept = [label for label in labels if label.merged_into is None]
        self.live = [label for label in self.kept if not label.retired]
        self.by_id = {label.id: _survivor(label, by_id) for label in labels}
        self.rank = {label.name: rank for rank, label in enumerate(self.kept)}
        self.by_name = {alias: self.by_id[label.id] for label in labels for alias in label.aliases}
        self.by_name |= {label.name: self.by_id[label.id] for label in labels}
        self._loose = _index((label.display, label) for label in self.kept) | _index(self.by_name.items())

    def find(self, value: object) -> Label | None:
        """The label that `value` names. Files often hold the label 3 as 3.0, and "yes" as true."""
        if isinstance(value, bool):
            return self.find(str(value)) or self.find("yes" if value else "no")
        if isinstance(value, float) and value.is_integer():
            return self.find(str(value)) or self.find(int(value))
        if not isinstance(value, str | int | float):
            return None
        return self.by_name.get(str(value)) or self._loose.get(loosely(str(value)))

    def match(self, value: object) -> Label:
        label = self.find(value)
        if label is None:
            names = listed(label.name for label in self.live)
            raise Invalid(f"{reprlib.repr(value)} is not one of its labels ({names}).")
        if label.retired:
            raise Invalid(gettext("the label %(label)s is retired.") % {"label": repr(label.name)})
        return label

    def odds(self, given: object) -> dict[str, float] | None:
        """A mapping from labels to probabilities, or None if it is anything else."""
        odds = {}
        for name, number in given.items() if isinstance(given, dict) else ():
            label, probability = self.find(name), as_probability(number)
            if label is None or probability is None:
                return None
            odds[label.name] = probability
        return odds or None


def as_probability(number: Any) -> float | None:
    return float(number) if type(number) in (int, float) and 0 <= number <= 1 else None


def _index(wordings: Iterable[tuple[str, Label]]) -> dict[str, Label | None]:
    index: dict[str, Label | None] = {}
    for wording, label in wordings:
        if (key := loosely(wording)) and index.setdefault(key, label) != label:
            index[key] = None  # it could mean either
    return index


def _survivor(label: Label, by_id: dict[int, Label]) -> Label:
    for _ in by_id:
        if label.merged_into is None:
            return label
        label = by_id.get(label.merged_into, label)
    raise Invalid(f"The label {label.name!r} is merged into no remaining label.")


def _check(labels: Sequence[Label]) -> None:
    if len(labels) > MAX_LABELS:
        raise Invalid(f"A scheme can have at most {MAX_LABELS:,} labels.")
    if any(not label.name.strip() for label in labels):
        raise Invalid("A label needs a name.")
    keys = Counter(label.key.lower() for label in labels if label.key and not label.retired)
    for what, counts in (("label", Counter(label.name for label in labels)), ("key", keys)):
        if repeats := [repr(name) for name, count in counts.items() if count > 1]:
            raise Invalid(f"The {what} {', '.join(repeats)} is given twice.")
