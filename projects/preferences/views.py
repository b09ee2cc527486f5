"""The Settings tab, which leads into the admin."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from projects.access import Actor
from projects.models import Role
from projects.pages import project_page
from projects.preferences import menu


@project_page(Role.ANNOTATOR)
def settings_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.can(Role.MANAGER):
        return redirect("own-keys", actor.project.slug)
    return render(
        request, "projects/preferences/settings.html", {"entries": menu.entries(request, actor.project)}
    )
