"""Gold questions in the API."""

from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import qualifying
from annotation.browsing.selectors import by_ids
from annotation.gold import actions, grading
from annotation.models import Gold
from projects.api.base import ProjectView
from projects.api.views import JobSerializer, accepted
from projects.models import Member

MAX_ITEMS = 50  # they are written in one transaction


class RightAnswerSerializer(serializers.Serializer):
    item = serializers.CharField(trim_whitespace=False, help_text="The item's id, as imported.")
    values = serializers.DictField(
        default=dict, help_text="By scheme. With none, the standing decisions serve."
    )


class GoldSerializer(RightAnswerSerializer):
    withheld = serializers.BooleanField(help_text="The item is blind for you, so its answers are left out.")
    asked = serializers.IntegerField(allow_null=True)
    right = serializers.IntegerField(allow_null=True)


class GoldChangesSerializer(serializers.Serializer):
    set = serializers.ListField(child=RightAnswerSerializer(), default=list, max_length=MAX_ITEMS)
    remove = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False), default=list, max_length=1000
    )


class GoldColumnSerializer(serializers.Serializer):
    column = serializers.CharField(max_length=500, trim_whitespace=False)
    scheme = serializers.CharField()


class GoldScoreSerializer(serializers.Serializer):
    member = serializers.IntegerField(source="member.pk")
    name = serializers.CharField(source="member.name")
    share_right = serializers.DictField(
        source="share_right.as_dict", help_text="With its Wilson interval and n."
    )
    round = serializers.ChoiceField(["not_needed", "taking", "passed", "failed", "waived"])
    low = serializers.BooleanField(help_text="The whole interval lies under the pass mark.")


@extend_schema(tags=["gold"])
class GoldView(ProjectView):
    pass


class Questions(GoldView):
    serializer_class = GoldSerializer
    queryset = Gold.objects.none()
    ordering = "item_id"

    @extend_schema(responses=GoldSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The gold questions, with their right answers."""
        page: Any = self.paginate_queryset(grading.questions(self.actor.project))
        rows = [
            {
                **row,
                "item": row["item"].external_id,
                "values": {each.scheme.name: each.value for each in row["decisions"]},
            }
            for row in grading.with_answers(self.actor, page)
        ]
        return self.get_paginated_response(GoldSerializer(rows, many=True).data)

    @extend_schema(request=GoldChangesSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Make items gold, or ordinary again: all of them or none. A right answer becomes the item's label."""
        sent, project = self.checked(GoldChangesSerializer), self.actor.project
        items = by_ids(project, [each["item"] for each in sent["set"]])
        with transaction.atomic():
            if items:
                actions.make_gold(
                    self.actor,
                    [(item, each["values"]) for item, each in zip(items, sent["set"], strict=True)],
                )
            if sent["remove"]:
                actions.make_ordinary(self.actor, by_ids(project, sent["remove"]))
        return Response(status=204)


class FromColumn(GoldView):
    @extend_schema(request=GoldColumnSerializer, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Make every item gold that has a value in this column."""
        sent = self.checked(GoldColumnSerializer)
        job = actions.start_from_column(self.actor, self.actor.scheme(sent["scheme"]), sent["column"])
        return accepted(job)


class Scores(GoldView):
    queryset = Member.objects.none()

    @extend_schema(responses=GoldScoreSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Each annotator's share of right answers, and how they stand in the qualifying round."""
        page: Any = self.paginate_queryset(grading.annotators(self.actor.project))
        return self.get_paginated_response(
            GoldScoreSerializer(grading.scores(self.actor.project, page), many=True).data
        )


class Waiver(GoldView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, slug: str, member_id: int) -> Response:
        """Let an annotator work without passing the qualifying round."""
        qualifying.waive(self.actor, get_object_or_404(grading.annotators(self.actor.project), pk=member_id))
        return Response(status=204)
