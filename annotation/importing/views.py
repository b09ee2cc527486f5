"""The import pages: upload a file, preview it, say what its columns mean, and follow the job."""

import json
import re
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation import queue
from annotation.importing.jobs import declare_blind, import_files, preview_of, start
from annotation.importing.origins import COUNTINGS, ORIGINS, Choices
from projects import storage
from projects.access import Actor
from projects.errors import Invalid
from projects.importing import ImportReport
from projects.options import Layout
from projects.pages import project_page
from projects.tables import EXTENSIONS, Dialect, Preview, fold, limits
from projects.tables.rows import ENCODINGS, SAMPLE_ROWS
from projects.tables.text_files import SEPARATORS
from projects.tables.trace_exports import TRACE

DETECT = ("", "Detect")
MAKE_IDS, NEW_SCHEME = "make", "new"
ID_NAMES = ("id", "key", "item_id", "instance_id", "uid")
LABEL_COLUMNS = 40  # of a wider file, only the first are offered as labels
SHOWN_COLUMNS = 40
SHOWN_CHARACTERS = 300
OWN_UPLOADS = "uploads"  # the session key for a person's upload tokens: only they get a link to a preview


class ReadingForm(forms.Form):
    """How to read the file. Sent by GET, since it changes only the preview."""

    origin = forms.ChoiceField(label="Kind of file", choices=[DETECT, *ORIGINS.items()], required=False)
    separator = forms.ChoiceField(
        choices=[DETECT, *((name, name) for name in SEPARATORS.values())], required=False
    )
    encoding = forms.ChoiceField(choices=ENCODINGS.items(), required=False)
    sheet = forms.CharField(required=False, strip=False, widget=forms.Select(choices=[DETECT]))
    header_line = forms.IntegerField(
        label="Header on line", min_value=1, max_value=SAMPLE_ROWS, required=False
    )
    quotes = forms.ChoiceField(
        label="Quotation marks", choices=[("", "Enclose cells"), ("off", "Are ordinary text")], required=False
    )

    def choices(self, path: str, name: str) -> Choices:
        self.is_valid()  # what is not valid is detected instead
        given = self.cleaned_data
        dialect = Dialect(
            separator={name: char for char, name in SEPARATORS.items()}.get(given.get("separator", ""), ""),
            encoding=given.get("encoding", ""),
            sheet=given.get("sheet", ""),
            header_line=given.get("header_line") or 0,
            quotes=not given.get("quotes"),
        )
        return Choices(path=path, name=name, dialect=dialect, origin=given.get("origin") or "auto")

    def show(self, table: Preview, origin: str) -> None:
        """Say what was detected, and drop the choices that this kind of file does not have."""
        found = table.dialect
        detected = {
            "origin": not found.header_line and ORIGINS[origin],
            "separator": SEPARATORS.get(found.separator, found.separator),
            "sheet": found.sheet,
        }
        self.fields["sheet"].widget.choices = [DETECT, *((name, name) for name in table.sheets)]
        for name, value in detected.items():
            if not value:
                del self.fields[name]
            elif not self.data.get(name):
                self.fields[name].widget.choices = [
                    ("", f"{value} (detected)"),
                    *self.fields[name].widget.choices[1:],
                ]
        self.fields["header_line"].widget.attrs["placeholder"] = found.header_line
        settings = {"header_line": found.header_line, "quotes": found.separator, "encoding": found.encoding}
        for name, applies in settings.items():
            if not applies:
                del self.fields[name]


class ColumnsForm(forms.Form):
    """The role of each column. A column is sent by its number, since its name may be any text."""

    text_column = forms.ChoiceField(label="Text to label")
    id_column = forms.ChoiceField(
        label="Id", help_text="A row whose id the project already has is not added again."
    )
    annotator_column = forms.ChoiceField(label="Column that names the annotator", required=False)
    annotator = forms.CharField(
        label="Or one name for all",
        max_length=150,
        required=False,
        widget=forms.TextInput({"placeholder": "imported"}),
    )
    create_schemes = forms.BooleanField(label="Create schemes for the file’s labels", required=False)
    offsets = forms.ChoiceField(
        label="Spans’ offsets count",
        choices=[DETECT, *((name, words[0].upper() + words[1:]) for name, words in COUNTINGS.items())],
        required=False,
        help_text="Graphemes, if the doccano project counts a grapheme cluster as one character.",
    )
    blind = forms.BooleanField(
        label="These labels were made blind",
        required=False,
        help_text="Tick this only if the annotators saw no model’s or colleague’s answer. "
        "The labels can then be used to measure a model.",
    )

    def __init__(self, data: Any, table: Preview, origin: str, layout: Layout, actor: Actor) -> None:
        super().__init__(data, label_suffix="")
        schemes = actor.schemes
        self.columns = {str(number): name for number, name in enumerate(table.columns)}
        self.schemes = {str(scheme.pk): scheme.name for scheme in schemes}
        numbered = list(self.columns.items())
        self.fields["text_column"].choices = numbered  # type: ignore[attr-defined]
        self.fields["id_column"].choices = [(MAKE_IDS, "No column: make ids from the rows"), *numbered]  # type: ignore[attr-defined]
        self.fields["annotator_column"].choices = [("", "No column"), *numbered]  # type: ignore[attr-defined]
        numbers = {name: number for number, name in numbered}
        text = _find(table, layout.displayed[0].key, TRACE) or _longest(table)
        # Later files follow the first, or else its rows would come in again under other ids.
        named = "" if actor.project.size else _id_named_after(table, text)
        self.initial = {
            "text_column": numbers.get(text),
            "id_column": numbers.get(_find(table, layout.id_key, *ID_NAMES) or named, MAKE_IDS),
            "create_schemes": not schemes,
        }
        del self.fields["create_schemes" if origin == "table" else "annotator_column"]
        if origin != "doccano":
            del self.fields["offsets"]
        targets = [("", "No labels"), *self.schemes.items(), (NEW_SCHEME, "A new scheme")]
        for number, name in numbered[:LABEL_COLUMNS] if origin == "table" else []:
            self.fields[f"labels_{number}"] = forms.ChoiceField(label=name, choices=targets, required=False)

    @property
    def label_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("labels_")]

    def _targets(self) -> dict[str, str]:
        return {
            number: target for number in self.columns if (target := self.cleaned_data.get(f"labels_{number}"))
        }

    def clean(self) -> None:
        taken = [*self._targets(), self.cleaned_data.get("annotator_column")]
        for name in ("text_column", "id_column"):
            if self.cleaned_data.get(name, MAKE_IDS) in taken:
                self.add_error(name, "This column is also chosen for labels or annotators.")

    def complete(self, choices: Choices) -> Choices:
        given, targets = self.cleaned_data, self._targets()
        columns = ("text_column", "id_column", "annotator_column")
        return choices.model_copy(
            update={
                **{name: self.columns.get(given.get(name, ""), "") for name in columns},
                "make_ids": given["id_column"] == MAKE_IDS,
                "labels": {
                    self.columns[number]: self.schemes.get(target, "") for number, target in targets.items()
                },
                "create_schemes": given.get("create_schemes") or NEW_SCHEME in targets.values(),
                "annotator": given["annotator"],
                "offsets": given.get("offsets") or "auto",
                "blind": given["blind"],
            }
        )


def _find(table: Preview, *names: str) -> str:
    return next((column for name in names for column in table.columns if fold(column) == fold(name)), "")


def _id_named_after(table: Preview, text: str) -> str:
    """A column such as “Review ID” beside “Review”, if it tells the rows apart. A “User ID” is no item's id."""
    noun = re.split(r"[\W_]", text)[0]
    column = _find(table, *(f"{noun}{gap}id" for gap in (" ", "_", "-", "")))
    ids = {str(row.values.get(column) or "") for row in table.rows} - {""}
    return column if len(ids) == len(table.rows) else ""


def _longest(table: Preview) -> str:
    return max(
        table.columns,
        key=lambda column: sum(len(str(row.values.get(column, ""))) for row in table.rows),
        default="",
    )


@project_page()
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    error = ""
    if request.method == "POST":
        queue.require_open(actor.project)
        try:
            if "file" not in request.FILES:
                raise Invalid("Choose a file first.")
            file: Any = request.FILES["file"]
            token = storage.keep_upload(actor.project, file.name, file.chunks())
            request.session[OWN_UPLOADS] = [token, *request.session.get(OWN_UPLOADS, [])[:20]]
            return redirect("import-preview", actor.project.slug, token)
        except Invalid as refusal:
            error = str(refusal)
    context = {
        "error": error,
        "accept": ",".join([*EXTENSIONS, ".gz"]),
        "megabytes": limits.UPLOAD_BYTES // limits.MEGABYTE,
        "imports": actor.project.jobs.filter(kind=import_files.name).order_by("-id")[:10],
    }
    return render(request, "annotation/importing/upload.html", context, status=400 if error else 200)


@project_page()
def preview(request: HttpRequest, actor: Actor, token: str) -> HttpResponse:
    """Shows the uploader their own file, which only its token finds, so nothing here passes the gate."""
    path, layout = storage.find_upload(actor.project, token), Layout.of(actor.project)
    reading = ReadingForm(request.GET, label_suffix="")
    choices = reading.choices(str(path), path.name)
    context: dict[str, Any] = {"name": path.name, "reading": reading}
    found = preview_of(actor.project, token, choices, [layout.id_key, layout.displayed[0].key])
    if found is None:
        return render(request, "annotation/importing/reading.html", context)
    if (shown := found.preview) is None:
        return render(request, "annotation/importing/preview.html", context | {"error": found.error})
    reading.show(shown, found.origin)
    form = ColumnsForm(request.POST or None, shown, found.origin, layout, actor)
    if form.is_valid():
        as_previewed = choices.model_copy(update={"dialect": shown.dialect, "origin": found.origin})
        job = start(actor, [form.complete(as_previewed)], upload=token)
        return redirect("import-report", actor.project.slug, job.pk)
    context |= {"form": form, "columns": shown.columns[:SHOWN_COLUMNS], "rows": _cells(shown)}
    return render(request, "annotation/importing/preview.html", context)


def _cells(shown: Preview) -> list[tuple[int, list[str]]]:
    def text(value: Any) -> str:
        plain = value is None or isinstance(value, str)
        return ((value or "") if plain else json.dumps(value, ensure_ascii=False))[:SHOWN_CHARACTERS]

    return [
        (line, [text(row.get(column)) for column in shown.columns[:SHOWN_COLUMNS]])
        for line, row in shown.rows
    ]


@project_page()
def report(request: HttpRequest, actor: Actor, job_id: int) -> HttpResponse:
    job = get_object_or_404(actor.project.jobs, kind=import_files.name, pk=job_id)
    token = job.params["upload"]
    context = {
        "job": job,
        "report": ImportReport(**job.result) if job.result else None,
        "again": token in request.session.get(OWN_UPLOADS, [])
        and job.ended
        and not job.result
        and reverse("import-preview", args=[actor.project.slug, token]),
    }
    return render(request, "annotation/importing/report.html", context)


@project_page()
@require_POST
def declare(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect(declare_blind(actor))
