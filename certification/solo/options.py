from typing import Any

from pydantic import BaseModel, Field

from projects.models import Project
from projects.sections import Section

MAX_DESCRIPTION = 10_000
MAX_AHEAD = 2000
MAX_MODELS = 10
# The labels that are compared, which bounds the time of a page and the calls that a new rubric costs.
LATEST = 1000


class Model(BaseModel, frozen=True):
    connection: int
    asking: dict[str, Any] = {}  # temperature, max_tokens and think, where this model has its own


class Solo(Section):
    section = "solo"

    scheme: int | None = None  # None: solo mode is off
    description: str = Field("", max_length=MAX_DESCRIPTION)
    models: tuple[Model, ...] = ()  # to try in order when the judge's own fails
    writers: tuple[int, ...] = ()  # the connections that write rubrics; none means those that label
    target: float = Field(0.9, gt=0, lt=1)
    minimum_compared: int = Field(0, ge=0, le=LATEST)  # blind or not
    distance: float | None = Field(None, ge=0, le=1)  # up to which two answers agree
    ahead: int = Field(20, ge=0, le=MAX_AHEAD)


def is_on(project: Project) -> bool:
    return project.settings.get(Solo.section, {}).get("scheme") is not None and not project.archived
