from typing import Any

from django.dispatch import receiver

from annotation import queue, suggestions, vacancies
from annotation.options import PreAnnotation
from annotation.pre_annotation import PreAnnotations
from projects import signals
from projects.models import Project

suggestions.SOURCES.append(PreAnnotations())
suggestions.ANSWER_COLUMNS.append(lambda project: PreAnnotation.of(project).columns)
signals.team_changed.connect(queue.release_departed)


@receiver([signals.items_added, signals.upkeep])
def prepare_queue(project: Project, **_: Any) -> None:
    if vacancies.behind(project):
        vacancies.refill.nudge(project)
