from typing import Self

from pydantic import Field, model_validator

from projects.schemes.number import Number, NumberOptions


class SliderOptions(NumberOptions):
    min_value: float = Field(description="The low end.")
    max_value: float = Field(description="The high end.")
    step: float = Field(1, gt=0, description="How far one press of an arrow moves the answer.")
    starting_value: float | None = Field(None, description="Where the handle starts.")
    show_labels: bool = Field(True, description="Show the numbers at both ends.")

    @model_validator(mode="after")
    def _starts_inside(self) -> Self:
        if self.starting_value is not None and not self.min_value <= self.starting_value <= self.max_value:
            raise ValueError("starting_value must lie between min_value and max_value")
        return self


class Slider(Number):
    """A number picked along a track."""

    type = widget = "slider"
    Options = SliderOptions
