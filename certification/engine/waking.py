"""The engine's jobs. This is on the path of every label, so it loads the engine only when a job runs."""

from typing import Any

from projects import jobs
from projects.errors import Conflict
from projects.jobs.running import Watcher
from projects.models import Job, Project

LOCK = "engine"


@jobs.job("Advance the contracts", routine=True)
def advance(run: jobs.Run) -> None:
    from certification.engine.passes import run_pass

    run_pass(run, drawing=is_on(run.project))


@jobs.job("Bring the contracts up to date", routine=True)
def catch_up(run: jobs.Run, drawing: bool) -> None:
    from certification.engine.passes import run_pass

    run_pass(run, drawing=drawing and is_on(run.project), exact=True)


def is_on(project: Project) -> bool:
    return bool(project.settings.get("engine", {}).get("enabled")) and not project.archived


def was_set_up(project: Project) -> bool:
    """Even while it is off, the engine must notice what makes a certificate stale."""
    return "engine" in project.settings and not project.archived


def wake(project: Project, delay: float = 0, **_: Any) -> None:
    if was_set_up(project):
        advance.nudge(project, delay=delay, lock=LOCK)


def is_due(project: Project) -> bool:
    return Job.objects.filter(status=Job.Status.QUEUED, project=project, kind=advance.path).exists()


def pass_now(project: Project, *, drawing: bool = True, watch: Watcher | None = None) -> None:
    """Make a pass here, after any that is under way. Without `drawing` it draws nothing and calls no model."""
    job = jobs.run_now(catch_up.enqueue(project, key=str(drawing), lock=LOCK, drawing=drawing), watch)
    if job.status != Job.Status.DONE:
        raise Conflict(f"The engine's pass {job.status}. {job.message}".strip())
