"""The Settings tab, which leads into the admin, and the settings in the API."""

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from projects.access import Actor
from projects.api.base import ProjectView
from projects.models import Role
from projects.pages import TABS, Tab, project_page
from projects.preferences import menu, panels

TABS.append(Tab("Settings", "settings", 90, Role.ANNOTATOR))

SECTIONS = {"type": "object", "additionalProperties": {"type": "object", "additionalProperties": {}}}


@project_page(Role.ANNOTATOR)
def settings_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.can(Role.MANAGER):
        return redirect("own-keys", actor.project.slug)
    return render(
        request, "projects/preferences/settings.html", {"entries": menu.entries(request, actor.project)}
    )


@extend_schema(tags=["projects"], request={"application/json": SECTIONS}, responses={200: SECTIONS})
class Settings(ProjectView):
    def get(self, request: Request, slug: str) -> Response:
        """Each section of the settings, with its options."""
        return Response({name: panel.values(self.actor.project) for name, panel in panels.PANELS.items()})

    def patch(self, request: Request, slug: str) -> Response:
        """Change the options given, as in `{"assignment": {"labels_per_item": 2}}`: all of them or none."""
        sent = serializers.DictField(child=serializers.DictField()).run_validation(request.data)
        with transaction.atomic():
            for name, values in sent.items():
                panels.change(self.actor, name, values)
        return self.get(request, slug)


pages = [path("settings", settings_page, name="settings")]
api = [path("settings", Settings.as_view(), name="api-settings")]
