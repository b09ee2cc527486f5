"""Forms that edit stored values: guarding against a concurrent edit, and asking whether the meaning changed.

with editing(request, actor.project):
    form = guard(SomeForm(request.POST or None, initial=read_the_stored_values()))
    if form.is_valid():
        ...
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Final, Literal, TypeVar
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.template.loader import render_to_string

from projects.digests import digest
from projects.errors import Conflict
from projects.models import Project, Scheme

AnyForm = TypeVar("AnyForm", bound=forms.BaseForm)

SEEN = "seen"
CONFLICT = (
    "Nothing was saved, because somebody changed the same thing while this page was open. What you typed is "
    "kept below. Save again to put it in place of theirs."
)

ASK: Final = "ask"
# Whether an edit changed the meaning, as its editor says. None, from a file or a call that does not say, is a yes
# unless the edit is harmless by itself. ASK, from a form, refuses an edit for which the answer matters.
Declared = bool | Literal["ask"] | None

# Functions that say what a change of a scheme's meaning would withdraw. Higher apps add theirs.
CONSEQUENCES: list[Callable[[Scheme], Iterable[str]]] = []


@contextmanager
def editing(request: HttpRequest, project: Project) -> Iterator[None]:
    """Lock the project while a sent form is read, checked and saved, so that no other save comes between."""
    if request.method != "POST":
        yield
        return
    with transaction.atomic():
        project.lock()
        yield


def guard(form: AnyForm) -> AnyForm:
    """Keep a stale page from undoing a change. The form's initial values must be those stored now.

    A hidden field, `seen`, records what each field held when the page was made. Where the stored value has
    changed since, a field that this person left alone takes it, and one that they changed too is a conflict.
    """
    stored = {field.name: _digest(field, _stored(field)) for field in form}
    form.fields[SEEN] = forms.CharField(required=False, widget=forms.HiddenInput, initial=urlencode(stored))
    if not form.is_bound:
        return form
    form.fields[SEEN].widget.attrs["data-unsaved"] = True  # a form that comes back holds what was not saved
    data = form.data = _copy(form.data)
    seen = dict(parse_qsl(data.get(form.add_prefix(SEEN), "")))
    data[form.add_prefix(SEEN)] = urlencode(stored)  # should the page come back, it shows today's values
    changed = [form[name] for name in stored if seen.get(name, stored[name]) != stored[name]]
    for field in changed:
        if _digest(field, field.data) == seen[field.name]:
            _take_stored(field, data)
    conflicts = [field for field in changed if _digest(field, field.data) != stored[field.name]]
    form.full_clean()
    form.cleaned_data.pop(SEEN, None)
    if conflicts:
        form.add_error(None, CONFLICT)
    for field in conflicts:
        form.add_error(field.name, f"It now says: {_in_words(field)}")
    return form


@contextmanager
def acting_on(
    request: HttpRequest, project: Project, state: Callable[[], Any], changed: str
) -> Iterator[None]:
    """For a button whose address does not say what it acts on. Its form's field `about` is the `state` that it saw."""
    with editing(request, project):
        if (about := request.POST.get("about")) is not None and about != str(state()):
            raise Conflict(f"Nothing was done, because {changed} while that page was open. Reload it.")
        yield


def edit_again(request: HttpRequest, form: forms.BaseForm, title: str, back: str) -> HttpResponse:
    """Show a refused form on a page by itself, where it is only a small part of the page at `back`."""
    context = {"form": form, "title": title, "back": back}
    return render(request, "projects/edit_again.html", context, status=400)


def _copy(data: Any) -> QueryDict:
    return (
        data.copy() if isinstance(data, QueryDict) else QueryDict(urlencode(data, doseq=True), mutable=True)
    )


def _stored(field: forms.BoundField) -> Any:
    return field.field.prepare_value(field.initial)


def _digest(field: forms.BoundField, value: Any) -> str:
    ticked = isinstance(field.field.widget, forms.CheckboxInput)
    return digest(_as_sent(bool(value) if ticked else value))[:16]


def _as_sent(value: Any) -> Any:
    """One spelling for a stored value and for the same value as a browser sends it back."""
    if isinstance(value, dict):
        return {name: _as_sent(part) for name, part in value.items() if part}
    if isinstance(value, list | tuple):
        return [_as_sent(part) for part in value] or ""
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _take_stored(field: forms.BoundField, data: QueryDict) -> None:
    value, widget = _stored(field), field.field.widget
    if hasattr(widget, "put"):  # a widget made of several inputs
        widget.put(data, field.html_name, value)
    else:
        values = value if isinstance(value, list | tuple) else [value]
        data.setlist(field.html_name, [_as_sent(each) for each in values])


def _in_words(field: forms.BoundField) -> str:
    value = _stored(field)
    names = {str(key): str(name) for key, name in getattr(field.field.widget, "choices", ())}

    def text_of(part: Any) -> str:
        if isinstance(part, bool):
            return "yes" if part else "no"
        if isinstance(part, dict):
            return " ".join(text_of(cell) for cell in part.values() if cell)
        if isinstance(part, list | tuple):
            return "; ".join(map(text_of, part))
        return names.get(_as_sent(part), _as_sent(part))

    return text_of(value) or "nothing"


def consequences(scheme: Scheme) -> list[str]:
    return [sentence for source in CONSEQUENCES for sentence in source(scheme)]


def meaning_field(schemes: Iterable[Scheme], label: str) -> dict[str, forms.Field]:
    """The form field `meaning_changed`, by name, or nothing where no answer or certificate is at stake."""
    at_stake = {scheme.name: lost for scheme in schemes if (lost := consequences(scheme))}
    if not at_stake:
        return {}
    field = forms.TypedChoiceField(
        label=label,
        choices=[("no", "No, earlier answers still hold"), ("yes", "Yes, people may now answer differently")],
        coerce=lambda choice: choice == "yes",
        empty_value=ASK,
        required=False,
        widget=forms.RadioSelect,
        help_text=render_to_string("projects/parts/consequences.html", {"at_stake": at_stake.items()}),
    )
    return {"meaning_changed": field}
