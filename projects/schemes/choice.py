"""What the types with one label for an answer share."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from projects.schemes.question import Fields, LabelOptions, Level, Question, plurality


class ListOptions(LabelOptions):
    """Options of the types that list their labels on the page."""

    horizontal: bool = Field(False, description="Put the labels side by side.")
    option_randomization: bool = Field(False, description="Show each person the labels in their own order.")
    free_response: str | None = Field(None, description="Add a box for a note, with this prompt.")


class Choice(Question):
    shape = "choice"
    level: ClassVar[Level] = "nominal"
    takes_labels = True

    @property
    def categories(self) -> list[str]:
        return list(self.label_set.rank)

    def _clean(self, value: object, fields: Fields) -> str:
        return self.label_set.match(value).name

    def store(self, value: str) -> int:
        return self.label_set.by_name[value].id

    def read(self, stored: int) -> str:
        return self.label_set.by_id[stored].name

    def distance(self, a: str, b: str) -> float:
        return float(a != b)

    def consensus(self, values: Sequence[str]) -> str | None:
        return plurality(values)
