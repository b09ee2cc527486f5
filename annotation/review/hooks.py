from typing import Any

from django.dispatch import receiver

from annotation import signals
from annotation.review import disputes
from projects.models import Scheme
from projects.signals import scheme_changed

signals.answered.connect(disputes.note_answers)


@receiver(scheme_changed)
def look_again(scheme: Scheme, **_: Any) -> None:
    if scheme.answers.exists():
        disputes.rescan.nudge(scheme.project)
