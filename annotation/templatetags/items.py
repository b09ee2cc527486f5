"""Items, answers and marked texts for templates: `{% load items %}`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from django.utils.translation import gettext

from annotation import display, pairs
from projects.models import Item, Project
from projects.options import Layout
from projects.schemes import Question, Value
from projects.templatetags.ui import tone

register = template.Library()
register.filter("markdown", display.markdown)

EXCERPT = 200
SPANS_IN_A_ROW = 4
MAX_DEPTH = 6  # deeper underlines could not be told apart

Spans = Sequence[dict[str, Any]]


@register.inclusion_tag("annotation/parts/item_fields.html")
def item_fields(project: Project, item: Item) -> dict[str, Any]:
    """The fields that annotators see, as they see them."""
    layout = Layout.of(project)
    shown = pairs.shown_pairs(layout, item.fields, pairs.pairwise_questions(project))
    fields = [
        (field.label, display.render_field(layout, field, item.fields.get(field.key, "")))
        for field in layout.displayed
        if not any(field.key in pair["keys"] for pair in shown)
    ]
    sides = [list(zip(pair["captions"], pair["sides"], strict=True)) for pair in shown]
    return {"fields": fields, "pairs": sides, "side_by_side": layout.side_by_side}


@register.filter
def excerpt(item: Item, layout: Layout) -> str:
    """The start of an item's main text, for a row in a list."""
    text = display.one_line(item.fields.get(layout.displayed[0].key))
    return Truncator(text[: EXCERPT + 1]).chars(EXCERPT) or item.external_id


@register.simple_tag
def answer(question: Question, value: Value, text: str | None = None) -> SafeString:
    """A public value in short: a chip for each label, or else its words. Given the `text`, spans are marked in it."""
    if question.marks_text and text is not None:
        marked = marked_text(text, value, question)
        return (
            format_html('{}<p class="muted small">{}</p>', marked, question.summary(value))
            if value and question.column != "spans"
            else marked
        )
    if value is None:
        return format_html('<span class="muted">{}</span>', gettext("No answer"))
    if question.labels and value and not (question.marks_text or question.compound):
        names = question.labels_in(value)
        chips = ((_colour(question, name, "chip"), displayed(name, question)) for name in names)
        return format_html_join(question.label_separator, '<span {} dir="auto">{}</span>', chips)
    return format_html('<span class="literal" dir="auto">{}</span>', question.words(value, text or ""))


@register.simple_tag
def answer_to(item: Item, layout: Layout, question: Question, value: Value) -> SafeString:
    """As `answer`, but the first spans show their words, since two people's counts may be the same."""
    if not (question.marks_text and value):
        return answer(question, value)
    text, more = question.text_of(layout.visible(item.fields)), len(value) - SPANS_IN_A_ROW
    chips = (
        (
            _colour(question, span["label"], "chip"),
            Truncator(text[span["start"] : span["end"]]).chars(30),
            span["label"],
        )
        for span in value[:SPANS_IN_A_ROW]
    )
    shown = format_html_join(" ", "<span {}><bdi>{}</bdi> · <bdi>{}</bdi></span>", chips)
    return format_html('{} <span class="muted small">and {} more</span>', shown, more) if more > 0 else shown


@register.simple_tag
def marked_text(text: str, spans: Spans | None, question: Question | None = None) -> SafeString:
    """The text with its spans marked. Marks and their tags add no characters to it."""
    marked = mark_safe("".join(_pieces(text, spans or [], question)))
    return format_html('<div class="marked literal" dir="{}">{}</div>', display.direction(text), marked)


@register.inclusion_tag("annotation/parts/stacked_spans.html")
def stacked_spans(
    text: str, rows: Iterable[tuple[str, Spans]], question: Question | None = None
) -> dict[str, Any]:
    """The text once for each (name, spans)."""
    return {"rows": [(name, marked_text(text, spans, question)) for name, spans in rows]}


@register.filter
def displayed(name: str, question: Question) -> str:
    """A label as annotators read it, where the scheme gives it a displayed name."""
    label = question.label_set.by_name.get(name)
    return (label and label.display) or name


def _colour(question: Question | None, name: str, kind: str) -> SafeString:
    """The attributes that give an element its label's colour."""
    label = question.label_set.find(name) if question else None
    classes = format_html('class="{} {}"', kind, tone(label.id - 1 if label else sum(name.encode())))
    return format_html('{} data-color="{}"', classes, label.color) if label and label.color else classes


def _pieces(text: str, spans: Spans, question: Question | None) -> Iterator[str]:
    """Marks nest as their spans do. Where two spans cross, the later one is drawn in two parts."""
    ordered = sorted(spans, key=lambda span: (span["start"], -span["end"]))
    edges = sorted({0, len(text), *(span[edge] for span in spans for edge in ("start", "end"))})
    opened: list[dict[str, Any]] = []
    for start, end in pairwise(edges):
        covering = [span for span in ordered if span["start"] <= start < span["end"]]
        kept = len(list(takewhile(lambda pair: pair[0] is pair[1], zip(opened, covering, strict=False))))
        yield "</mark>" * (len(opened) - kept)
        opened = covering[:MAX_DEPTH]
        for span in opened[kept:]:
            yield format_html('<mark {} title="{}">', _colour(question, span["label"], "span"), span["label"])
        yield escape(text[start:end]).replace("\r", "&#13;")  # HTML parsers drop a bare carriage return
        for span in reversed(covering):
            if span["end"] == end:
                tag = _colour(question, span["label"], "span-tag")
                yield format_html('<span {} data-label="{}"></span>', tag, span["label"])
    yield "</mark>" * len(opened)
