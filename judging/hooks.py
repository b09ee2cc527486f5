from typing import Any

from django.dispatch import receiver

from annotation import suggestions
from judging import signals
from judging.models import ModelRun
from projects import signals as project_signals
from projects.models import Job, Project


@receiver(project_signals.job_finished)
def announce_run(job: Job, **_: Any) -> None:
    if run := ModelRun.objects.filter(job=job.pk).defer("positions").first():
        run.job = job
        signals.run_finished.send(ModelRun, run=run)


@receiver(project_signals.upkeep)
def retry_unreachable(project: Project, **_: Any) -> None:
    from judging.runs import resume_held

    resume_held(project, ModelRun.Hold.UNREACHABLE)


def answer_columns(project: Project) -> list[str]:
    from judging import labellers

    return labellers.answer_columns(project)


suggestions.ANSWER_COLUMNS.append(answer_columns)
