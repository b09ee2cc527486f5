"""Getting the machine's answers that a plan needs, and no others."""

from math import log

import numpy as np

from annotation.models import Answer
from certification.engine.case import Case
from certification.kinds.base import Sample, Wait
from certification.words import count
from judging import runs
from judging.kinds import kind_named
from judging.models import ModelRun, Version
from judging.predictions import NOT_CALLED, Predictions
from projects.models import Job

FIRST_LESSON = 100
GROWTH = 1.5  # a classifier is trained again, and an infeasible contract tried again, at this many times the labels


def answered(case: Case, tier: int, positions: np.ndarray | None = None) -> Predictions:
    """The tier's predictions, once it has been asked about these items, or all. Until then, raises `Wait`."""
    found = case.predictions(case.versions[tier])
    wanted = np.arange(case.size) if positions is None else positions
    if len(missing := wanted[found.status[wanted] == NOT_CALLED]):
        raise call(case, tier, missing)
    return found


def call(case: Case, tier: int, positions: np.ndarray) -> Wait:
    """Start a run over these items. Its end wakes the engine."""
    whole = len(positions) == case.size
    wanted = range(case.batch.start, case.batch.stop) if whole else positions + case.batch.start
    run = runs.start(case.versions[tier], positions=wanted, automatic=True)
    if run is None:  # somebody else's run has just answered them
        case.run.later(0)
    case.study.memory["run"] = run.pk
    return _waiting_for(run)


def await_run(case: Case) -> None:
    """Raises `Wait` while the run that the last pass started is going, so that no prediction is read meanwhile."""
    started = ModelRun.objects.filter(pk=case.study.memory.get("run"), version__in=case.versions)
    if run := started.filter(job__ended_at=None).select_related("job").defer("positions").first():
        raise _waiting_for(run)


def _waiting_for(run: ModelRun) -> Wait:
    name, job = run.version.labeller.name, run.job
    if job.status in (Job.Status.QUEUED, Job.Status.RUNNING):
        return Wait(
            f"Waiting for {name} to label the items.", "Nothing: the engine goes on by itself.", run=run.pk
        )
    state = "has failed" if job.status == Job.Status.FAILED else f"is {job.status}"
    return Wait(
        f"The run of {name} {state}. {job.message}".strip(),
        "Mend the cause, then resume the run or start it again on the Models tab.",
        run=run.pk,
        failed_source=name,
    )


def learners(case: Case) -> list[Version]:
    return [version for version in case.versions if kind_named(version.kind).learns]


def lesson(case: Case) -> list[int] | None:
    """Changes when the cascade's classifiers have enough new labels to be worth training again."""
    if not learners(case):
        return None
    labels = Answer.objects.filter(scheme=case.scheme, current=True).count()
    return [int(log(labels + 1, GROWTH)), case.ended_draws().filter(certificate=None).count()]


def teach(case: Case) -> Sample | None:
    """Train the cascade's classifiers on the labels so far. The first time, returns a sample to learn from."""
    from judging.training import train

    now = lesson(case)
    if now is None or case.study.memory.get("lesson") == now:
        return None
    if not any(version.examples for version in learners(case)) and (sample := _first_lesson(case)):
        return sample
    teachable = learners(case)
    case.versions = [
        train(each.labeller, case.scheme) if each in teachable else each for each in case.versions
    ]
    case.study.memory["lesson"] = now
    return None


def _first_lesson(case: Case) -> Sample | None:
    left, least = case.items_left(), max(version.settings["min_labels"] for version in learners(case))
    size = max(least, min(FIRST_LESSON, case.size // 4, case.size if left is None else left // 3))
    frame = ~case.taken() & ~case.out_of_reach()
    size = min(size - len(case.dev()), int(frame.sum()), case.size if left is None else left)
    if size <= 0 or case.study.draws.filter(abandoned=False).exists():
        return None
    return Sample.uniform(
        frame, size, case.seed("lesson"), f"all {count(int(frame.sum()), 'unlabelled item')}"
    )
