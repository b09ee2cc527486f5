"""This app's project settings: assignment, suggestions, gold questions, review and agreement."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from projects.digests import toss
from projects.models import Item, Member, Project
from projects.options import Section, setting


class Assignment(Section):
    section = "assignment"

    labels_per_item: int | None = setting(
        None,
        "Labels for each item",
        "From that many different people. Empty: everyone labels everything.",
        ge=1,
        le=1000,
    )
    overlap_share: float = setting(
        1,
        "Share of items that get them",
        "From 0 to 1. With 0.2, a random fifth does, and the rest get one label.",
        ge=0,
        le=1,
    )
    order: Literal["fixed", "random", "least_annotated", "engine"] = setting(
        "fixed",
        "Order",
        choices={
            "fixed": "As imported",
            "least_annotated": "Fewest labels first",
            "engine": "Only what contracts ask for",
            "random": "Random",
        },
    )
    items_per_person: NonNegativeInt | None = setting(None, "Most items a person", "Empty: no limit.")
    items_by_role: dict[str, NonNegativeInt] = setting(
        {}, "Limits by role", "One a line, such as “reviewer: 50”."
    )
    items_by_name: dict[str, NonNegativeInt] = setting(
        {}, "Limits by name", "One a line: a user name, a colon and a number. These come first."
    )
    hold_minutes: float = setting(
        60,
        "Minutes to hold an item",
        "After that, an unanswered item goes back to the queue.",
        gt=0,
        le=60 * 24 * 365,
        key=["hold_minutes", "labeling_engine.runtime.hold_minutes"],
    )
    route_column: str = setting(
        "",
        "Route by the column",
        "An item goes only to people whose attribute has its value, such as its language. One with no value goes "
        "to anyone.",
        max_length=500,
        key="route_column",
    )
    route_attribute: str = setting(
        "",
        "Match it to the attribute",
        "A member may have several values, with commas between. Empty: the attribute with the column’s name.",
        max_length=100,
        key="route_attribute",
    )

    @property
    def matched_attribute(self) -> str:
        return self.route_attribute or self.route_column

    @property
    def everyone_labels_everything(self) -> bool:
        return self.labels_per_item is None and self.overlap_share == 1

    def quota(self, member: Member) -> int | None:
        return self.items_by_name.get(member.name, self.items_by_role.get(member.role, self.items_per_person))


class SuggestionDisplay(BaseModel):
    """The suggestion settings that a project file may give."""

    display: Literal["before_label", "after_label", "blind_sample"] = setting(
        "blind_sample",
        "Show the model’s answer",
        choices={
            "before_label": "Always, before labelling",
            "after_label": "Only after labelling",
            "blind_sample": "Before labelling, except on a blind sample",
        },
    )
    blind_rate: float = setting(
        0.2, "Share labelled blind", "Above 0, up to 1. It applies to the blind sample.", gt=0, le=1
    )
    minimum_blind_sample: PositiveInt = setting(
        20, "Fewest blind labels", "Needed before the model’s agreement is trusted."
    )


class Suggestions(Section, SuggestionDisplay):
    section = "suggestions"

    salt: str = ""  # in place of the project's seed, for a study that began in Potato

    def hides(self, project: Project, item: Item) -> bool:
        """Whether the item is labelled without a suggestion. It depends on nothing that can change."""
        if self.display != "blind_sample":
            return self.display == "after_label"
        return toss(f"{self.salt or project.seed}:{item.external_id}", self.blind_rate)


class PreAnnotation(Section):
    section = "pre_annotation"

    enabled: bool = setting(False, "Prefill answers", "Items in the blind sample stay empty.")
    field: str = setting(
        "predictions", "Column", "It holds a label, or JSON with a value for each scheme.", min_length=1
    )
    allow_modification: bool = setting(True, "Annotators may change them")
    show_confidence: bool = setting(False, "Show the confidence")
    highlight_low_confidence: float = setting(0.7, "Warn below a confidence of", "From 0 to 1.", ge=0, le=1)

    @property
    def columns(self) -> list[str]:
        return [self.field] if self.enabled else []


class GoldQuestions(Section):
    section = "gold"

    share: float = setting(
        0.05, "Chance of one before each item", "From 0 to 1. Choose the questions under Items.", ge=0, le=1
    )
    qualifying_items: int = setting(
        0,
        "Questions in the qualifying round",
        "Annotators get no other work until they pass. 0: no round.",
        ge=0,
        le=1000,
    )
    pass_mark: float = setting(0.8, "Pass mark", "The share to get right, from 0 to 1.", ge=0, le=1)
    tolerance: float | None = setting(
        None,
        "Tolerance",
        "How far from the right answer still counts, from 0 to 1: 0.25 is one step on a five-point scale, "
        "or a span F1 of 0.75. Empty: exact, and numbers within 5%.",
        ge=0,
        le=1,
    )


class AgreementOptions(Section):
    section = "agreement"

    # The share of their union that two spans need in common to match by overlap. At 0, one character will do.
    span_overlap: float = Field(default=0, ge=0, le=1)
    split_by: str = setting(
        "",
        "Split by the column",
        "See results › Agreement then gives figures for each of its values.",
        max_length=500,
    )


class Review(Section):
    section = "review"

    hide_names: bool = False
