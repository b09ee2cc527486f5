"""The pages that begin a project with its aim, change the aim, and take a step."""

from typing import Any, cast

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from projects import lifecycle
from projects.access import Actor
from projects.aims.guide import Guide, all_aims, choose
from projects.edits import editing
from projects.errors import Conflict
from projects.middleware import carried_out
from projects.models import User
from projects.option_fields import shown_on
from projects.pages import project_page


class AimForm(forms.Form):
    aim = forms.ChoiceField(
        choices=lambda: [(name, aim.title) for name, aim in all_aims().items()],
        error_messages={"required": "Choose what you want to do."},
    )


class NewProjectForm(AimForm):
    name = forms.CharField(
        label="Name of the project", max_length=200, widget=forms.TextInput({"dir": "auto"})
    )


@never_cache
@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    user, form = cast(User, request.user), NewProjectForm(request.POST or None)
    if not user.is_staff:
        raise PermissionDenied("Only a manager or the site's operator may create a project.")
    if not form.is_valid():
        return render(request, "projects/aims/new.html", {"form": form, "aims": all_aims()})
    with transaction.atomic():
        actor = lifecycle.create(user, name=form.cleaned_data["name"])
        choose(actor, form.cleaned_data["aim"])
    return redirect("overview", actor.project.slug)


@project_page()
def change_aim(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = AimForm(request.POST or None, initial={"aim": Guide(actor).name})
    if not form.is_valid():
        return render(request, "projects/aims/change.html", {"form": form, "aims": all_aims()})
    choose(actor, form.cleaned_data["aim"])
    return redirect("overview", actor.project.slug)


@project_page()
def step(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    guide = Guide(actor)
    if name not in {each.name for aim in all_aims().values() for each in aim.steps if each.forms}:
        raise Http404("There is no such step.")
    overview = guide.url("overview")
    with editing(request, actor.project):
        steps = list(guide.aim.steps)
        own = next((each for each in steps if each.name == name), None)
        if not own or not own.forms or guide.first_undone(steps[: steps.index(own)]):
            return _not_now(request, overview)
        again = (
            "after" in request.GET and (made := own.last_made(guide)) and request.GET["after"] == str(made.pk)
        )
        if not ((own.repeatable or again or own.todo(guide)) and (offered := own.forms(guide))):
            return _not_now(request, overview)
        way = request.GET.get("way", "") if request.GET.get("way") in offered else next(iter(offered))
        form = offered[way](guide, request.POST if request.method == "POST" else None)
        context: dict[str, Any] = {"guide": guide, "step": own, "form": form, "way": way}
        if form.is_valid() and form.agreed:
            with shown_on(form), transaction.atomic():
                if actor.project.archived:
                    raise Conflict("This project is archived. Reopen it under Settings first.")
                if not (link := form.save()):
                    return redirect(Guide(actor).next_page)
                carried_out(request, overview)
                secret = request.build_absolute_uri(link)
                return render(request, "projects/aims/link.html", {"secret": secret})
    context["ways"] = [(key, each.title) for key, each in offered.items()]
    return render(request, "projects/aims/step.html", context | {"place": steps.index(own)})


def _not_now(request: HttpRequest, overview: str) -> HttpResponse:
    if request.method == "POST" and "recount" not in request.POST:
        messages.info(request, "Nothing was saved, since the project has moved on to another step.")
    return redirect(overview)


@project_page()
def after_labelling(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The Label page's line for a manager, once the next step is elsewhere. It holds no figure and no answer."""
    guide = Guide(actor)
    to_label = guide.next and any(each.url == guide.url("annotate") for each in guide.next[1].buttons[:1])
    return render(request, "projects/aims/after_labelling.html", {"guide": guide, "moved_on": not to_label})
