import math
import reprlib
import statistics
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from projects.errors import Invalid
from projects.schemes.question import CommonOptions, Fields, Question

LARGEST = 1e15  # whole numbers up to here survive JSON and JavaScript


class NumberOptions(CommonOptions):
    min_value: float | None = Field(None, description="The lowest answer allowed.")
    max_value: float | None = Field(None, description="The highest answer allowed.")
    step: float | None = Field(None, gt=0, description="How far one press of an arrow moves the answer.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_value is not None and self.max_value is not None and self.min_value >= self.max_value:
            raise ValueError("min_value must be below max_value")
        return self


class Number(Question):
    """A typed number. Distance is a share of the allowed range or, with no range, of the larger number."""

    type = widget = "number"
    shape = "number"
    level = "interval"
    default_tolerance = 0.05
    Options: ClassVar[Any] = NumberOptions

    def _clean(self, value: object, fields: Fields) -> float:
        number = _parse(value)
        low, high = self.options.min_value, self.options.max_value
        if not abs(number) <= LARGEST:
            raise Invalid(f"{reprlib.repr(value)} is not a number between -{LARGEST:g} and {LARGEST:g}.")
        if low is not None and number < low:
            raise Invalid(f"{number:g} is below the lowest answer allowed, {low:g}.")
        if high is not None and number > high:
            raise Invalid(f"{number:g} is above the highest answer allowed, {high:g}.")
        return _plain(number)

    def distance(self, a: float, b: float) -> float:
        low, high = self.options.min_value, self.options.max_value
        scale = max(abs(a), abs(b)) if low is None or high is None else high - low
        return 0.0 if a == b else min(abs(a - b) / scale, 1.0)

    def consensus(self, values: Sequence[float]) -> float | None:
        return _plain(float(statistics.median(values))) if values else None


def _parse(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
