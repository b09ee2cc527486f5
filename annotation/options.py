"""A project's settings for handing out work and for showing machine answers."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from projects.digests import toss
from projects.models import Item, Member, Project
from projects.sections import Section


class Assignment(Section):
    section = "assignment"

    # With "engine", people get only what contracts ask for.
    order: Literal["fixed", "random", "least_annotated", "engine"] = "fixed"
    labels_per_item: int | None = Field(default=None, ge=1, le=1000)  # None: everyone labels everything
    overlap_share: float = Field(default=1, ge=0, le=1)  # the other items get one label
    items_per_person: NonNegativeInt | None = None
    items_by_name: dict[str, NonNegativeInt] = {}
    items_by_role: dict[str, NonNegativeInt] = {}
    hold_minutes: float = Field(default=60, gt=0, le=60 * 24 * 365)

    @property
    def everyone_labels_everything(self) -> bool:
        return self.labels_per_item is None and self.overlap_share == 1

    def quota(self, member: Member) -> int | None:
        return self.items_by_name.get(member.name, self.items_by_role.get(member.role, self.items_per_person))


class SuggestionDisplay(BaseModel):
    """What a project file may say of it."""

    display: Literal["before_label", "after_label", "blind_sample"] = "blind_sample"
    blind_rate: float = Field(default=0.2, gt=0, le=1)
    minimum_blind_sample: PositiveInt = 20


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

    enabled: bool = False
    field: str = Field(default="predictions", min_length=1)
    allow_modification: bool = True
    show_confidence: bool = False
    highlight_low_confidence: float = Field(default=0.7, ge=0, le=1)

    @property
    def columns(self) -> list[str]:
        return [self.field] if self.enabled else []
