"""The forms of the Judge tab."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from judging.alignment.actions import MAX_NOTE
from judging.alignment.improving import DEFAULT_ROUNDS, MAX_CALLS, MAX_ROUNDS
from judging.alignment.judges import MAX_EXAMPLES, MAX_REFERENCE, MAX_SAMPLE, can_join
from judging.connections import language_models
from judging.kinds.llm import LanguageModel
from judging.labellers import MAX_RUBRIC
from judging.models import Connection
from judging.models.alignment import Mark
from judging.options import Assistant
from projects.edits import edit_again, guard
from projects.models import Project, Scheme


class ChoosesModel(forms.Form):
    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        kwargs["label_suffix"] = ""
        super().__init__(*args, **kwargs)
        self.fields["connection"].queryset = language_models(project)  # type: ignore[attr-defined]


class RubricForm(ChoosesModel):
    rubric = forms.CharField(
        required=False,
        max_length=MAX_RUBRIC,
        widget=forms.Textarea({"rows": 12, "dir": "auto"}),
        help_text="The model also gets the question, the labels and their tooltips, so say only how to decide.",
    )
    connection = forms.ModelChoiceField(Connection.objects.none(), label="Model", empty_label=None)
    confidence = forms.ChoiceField(choices=LanguageModel.words, initial="verbalized")
    reasoning = forms.BooleanField(label="Ask for its reasoning", required=False, initial=True)
    swap_order = forms.BooleanField(
        label="Ask in both orders of the labels",
        required=False,
        help_text="Two calls an item. A verdict that changes with the order is dropped.",
    )
    temperature = forms.FloatField(min_value=0, max_value=2, initial=0, required=False)
    max_tokens = forms.IntegerField(
        label="Longest reply, in tokens", min_value=1, max_value=200_000, required=False
    )

    SETTINGS = ("confidence", "reasoning", "swap_order", "temperature", "max_tokens")

    def changes(self) -> dict[str, Any]:
        """The keywords for `judges.create` and `judges.revise`."""
        given = self.cleaned_data
        touched = (name for name in self.SETTINGS if name in self.changed_data)
        return {
            "rubric": given["rubric"],
            "connection": given["connection"],
            "settings": {name: given[name] for name in touched},
        }


class NewJudgeForm(RubricForm):
    together_with = forms.ModelMultipleChoiceField(
        Scheme.objects.none(),
        label="Answer these in the same call",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The item is sent once for all criteria, and they share the rubric.",
    )

    def __init__(self, project: Project, scheme: Scheme | None, data: Any) -> None:
        unjudged = project.schemes.exclude(judge__active=True)
        others = [
            each for each in unjudged if scheme and each != scheme and can_join(scheme) and can_join(each)
        ]
        same_grid = [each for each in others if scheme and "" != each.question.grid == scheme.question.grid]
        super().__init__(project, data, initial={"together_with": same_grid})
        self.fields["together_with"].queryset = unjudged.filter(pk__in=[each.pk for each in others])  # type: ignore[attr-defined]

    def changes(self) -> dict[str, Any]:
        return super().changes() | {"together_with": self.cleaned_data["together_with"]}


class OptionsForm(forms.Form):
    inline = forms.BooleanField(
        label="Show the verdict to annotators",
        required=False,
        help_text="With its confidence, its reasoning and the live kappa. Items of the blind sample get none.",
    )
    compute_on_demand = forms.BooleanField(
        label="Ask the model as each item is served",
        required=False,
        help_text="The page never waits for it. Without this, only stored verdicts are shown.",
    )
    few_shot = forms.BooleanField(
        label="Pick examples from the labelled items",
        required=False,
        help_text="The next run picks them, from the tuning part.",
    )
    max_examples = forms.IntegerField(label="Examples to pick", min_value=1, max_value=MAX_EXAMPLES)
    min_agreement = forms.FloatField(
        label="Least share of people who agree on an example",
        min_value=0,
        max_value=1,
        help_text="From 0 to 1.",
    )
    reference_size = forms.IntegerField(
        label="Items in the random sample",
        required=False,
        min_value=0,
        max_value=MAX_REFERENCE,
        help_text="The verdict rests on it. Once people have begun, a new size is that of the next sample. "
        "With 0 they are asked for no more.",
    )
    sample_size = forms.IntegerField(
        label="Labelled items in a run",
        min_value=1,
        max_value=MAX_SAMPLE,
        help_text="Where more are labelled, a run takes this many at random, the same ones for every version.",
    )


class ImproveForm(ChoosesModel):
    connection = forms.ModelChoiceField(
        Connection.objects.none(), label="Model that proposes", empty_label=None
    )
    rounds = forms.IntegerField(min_value=1, max_value=MAX_ROUNDS, initial=DEFAULT_ROUNDS, required=False)
    max_calls = forms.IntegerField(
        label="Most calls in all",
        min_value=1,
        max_value=MAX_CALLS,
        required=False,
        help_text="It stops before a round that could go over. Left empty, it is what the rounds can take.",
    )


class AssistantForm(ChoosesModel):
    connection = forms.ModelChoiceField(
        Connection.objects.none(), label="Model that gives hints", required=False, empty_label="No hints"
    )
    holdout = forms.FloatField(
        label="Share of items on which a person gets none", min_value=0, max_value=1, help_text="From 0 to 1."
    )

    @classmethod
    def of(cls, project: Project, data: Any = None) -> "AssistantForm":
        now = Assistant.of(project)
        initial = {"connection": now.connection if now.on else None, "holdout": now.holdout}
        return guard(cls(project, data, initial=initial, auto_id="hints_%s"))


class NoteForm(forms.Form):
    note = forms.CharField(required=False, max_length=MAX_NOTE)

    @classmethod
    def on(cls, mark: Mark | None, data: Any = None) -> "NoteForm":
        return guard(cls(data, initial={"note": mark.note if mark else ""}, auto_id=False))

    def by_itself(self, request: HttpRequest, field: str) -> HttpResponse:
        """Show a refused note whose item has left the list. `field` is the one that names the item."""
        self.fields[field], self.auto_id = forms.CharField(widget=forms.HiddenInput), "id_%s"
        return edit_again(request, self, f"The note on item {self.data.get(field)}", request.get_full_path())
