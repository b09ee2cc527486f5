from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from projects import signals, storage
from projects.models import Project


@receiver(signals.upkeep)
def remove_old_files(project: Project, **_: Any) -> None:
    storage.remove_old(project.pk)


@receiver(post_delete, sender=Project)
def remove_files(instance: Project, **_: Any) -> None:
    transaction.on_commit(partial(storage.remove_all, instance.pk))
