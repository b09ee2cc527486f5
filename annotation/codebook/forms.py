"""The forms for a scheme and for a label. Each type's options come from the type itself."""

from typing import Any, get_args

from django import forms

from projects.edits import meaning_field
from projects.models import Project, Scheme
from projects.option_fields import LinesField, RowsField, field_for, title_of
from projects.schemes import Question, describe_page
from projects.schemes.display_logic import Operator
from projects.schemes.grids import Grid
from projects.schemes.labels import MAX_LABELS
from projects.schemes.question import STEP_OPTIONS

MAX_NAME = 200
SEPARATOR = "|"
MODELS_RERUN = "models must be run again and certificates go stale."
CHANGES_MEANING = "Does this edit change the meaning?"
OPERATORS = {
    "equals": "is",
    "not_equals": "is not",
    "not_contains": "does not contain",
    "matches": "matches the pattern",
    "empty": "is unanswered",
    "not_empty": "is answered",
    "gt": "is above",
    "gte": "is at least",
    "lt": "is below",
    "lte": "is at most",
    "in_range": "is between",
    "not_in_range": "is not between",
    "length_gt": "is longer than",
    "length_lt": "is shorter than",
    "length_in_range": "has a length between",
}
CHOICE_WORDS = {"sequential": "Along the keyboard’s rows", "mnemonic": "By first letter", "none": "No keys"}
# Where an option's own name would not read as words.
OPTION_LABELS = {
    "option_randomization": "Shuffle the labels",
    "sequential_key_binding": "Keys in a row",
    "keybinding_strategy": "Other keys",
    "humanize_labels": "Tidy the names",
    "free_response": "Note box",
    "bad_text_label": "Reason to skip",
    "displaying_score": "Show numbers",
    "min_label": "Low end",
    "max_label": "High end",
    "min_value": "Lowest",
    "max_value": "Highest",
    "min_chars": "Least length",
    "cols": "Width",
    "target_field": "Field to ask about",
    "grid_heading": "Heading",
    "shuffle_rows": "Shuffle the criteria",
}


class NewLabelsField(LinesField):
    def clean(self, value: Any) -> Any:
        lines = super().clean(value)
        if len(lines) > MAX_LABELS:
            raise forms.ValidationError(f"A scheme can have at most {MAX_LABELS:,} labels.")
        parts = [[part.strip() for part in line.split(SEPARATOR)] for line in lines]
        if any(len(each) > 3 or len(each[0]) > MAX_NAME or len("".join(each[2:])) > 1 for each in parts):
            raise forms.ValidationError(
                f"Write each line as: name | tooltip | key. A name has up to {MAX_NAME} characters, and a key one."
            )
        named = (zip(("name", "tooltip", "key"), each, strict=False) for each in parts)
        return [{key: text for key, text in pairs if text or key == "name"} for pairs in named]


class SchemeForm(forms.ModelForm):
    """The fields that every scheme has. `scheme_form` adds those of one type."""

    kind: type[Question]

    class Meta:
        labels = {"description": "Question"}
        widgets = {
            "name": forms.TextInput({"dir": "auto"}),
            "description": forms.Textarea({"rows": 2, "dir": "auto"}),
        }
        help_texts = {
            "name": "A short name, such as sentiment. It heads the column in exports.",
            "description": "What annotators read above the answers.",
        }

    def chosen_options(self) -> dict[str, Any]:
        sent = self.cleaned_data
        conditions = [{**row, "value": _wanted(row)} for row in sent.get("conditions", ())]
        logic = {"show_when": conditions, "logic": sent["logic"]} if conditions else None
        given = [
            name for name in option_names(self.kind) if sent[name] is not None or name not in STEP_OPTIONS
        ]
        return {name: sent[name] for name in given} | {"display_logic": logic}


def _wanted(row: dict[str, Any]) -> Any:
    if not row["value"] or row["operator"] == "matches":
        return row["value"] or None
    values = [part.strip() for part in row["value"].split(SEPARATOR)]
    return values if len(values) > 1 else values[0]


def option_names(kind: type[Question]) -> list[str]:
    unused = ["turn_level"] * kind.about_steps
    return [name for name in kind.Options.model_fields if name not in ("display_logic", *unused)]


def scheme_form(project: Project, kind: type[Question], scheme: Scheme | None) -> type[SchemeForm]:
    fields = _option_fields(kind, scheme) | _logic_fields(project, scheme)
    if kind.takes_labels:
        fields["new_labels"] = NewLabelsField(
            label="Add labels" if scheme else "Labels",
            help_text="One a line. A tooltip and a key may follow: positive | The writer is pleased | p"
            + (f". With another label, {MODELS_RERUN}" if scheme else ""),
        )
    if scheme:
        place = list(project.schemes.all()).index(scheme) + 1
        fields["place"] = forms.IntegerField(
            label="Place on the page", min_value=1, max_value=1000, initial=place
        )
        fields |= meaning_field([scheme], CHANGES_MEANING)
    return type("SchemeForm", (SchemeForm,), {"kind": kind, **fields})


def _option_fields(kind: type[Question], scheme: Scheme | None) -> dict[str, forms.Field]:
    fields = {}
    for name in option_names(kind):
        info = kind.Options.model_fields[name]
        label = OPTION_LABELS.get(name) or title_of(name, info)
        fields[name] = field_for(info, label, CHOICE_WORDS)
        fields[name].required &= name not in STEP_OPTIONS
        fields[name].initial = (scheme.options if scheme else {}).get(
            name, None if info.is_required() else info.default
        )
    return fields


def _logic_fields(project: Project, scheme: Scheme | None) -> dict[str, forms.Field]:
    page = {each["name"]: each for each in describe_page([each.question for each in project.schemes.all()])}
    logic = (scheme and page.pop(scheme.name)["display_logic"]) or {"show_when": [], "logic": "all"}
    if not page:
        return {}
    columns = {
        "schema": forms.ChoiceField(
            label="The answer to", choices=[("", "—"), *zip(page, page, strict=True)]
        ),
        "operator": forms.ChoiceField(
            label="Test", choices=[(each, OPERATORS.get(each, each)) for each in get_args(Operator)]
        ),
        "value": forms.CharField(label="Value", required=False),
        "case_sensitive": forms.BooleanField(label="Exact case", required=False),
    }
    rows = [{**row, "value": _written(row["value"])} for row in logic["show_when"]]
    return {
        "conditions": RowsField(
            columns,
            label="Ask only when",
            initial=rows,
            help_text=f"Put {SEPARATOR} between several values, or between the two ends of a range.",
        ),
        "logic": forms.ChoiceField(
            label="Of these",
            choices=[("all", "All must hold"), ("any", "One is enough")],
            initial=logic["logic"],
        ),
    }


def _written(value: Any) -> str:
    return "" if value is None else SEPARATOR.join(map(str, value if isinstance(value, list) else [value]))


class GridForm(forms.Form):
    """A new grid. Once it is made, each criterion is edited as a scheme of its own."""

    name = forms.CharField(
        max_length=80,
        help_text="A short name, such as quality. Exports get a column such as quality.accuracy.",
    )
    description = forms.CharField(
        label="Question",
        max_length=10_000,
        required=False,
        widget=forms.Textarea({"rows": 2, "dir": "auto"}),
        help_text="What annotators read above the criteria.",
    )
    criteria = LinesField(help_text="One a line. What it asks may follow: accuracy | Are the facts right?")
    scale = NewLabelsField(
        label="Scale", help_text="The words for its points, one a line, from the lowest up."
    )
    required = forms.BooleanField(label="Every criterion needs an answer", required=False, initial=True)

    free_response = forms.CharField(
        label="Note box",
        max_length=2000,
        required=False,
        empty_value=None,
        initial="Why?",
        help_text="The words above a box for people's reasons. Leave it empty to have none.",
    )

    def grid(self, kind: type[Grid]) -> dict[str, Any]:
        """The keywords for `schemes.add_grid`."""
        sent = self.cleaned_data
        lines = (line.partition(SEPARATOR) for line in sent["criteria"])
        criteria = [{"name": name.strip(), "description": about.strip()} for name, _, about in lines]
        options, labels = kind.keys_for(criteria, sent["scale"])
        named = {"type": kind.type, "name": sent["name"], "description": sent["description"]}
        return named | {
            "options": options | {name: sent[name] for name in ("required", "free_response")},
            "labels": labels,
        }


class LabelForm(forms.Form):
    name = forms.CharField(
        max_length=MAX_NAME,
        help_text="A new name shows in every answer, verdict and export. Files may still use the old one.",
    )
    display = forms.CharField(
        label="Shown as",
        max_length=MAX_NAME,
        required=False,
        help_text="On the annotation page, if not the name.",
    )
    tooltip = forms.CharField(
        max_length=10_000,
        required=False,
        widget=forms.Textarea({"rows": 3, "dir": "auto"}),
        help_text="When to choose it.",
    )
    key = forms.CharField(max_length=1, required=False, help_text="The keyboard key that chooses it.")
    color = forms.CharField(
        label="Colour", max_length=50, required=False, help_text="Such as teal or #0a7d6c."
    )
    place = forms.IntegerField(
        label="Place in the list",
        min_value=1,
        max_value=10_000,
        help_text=f"With another order, {MODELS_RERUN}",
    )
