from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from projects import signals, storage
from projects.errors import Conflict
from projects.importing import LOCK
from projects.models import Job, Project


@receiver(signals.job_finished)
def keep_import_whole(job: Job, **_: Any) -> None:
    """Undoes a cancellation that would leave items without the labels that came with them."""
    importing = job.lock == f"{job.project_id}:{LOCK}"
    if importing and job.status == Job.Status.CANCELLED and job.state.get("published"):
        raise Conflict("It is too late to cancel this import: its items are in, and any labels must follow.")


@receiver(signals.upkeep)
def remove_old_files(project: Project, **_: Any) -> None:
    storage.remove_old(project.pk)


@receiver(post_delete, sender=Project)
def remove_files(instance: Project, **_: Any) -> None:
    transaction.on_commit(partial(storage.remove_all, instance.pk))
