"""A labeller's form, built from the settings of its kind."""

import tempfile
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from django import forms
from django.core.files.uploadedfile import UploadedFile
from pydantic.fields import FieldInfo

from judging import connections, labellers
from judging.kinds import kind_named
from judging.kinds.static import store_file
from judging.models import Labeller
from projects.models import Project

CONFIDENCE_CHOICES = [
    ("logprob", "Log-probabilities, where the model gives them (best)"),
    ("k_sample", "Agreement among repeated samples"),
    ("verbalized", "The model’s own statement"),
]
PLAIN_FIELDS: dict[Any, type[forms.Field]] = {
    bool: forms.BooleanField,
    int: forms.IntegerField,
    int | None: forms.IntegerField,
    float: forms.FloatField,
    float | None: forms.FloatField,
    str: forms.CharField,
}
BASIC_FIELDS = ("name", "connection", "rubric", "schemes")


class NamesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


class LabellerForm(forms.Form):
    name = forms.CharField(max_length=100)

    def __init__(
        self, project: Project, kind: str, labeller: Labeller | None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        self.project, self.kind, self.labeller = project, kind_named(kind), labeller
        self.basis = labellers.latest_choice(labeller) if labeller else None
        if self.kind.calls_model:
            self._add_model_fields()
        schemes = {
            str(each.pk): each for each in project.schemes.all() if each.question.shape in self.kind.shapes
        }
        if len(schemes) > 1:
            self.fields["schemes"] = forms.TypedMultipleChoiceField(
                choices=[(key, str(scheme)) for key, scheme in schemes.items()],
                coerce=schemes.get,
                required=False,
                widget=forms.CheckboxSelectMultiple,
                help_text="With none ticked, it answers them all.",
            )
        for name, info in self.kind.Settings.model_fields.items():
            if field := self._field(name, info):
                self.fields[name] = field
        if labeller and self.basis:
            self.fields["name"].disabled = True
            self.initial = self.basis.settings | {
                "name": labeller.name,
                "connection": self.basis.connection,
                "rubric": self.basis.rubric,
                "schemes": [scheme.pk for scheme in labeller.only_schemes.all()],
                "file": None,
            }
            if self.initial.get("confidence") == "auto":
                self.initial["confidence"] = "verbalized"

    def _add_model_fields(self) -> None:
        usable = connections.usable_by(self.project)
        fitting = [each.pk for each in usable if self.kind.fits(each)]
        self.fields["connection"] = forms.ModelChoiceField(
            usable.filter(pk__in=fitting), label="Model", empty_label=None
        )
        self.fields["rubric"] = forms.CharField(
            label="Instructions",
            required=False,
            max_length=labellers.MAX_RUBRIC,
            widget=forms.Textarea({"rows": 6, "dir": "auto"}),
            help_text="How to decide. The question, the labels and their tooltips are sent anyway.",
        )

    def _field(self, name: str, info: FieldInfo) -> forms.Field | None:
        shared: dict[str, Any] = {"label": info.title, "help_text": info.description or "", "required": False}
        if name == "confidence":
            return forms.ChoiceField(choices=CONFIDENCE_CHOICES, initial="logprob", **shared)
        if name == "members":
            others = self.project.labellers.exclude(pk=self.labeller.pk if self.labeller else 0)
            choices = [(each.name, each.name) for each in others]
            return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **shared)
        if name == "file":
            now = f" Now: {self.labeller.file_name}." if self.labeller and self.labeller.file_name else ""
            columns = "A table such as CSV or JSONL, with the columns id and label, and perhaps schema and confidence."
            return forms.FileField(label="Or a file", help_text=columns + now, required=False)
        if info.annotation == bool | None:
            choices = [("unknown", "As it does by default"), ("true", "Yes"), ("false", "No")]
            field = forms.NullBooleanField(**shared)
            field.widget.choices = choices
            return field
        if info.annotation == tuple[str, ...]:
            return NamesField(**shared)
        plain = PLAIN_FIELDS.get(info.annotation)
        return plain(initial=info.default, **shared) if plain else None

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in (*BASIC_FIELDS, *self.kind.main_settings) if name in self.fields]

    def further_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in (*BASIC_FIELDS, *self.kind.main_settings)]

    def parts(self) -> dict[str, Any]:
        """The keywords for `labellers.define`."""
        given = dict(self.cleaned_data)
        upload, before = given.pop("file", None), self.basis.settings if self.basis else {}
        known = self.kind.Settings.model_fields
        # An emptied box means none where that is allowed, and otherwise the default.
        settings = before | {name: value for name, value in given.items() if name in known}
        settings = {
            name: v
            for name, v in settings.items()
            if v is not None or NoneType in get_args(known[name].annotation)
        }
        if before.get("confidence") == "auto" and settings["confidence"] == "verbalized":
            settings["confidence"] = "auto"
        if upload:
            settings |= {"file": self._stored(upload), "field": ""}
        elif settings.get("field") and "file" in known:
            settings["file"] = ""
        return {
            "settings": settings,
            "connection": given.get("connection"),
            "rubric": given.get("rubric", "")
            if "rubric" in self.changed_data or not self.labeller
            else self.labeller.rubric,
            "schemes": given.get("schemes", ()),
            "file_name": upload.name if upload else "",
            "overwrite": ["settings", "connection", *({"rubric"} & set(self.changed_data))],
        }

    def _stored(self, upload: UploadedFile) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "upload")
            with path.open("wb") as file:
                file.writelines(upload.chunks())
            return store_file(self.project, path, upload.name or "")


class BudgetForm(forms.Form):
    model_usd = forms.FloatField(required=False, min_value=0, max_value=1e9)


class RunForm(forms.Form):
    first = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)
    retry_failed = forms.BooleanField(required=False)
