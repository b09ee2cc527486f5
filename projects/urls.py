from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from projects.access import Actor
from projects.models import Role
from projects.pages import project_page, tabs_for


@project_page(Role.ANNOTATOR)
def first_tab(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect(tabs_for(actor, "")[0]["url"])


pages = [path("", first_tab, name="project")]
