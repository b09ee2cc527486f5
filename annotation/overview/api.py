"""Progress in the API."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.overview import figures
from projects.api.base import ProjectView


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
    withheld_label_counts = serializers.ListField(
        child=serializers.CharField(), help_text="Schemes whose counts would give answers away to you."
    )


class ProgressView(ProjectView):
    @extend_schema(tags=["projects"], responses={200: ProgressSerializer, 202: None})
    def get(self, request: Request, slug: str) -> Response:
        """Progress and pace, by person and day. 202 while a large project is counted for the first time."""
        progress = figures.progress(self.actor)
        return Response(ProgressSerializer(progress).data) if progress else Response(status=202)
