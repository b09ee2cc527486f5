"""A trace's steps as safe HTML. Each step is an `li` whose `data-step` is its number."""

import json
from collections.abc import Callable, Sequence

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext, ngettext

from projects.traces import Step
from projects.traces.steps import parsed

LONG_RESULT, LONG_MESSAGE = 240, 2400  # in characters
PREVIEW = 160
WIDTH = 88  # an object or array that fits in this many characters stays on one line
MAX_INDENTS = 12
INSTRUCTING = ("system", "developer")
NOTHING = mark_safe("")

ShowText = Callable[[str], SafeString]


def trace(steps: Sequence[Step], literal: ShowText) -> SafeString:
    """`literal` shows a message's text."""
    calls, failures = sum(step.kind == "call" for step in steps), sum(step.failed for step in steps)
    facts = [_counted(ngettext("%(count)s step", "%(count)s steps", len(steps)), len(steps))]
    facts += [_counted(ngettext("%(count)s tool call", "%(count)s tool calls", calls), calls)] * bool(calls)
    shown = format_html_join("", "{}", ((_step(step, literal),) for step in steps))
    errors = _counted(ngettext("%(count)s error", "%(count)s errors", failures), failures)
    buttons = [
        ("error", gettext("Go to the error") if failures == 1 else gettext("Go to the next error"))
    ] * bool(failures)
    buttons += [("folds", gettext("Open or fold all"))] * ("<details>" in shown)
    return format_html(
        '<div class="trace"><p class="trace-bar"><span>{}{}</span>{}</p><ol class="steps-list">{}</ol></div>',
        " · ".join(facts),
        format_html(' · <span class="step-error">{}</span>', errors) if failures else "",
        format_html_join(
            "", '<button type="button" class="small quiet" data-trace="{}">{}</button>', buttons
        ),
        shown,
    )


def _counted(words: str, amount: int) -> str:
    return words % {"count": intcomma(amount)}


def _step(step: Step, literal: ShowText) -> SafeString:
    role = (
        "user" if step.speaker in ("user", "human") else "system" if step.speaker in INSTRUCTING else "agent"
    )
    if step.kind == "call":
        head, body = (
            format_html(" {} <code>{}</code>", gettext("calls"), step.name or gettext("a tool")),
            _call(step),
        )
    else:
        note = " · ".join(filter(None, [step.name, gettext("reasoning") * (step.kind == "reasoning")]))
        head = format_html(" <bdi>{}</bdi>", note) if note else NOTHING
        limit = LONG_RESULT if role == "system" or step.kind == "reasoning" else LONG_MESSAGE
        body = _folded(step.text, _formatted(step.text) or literal(step.text), limit)
    return format_html(
        '<li data-step="{}" class="step-{} by-{}{}" tabindex="-1">'
        '<p class="step-head"><bdi class="speaker">{}</bdi>{}{}{}</p>{}</li>',
        step.number,
        step.kind,
        role,
        " failed" * step.failed,
        step.speaker,
        head,
        format_html(' <span class="step-error">{}</span>', gettext("Error")) if step.failed else "",
        ""
        if step.seconds is None
        else format_html(' <span class="step-time">{}</span>', _time(step.seconds)),
        body,
    )


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0 <= seconds < 1 else f"{seconds:,.1f} s"


def _call(step: Step) -> SafeString:
    arguments = _folded(step.text, _code(step.text), LONG_MESSAGE) if step.text not in ("", "{}") else ""
    if step.result:
        result = _folded(step.result, _code(step.result), LONG_MESSAGE if step.failed else LONG_RESULT)
    else:
        words = gettext("No result is recorded.") if step.result is None else gettext("The result is empty.")
        result = format_html('<p class="muted">{}</p>', words)
    return format_html('{}<div class="step-result">{}</div>', arguments, result)


def _folded(text: str, shown: SafeString, limit: int) -> SafeString:
    if len(text) <= limit:
        return shown
    return format_html(
        '<details><summary><span class="step-preview" dir="auto">{}</span>'
        '<span class="step-size">{}</span></summary>{}</details>',
        " ".join(text[:PREVIEW].split()),
        _counted(ngettext("%(count)s character", "%(count)s characters", len(text)), len(text)),
        shown,
    )


def _code(text: str) -> SafeString:
    return _formatted(text) or format_html("<pre>{}</pre>", text)


def _formatted(text: str) -> SafeString | None:
    value = parsed(text)
    return None if value is text else format_html("<pre>{}</pre>", _indented(value))


def _indented(value: object, depth: int = 0) -> str:
    line = json.dumps(value, ensure_ascii=False)
    if (
        len(line) + 2 * depth <= WIDTH
        or depth == MAX_INDENTS
        or not (value and isinstance(value, dict | list))
    ):
        return line
    keys = (
        [f"{json.dumps(key, ensure_ascii=False)}: " for key in value]
        if isinstance(value, dict)
        else [""] * len(value)
    )
    parts = value.values() if isinstance(value, dict) else value
    inside = ",\n".join(
        f"{'  ' * (depth + 1)}{key}{_indented(part, depth + 1)}"
        for key, part in zip(keys, parts, strict=True)
    )
    return f"{line[0]}\n{inside}\n{'  ' * depth}{line[-1]}"
