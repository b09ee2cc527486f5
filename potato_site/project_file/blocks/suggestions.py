"""The keys for pre-annotations and suggestions."""

from typing import Any

from annotation.options import PreAnnotation, SuggestionDisplay, Suggestions
from annotation.ready_made import replace_from_file, rows_by_item
from annotation.suggestions import require_undisplayed
from potato_site.project_file.block import (
    Block,
    InputFile,
    Keys,
    Load,
    ProjectFile,
)
from potato_site.project_file.blocks.layout import ItemLayout
from projects.errors import Invalid
from projects.models import Project
from projects.words import count

PREDICTIONS_KEY = "pre_annotation.predictions_file"


class SuggestionKeys(Keys, SuggestionDisplay):
    pass


class PreAnnotationKeys(Keys, PreAnnotation):
    predictions_file: InputFile | None = None


class SuggestionsBlock(Block):
    """Pre-annotations, and when people see any machine's answers."""

    suggestions: SuggestionKeys = SuggestionKeys()
    pre_annotation: PreAnnotationKeys = PreAnnotationKeys()

    def check(self, file: ProjectFile) -> None:
        given = self.pre_annotation
        if given.enabled:
            if not given.predictions_file:
                file.columns.add(given.field)
            try:
                if shown := file.block(ItemLayout):
                    require_undisplayed(shown.layout, [given.field])
            except Invalid as error:
                file.error("pre_annotation.field", str(error))
        elif given.model_fields_set and "enabled" not in given.model_fields_set:
            file.warn("pre_annotation", "This block has no effect without `enabled: true`.")

    def check_data(self, file: ProjectFile) -> None:
        if path := self.pre_annotation.predictions_file:
            try:
                names = {name for row in rows_by_item(path, self.pre_annotation.field) for name in row.cell}
            except Invalid as error:
                file.error(PREDICTIONS_KEY, str(error))
                return
            file.warn_of_unknown_schemes(PREDICTIONS_KEY, names)

    def apply(self, load: Load) -> None:
        load.save(PreAnnotation(**self.pre_annotation.model_dump(exclude={"predictions_file"})))
        load.save(Suggestions(**self.suggestions.model_dump()))

    def finish(self, load: Load) -> None:
        given = self.pre_annotation
        if not given.predictions_file:
            if load.removed(PREDICTIONS_KEY, []):
                replace_from_file(load.project, [])
                load.changed(PREDICTIONS_KEY, None)
        elif load.changed(PREDICTIONS_KEY, [given.predictions_file, given.field, load.project.item_count]):
            load.removed(PREDICTIONS_KEY, [PREDICTIONS_KEY])
            rows = rows_by_item(given.predictions_file, given.field)
            if unknown_ids := replace_from_file(load.project, rows):
                load.tell(f"{PREDICTIONS_KEY}: {count(unknown_ids, 'id belongs', 'ids belong')} to no item.")

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        keys, given = {}, PreAnnotation.of(project)
        if given != PreAnnotation():
            keys["pre_annotation"] = {"enabled": given.enabled} | given.model_dump(exclude_defaults=True)
        if given.enabled or Suggestions.of(project) != Suggestions():
            keys["suggestions"] = Suggestions.of(project).model_dump(include=set(SuggestionKeys.model_fields))
        return keys
