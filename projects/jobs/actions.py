"""Which jobs a manager sees, and what they may tell one to do."""

from collections.abc import Callable

from django.db.models import Q, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from projects import jobs
from projects.access import Actor
from projects.models import Job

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
