"""The annotator's API, which the Label page uses too, and a project's progress."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import ahead, labelling, models, progress, queue, reports
from annotation.answers import Submission
from annotation.crowd import checks
from annotation.queue import MAX_COMMENT
from projects.access import detour_for
from projects.api.base import ProjectView
from projects.models import Role
from projects.raw_sql import MAX_ID

HISTORY_PAGE = 50


class ShownItemSerializer(serializers.Serializer):
    id = serializers.CharField()
    fields = serializers.DictField(help_text="The displayed fields, exactly as imported.")  # type: ignore[assignment]
    html = serializers.DictField(help_text="Safe HTML for each field that is more than a plain string.")
    texts = serializers.DictField(
        help_text="For each field that is no string, the text that offsets count into."
    )
    pairs = serializers.ListField(
        child=serializers.DictField(),
        required=False,
        help_text="For pairwise schemes: each pair's `keys`, `captions`, and `sides` as safe HTML in the item's order.",
    )


class AheadSerializer(serializers.Serializer):
    item = ShownItemSerializer()
    swapped = serializers.BooleanField(
        allow_null=True,
        help_text="Whether to show each pair's second side first. Values are always in the item's own order.",
    )
    schemes = serializers.ListField(child=serializers.CharField(), help_text="The names of those to answer.")
    codebook = serializers.DictField(help_text="The present codebook version of each.")
    earlier_values = serializers.DictField(
        help_text="Your answers from another request to schemes that are here only because others depend on them."
    )


class TaskSerializer(AheadSerializer):
    request = serializers.IntegerField()
    suggestions = serializers.DictField(help_text="By scheme. Empty when the item is blind.")
    awaiting_suggestions = serializers.BooleanField()
    hint_available = serializers.BooleanField()
    values = serializers.DictField(help_text="What you saved earlier.")
    notes = serializers.DictField()
    version = serializers.CharField(
        allow_null=True, help_text="Of your saved answer. Null until there is one."
    )
    answered = serializers.IntegerField(help_text="How many items you have labelled.")
    qualifying = serializers.DictField(
        allow_null=True,
        help_text="In a qualifying round, this question's `number`, its `length`, and how many are `needed`.",
    )
    ahead = AheadSerializer(
        required=False,
        allow_null=True,
        help_text="If you asked: the item that will most likely follow, to show while your answer is on its way.",
    )


class NextSerializer(serializers.Serializer):
    next = TaskSerializer(allow_null=True)
    version = serializers.CharField(required=False, help_text="Of the answer that was saved.")
    feedback = serializers.DictField(required=False, help_text="With after_label, where the model disagrees.")
    ignored = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Schemes that you sent and were not asked."
    )


class AboutRequestSerializer(serializers.Serializer):
    request = serializers.IntegerField(min_value=1, max_value=MAX_ID)


class WantsAheadSerializer(serializers.Serializer):
    ahead = serializers.BooleanField(
        required=False,
        help_text="Also send the item after the next. With either value, you pass over those sent to colleagues.",
    )


class SubmissionSerializer(WantsAheadSerializer, AboutRequestSerializer):
    values = serializers.JSONField(help_text="Each scheme's name, with its value.")
    notes = serializers.DictField(
        child=serializers.CharField(max_length=MAX_COMMENT, allow_blank=True), required=False
    )
    accepted = serializers.ListField(child=serializers.CharField(), required=False, max_length=1000)
    seconds = serializers.FloatField(min_value=0, required=False, allow_null=True)
    revise = serializers.BooleanField(required=False, help_text="Needed to change a saved answer.")
    version = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="Of the answer that you revise. 409 if it has changed since.",
    )
    swapped = serializers.BooleanField(
        required=False,
        allow_null=True,
        help_text="Whether you showed each pair's second side first. It is only recorded, and changes no value.",
    )
    codebook = serializers.DictField(
        child=serializers.IntegerField(min_value=1, max_value=2**31 - 1),
        required=False,
        help_text="The codebook version that you read, by scheme. By default, the one served with the item.",
    )


class SkipSerializer(WantsAheadSerializer, AboutRequestSerializer):
    reason = serializers.CharField(max_length=MAX_COMMENT, allow_blank=True, default="")


class RaiseFlagSerializer(AboutRequestSerializer):
    comment = serializers.CharField(max_length=MAX_COMMENT, allow_blank=True, default="")


class HistoryQuerySerializer(serializers.Serializer):
    before = serializers.IntegerField(
        min_value=1, max_value=MAX_ID, default=MAX_ID, help_text="A request's id."
    )


class HistorySerializer(serializers.Serializer):
    results = serializers.ListField(child=serializers.DictField())


@extend_schema(tags=["labelling"])
class LabellingView(ProjectView):
    role = Role.ANNOTATOR
    safe_to_repeat = True


class Next(LabellingView):
    @extend_schema(request=WantsAheadSerializer, responses={200: TaskSerializer, 204: None})
    def post(self, request: Request, slug: str) -> Response:
        """The item to label now: the same one until you answer or skip it. 204 when there is no work now."""
        asked_for = request.content_type.startswith("application/json") and self.checked(WantsAheadSerializer)
        wanted = asked_for.get("ahead") if asked_for else None
        task = labelling.next_task(self.actor, promises=wanted is not None)
        if wanted:
            ahead.add_to(self.actor, task)
        return Response(task) if task else Response(status=204)


class Answers(LabellingView):
    submission = SubmissionSerializer()  # made once: copying its fields took a tenth of a label's time

    @extend_schema(request=SubmissionSerializer, responses=NextSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Save your answers and get the next item. Safe to send twice."""
        sent = self.submission.run_validation(request.data)
        wanted = sent.pop("ahead", None)
        reply = labelling.submit(
            self.actor, Submission(**sent, ahead=bool(wanted)), promises=wanted is not None
        )
        if wanted:
            ahead.add_to(self.actor, reply["next"])
        return Response(reply)


class Skips(LabellingView):
    @extend_schema(request=SkipSerializer, responses=NextSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Pass an item to somebody else and get the next."""
        sent = self.checked(SkipSerializer)
        wanted = sent.get("ahead")
        task = labelling.skip(self.actor, sent["request"], sent["reason"], promises=wanted is not None)
        if wanted:
            ahead.add_to(self.actor, task)
        return Response({"next": task})


class Flags(LabellingView):
    @extend_schema(request=RaiseFlagSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Bring an item to a reviewer's attention."""
        sent = self.checked(RaiseFlagSerializer)
        if not checks.is_check(sent["request"]):  # a refusal would give the check away
            queue.flag(self.actor, sent["request"], sent["comment"])
        return Response(status=204)


class OwnRequest(LabellingView):
    @extend_schema(responses=TaskSerializer)
    def get(self, request: Request, slug: str, request_id: int) -> Response:
        """One of your own requests, with what you saved."""
        return Response(labelling.revisit(self.actor, request_id))


class History(LabellingView):
    @extend_schema(parameters=[HistoryQuerySerializer], responses=HistorySerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The items you have labelled, latest first."""
        done = self.actor.person.requests.filter(
            status=models.Request.Status.DONE, page_id=None, item__withdrawal=None
        ).exclude(purpose=models.Purpose.GOLD)
        before = self.query(HistoryQuerySerializer)["before"]
        if closed_at := done.filter(pk=before).values_list("closed_at", flat=True).first():
            done = done.filter(closed_at__lt=closed_at)
        rows: Any = done.order_by("-closed_at").values_list("id", "item__external_id")[:HISTORY_PAGE]
        return Response({"results": [{"request": pk, "item": item} for pk, item in rows]})


class NoWorkSerializer(serializers.Serializer):
    reason = serializers.CharField()
    answered = serializers.IntegerField(help_text="How many items you have labelled.")
    go_to = serializers.CharField(allow_null=True, help_text="The page of a step that is due.")


class NoWork(LabellingView):
    before_steps = True

    @extend_schema(responses=NoWorkSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Why `next` gave you nothing, in a sentence."""
        answered = progress.of_member(self.actor.person).mine
        if detour := detour_for(self.actor):
            return Response({"reason": str(detour), "answered": answered, "go_to": detour.address})
        return Response({"reason": progress.why_no_work(self.actor), "answered": answered, "go_to": None})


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
    labels_beyond_quotas = serializers.IntegerField(
        help_text="Wanted, but more than the members may still give."
    )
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
        progress = reports.progress(self.actor)
        return Response(ProgressSerializer(progress).data) if progress else Response(status=202)
