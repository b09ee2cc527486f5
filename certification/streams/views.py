"""The Monitor tab: a stream's rates by day and by column, its alarms and its standing certificate."""

import json
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from certification.streams import actions, rates, status, totals
from certification.streams.models import Stream
from projects import charts, edits
from projects.access import Actor
from projects.errors import Invalid, NeedsConfirmation
from projects.options import Layout
from projects.pages import checked, confirmed, project_page

PERIODS = {7: "7 days", 30: "30 days", 90: "90 days", 365: "A year"}
DAYS_LISTED, VALUES_LISTED = 14, 30


def _choices(names: Any) -> list[tuple[str, str]]:
    return [(name, name) for name in dict.fromkeys(names)]


class ChangeForm(forms.Form):
    labeller = forms.ChoiceField(label="Judged by")
    daily_budget = forms.IntegerField(
        label="Labels a day from people", min_value=1, max_value=actions.MOST_BUDGET, initial=50
    )
    columns = forms.CharField(
        label="Columns to chart by",
        help_text=f"Up to {actions.MOST_COLUMNS}, with commas between them, such as “version, country”.",
        required=False,
        max_length=1010,
    )

    def __init__(self, actor: Actor, sent: Any, initial: dict[str, Any] | None = None) -> None:
        super().__init__(sent, initial=initial, label_suffix="")
        names = actor.project.labellers.values_list("name", flat=True)
        self.fields["labeller"].choices = _choices(names)  # type: ignore[attr-defined]

    def clean_columns(self) -> list[str]:
        names = [name.strip() for name in self.cleaned_data["columns"].split(",") if name.strip()]
        if len(names) > actions.MOST_COLUMNS or any(len(name) > 200 for name in names):
            raise forms.ValidationError(
                f"Give at most {actions.MOST_COLUMNS} columns, of up to 200 characters."
            )
        return names


class StartForm(ChangeForm):
    field_order = ("scheme", "labeller", "daily_budget", "daily_items", "error", "confidence")

    scheme = forms.ChoiceField(label="Scheme")
    daily_items = forms.IntegerField(
        label="Items expected a day",
        help_text="A rough figure will do.",
        min_value=1,
        max_value=actions.MOST_ITEMS,
        initial=1000,
    )
    error = forms.FloatField(
        label="Most wrong labels, in percent of those released", min_value=0.1, max_value=99, initial=10
    )
    confidence = forms.FloatField(label="Confidence, in percent", min_value=50, max_value=99.9, initial=90)

    def __init__(self, actor: Actor, sent: Any) -> None:
        super().__init__(actor, sent)
        names = (scheme.name for scheme in actor.schemes if scheme.question.one_label)
        self.fields["scheme"].choices = _choices(names)  # type: ignore[attr-defined]


class WindowForm(forms.Form):
    label = forms.ChoiceField(label="Label", required=False)
    days = forms.TypedChoiceField(label="Period", choices=list(PERIODS.items()), coerce=int, required=False)
    column = forms.ChoiceField(label="By", required=False)

    def __init__(self, stream: Stream, sent: dict[str, str]) -> None:
        labels = _choices(totals.names_of(stream).values())
        usual = {
            "label": labels[0][0],
            "days": rates.USUAL_DAYS,
            "column": next(iter(stream.ready_columns), ""),
        }
        super().__init__(usual | {key: value for key, value in sent.items() if value}, label_suffix="")
        self.fields["label"].choices = labels  # type: ignore[attr-defined]
        self.fields["column"].choices = _choices(stream.ready_columns)  # type: ignore[attr-defined]


@project_page()
def monitor(request: HttpRequest, actor: Actor) -> HttpResponse:
    stream = status.latest(actor.project)
    if stream is None:
        return redirect("monitor-start", actor.project.slug)
    form = WindowForm(stream, request.GET.dict())
    asked = checked(form)
    since, until = rates.days_between(
        None, rates.today() if stream.stop is None else stream.day, asked["days"]
    )
    window = rates.Window(actor, stream, asked["label"], since, until, stream.confidence)
    days, whole = window.by_day(), window.whole()
    values = replace(window, column=asked["column"]).by_value() if asked["column"] else []
    found = status.status_of(stream)
    context = {
        "stream": found,
        "stream_id": stream.pk,
        "form": form,
        "window": window,
        "column": asked["column"],
        "whole": whole,
        "rate": _shown(whole["rate"], window.level),
        "days": [_shown(day, window.level) for day in reversed(days[-DAYS_LISTED:])],
        "values": [_shown(value, window.level) for value in values[:VALUES_LISTED]],
        "more_values": max(len(values) - VALUES_LISTED, 0),
        "question": stream.scheme.description or stream.scheme.name,
        "put_off": status.put_off_in_words(stream),
        "post_example": _post_example(request, actor, stream),
        "change_form": _change_form(actor, stream),
        "rate_chart": days and _rate_chart(window, days, found["alarms"]),
        "error_chart": days and _error_chart(window, days, found["alarms"]),
        "value_chart": values and _value_chart(window, values[:VALUES_LISTED]),
    }
    return render(request, "certification/streams/monitor.html", context)


def _post_example(request: HttpRequest, actor: Actor, stream: Stream) -> str:
    """A command that posts one item with the columns that this project reads."""
    layout, settings = Layout.of(actor.project), stream.labeller.settings
    stored = [settings[key] for key in ("field", "confidence_field") if settings.get(key)]
    item = {layout.id_key: "a1"} | dict.fromkeys([*layout.displayed_keys, *stored, *stream.columns], "…")
    address = request.build_absolute_uri(reverse("api-stream-items", args=[actor.project.slug]))
    return (
        f"curl {shlex.quote(address)} \\\n  -H 'X-API-Key: YOUR_KEY' -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(json.dumps({'items': [item]}, ensure_ascii=False))}"
    )


def _shown(rate: Any, level: float) -> dict[str, Any]:
    """A rate with its figures as the templates' filters take them."""
    figures = {"figure": rate, "error": rate.get("judge_error")}
    return rate | {
        name: own and rates.as_estimate(own, own["labelled"], level) for name, own in figures.items()
    }


def _over_days(name: str, days: Sequence[str], figures: Sequence[Any], level: float) -> list[charts.Trace]:
    known = [
        (day, each["lo"], each["hi"])
        for day, each in zip(days, figures, strict=True)
        if each["lo"] is not None
    ]
    if len(days) == 1:  # a band would have no width
        return [
            charts.with_intervals(
                charts.points, name, days, [{**figures[0], "value": figures[0]["estimate"]}]
            )
        ]
    band = [charts.band(f"{level * 100:g}% interval", *zip(*known, strict=True))] if known else []
    return [*band, charts.line(name, days, [each["estimate"] for each in figures], mode="lines+markers")]


def _by_day(
    traces: list[charts.Trace], title: str, days: Sequence[Any], alarms: Sequence[Any]
) -> charts.Figure:
    """A chart over days, with a line at each alarm's change and at each new judge."""
    marks = [(each["since"], "Alarm", charts.BAD) for each in alarms if days[0]["day"] <= each["since"]]
    for before, day in pairwise(days):
        if set(day["judges"]) - set(before["judges"]):
            marks.append((day["day"], "New judge", charts.MUTED))
    shapes = [
        {
            **{"type": "line", "yref": "paper", "x0": str(day), "x1": str(day), "y0": 0, "y1": 1},
            "line": {"color": colour, "dash": "dot", "width": 1.5},
            "label": {
                "text": text,
                "textposition": "end" if text == "Alarm" else "start",
                "font": {"color": colour},
            },
        }
        for day, text, colour in marks
    ]
    ticks: dict[str, Any] = {"dtick": 86_400_000} if (days[-1]["day"] - days[0]["day"]).days < 8 else {}
    xaxis = charts.axis("Day", type="date", tickformat="%e %b", **ticks)
    # Without limits, an empty chart would run to 400%.
    yaxis = charts.axis(title, percent=True, minallowed=-0.02, maxallowed=1.02)
    return charts.figure(traces, xaxis=xaxis, yaxis=yaxis, shapes=shapes)


def _rate_chart(window: rates.Window, days: Sequence[rates.DayRate], alarms: Sequence[Any]) -> charts.Figure:
    dates = [str(day["day"]) for day in days]
    raw = charts.line(
        "The judge alone", dates, [day["raw"] for day in days], colour=charts.WARN, mode="lines+markers"
    )
    own = [each for each in alarms if each["kind"] == "rate"]
    return _by_day(
        [*_over_days("Corrected", dates, days, window.level), raw], f"Rate of {window.label}", days, own
    )


def _error_chart(window: rates.Window, days: Sequence[rates.DayRate], alarms: Sequence[Any]) -> charts.Figure:
    dates, errors = [str(day["day"]) for day in days], [day["judge_error"] for day in days]
    own = [each for each in alarms if each["kind"] == "error"]
    return _by_day(_over_days("People disagree", dates, errors, window.level), "The judge’s error", days, own)


def _value_chart(window: rates.Window, values: Sequence[rates.ValueRate]) -> charts.Figure:
    names = [each["value"] or "(empty)" for each in values]
    figures = [{"value": each["estimate"], "lo": each["lo"], "hi": each["hi"]} for each in values]
    raw = charts.points("The judge alone", names, [each["raw"] for each in values], colour=charts.WARN)
    return charts.figure(
        [charts.with_intervals(charts.points, "Corrected", names, figures), raw],
        xaxis=charts.axis("", type="category", range=[-0.5, len(names) - 0.5]),
        yaxis=charts.axis(f"Rate of {window.label}", percent=True),
        scattermode="group",
        scattergap=0.7,
    )


def _change_form(actor: Actor, stream: Stream, sent: Any = None) -> ChangeForm:
    initial = {
        "labeller": stream.labeller.name,
        "daily_budget": stream.daily_budget,
        "columns": ", ".join(stream.columns),
    }
    return edits.guard(ChangeForm(actor, sent, initial=initial))


@project_page()
def start(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = StartForm(actor, request.POST or None)
    if form.is_valid():
        sent = form.cleaned_data
        try:
            actions.start(
                actor, **sent | {key: round(sent[key] / 100, 10) for key in ("error", "confidence")}
            )
        except Invalid as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect("monitor", actor.project.slug)
    ready = all(form.fields[name].choices for name in ("scheme", "labeller"))  # type: ignore[attr-defined]
    return render(request, "certification/streams/start.html", {"form": form, "ready": ready})


def _on_same_stream(request: HttpRequest, actor: Actor) -> AbstractContextManager[None]:
    return edits.acting_on(
        request, actor.project, lambda: status.require(actor.project).pk, "another stream was started"
    )


@project_page()
@require_POST
def change(request: HttpRequest, actor: Actor) -> HttpResponse:
    with _on_same_stream(request, actor):
        sent = checked(_change_form(actor, status.require(actor.project), request.POST))
        actions.change(actor, **{name: sent[name] for name in ChangeForm.base_fields})
    messages.success(request, "The stream’s settings are saved.")
    return redirect("monitor", actor.project.slug)


@project_page()
@require_POST
def ask_now(request: HttpRequest, actor: Actor) -> HttpResponse:
    actions.ask_now(actor)
    return redirect("annotate", actor.project.slug)


@project_page()
@require_POST
def end(request: HttpRequest, actor: Actor) -> HttpResponse:
    with _on_same_stream(request, actor):
        if not confirmed(request):
            raise NeedsConfirmation(
                "The stream will take no more items, and cannot be started again. Its released labels stay released. "
                "A new stream begins with no evidence, and has a certificate of its own."
            )
        actions.end(actor)
    return redirect("monitor", actor.project.slug)
