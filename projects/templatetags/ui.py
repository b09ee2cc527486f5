"""Figures and shared parts for templates: `{% load ui %}`."""

import difflib
import math
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django import template
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.core.paginator import Page
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext

from labelstats.estimate import Estimate
from projects import tabs, views
from projects.access import projects_of
from projects.accounts.actions import ROLE_NAMES
from projects.charts import TONES, Figure
from projects.models import Role, User

register = template.Library()

MISSING = "–"
HEAT_STEPS = 5
_FIGURE = re.compile(r"(\S+) (\[\S+, \S+\], n = \S+)")

# Results that a job stored come back as dicts.
AnyEstimate = Estimate | Mapping[str, Any]


@register.filter
def number(value: float | None, digits: int = 2) -> str:
    """1,234 for a count and 0.72 for anything else."""
    if not isinstance(value, int | float) or not math.isfinite(value):
        return MISSING
    return (intcomma(int(value)) if isinstance(value, int) else f"{value:z,.{digits}f}").replace("-", "−")


@register.filter
def percent(share: float | None, digits: int = 1) -> str:
    """72.5%, or 90% when the decimals are zeros."""
    if not isinstance(share, int | float) or not math.isfinite(share):
        return MISSING
    return number(share * 100.0, digits).removesuffix("." + "0" * digits) + "%"


@register.filter
def estimate(found: AnyEstimate | None, style: str = "number") -> str:
    """ "0.72 [0.61, 0.80], n = 150", or why there is no figure. The style may be "percent"."""
    if not found:
        return MISSING
    parts = _parts(found, style)
    if parts["value"] == MISSING:
        return parts["reason"] or MISSING
    interval = f" [{parts['lo']}, {parts['hi']}]" if parts["lo"] != MISSING else ""
    return f"{parts['value']}{interval}, n = {parts['n']}"


@register.filter
def figure(cell: str) -> str:
    """A table cell that `estimate` wrote, with its interval and n muted so that the values can be scanned."""
    found = _FIGURE.fullmatch(cell)
    return format_html('{} <span class="interval">{}</span>', *found.groups()) if found else cell


@register.filter
def with_commands(text: str) -> str:
    """A sentence that is also printed in a terminal, with its `commands` set as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def role_name(role: str) -> str:
    return gettext(ROLE_NAMES[role])


@register.filter
def heat(value: float | None, most: float = 1) -> str:
    """The class that shades a table cell by its share of `most`."""
    share = value / most if value and most else 0
    return f"heat-{math.ceil(min(max(share, 0), 1) * HEAT_STEPS)}"


@register.filter
def tone(position: int) -> str:
    """The class that colours the label at this place in its scheme."""
    return f"tone-{position % len(TONES)}"


@register.inclusion_tag("projects/parts/stat.html")
def stat(title: str, value: Any, note: str = "", style: str = "number") -> dict[str, Any]:
    """A tile for an estimate, a number or a word."""
    if isinstance(value, Estimate | Mapping):
        return {"title": title, "note": note, **_parts(value, style)}
    shown = value if value and isinstance(value, str) else _STYLES[style](value)
    return {"title": title, "note": note, "value": shown}


@register.inclusion_tag("projects/parts/chart.html")
def chart(figure: Figure, description: str, size: str = "") -> dict[str, Any]:
    """A plotly figure. `description` is read out in its place, and `size` may be "short" or "tall"."""
    return {"figure": figure, "description": description, "size": size}


@register.inclusion_tag("projects/parts/diff.html")
def diff(before: str, after: str) -> dict[str, Any]:
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for change, old_start, old_stop, start, stop in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            lines += [("del", line) for line in old[old_start:old_stop]]
        lines += [("span" if change == "equal" else "ins", line) for line in new[start:stop]]
    return {"lines": lines}


@register.inclusion_tag("projects/parts/pagination.html", takes_context=True)
def pagination(context: template.Context, page: Page) -> dict[str, Any]:
    return {"page": page, "query": context["request"].GET}


_STYLES = {"number": number, "percent": percent}


def _parts(found: AnyEstimate, style: str) -> dict[str, Any]:
    fields = found.as_dict() if isinstance(found, Estimate) else found
    return {
        **{key: _STYLES[style](fields.get(key)) for key in ("value", "lo", "hi")},
        "n": number(fields.get("n")),
        "level": percent(fields.get("level")),
        "reason": fields.get("reason"),
    }


@register.simple_tag(takes_context=True)
def tab_bar(context: template.Context) -> tabs.TabBar | None:
    """A page whose address is under no tab's page names one as `under`."""
    request = context["request"]
    if context.get("no_tabs") or not context.get("actor") or getattr(request.user, "crowd_worker", False):
        return None
    return tabs.tab_bar(context["actor"], request.path, context.get("under") or "")


@register.simple_tag
def sends_mail() -> bool:
    return bool(settings.SENDS_MAIL)


@register.simple_tag(takes_context=True)
def admin_menu(context: template.Context) -> list[tuple[views.MenuEntry, bool]]:
    """Each entry of the admin's menu, and whether the page lies under it."""
    request, project = context["request"], context.get("project")
    entries = views.menu_entries(request, project) if project else views.entries_across_projects(request)
    return [(entry, request.path.startswith(entry.url.partition("?")[0])) for entry in entries]


@register.simple_tag(takes_context=True)
def managed_projects(context: template.Context) -> Any:
    return projects_of(context["request"].user, Role.MANAGER).order_by("archived", "name")[:100]


@register.filter
def is_local_link(text: str) -> bool:
    return urlsplit(text).hostname in ("127.0.0.1", "localhost", "::1")


@register.simple_tag
def site_has_accounts() -> bool:
    return User.objects.exists()
