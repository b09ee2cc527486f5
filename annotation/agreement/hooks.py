from typing import Any

from django.dispatch import receiver

from annotation.agreement import store
from projects import signals
from projects.models import Project


@receiver(signals.upkeep)
def update_reports(project: Project, **_: Any) -> None:
    store.keep_current(project)
