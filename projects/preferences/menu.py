"""All that can be set for one project: its own form, the panels, and each admin list that filters by project."""

from dataclasses import dataclass

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from projects.admin_base import ManagedAdmin
from projects.models import Project
from projects.preferences.panels import PANELS

# Each heading of the menu, by the least `order` under it.
GROUPS = {0: "The task", 40: "While people label", 46: "Certifying", 50: "People", 70: "Links and records"}


@dataclass(frozen=True, order=True)
class Entry:
    order: int
    title: str
    about: str
    url: str

    @property
    def group(self) -> str:
        return GROUPS[max(start for start in GROUPS if start <= self.order)]


def entries(request: HttpRequest, project: Project) -> list[Entry]:
    general = reverse("admin:projects_project_change", args=[project.pk])
    found = [Entry(0, "General", "The name and instructions. Archive or delete the project.", general)]
    found += [
        Entry(
            panel.order,
            panel.title,
            panel.about,
            reverse("admin:projects_project_panel", args=[project.pk, name]),
        )
        for name, panel in PANELS.items()
    ]
    found += [
        Entry(each.menu_order, each.title, each.about, each.list_url(project))
        for each in _admins(request)
        if each.lookup_allowed(each.project_lookup, "")
    ]
    return sorted(found)


def entries_across_projects(request: HttpRequest) -> list[Entry]:
    return sorted(
        Entry(each.menu_order, each.title, each.about, each.list_url()) for each in _admins(request)
    )


def _admins(request: HttpRequest) -> list[ManagedAdmin]:
    registered = admin.site._registry.values()
    return [
        each for each in registered if isinstance(each, ManagedAdmin) and each.has_view_permission(request)
    ]
