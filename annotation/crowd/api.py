"""An annotator's steps, and a crowd's workers and payments, in the API."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.crowd import arrival, steps, workers
from annotation.crowd.models import Participant
from annotation.queue import MAX_COMMENT
from projects.api.base import ProjectView
from projects.models import Role


class StepSerializer(serializers.Serializer):
    step = serializers.ChoiceField(
        ["consent", "instructions", "survey", "practice", "task", "closing_survey", "end"]
    )
    version = serializers.CharField(help_text="Send it back with your answers.")
    html = serializers.CharField(allow_blank=True, help_text="The text to read, as safe HTML.")
    questions = serializers.ListField(child=serializers.DictField())
    practice = serializers.DictField(
        allow_null=True, help_text="The `item`, its `number` and their `length`."
    )
    end = serializers.DictField(allow_null=True, help_text="The `ending`, with a worker's `code` and `url`.")


class StepAnswersSerializer(serializers.Serializer):
    version = serializers.CharField(max_length=100)
    agree = serializers.BooleanField(required=False, allow_null=True, help_text="Needed for consent.")
    values = serializers.DictField(default=dict, help_text="Each question's name, with its value.")
    notes = serializers.DictField(
        child=serializers.CharField(max_length=MAX_COMMENT, allow_blank=True), default=dict
    )


class StepTakenSerializer(serializers.Serializer):
    feedback = serializers.DictField(
        allow_null=True,
        help_text="In practice: whether you were `right`, the `answers` and an `explanation`.",
    )
    next = StepSerializer()


@extend_schema(tags=["labelling"])
class CurrentStep(ProjectView):
    role = Role.ANNOTATOR
    before_steps = safe_to_repeat = True

    @extend_schema(responses=StepSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """What you have to do now. Until it is `task`, the project's other addresses refuse you."""
        return Response(steps.current(self.actor))

    @extend_schema(request=StepAnswersSerializer, responses=StepTakenSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Take the present step. 409 if it was done with other answers, or has been edited since you read it."""
        feedback = steps.take(self.actor, **self.checked(StepAnswersSerializer))
        return Response({"feedback": feedback, "next": steps.current(self.actor)})


class PaymentSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    workers = serializers.IntegerField()
    rewards = serializers.CharField()
    bonuses = serializers.CharField()
    rejected_since = serializers.IntegerField(help_text="How many were rejected after it. They stay in it.")


class CrowdSerializer(serializers.Serializer):
    link = serializers.CharField(help_text="The path to give the platform, after the site's address.")
    open = serializers.BooleanField()
    places = serializers.IntegerField()
    places_taken = serializers.IntegerField()
    completed = serializers.IntegerField()
    workers_due = serializers.IntegerField(help_text="How many are in no payment yet.")
    amount_due = serializers.CharField()
    payments = PaymentSerializer(many=True)


class CrowdWorkerSerializer(serializers.Serializer):
    member = serializers.IntegerField()
    name = serializers.CharField(help_text="As in exports.")
    platform_id = serializers.CharField(allow_blank=True, help_text="Empty for a colleague, or once erased.")
    status = serializers.ChoiceField(list(workers.STATUSES))
    step = serializers.CharField(allow_blank=True, help_text="Where somebody at work is.")
    reason = serializers.CharField(
        allow_blank=True, help_text="Why they were screened out, or counted as completed."
    )
    arrived_at = serializers.DateTimeField()
    consented_at = serializers.DateTimeField(allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)
    minutes = serializers.FloatField(allow_null=True)
    items = serializers.IntegerField()
    skips = serializers.IntegerField()
    seconds_an_item = serializers.FloatField(allow_null=True, help_text="The mean.")
    practice_right = serializers.IntegerField()
    practice_asked = serializers.IntegerField()
    checks_passed = serializers.IntegerField()
    checks_asked = serializers.IntegerField()
    gold = serializers.DictField(
        help_text="The share of gold questions right, with its Wilson interval and n."
    )
    reward = serializers.CharField()
    bonus = serializers.CharField()
    payment = serializers.IntegerField(allow_null=True)
    parameters = serializers.DictField()
    answers = serializers.DictField(help_text="By step, and then by question.")


class ReturnCodeSerializer(serializers.Serializer):
    return_code = serializers.CharField()


@extend_schema(tags=["crowd"])
class CrowdView(ProjectView):
    queryset = Participant.objects.none()

    def person(self, member_id: int) -> Participant:
        return workers.one(self.actor.project, member_id)


class CrowdSummary(CrowdView):
    @extend_schema(responses=CrowdSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The link, its places, what is due, and the payments so far."""
        return Response(workers.summary(self.actor.project))


class NewLink(CrowdView):
    @extend_schema(request=None, responses=CrowdSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Replace the link's secret. The old link stops working, and workers who are signed in go on."""
        arrival.replace_link(self.actor)
        return Response(workers.summary(self.actor.project))


class CrowdWorkers(CrowdView):
    ordering = "member_id"

    @extend_schema(responses=CrowdWorkerSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Everyone who came by link or took a step, with their time, quality and pay."""
        page: Any = self.paginate_queryset(workers.everyone(self.actor.project))
        rows = [row.as_dict() for row in workers.rows(self.actor.project, page)]
        return self.get_paginated_response(CrowdWorkerSerializer(rows, many=True).data)


class WorkersFile(CrowdView):
    @extend_schema(operation_id="crowd_workers_file", responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, slug: str) -> HttpResponse:
        """The same table as CSV."""
        return workers.table_file(self.actor.project)


class Readmission(CrowdView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, slug: str, member_id: int) -> Response:
        """Let somebody go on who was screened out, timed out or did not consent."""
        workers.readmit(self.actor, self.person(member_id))
        return Response(status=204)


class Completion(CrowdView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, slug: str, member_id: int) -> Response:
        """Give the completion code and the pay to a worker who could not finish."""
        workers.complete(self.actor, self.person(member_id))
        return Response(status=204)


class ReturnCode(CrowdView):
    @extend_schema(request=None, responses=ReturnCodeSerializer)
    def post(self, request: Request, slug: str, member_id: int) -> Response:
        """A new return code to send to a worker who has lost theirs. It ends their sessions."""
        return Response({"return_code": workers.renew_return_code(self.actor, self.person(member_id))})


class Payments(CrowdView):
    @extend_schema(request=None, responses={201: PaymentSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Put every worker who is due into a new payment. It moves no money."""
        number = workers.make_payment(self.actor)
        return Response(
            next(each for each in workers.payments(self.actor.project) if each["number"] == number), 201
        )


class PaymentFile(CrowdView):
    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request, slug: str, number: int, name: str) -> HttpResponse:
        """A payment's `approve.txt` or `bonuses.csv`."""
        return workers.payment_file(self.actor.project, number, name)
