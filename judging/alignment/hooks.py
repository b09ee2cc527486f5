from typing import Any

from django.dispatch import receiver

from annotation import signals as annotation_signals
from judging import signals
from judging.models import ModelRun
from judging.models.alignment import Judge
from projects import signals as project_signals
from projects.models import Project


@receiver(signals.run_finished)
def score_run(run: ModelRun, **_: Any) -> None:
    from judging.alignment import store

    for judge in Judge.objects.filter(labeller=run.version.labeller_id, scheme=run.version.scheme_id):
        store.ask_for_update(judge.project, judge.scheme_id, hurry=True)


@receiver(annotation_signals.rewritten)
def score_again(project: Project, **_: Any) -> None:
    from judging.alignment import store

    store.expire(project)


@receiver(project_signals.upkeep)
def keep_current(project: Project, **_: Any) -> None:
    from judging.alignment import inquiries, judges, store

    for judge in judges.judges_of(project):
        store.latest(judge)
    inquiries.forget_old(project)
