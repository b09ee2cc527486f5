"""Review, in the API. A page of a list may be short: rows on items that are blind for the caller are left out."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import models
from annotation.models import Dispute
from annotation.options import Review
from annotation.queue import MAX_COMMENT
from annotation.review import cases, disputes
from projects.api.base import ProjectView
from projects.models import Item, Role, Scheme

MAX_DECISIONS = 200


class OpinionSerializer(serializers.Serializer):
    annotator = serializers.CharField(source="name")
    value = serializers.JSONField()
    note = serializers.CharField()
    visibility = serializers.CharField()
    given_at = serializers.DateTimeField(allow_null=True)
    earlier_meaning = serializers.BooleanField(help_text="The question's meaning has changed since.")


class CaseSerializer(serializers.Serializer):
    item = serializers.CharField(source="item.external_id")
    scheme = serializers.CharField(source="scheme.name")
    sent = serializers.BooleanField(source="dispute.sent", help_text="Somebody asked for this review.")
    note = serializers.CharField(source="dispute.note")
    answers = OpinionSerializer(source="opinions", many=True)
    decisions = OpinionSerializer(many=True, help_text="Earlier decisions, the latest first.")
    version = serializers.IntegerField(help_text="Send it with your decision.")


class QueueQuerySerializer(serializers.Serializer):
    scheme = serializers.CharField(default="", help_text="Only this scheme's.")


class SendForReviewSerializer(serializers.Serializer):
    item = serializers.CharField(help_text="The item's id, as imported.", trim_whitespace=False)
    scheme = serializers.CharField()
    note = serializers.CharField(max_length=MAX_COMMENT, allow_blank=True, default="")


class DecideSerializer(SendForReviewSerializer):
    value = serializers.JSONField()
    version = serializers.IntegerField(
        required=False,
        help_text="The case's, as you read it. 409 if it has had a decision, an answer or a new meaning since.",
    )


class DecideManySerializer(serializers.Serializer):
    decisions = serializers.ListField(child=DecideSerializer(), min_length=1, max_length=MAX_DECISIONS)


class DecisionSerializer(serializers.Serializer):
    item = serializers.CharField(source="item.external_id")
    scheme = serializers.CharField(source="scheme.name")
    value = serializers.JSONField()
    note = serializers.CharField()
    reviewer = serializers.CharField(source="member.name")
    current = serializers.BooleanField(help_text="False once a later decision has replaced it.")
    version = serializers.SerializerMethodField(help_text="Send it with a decision that replaces this one.")
    created_at = serializers.DateTimeField()

    def get_version(self, decision: Any) -> int:
        return cases.version_of(decision.scheme, decision.latest if decision.current else None)


class RemarkSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    item = serializers.CharField(source="item.external_id")
    annotator = serializers.SerializerMethodField()

    def get_annotator(self, row: models.Flag | models.Request) -> str:
        return cases.name_of(self.context["view"].actor, row.member)


class OpenFlagSerializer(RemarkSerializer):
    comment = serializers.CharField()
    created_at = serializers.DateTimeField()


class SkippedSerializer(RemarkSerializer):
    reason = serializers.CharField()
    created_at = serializers.DateTimeField(source="closed_at")


class ReviewOptionsSerializer(serializers.Serializer):
    hide_names = serializers.BooleanField()


@extend_schema(tags=["review"])
class ReviewView(ProjectView):
    role = Role.REVIEWER

    def named(self, sent: dict[str, Any]) -> tuple[Item, Scheme]:
        item = get_object_or_404(self.actor.project.corpus(), external_id=sent["item"])
        return item, self.actor.scheme(sent["scheme"])

    def page_of(self, rows: QuerySet[Any], through_gate: Any = cases.revealed) -> Response:
        shown = through_gate(self.actor, self.paginate_queryset(rows))
        return self.get_paginated_response(self.get_serializer(shown, many=True).data)


class Queue(ReviewView):
    serializer_class = CaseSerializer
    queryset = Dispute.objects.none()

    @extend_schema(parameters=[QueueQuerySerializer], responses=CaseSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """What waits for a decision, oldest first, with everyone's answers."""
        scheme = self.query(QueueQuerySerializer)["scheme"]
        return self.page_of(cases.waiting(self.actor, scheme), cases.for_disputes)

    @extend_schema(request=SendForReviewSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Send an item for review."""
        sent = self.checked(SendForReviewSerializer)
        disputes.send(self.actor, *self.named(sent), sent["note"])
        return Response(status=204)


class Decisions(ReviewView):
    serializer_class = DecisionSerializer
    queryset = models.Answer.objects.none()
    ordering = "-id"

    @extend_schema(responses=DecisionSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Every decision, latest first."""
        return self.page_of(cases.decisions(self.actor))

    @extend_schema(request=DecideManySerializer, responses={204: None})
    @transaction.atomic
    def post(self, request: Request, slug: str) -> Response:
        """Make each value its item's label: all of them, or none. Safe to send twice."""
        for sent in self.checked(DecideManySerializer)["decisions"]:
            cases.decide(self.actor, *self.named(sent), sent["value"], sent["note"], sent.get("version"))
        return Response(status=204)


class OpenFlags(ReviewView):
    serializer_class = OpenFlagSerializer
    queryset = models.Flag.objects.none()
    ordering = "-id"

    @extend_schema(responses=OpenFlagSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Flags that nobody has resolved, latest first."""
        return self.page_of(cases.flags(self.actor))


class ResolveFlag(ReviewView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, slug: str, flag_id: int) -> Response:
        """Mark the flag as dealt with."""
        cases.resolve_flag(self.actor, flag_id)
        return Response(status=204)


class Skipped(ReviewView):
    serializer_class = SkippedSerializer
    queryset = models.Request.objects.none()
    ordering = "-id"

    @extend_schema(responses=SkippedSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Skips, with their reasons, latest first."""
        return self.page_of(cases.skips(self.actor))


class Options(ReviewView):
    role = Role.MANAGER
    read_role = Role.REVIEWER
    serializer_class = ReviewOptionsSerializer

    def get(self, request: Request, slug: str) -> Response:
        """Whether reviewers see annotators' names."""
        return Response(Review.of(self.actor.project).model_dump())

    def put(self, request: Request, slug: str) -> Response:
        """Hide annotators' names from reviewers, or show them."""
        cases.hide_names(self.actor, self.checked(ReviewOptionsSerializer)["hide_names"])
        return self.get(request, slug)
