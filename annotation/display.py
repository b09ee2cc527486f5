"""An item's displayed fields as safe HTML. Text is literal unless its field is declared Markdown or HTML."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import nh3
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext

from annotation.trace_display import trace
from projects.models import Item
from projects.options import DisplayField, Layout
from projects.schemes.question import Question, field_text
from projects.traces import Step, is_conversation, is_trace, steps_of

IMAGE_SOURCES = ("https://", "data:image/")  # all that the content security policy lets a page load
DIRECTION_SAMPLE = 2000
TURNS_IN_A_LINE = 8


def shown_item(layout: Layout, item: Item) -> dict[str, Any]:
    """An item as the browser gets it: only its displayed fields."""
    fields = layout.visible(item.fields)
    html, texts = rich_fields(layout, fields), flat_texts(layout, fields)
    return {"id": item.external_id, "fields": fields, "html": html, "texts": texts}


def about_item(layout: Layout, item: Item, questions: Iterable[Question]) -> dict[str, Any]:
    """By scheme, what its widget needs to know of the item, such as the steps to ask about."""
    fields = layout.visible(item.fields)
    return {each.name: found for each in questions if (found := each.on_item(fields)) is not None}


def shown_layout(layout: Layout) -> dict[str, Any]:
    fields = [{"key": field.key, "label": field.label} for field in layout.displayed]
    return {"fields": fields, "side_by_side": layout.side_by_side}


def rich_fields(layout: Layout, fields: Mapping[str, Any]) -> dict[str, SafeString]:
    """HTML for each displayed field that is more than a plain string."""
    return {
        field.key: render_field(layout, field, fields[field.key])
        for field in layout.displayed
        if field.key in fields and (field.type != "text" or not isinstance(fields[field.key], str))
    }


def flat_texts(layout: Layout, fields: Mapping[str, Any]) -> dict[str, str]:
    """For each displayed field that is no string, the text that span offsets count into."""
    shown = layout.visible(dict(fields))
    return {key: field_text(value) for key, value in shown.items() if not isinstance(value, str)}


def render_field(layout: Layout, field: DisplayField, value: Any) -> SafeString:
    if field.type in ("trace", "dialogue") or (field.type == "text" and is_conversation(value)):
        return render_steps(field, steps_of(value))
    render = _RENDERERS[field.type]
    if not isinstance(value, list):
        return render(value)
    classes = (
        f"prefix-{layout.list_prefix}" + " across" * layout.list_horizontal + " shaded" * layout.list_shading
    )
    parts = format_html_join("", "<li>{}</li>", ((render(part),) for part in value))
    return format_html(
        '<ol class="item-list {}" dir="{}">{}</ol>', classes, direction(field_text(value)), parts
    )


def render_steps(field: DisplayField, steps: Sequence[Step]) -> SafeString:
    return trace(steps, _literal) if field.type == "trace" else _dialogue(steps)


def one_line(value: Any) -> str:
    """A field as one line of text. A dialogue loses its system prompt, which is much the same in every item."""
    start = value[:TURNS_IN_A_LINE] if isinstance(value, list) else value
    steps = steps_of(start) if is_conversation(start) or is_trace(start) else []
    spoken = [
        f"{step.speaker}: {step.text}"
        for step in steps
        if step.kind == "message" and step.speaker != "system"
    ]
    return " · ".join(spoken) or field_text(value)


def direction(text: str) -> str:
    """The direction of most letters. A browser's own guess goes by the first, which "@name" misleads."""
    kinds = Counter(map(unicodedata.bidirectional, text[:DIRECTION_SAMPLE]))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"


@cache
def _renderer(*, tags: bool) -> Callable[[str], str]:
    """Renders Markdown. Without `tags`, it shows them literally."""
    from markdown_it import MarkdownIt  # every command loads this module, and few render anything

    parser = MarkdownIt("js-default", {"breaks": True, "html": tags})
    return (parser.disable("code") if tags else parser).render


def markdown(text: Any) -> SafeString:
    return _sanitised(_renderer(tags=False)(field_text(text)))


def instructions(text: str) -> SafeString:
    """A project's instructions as safe HTML. They are Markdown with tags, since Potato's project files hold HTML."""
    return _sanitised(_renderer(tags=True)(text))


def _sanitised(html: Any) -> SafeString:
    clean = nh3.clean(
        field_text(html),
        set_tag_attribute_values={"a": {"target": "_blank"}},  # so that following a link keeps the item open
        url_relative="deny",
        url_schemes=nh3.ALLOWED_URL_SCHEMES | {"data"},
        attribute_filter=_data_in_images_only,
    )
    return format_html('<div class="prose" dir="auto">{}</div>', mark_safe(clean))


def _data_in_images_only(tag: str, attribute: str, value: str) -> str | None:
    if tag == "img" and attribute == "src":
        return value if value.strip().lower().startswith(IMAGE_SOURCES) else None
    # Browsers pass over spaces and control characters in an address.
    is_data = re.sub(r"[\x00-\x20]", "", value).lower().startswith("data:")
    return None if is_data and attribute in ("href", "cite") else value


def _literal(value: Any) -> SafeString:
    if isinstance(value, Mapping):
        return format_html("<pre>{}</pre>", json.dumps(value, ensure_ascii=False, indent=2))
    text = field_text(value)
    return format_html('<div class="literal" dir="{}">{}</div>', direction(text), text)


def _image(source: Any) -> SafeString:
    address = field_text(source).strip()
    if not address.lower().startswith(IMAGE_SOURCES):
        return format_html(
            '<p class="notice warn">{} <bdi>{}</bdi></p>',
            gettext("An image needs an https: or data: address, and this is neither:"),
            address,
        )
    return format_html(
        '<img src="{}" alt="{}" referrerpolicy="no-referrer">', address, gettext("The item’s image")
    )


def _dialogue(steps: Sequence[Step]) -> SafeString:
    """Turns in each speaker's colour, or a trace where there are more than messages. Each has its `data-step`."""
    if any(step.kind != "message" for step in steps):
        return trace(steps, _literal)
    names = [" · ".join(filter(None, [step.speaker, step.name])) for step in steps]
    tones = {name: place % 10 for place, name in enumerate(dict.fromkeys(names))}
    rows = (
        (step.number, tones[name], name, _literal(step.text)) for name, step in zip(names, steps, strict=True)
    )
    turn = '<li data-step="{}" class="tone-{}"><bdi class="speaker">{}</bdi>{}</li>'
    return format_html('<ol class="dialogue">{}</ol>', format_html_join("", turn, rows))


_RENDERERS: dict[str, Callable[[Any], SafeString]] = {
    "text": _literal,
    "markdown": markdown,
    "html": _sanitised,
    "image": _image,
}
