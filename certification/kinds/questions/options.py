"""The options that the contracts for groups, differences, regressions and win rates all have."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from certification.kinds.base import Names, OneTierOptions
from certification.questions.posing import LEAST_SIZE

ABOUT_WORDS = {"process": "These items and more like them", "items": "These items alone"}

About = Annotated[
    Literal["process", "items"],
    Field(
        title="The interval is about",
        description="An interval that must also hold for more items like these is wider.",
    ),
]
SampleSize = Annotated[
    int | None,
    Field(
        ge=LEAST_SIZE,
        le=100_000,
        title="Items to sample",
        description="The contract’s page forecasts the width before anybody labels.",
    ),
]


class QuestionOptions(OneTierOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: Annotated[str, Names.LABEL] = Field(
        "", description="The label whose share you want. Choose none for the mean of a number or a scale."
    )
    items: SampleSize = None
