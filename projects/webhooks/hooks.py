from typing import Any

from django.dispatch import receiver

from projects import signals
from projects.models import Job
from projects.webhooks.delivery import announce


@receiver(signals.job_finished)
def announce_job(job: Job, **_: Any) -> None:
    if not job.routine:
        announce(
            job.project,
            "job_finished",
            {"id": job.pk, "title": job.title, "status": job.status, "message": job.message},
        )
