"""For the admin's frame: `{% load managing %}`."""

from typing import Any

from django import template

from projects.access import projects_of
from projects.models import Role
from projects.preferences import menu

register = template.Library()


@register.simple_tag(takes_context=True)
def admin_menu(context: template.Context) -> list[tuple[menu.Entry, bool]]:
    """Each entry, and whether the page lies under it."""
    request, project = context["request"], context.get("project")
    entries = menu.entries(request, project) if project else menu.entries_across_projects(request)
    return [(entry, request.path.startswith(entry.url.partition("?")[0])) for entry in entries]


@register.simple_tag(takes_context=True)
def managed_projects(context: template.Context) -> Any:
    return projects_of(context["request"].user, Role.MANAGER).order_by("archived", "name")[:100]
