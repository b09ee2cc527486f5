"""`stream`: the project's stream, which a load starts or changes, and never ends."""

from typing import Annotated, Any

from pydantic import Field

from certification.streams import actions
from certification.streams.models import Stream
from potato_site.project_file.block import Block, Keys, Load, ProjectFile, SchemeName
from projects.errors import Conflict
from projects.models import Project

AT = "stream"
CHANGEABLE = {"labeller", "daily_budget", "columns"}
FIXED = ("scheme", "error", "confidence")


class StreamKeys(Keys):
    scheme: SchemeName = Field(alias="schema")
    labeller: str = Field(alias="source", max_length=100)
    daily_budget: int = Field(50, ge=1, le=actions.MOST_BUDGET)
    daily_items: int | None = Field(None, ge=1, le=actions.MOST_ITEMS)
    error: float = Field(0.1, ge=0.001, le=0.99)
    confidence: float = Field(0.9, ge=0.5, le=0.999)
    columns: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        [], max_length=actions.MOST_COLUMNS
    )


class StreamBlock(Block):
    strict = True

    stream: StreamKeys | None = None

    def check(self, file: ProjectFile) -> None:
        if self.stream is None:
            return
        file.columns.update(self.stream.columns)
        if (question := file.questions.get(self.stream.scheme)) and not question.one_label:
            file.error(f"{AT}.schema", "A stream needs a scheme with a single choice.")

    def apply(self, load: Load) -> None:
        keys, running = self.stream, _running(load.project)
        if load.removed(AT, ["given"] * bool(keys)):
            load.changed(f"{AT}.terms", None)
            if running:  # its evidence would be lost for good
                load.tell(
                    "The file has no stream now, but the project's goes on. End it under See results › Monitor."
                )
        if keys is None:
            return
        changes = load.changes(AT, keys.model_dump(include=CHANGEABLE))
        terms = [getattr(keys, name) for name in FIXED]
        new_terms = load.changed(f"{AT}.terms", terms)
        if running is None:
            if new_terms:  # else a manager has ended it
                actions.start(load.actor, **keys.model_dump())
        elif new_terms and terms != [running.scheme.name, running.error, running.confidence]:
            raise Conflict(
                f"{AT}: the scheme, error and confidence of a running stream are fixed. End it under "
                "See results › Monitor, and load the file again."
            )
        elif changes:
            actions.change(load.actor, **changes)

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        if (stream := _running(project)) is None:
            return {}
        keys = {
            "schema": stream.scheme.name,
            "source": stream.labeller.name,
            "daily_budget": stream.daily_budget,
            "daily_items": min(
                max(round(stream.daily_budget / stream.planned_chance), 1), actions.MOST_ITEMS
            ),
            "error": stream.error,
            "confidence": stream.confidence,
            "columns": stream.columns,
        }
        return {AT: keys}


def _running(project: Project) -> Stream | None:
    return project.streams.filter(stop=None).select_related("scheme", "labeller").first()
