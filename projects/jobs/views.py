"""A project's background jobs, on pages and in the API."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from projects import jobs
from projects.access import Actor
from projects.api.base import ProjectView
from projects.models import Job
from projects.pages import project_page

ACTIONS: dict[str, Callable[[Job], None]] = {
    "pause": jobs.pause,
    "resume": jobs.resume,
    "cancel": jobs.cancel,
}


def listed(actor: Actor) -> QuerySet[Job]:
    """Upkeep shows only when it has failed."""
    return actor.project.jobs.filter(Q(routine=False) | Q(status=Job.Status.FAILED)).order_by("-id")


def act(actor: Actor, job_id: int, action: str) -> Job:
    if action not in ACTIONS:
        raise Http404("A job can be told to pause, resume or cancel.")
    job = get_object_or_404(listed(actor), pk=job_id)
    ACTIONS[action](job)
    actor.log(f"job.{action}", f'Told the job "{job.title}" to {action}.')
    return job


@project_page()
def job_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    page = Paginator(listed(actor), 50).get_page(request.GET.get("page"))
    return render(
        request, "projects/jobs.html", {"page_obj": page, "busy": not all(job.ended for job in page)}
    )


@project_page()
def job_page(request: HttpRequest, actor: Actor, job_id: int) -> HttpResponse:
    return render(request, "projects/job.html", {"job": get_object_or_404(listed(actor), pk=job_id)})


@project_page()
@require_POST
def job_action(request: HttpRequest, actor: Actor, job_id: int, action: str) -> HttpResponse:
    job, back = act(actor, job_id, action), request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else job)


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = ["id", "title", "status", "done", "total", "message", "result", "created_at", "ended_at"]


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


class JobDetail(RetrieveModelMixin, JobView):
    def get(self, request: Request, **_: Any) -> Response:
        return self.retrieve(request)


class JobAction(JobView):
    @extend_schema(request=None)
    def post(self, request: Request, slug: str, job_id: int, action: str) -> Response:
        """`action` is pause, resume or cancel."""
        return Response(JobSerializer(act(self.actor, job_id, action)).data)
