"""The pages of error analysis, under the Judge tab: the notes, the failure categories, and one category."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from judging.alignment.forms import ChoosesModel
from judging.alignment.judges import MAX_REFERENCE
from judging.alignment.views import checked as checked_query
from judging.connections import language_models
from judging.error_analysis import categories, jobs, notes
from judging.error_analysis.api import NoteFilterSerializer
from judging.error_analysis.reports import Findings
from judging.models import Connection
from judging.models.alignment import DEFAULT_REFERENCE
from judging.models.error_analysis import Category
from judging.templatetags.judges import dollars
from projects import edits
from projects.access import Actor
from projects.errors import NeedsConfirmation
from projects.option_fields import shown_on
from projects.pages import checked, confirmed, paginate, project_page

ITEMS_A_PAGE = 20


class AnalysisForm(ChoosesModel):
    connection = forms.ModelChoiceField(Connection.objects.none(), label="Model", empty_label=None)
    max_usd = forms.FloatField(
        label="Most to spend, in dollars",
        min_value=0,
        required=False,
        help_text="Empty: the project’s budget.",
    )

    def show_costs(self, items: Sequence[notes.NotedItem]) -> None:
        def with_cost(connection: Connection) -> str:
            usd = jobs.estimate(connection, items)
            cost = "no price is known" if usd is None else f"about {dollars(usd)}" if usd else "free"
            return f"{connection}: {cost}".replace("about under", "under")

        self.fields["connection"].label_from_instance = with_cost  # type: ignore[attr-defined]


class CategoryForm(forms.Form):
    name = forms.CharField(max_length=categories.LONGEST_NAME, widget=forms.TextInput({"dir": "auto"}))
    description = forms.CharField(
        label="What counts",
        max_length=categories.LONGEST_DESCRIPTION,
        required=False,
        widget=forms.Textarea({"rows": 3, "dir": "auto"}),
    )


class CategoryQuestionForm(ChoosesModel):
    field_order = ("wording", "name", "connection")

    wording = forms.CharField(label="Question", max_length=2000, widget=forms.TextInput({"dir": "auto"}))
    name = forms.CharField(label="Its name in exports", max_length=100)
    connection = forms.ModelChoiceField(
        Connection.objects.none(), label="The judge’s model", empty_label=None
    )
    reference_size = forms.IntegerField(
        label="Items in the judge’s random sample",
        min_value=0,
        max_value=MAX_REFERENCE,
        initial=DEFAULT_REFERENCE,
        help_text="People label these first, which shows whether the judge can be trusted.",
    )


class CategoryChoiceForm(forms.Form):
    category = forms.ModelChoiceField(Category.objects.none(), label="Category", empty_label=None)

    def __init__(self, among: Any, sent: Any = None) -> None:
        super().__init__(sent, label_suffix="")
        self.fields["category"].queryset = among  # type: ignore[attr-defined]


def _show(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, f"judging/error_analysis/{name}.html", context | {"most_notes": notes.MOST_NOTES})


@project_page()
@require_safe
def note_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    given = request.GET.copy()
    if not given.get("category"):
        given.pop("category", None)
    query, findings = checked_query(NoteFilterSerializer, given), Findings(actor)
    page = paginate(request, findings.find(**query), ITEMS_A_PAGE)
    writers = {note.member_id for each in findings.items.values() for note in each.notes}
    context = {
        "query": query,
        "page": page,
        "rows": findings.rows(list(page)),
        "findings": findings,
        "kinds": notes.KINDS,
        "writers": actor.project.members.filter(pk__in=writers).order_by("name"),
    }
    return _show(request, "notes", context)


@project_page()
@require_POST
def file_item(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The address carries the filter, so that the reader comes back to the same place."""
    category = checked(CategoryChoiceForm(actor.project.categories.all(), request.POST))["category"]
    categories.file_item(actor, category, request.POST.get("id", ""), belongs="out" not in request.POST)
    return redirect(reverse("notes", args=[actor.project.slug], query=request.GET))


@project_page()
def category_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    project, adding = actor.project, "name" in request.POST
    new = CategoryForm(request.POST if adding else None, label_suffix="")
    analysis = AnalysisForm(project, request.POST if request.method == "POST" and not adding else None)
    if new.is_valid():
        with shown_on(new):
            categories.save(actor, **new.cleaned_data)
            return redirect("categories", project.slug)
    if analysis.is_valid():
        with shown_on(analysis):
            jobs.start(actor, propose="sort" not in request.POST, **analysis.cleaned_data)
            return redirect("categories", project.slug)
    findings = Findings(actor)
    analysis.show_costs(list(findings.items.values()))
    context = {
        "totals": findings.totals(),
        "job": jobs.latest(project),
        "new": new,
        "analysis": analysis,
        "connected": language_models(project).exists(),
    }
    return _show(request, "categories", context)


@project_page()
def category_page(request: HttpRequest, actor: Actor, category_id: int) -> HttpResponse:
    project, asking = actor.project, "connection" in request.POST
    with edits.editing(request, project):
        category = categories.named(project, category_id)
        stored = {"name": category.name, "description": category.description}
        sent = request.POST if request.method == "POST" else None
        form = edits.guard(CategoryForm(None if asking else sent, initial=stored, label_suffix=""))
        question = CategoryQuestionForm(
            project,
            sent if asking else None,
            initial=categories.usual_question(category),
            auto_id="question_%s",
        )
        if form.is_valid():
            with shown_on(form):
                categories.save(actor, category, **form.cleaned_data)
                return redirect("categories", project.slug)
        if question.is_valid():
            with shown_on(question):
                judge = categories.make_question(actor, category, **question.cleaned_data)
                messages.success(
                    request, f"“{judge.scheme.name}” is now asked on the Label tab, and has this judge."
                )
                return redirect(judge)
    category, others = categories.named(project, category_id), project.categories.exclude(pk=category_id)
    context = {
        "category": Findings(actor).count_of(category),
        "form": form,
        "question_form": question,
        "merge_form": CategoryChoiceForm(others) if others.exists() else None,
        "connected": language_models(project).exists(),
    }
    return _show(request, "category", context)


@project_page()
@require_POST
def merge(request: HttpRequest, actor: Actor, category_id: int) -> HttpResponse:
    into = checked(CategoryChoiceForm(actor.project.categories.all(), request.POST))["category"]
    categories.merge(actor, categories.named(actor.project, category_id), into)
    return redirect("categories", actor.project.slug)


@project_page()
@require_POST
def delete(request: HttpRequest, actor: Actor, category_id: int) -> HttpResponse:
    category = categories.named(actor.project, category_id)
    if not confirmed(request):
        raise NeedsConfirmation(
            f"This deletes the category “{category}” and its list of items. The notes stay, and so does a question "
            "that was made from it."
        )
    categories.delete(actor, category)
    return redirect("categories", actor.project.slug)
