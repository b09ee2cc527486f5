"""Typed parts of a project's settings. Each feature declares its own."""

from typing import TYPE_CHECKING, ClassVar, Self

from django.db import transaction
from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from projects.models import Project


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    section: ClassVar[str]

    @classmethod
    def of(cls, project: "Project") -> Self:
        return cls.model_validate(project.settings.get(cls.section, {}))

    def save(self, project: "Project") -> bool:
        """Store these settings, and say whether they differ from the ones before."""
        with transaction.atomic():
            project.lock()  # all sections share one column
            changed = self != self.of(project)
            project.settings[self.section] = self.model_dump(mode="json", exclude_defaults=True)
            if changed:
                project.save(update_fields=["settings"])
        return changed
