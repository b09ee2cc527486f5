"""The pages of subsets: their list with the routing, and each one with what can be done to it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation import routing
from annotation.browsing import listings, selectors
from annotation.browsing.models import Subset
from annotation.browsing.search import describe, on_columns, revealed_by
from annotation.browsing.views import PAGE, SearchForm
from annotation.options import Assignment
from annotation.subsets import actions
from projects.access import Actor
from projects.edits import editing, guard
from projects.pages import checked, project_page


class NameForm(forms.Form):
    name = forms.CharField(max_length=100)


class StartForm(forms.Form):
    start = forms.IntegerField(required=False, min_value=0, max_value=2**31)


class SubsetForm(NameForm):
    first = forms.BooleanField(
        label="Label it first",
        required=False,
        help_text="Before other ordinary work, and in its own order if it is sorted.",
    )
    paused = forms.BooleanField(
        label="Pause it", required=False, help_text="Nobody is handed its items, except in a round."
    )
    people = forms.TypedMultipleChoiceField(
        label="Send it only to",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With nobody ticked, it goes to anyone.",
    )

    def __init__(self, data: Any, subset: Subset) -> None:
        chosen = list(subset.people.all())
        stored = {"name": subset.name, "first": subset.first, "paused": subset.paused}
        super().__init__(data, initial=stored | {"people": [each.pk for each in chosen]}, label_suffix="")
        self.members = {each.pk: each for each in (*actions.labellers(subset.project), *chosen)}
        self.fields["people"].choices = [(pk, each.name) for pk, each in self.members.items()]  # type: ignore[attr-defined]


def _described(actor: Actor, subset: Subset) -> dict[str, Any]:
    return {
        "subset": subset,
        "words": describe(subset.project, subset.search),
        "size": listings.size_for(actor, subset.listing),
        "follows": on_columns(subset.search),
        "added": subset.listing and subset.project.item_count - subset.listing.upto,
    }


@project_page()
def subset_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    project = actor.project
    if request.method == "POST":
        search = SearchForm(request.GET, actor)
        checked(search)
        subset = actions.save(actor, checked(NameForm(request.POST))["name"], search.search())
        return redirect("subset", project.slug, subset.pk)
    context = {
        "rows": [
            _described(actor, each)
            for each in project.subsets.select_related("listing").prefetch_related("people")
        ],
        "options": Assignment.of(project),
        "values": routing.waiting_values(project),
        "stranded": routing.stranded(project),
    }
    return render(request, "annotation/subsets/list.html", context)


@project_page()
def subset_page(request: HttpRequest, actor: Actor, subset_id: int) -> HttpResponse:
    project = actor.project
    with editing(request, project):
        subset = get_object_or_404(project.subsets, pk=subset_id)
        form = guard(SubsetForm(request.POST or None, subset))
        if form.is_valid():
            people = [form.members[pk] for pk in form.cleaned_data.pop("people")]
            actions.change(actor, subset, people=people, **form.cleaned_data)
            messages.success(request, "Saved. An item that is on somebody’s screen stays there.")
            return redirect("subset", project.slug, subset.pk)
    context = _described(actor, subset) | {
        "form": form,
        "job": actions.last_job(subset),
        "revealing": revealed_by(project, subset.search),
        "engine_only": Assignment.of(project).order == "engine",
    }
    return render(request, "annotation/subsets/subset.html", context)


@project_page()
def subset_items(request: HttpRequest, actor: Actor, subset_id: int) -> HttpResponse:
    """The items have a page of their own, since seeing them may end blindness and acting on the subset need not."""
    subset = get_object_or_404(actor.project.subsets, pk=subset_id)
    start = checked(StartForm(request.GET))["start"] or 0
    found = listings.page_of(actor, subset.listing, start, PAGE)
    table = selectors.table_of(actor, subset.search, found.items, answers=False)
    context = _described(actor, subset) | table | {"start": start, "next_start": found.next_start}
    return render(request, "annotation/subsets/items.html", context)


@project_page()
@require_POST
def refresh(request: HttpRequest, actor: Actor, subset_id: int) -> HttpResponse:
    actions.refresh(actor, get_object_or_404(actor.project.subsets, pk=subset_id))
    return redirect("subset", actor.project.slug, subset_id)


@project_page()
@require_POST
def delete(request: HttpRequest, actor: Actor, subset_id: int) -> HttpResponse:
    actions.remove(actor, get_object_or_404(actor.project.subsets, pk=subset_id))
    messages.success(request, "The subset is deleted. Its items stay.")
    return redirect("subsets", actor.project.slug)
