from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.overview import checklist, figures
from projects import charts
from projects.access import Actor
from projects.api.base import ProjectView
from projects.pages import TABS, Tab, project_page

TABS.append(Tab("Overview", "overview", 10))

PEOPLE_SHOWN = 100
LABELS_SHOWN = 12


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    progress = figures.progress(actor)
    if progress and not progress["labels"]:
        steps = checklist.steps(actor)
        return render(
            request,
            "annotation/overview/start.html",
            {"steps": steps, "now": next(each for each in steps if not each.done)},
        )
    return render(
        request,
        "annotation/overview/progress.html",
        {"progress": progress, **(_laid_out(progress) if progress else {})},
    )


def _laid_out(progress: dict[str, Any]) -> dict[str, Any]:
    people = [
        {**person, "week": person["by_day"][-figures.WEEK :]} for person in progress["people"][:PEOPLE_SHOWN]
    ]
    bars = charts.bars("Labels", [day.isoformat() for day in progress["days"]], progress["by_day"])
    return {
        "people": people,
        "week": progress["days"][-figures.WEEK :],
        "week_labels": sum(progress["by_day"][-figures.WEEK :]),
        "busiest": max((count for person in people for count in person["week"]), default=0),
        "chart": any(progress["by_day"])
        and charts.figure([bars], xaxis={"tickformat": "%-d %b"}, yaxis=charts.axis("Labels")),
        "schemes": [
            (name, sum(counts.values()), list(counts.items())[:LABELS_SHOWN], len(counts) > LABELS_SHOWN)
            for name, counts in progress["label_counts"].items()
        ],
    }


class PersonProgressSerializer(serializers.Serializer):
    member = serializers.IntegerField()
    name = serializers.CharField()
    labels = serializers.IntegerField()
    skips = serializers.IntegerField()
    median_seconds = serializers.FloatField(allow_null=True)
    timed = serializers.IntegerField(help_text="How many items the median rests on.")
    last_active = serializers.DateTimeField(allow_null=True)
    by_day = serializers.ListField(child=serializers.IntegerField())


class ProgressSerializer(serializers.Serializer):
    counted_at = serializers.DateTimeField()
    current = serializers.BooleanField(help_text="False while a worker counts again.")
    items = serializers.IntegerField()
    items_labelled = serializers.IntegerField()
    items_decided = serializers.IntegerField()
    labels = serializers.IntegerField(help_text="One for each person and item, without gold questions.")
    labels_wanted = serializers.IntegerField(allow_null=True)
    days_left = serializers.IntegerField(allow_null=True, help_text="At the last week's pace.")
    waiting_for_review = serializers.IntegerField()
    open_flags = serializers.IntegerField()
    days = serializers.ListField(
        child=serializers.DateField(), help_text="The days that each `by_day` counts."
    )
    by_day = serializers.ListField(child=serializers.IntegerField())
    people = PersonProgressSerializer(many=True)
    label_counts = serializers.DictField(child=serializers.DictField(child=serializers.IntegerField()))


class ProgressView(ProjectView):
    @extend_schema(tags=["projects"], responses={200: ProgressSerializer, 202: None})
    def get(self, request: Request, slug: str) -> Response:
        """Progress and pace, by person and day. 202 while a large project is counted for the first time."""
        progress = figures.progress(self.actor)
        return Response(ProgressSerializer(progress).data) if progress else Response(status=202)


pages = [path("overview", overview, name="overview")]
api = [path("progress", ProgressView.as_view(), name="api-progress")]
