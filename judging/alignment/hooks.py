from typing import Any

from django.dispatch import receiver

from judging import signals
from judging.models import ModelRun
from projects import signals as project_signals
from projects.models import Project


@receiver(signals.run_finished)
def score_run(run: ModelRun, **_: Any) -> None:
    from judging.alignment import judges, store

    own = {"labeller": run.version.labeller_id, "scheme": run.version.scheme_id}
    for judge in judges.judges_of(run.project).filter(**own):
        store.Stored(judge).ask_worker()


@receiver(project_signals.upkeep)
def keep_current(project: Project, **_: Any) -> None:
    from judging.alignment import inquiries, judges, store

    for judge in judges.judges_of(project):
        store.Stored(judge).latest()
    inquiries.forget_old(project)
