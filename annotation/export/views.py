"""The export page and its downloads."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.export import formats
from annotation.export.formats import FORMATS, Export
from annotation.export.own_tables import OWN_TABLES
from projects import storage
from projects.access import Actor
from projects.errors import Invalid
from projects.pages import confirmed, project_page


class ExportForm(forms.Form):
    per = forms.ChoiceField(
        label="One row for each",
        choices=[
            ("item", "Item: its final label, how that was reached, and each annotator’s answer"),
            ("answer", "Answer: who gave it, why they were asked, and whether they were blind"),
            (
                "analysis",
                "Item, for analysis: each model’s label, people’s label, and its chance of being sampled",
            ),
        ],
        initial="item",
        widget=forms.RadioSelect,
    )
    format = forms.ChoiceField()
    scheme = forms.ChoiceField(label="Scheme, for CoNLL or analysis", required=False)
    contract = forms.ChoiceField(label="For analysis, the sample of the contract", required=False)
    subset = forms.ChoiceField(label="Items", required=False)
    labelled_only = forms.BooleanField(label="Leave out items that nobody has answered", required=False)
    history = forms.BooleanField(label="Per answer, include answers that were later revised", required=False)
    verdicts = forms.BooleanField(
        label="Per item, add the judges’ verdicts and reasons",
        required=False,
        help_text="Held-out verdicts then count as read, so a rubric that is revised afterwards needs a fresh sample.",
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data, label_suffix="")
        self.project = actor.project
        if not actor.project.judges.filter(active=True).exists():
            del self.fields["verdicts"]
        spans = any(each.question.marks_text for each in actor.schemes)
        formats = [(name, kind.title) for name, kind in FORMATS.items() if spans or name != "conll"]
        self.fields["format"].choices = formats  # type: ignore[attr-defined]
        self.fields["format"].initial = "jsonl" if spans else "csv"
        own = [
            (name, table.title)
            for name, table in OWN_TABLES.items()
            if any(table.fits(each.question) for each in actor.schemes)
        ]
        self.fields["per"].choices = [*self.fields["per"].choices, *own]  # type: ignore[attr-defined]
        named = {
            "scheme": [(each.name, each.name) for each in actor.schemes],
            "contract": list(actor.project.contracts.values_list("name", "title")),
        }
        for field, choices in named.items():
            self.fields[field].choices = [("", "The only one that fits"), *choices]  # type: ignore[attr-defined]
            if len(choices) < 2:
                del self.fields[field]
        subsets = [
            (name, f"The subset {name}") for name in self.project.subsets.values_list("name", flat=True)
        ]
        self.fields["subset"].choices = [("", "All"), *subsets]  # type: ignore[attr-defined]
        if not subsets:
            del self.fields["subset"]

    def clean(self) -> None:
        if not self.errors:
            try:
                Export(**self.cleaned_data).check(self.project)
            except Invalid as refusal:
                raise forms.ValidationError(str(refusal)) from None


@project_page()
def export(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ExportForm(request.POST or None, actor)
    form.initial["subset"] = request.GET.get("subset")
    if form.is_valid():
        formats.start(actor, Export(**form.cleaned_data))
        return redirect("export", actor.project.slug)
    recent, busy = formats.recent(formats.exports(actor.project))
    context = {"form": form, "exports": recent, "busy": busy, "days": storage.KEPT_DAYS}
    return render(request, "annotation/export/export.html", context)


@project_page()
@require_POST
def download(request: HttpRequest, actor: Actor, job_id: int) -> HttpResponseBase:
    job = get_object_or_404(formats.exports(actor.project), pk=job_id)
    return formats.download(actor, job, confirmed=confirmed(request))
