"""The predictions of a cohort's labellers: running only those that a plan needs, and training classifiers.

For display logic, it also works out where a labeller expects a question to be asked.
"""

from collections.abc import Sequence
from functools import reduce
from math import log

import numpy as np

from annotation.models import Answer
from certification.cohorts.cohort import GO_AND_LABEL, Cohort, Sample, Wait
from certification.models import Draw
from certification.words import count, with_and
from judging import labellers, predictions, runs
from judging.kinds import kind_named
from judging.models import ModelRun, Version
from judging.predictions import NOT_CALLED, Predictions
from projects import raw_sql
from projects.models import Job
from projects.schemes import Conditions

FIRST_TRAINING_SIZE = 100
GROWTH = 1.5  # when labels grow by this factor, classifiers are retrained and infeasible contracts retried
ITEMS_AT_ONCE = 20_000


def answered(cohort: Cohort, tier: int, positions: np.ndarray | None = None) -> Predictions:
    """The tier's predictions, once it has been asked about these items, or all. Until then, raises `Wait`."""
    wanted = np.arange(cohort.size) if positions is None else positions
    require(cohort, cohort.versions[tier], wanted + cohort.start)
    if tier == 0 and positions is None:
        require_file(cohort)
    return cohort.predictions(cohort.versions[tier])


def require(cohort: Cohort, version: Version, positions: np.ndarray) -> None:
    """Raises `Wait` until the version has been asked about the items at these positions of the project."""
    missing = positions[predictions.load(version).status[positions] == NOT_CALLED]
    if not len(missing):
        return
    first, last = int(missing.min()), int(missing.max())
    wanted = range(first, last + 1) if last + 1 - first == len(missing) else missing
    run = runs.start(version, positions=wanted, automatic=True)  # its end wakes the engine
    if run is None:  # somebody else's run has just answered them
        cohort.run.later(0)
    cohort.memory.run = run.pk
    raise _waiting_for(run)


def require_file(cohort: Cohort) -> None:
    """Raises `Wait` if items came after the file of predictions. They wait for the next file, not for people."""
    version = cohort.versions[0]
    if not version.settings.get("file"):
        return
    listed = np.flatnonzero(cohort.predictions(version).status != predictions.ABSTAIN)
    known = cohort.start + (int(listed[-1]) + 1 if len(listed) else 0)
    later = cohort.project.batches.filter(start__gte=known, start__lt=cohort.stop).first()
    if later:
        raise Wait(
            f"{version.labeller.name} has no predictions for the last {count(cohort.stop - later.start, 'item')}.",
            "Upload a file with the earlier predictions and the new ones under Use a model › Models.",
            final=True,
            missing_source=version.labeller_id,
        )


def await_run(cohort: Cohort) -> None:
    """Raises `Wait` while the run that the last pass started is going, so that no prediction is read meanwhile."""
    started = ModelRun.objects.filter(pk=cohort.memory.run or 0, version__in=cohort.versions)
    if run := started.filter(job__ended_at=None).select_related("job").defer("positions").first():
        raise _waiting_for(run)


def _waiting_for(run: ModelRun) -> Wait:
    name, job = run.version.labeller.name, run.job
    # A provider's words may lack a full stop, and other sentences follow them.
    message = job.message + "." * job.message[-1:].isalnum()
    if job.status in (Job.Status.QUEUED, Job.Status.RUNNING):
        # No pass is made when a run meets trouble, so this must stay true then.
        advice = "Follow the run under Use a model › Models. The engine goes on when it ends."
        return Wait(f"Waiting for {name} to label the items. {message}".strip(), advice, run=run.pk)
    state = "has failed" if job.status == Job.Status.FAILED else f"is {job.status}"
    by_itself = job.status == Job.Status.PAUSED and run.hold == ModelRun.Hold.UNREACHABLE
    return Wait(
        f"The run of {name} {state}. {message}".strip(),
        "Check the model's server. The run goes on by itself when it answers."
        if by_itself
        else "Mend the cause, then resume the run or start it again under Use a model › Models.",
        run=run.pk,
        failed_source=name,
    )


def learners(cohort: Cohort) -> list[Version]:
    return [version for version in cohort.versions if kind_named(version.kind).learns]


def training_basis(cohort: Cohort) -> list[int] | None:
    """A value that changes when the cascade's classifiers have enough new labels to be worth retraining."""
    if not learners(cohort):
        return None
    labels = Answer.objects.filter(scheme=cohort.scheme, current=True).count()
    return [int(log(labels + 1, GROWTH)), cohort.ended_draws().filter(certificate=None).count()]


def train_classifiers(cohort: Cohort) -> Sample | None:
    """Train the cascade's classifiers on the labels so far. The first time, returns a sample to learn from."""
    from judging.actions import train

    now = training_basis(cohort)
    if now is None or cohort.memory.lesson == now:
        return None
    if not any(version.examples for version in learners(cohort)) and (
        sample := _first_training_sample(cohort)
    ):
        return sample
    trainable = learners(cohort)
    cohort.versions = [
        train(each.labeller, cohort.scheme) if each in trainable else each for each in cohort.versions
    ]
    cohort.memory.lesson = now
    return None


def _first_training_sample(cohort: Cohort) -> Sample | None:
    left, least = cohort.items_left(), max(version.settings["min_labels"] for version in learners(cohort))
    size = max(least, min(FIRST_TRAINING_SIZE, cohort.size // 4, cohort.size if left is None else left // 3))
    frame = ~cohort.taken() & ~cohort.out_of_reach()
    size = min(size - len(cohort.dev()), int(frame.sum()), cohort.size if left is None else left)
    if size <= 0 or cohort.study.draws.filter(abandoned=False).exists():
        return None
    return Sample.uniform(
        frame, size, cohort.seed("lesson"), f"all {count(int(frame.sum()), 'unlabelled item')}"
    )


def deciding_versions(cohort: Cohort) -> list[Version]:
    """The first labeller's versions for the questions that this one depends on, as far as it labels them."""
    if not (cohort.parents and cohort.versions):
        return []
    labeller = cohort.versions[0].labeller
    labelled = labellers.schemes_of(labeller)
    return [labellers.current_version(labeller, parent) for parent in cohort.parents if parent in labelled]


def expected_asked(cohort: Cohort, positions: np.ndarray, *, calling: bool = True) -> np.ndarray:
    """A mask of these positions of the project, false where the labeller's other answers hide the question.

    With `calling`, raises `Wait` until it has given those answers.
    """
    if not (versions := deciding_versions(cohort)):
        return np.ones(len(positions), dtype=bool)
    for version in versions if calling else ():
        require(cohort, version, positions)
    return _asked(cohort, versions, positions)


def _asked(cohort: Cohort, versions: Sequence[Version], positions: np.ndarray) -> np.ndarray:
    conditions, asked = Conditions([each.question for each in (cohort.scheme, *cohort.parents)]), []
    for some in raw_sql.batched(positions.tolist(), ITEMS_AT_ONCE):
        given = {version.scheme.name: predictions.values_at(version, some) for version in versions}
        for position in some:
            labels = {name: values[position] for name, values in given.items() if position in values}
            asked.append(cohort.scheme.name not in conditions.hidden(labels))
    return np.array(asked, dtype=bool)


def least_confidence(cohort: Cohort, positions: np.ndarray) -> np.ndarray:
    """The labeller's lowest confidence in the answers that show the question, at these positions of the project."""
    own = (cohort.predictions(version, positions).confidence for version in deciding_versions(cohort))
    return reduce(np.fmin, own, np.full(len(positions), np.inf))


def await_dependents(cohort: Cohort) -> None:
    """Raises `Wait` while a question that depends on this one has samples to come.

    People answer this question on their items too, which would replace labels that a look had accepted.
    """
    others = cohort.dependents
    sampling = Draw.objects.filter(study__in=[other.study for other in others], ended_at=None, team=1)
    if any(other.may_draw for other in others) or sampling.exists():
        names = with_and(dict.fromkeys(other.scheme.name for other in others))
        raise Wait(
            f"Waiting for the samples of {names}, in which people answer this question too.", GO_AND_LABEL
        )


def wanted_by_dependents(cohort: Cohort, *, calling: bool = True) -> np.ndarray:
    """The items on which people will answer this question anyway, on their way to one that depends on it."""
    wanted = np.zeros(cohort.size, dtype=bool)
    for other in (each for each in cohort.dependents if each.accepts and each.versions):
        positions = (
            np.flatnonzero(cohort.mask(np.flatnonzero(other.left_to_people()) + other.start)) + cohort.start
        )
        if calling:
            require(cohort, cohort.versions[0], positions)
        wanted |= cohort.mask(positions[_asked(other, cohort.versions[:1], positions)])
    return wanted
