"""A project's background jobs in the API."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from projects.api.base import ProjectView, Single
from projects.jobs.actions import act, listed
from projects.models import Job


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = ["id", "title", "status", "done", "total", "message", "result", "created_at", "ended_at"]


def accepted(job: Job) -> Response:
    """The reply to a request that started a job."""
    return Response(JobSerializer(job).data, status=202)


@extend_schema(tags=["jobs"])
class JobView(ProjectView):
    serializer_class = JobSerializer
    queryset = Job.objects.none()
    lookup_url_kwarg = "job_id"

    def get_queryset(self) -> QuerySet[Job]:
        return listed(self.actor)


class JobList(ListModelMixin, JobView):
    ordering = "-id"
    filterset_fields = ["status"]

    def get(self, request: Request, **_: Any) -> Response:
        """Background jobs, latest first."""
        return self.list(request)


class JobDetail(Single, JobView):
    pass


class JobAction(JobView):
    @extend_schema(request=None)
    def post(self, request: Request, slug: str, job_id: int, action: str) -> Response:
        """`action` is pause, resume or cancel."""
        return Response(JobSerializer(act(self.actor, job_id, action)).data)
