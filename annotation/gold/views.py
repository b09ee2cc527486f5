"""The pages for gold questions and people's scores on them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation import gate, qualifying, turns
from annotation.browsing.views import ItemGoldForm
from annotation.columns import sampled_columns
from annotation.gold import actions, grading
from annotation.options import GoldQuestions
from annotation.review.cases import BLIND
from projects import pages
from projects.access import Actor
from projects.edits import guard
from projects.errors import Conflict
from projects.option_fields import shown_on
from projects.options import Layout
from projects.pages import project_page

PAGE = 25


class ColumnForm(forms.Form):
    column = forms.ChoiceField(label="Column")
    scheme = forms.ChoiceField(label="Holds answers to")

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        shown = Layout.of(actor.project).open_keys
        columns = [name for name in sampled_columns(actor.project) if name not in shown]
        self.usable = bool(columns and actor.schemes)
        for field, names in (("column", columns), ("scheme", [scheme.name for scheme in actor.schemes])):
            self.fields[field].choices = [(name, name) for name in names]  # type: ignore[attr-defined]


@project_page()
def questions(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ColumnForm(request.POST or None, actor)
    if form.is_valid():
        with shown_on(form):
            sent = form.cleaned_data
            return redirect(actions.start_from_column(actor, actor.scheme(sent["scheme"]), sent["column"]))
    page = pages.paginate(request, grading.questions(actor.project), PAGE)
    context = {
        "form": form,
        "page_obj": page,
        "rows": grading.with_answers(actor, list(page)),
        "options": GoldQuestions.of(actor.project),
        "layout": Layout.of(actor.project),
    }
    return render(request, "annotation/gold/questions.html", context)


@project_page()
def people(request: HttpRequest, actor: Actor) -> HttpResponse:
    page = pages.paginate(request, grading.annotators(actor.project).order_by("name"), PAGE)
    context = {
        "page_obj": page,
        "scores": grading.scores(actor.project, list(page)),
        "options": GoldQuestions.of(actor.project),
        "has_gold": actor.project.gold.exists(),
    }
    return render(request, "annotation/gold/scores.html", context)


@project_page()
@require_POST
def waive(request: HttpRequest, actor: Actor, member_id: int) -> HttpResponse:
    qualifying.waive(actor, get_object_or_404(grading.annotators(actor.project), pk=member_id))
    return redirect("gold-scores", actor.project.slug)


@project_page()
@require_POST
def set_item(request: HttpRequest, actor: Actor, position: int) -> HttpResponse:
    item = get_object_or_404(actor.project.corpus(), position=position)
    if "remove" in request.POST:
        actions.make_ordinary(actor, [item])
        messages.success(request, "This is an ordinary item again. Its decision stands.")
        return redirect("item", actor.project.slug, position)
    with transaction.atomic():
        turns.lock_state(actor.person)
        turns.lock_item(item.pk)
        form = guard(ItemGoldForm(request.POST, actor, item))
        if form.is_valid():
            actions.make_only_gold(actor, item, form.right_answers())
            messages.success(request, "This is a gold question.")
            return redirect("item", actor.project.slug, position)
    if not gate.reveal(actor, [item], "gold questions", machine=False):
        raise Conflict(BLIND)
    return render(request, "annotation/gold/item.html", {"item": item, "gold_form": form})
