"""What a feature writes to give itself keys in the project file."""

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from potato_site.project_file.changes import Load
    from potato_site.project_file.file import ProjectFile
    from projects.models import Project


class Keys(BaseModel):
    """A mapping in the file. Its unknown keys are reported, never dropped in silence."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Block(Keys):
    """Its fields are top-level keys. A file with none of them still has the block, with its defaults."""

    # Blocks are checked and applied in this order: the project is 0, schemes 20, data files 30.
    order: ClassVar[int] = 50
    # Whether an unknown key inside the block is an error, and not a warning.
    strict: ClassVar[bool] = False
    # Why some of Potato's keys have no effect here, by dotted path without list indexes. Each warns once.
    unused: ClassVar[dict[str, str]] = {}

    def check(self, file: "ProjectFile") -> None:
        """Report what types cannot, by `file.error` and `file.warn`. Sees earlier blocks, no database."""

    def check_data(self, file: "ProjectFile") -> None:
        """Read the data files through. A load asks for this only when one of them has changed."""

    def apply(self, load: "Load") -> None:
        """Write the settings, or raise a `Refusal`.

        All blocks share one short transaction, which is also tried and rolled back before items are
        imported. So write only to the database, and do not count on items being there.
        """

    def finish(self, load: "Load") -> None:
        """Slow work that needs the items. Runs outside any transaction, and again if it was cut short."""

    @classmethod
    def dump(cls, project: "Project") -> dict[str, Any]:
        """The top-level keys that load back to these settings, as plain data, and never with a secret."""
        return {}
