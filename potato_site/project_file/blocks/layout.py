"""The keys for an item's layout: which columns it has, and how they are shown."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator

from annotation.codebook.schemes import require_items_kept
from potato_site.project_file.block import (
    Block,
    Keys,
    Load,
    ProjectFile,
    keys_under,
    shorthand,
)
from projects.models import Project
from projects.options import DisplayField, Layout

FIELD_TYPES = get_args(DisplayField.model_fields["type"].annotation)
Column = Annotated[str, Field(min_length=1)]


class ItemProperties(Keys):
    id_key: Column
    text_key: Column
    image_key: Column | None = None


class ShownField(Keys):
    key: Column
    type: str = "text"
    label: str = ""
    span_target: bool = False


class Arrangement(Keys):
    direction: Literal["vertical", "horizontal"] = "vertical"


class InstanceDisplay(Keys):
    layout: Annotated[Arrangement, shorthand("direction")] = Arrangement()
    fields: list[Annotated[ShownField, shorthand("key")]] = Field([], max_length=50)


ListAsText: Any = keys_under("list_as_text", Layout)


def _lists_always_shown(value: Any) -> Any:
    return {} if str(value).lower() in ("true", "false") else value


class ItemLayout(keys_under("", Layout), Block):  # type: ignore[misc]
    """Which columns hold an item's id and text, and what people see of it."""

    unused = {
        "item_properties.category_key": "To hand out items by a column, set `route_column`.",
        "item_properties.kwargs": "Every column is kept. List those to show under instance_display.",
        "instance_display.layout.gap": "Spacing follows the site's design.",
    }

    item_properties: ItemProperties
    instance_display: InstanceDisplay = InstanceDisplay()
    list_as_text: Annotated[ListAsText, BeforeValidator(_lists_always_shown)] = ListAsText()
    highlight_linebreaks: bool = False  # they always show, but Potato's saved span offsets depend on it
    _also_shown: list[str] = PrivateAttr([])

    @field_validator("annotation_codebook_url", mode="before", check_fields=False)
    @classmethod
    def _only_a_link(cls, given: Any, info: ValidationInfo) -> Any:
        """Potato also takes the path of a file that it serves."""
        if not (info.context and isinstance(given, str) and given and ":" not in given):
            return given
        why = "The project's files are not served, so no link is shown. Give an address that begins with https://."
        info.context.warn("annotation_codebook_url", why)
        return ""

    def show_too(self, keys: Iterable[str]) -> None:
        """Display these columns as well, since a scheme asks about them."""
        self._also_shown.extend(key for key in dict.fromkeys(keys) if key not in self.layout.displayed_keys)

    @property
    def layout(self) -> Layout:
        properties = self.item_properties
        fields = [
            DisplayField(
                key=each.key, label=each.label, type=each.type if each.type in FIELD_TYPES else "text"
            )
            for each in self.instance_display.fields
        ]
        if properties.image_key and not fields:
            text = [DisplayField(key=properties.text_key)] * (properties.text_key != properties.image_key)
            fields = [*text, DisplayField(key=properties.image_key, type="image")]
        if self._also_shown:
            fields = fields or [DisplayField(key=properties.text_key)]
            fields += [DisplayField(key=key) for key in self._also_shown]
        return Layout(
            id_key=properties.id_key,
            text_key=properties.text_key,
            fields=tuple(fields),
            side_by_side=self.instance_display.layout.direction == "horizontal",
            **self.settings_for(Layout),
        )

    @property
    def span_field(self) -> str:
        """The field for a span scheme that names none, or "" where that is the first one anyway."""
        fields = self.instance_display.fields
        targets = [field.key for field in fields if field.span_target]
        chosen = targets or [field.key for field in fields if field.key == self.item_properties.text_key]
        return chosen[0] if chosen and chosen[0] != fields[0].key else ""

    @property
    def steps_field(self) -> str:
        """As `span_field`, for a scheme about steps: the first trace or dialogue."""
        fields = self.instance_display.fields
        found = next((field.key for field in fields if field.type.endswith(("trace", "dialogue"))), "")
        return found if found and found != fields[0].key else ""

    def check(self, file: ProjectFile) -> None:
        keys = [field.key for field in self.instance_display.fields]
        for place, field in enumerate(self.instance_display.fields):
            at = ("instance_display", "fields", place)
            if field.type not in FIELD_TYPES:
                known = ", ".join(FIELD_TYPES)
                file.warn((*at, "type"), f"A {field.type} field is shown as text. The types are {known}.")
            if field.key in keys[:place]:
                file.error((*at, "key"), f"The field {field.key!r} is listed twice.")
        if keys and self.item_properties.image_key not in (None, *keys):
            file.warn("item_properties.image_key", "Only the fields under instance_display are shown.")

    def apply(self, load: Load) -> None:
        project, before = load.project, Layout.of(load.project)
        if load.save(self.layout):
            require_items_kept(project, before, Layout.of(project))

    @classmethod
    def dump(cls, project: Project) -> dict[str, Any]:
        layout = Layout.of(project)
        fields = [
            ShownField(**field.model_dump(), span_target=place == 0 and field.key != layout.text_key)
            for place, field in enumerate(layout.fields)
        ]
        block = cls(
            item_properties=ItemProperties(id_key=layout.id_key, text_key=layout.text_key),
            instance_display=InstanceDisplay(
                layout=Arrangement(direction="horizontal" if layout.side_by_side else "vertical"),
                fields=fields,
            ),
            list_as_text=ListAsText.keys_for(layout),
            **cls.keys_for(layout),
        )
        return block.model_dump(exclude_defaults=True)
