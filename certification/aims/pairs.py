"""The question step of comparing versions, where a row of the file may hold the outputs of both."""

import re
from collections.abc import Sequence
from dataclasses import replace

from django import forms

from annotation.aims import QUESTION, QuestionForm
from annotation.codebook import schemes
from annotation.columns import sampled_items
from projects import panels
from projects.aims.forms import StepForm
from projects.aims.guide import Guide
from projects.models import Project
from projects.options import Layout
from projects.schemes.question import field_text
from projects.words import free_name

TWINS = {"a": "b", "1": "2", "v1": "v2", "old": "new", "before": "after", "left": "right", "first": "second"}
WORD = re.compile(r"v\d|[a-z]+|\d+")
SHORTEST_TEXT = 30  # characters on average, which tells a prompt from a name


def twins(columns: Sequence[str]) -> list[tuple[str, str]]:
    """The columns whose names differ only as those of a pair's two sides do.

    >>> twins(["id", "Old reply", "New reply", "system_a", "system_b", "data"])
    [('Old reply', 'New reply'), ('system_a', 'system_b')]
    """
    named = {tuple(WORD.findall(column.lower())): column for column in columns}
    return [
        (column, named[other])
        for words, column in named.items()
        for place, word in enumerate(words)
        if word in TWINS and (other := (*words[:place], TWINS[word], *words[place + 1 :])) in named
    ]


def _lengths(project: Project) -> dict[str, float]:
    """Each column's mean length, in characters."""
    rows = sampled_items(project)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: sum(len(field_text(row.get(name) or "")) for row in rows) / len(rows) for name in names}


class OneOutputForm(QuestionForm):
    title = "Each row has one output"


class PairForm(StepForm):
    title = "Each row has two outputs"
    about = "People see both outputs, in a random order and without the columns’ names, and choose the better one."

    description = forms.CharField(
        label="Question",
        max_length=2000,
        initial="Which is better?",
        widget=forms.TextInput({"dir": "auto"}),
    )
    first = forms.ChoiceField(
        label="Column with the first output", help_text="In your file’s answers and in exports, it is A."
    )
    second = forms.ChoiceField(label="Column with the second output", help_text="It is B there.")
    prompt = forms.ChoiceField(
        label="Column to show above them", required=False, help_text="Such as the request that both reply to."
    )
    allow_tie = forms.BooleanField(label="Allow a tie", required=False, initial=True)

    def prepare(self) -> None:
        lengths = _lengths(self.project)
        columns = [(name, name) for name in lengths]
        sides = max(twins(list(lengths)), key=lambda pair: lengths[pair[0]], default=("", ""))
        for field, side in zip(("first", "second"), sides, strict=True):
            self.offer(field, [("", "Choose a column"), *columns], side)
        # Any other column may be hidden for a reason, as a judge's reasoning is, so only these are guessed.
        text = Layout.of(self.project).text_key
        likely = [name for name in lengths if name.lower() in ("prompt", "instruction", "question", "input")]
        likely += [text] * (lengths.get(text, 0) >= SHORTEST_TEXT)
        self.offer("prompt", [("", "No column"), *columns], next((n for n in likely if n not in sides), ""))

    def shown(self) -> list[str]:
        return [column for name in ("prompt", "first", "second") if (column := self.cleaned_data.get(name))]

    def clean(self) -> None:
        if len(set(self.shown())) < len(self.shown()):
            raise forms.ValidationError("Choose a different column for each.")

    def save(self) -> None:
        given = self.cleaned_data
        earlier = Layout.of(self.project).displayed if self.actor.schemes else ()  # other questions need them
        fields = {each.key: each.model_dump() for each in earlier}
        fields |= {key: {"key": key} for key in self.shown() if key not in fields}
        panels.change(self.actor, Layout.section, {"fields": list(fields.values())})
        schemes.add(
            self.actor,
            name=free_name("better", (each.name for each in self.actor.schemes)),
            type="pairwise",
            description=given["description"],
            options={
                "items_key": given["first"],
                "second_key": given["second"],
                "allow_tie": given["allow_tie"],
            },
        )


def _ways(guide: Guide) -> dict[str, type[StepForm]]:
    ways: dict[str, type[StepForm]] = {"new": OneOutputForm, "pairs": PairForm}
    return {"pairs": PairForm} | ways if twins(list(_lengths(guide.project))) else ways


ONE_OR_TWO = replace(QUESTION, forms=_ways)
