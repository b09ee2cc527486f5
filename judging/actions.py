"""A manager's actions on labellers, versions and runs, for pages and the API."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from django.db import router, transaction
from django.db.models import Exists, OuterRef, ProtectedError, QuerySet, RestrictedError
from django.db.models.deletion import Collector
from django.http import Http404
from django.shortcuts import get_object_or_404

from annotation import gate, labels
from annotation.models import Answer
from judging import labellers, predictions, runs
from judging.kinds import kind_named
from judging.models import Labeller, ModelRun, Prediction, Version
from judging.models.alignment import Score
from judging.options import ModelBudget, Runtime
from judging.runs.selection import can_batch
from projects import jobs, raw_sql
from projects.access import Actor
from projects.errors import Conflict, Invalid
from projects.jobs import Run, job
from projects.jobs.queue import apply_action
from projects.models import Item, Job, Project, Role, Scheme
from projects.pages import Notice
from projects.raw_sql import as_id
from projects.words import listed

ROWS_A_STEP = 5000  # predictions deleted in one transaction
ANSWERS_AN_ITEM = 5  # bounds a training's read where several people label each item


@transaction.atomic
def remove_labeller(labeller: Labeller) -> Job | None:
    """Delete a labeller and its answers, or return the job that does if they are many. Its calls stay logged."""
    deletion = _deletion_of(labeller)
    for running in labeller.project.jobs.filter(model_run__version__labeller=labeller, ended_at=None):
        jobs.cancel(running)
    if sum(version.covered for version in labeller.versions.defer("examples")) <= ROWS_A_STEP:
        deletion.delete()
        return None
    title = f"Delete the labeller {labeller.name}"
    return remove_in_steps.enqueue(
        labeller.project, key=str(labeller.pk), title=title, labeller_id=labeller.pk
    )


def labeller_contents(labeller: Labeller) -> dict[str, int]:
    """Count what would be deleted with a labeller, for the confirmation."""
    versions = list(labeller.versions.defer("examples"))
    return {"versions": len(versions), "answers": sum(version.covered for version in versions)}


def _deletion_of(labeller: Labeller) -> Collector:
    """Collect the rows to delete. Raises `Conflict` if a jury, a judge or a contract needs the labeller."""
    for other in labeller.project.labellers.all():
        if labeller.name in labellers.members_of(other):
            raise Conflict(f"{labeller.name!r} is a member of the jury {other.name!r}.")
    if Score.objects.filter(version__labeller=labeller).exclude(judge__labeller=labeller).exists():
        raise Conflict(f"{labeller.name!r} was a judge, and its results decide how its successor is tested.")
    collector = Collector(router.db_for_write(Labeller))
    try:
        collector.collect([labeller])
    except (ProtectedError, RestrictedError):
        if judge := labeller.judges.first():
            raise Conflict(
                f"{labeller.name!r} is {judge}, with its rubrics, notes and held-out results. "
                "To stop using it, retire it under Use a model › Judge."
            ) from None
        raise Conflict(
            f"{labeller.name!r} cannot be deleted, since a contract or a stream rests on it."
        ) from None
    return collector


@job("Delete a labeller")
def remove_in_steps(run: Run, labeller_id: int) -> None:
    for labeller in run.project.labellers.filter(pk=labeller_id):
        _deletion_of(labeller)  # something may have come to rest on it meanwhile
        for version in labeller.versions.defer("examples"):
            while ids := list(version.predictions.values_list("id", flat=True)[:ROWS_A_STEP]):
                with run.step():
                    predictions.forget(version, ids)
                raw_sql.let_others_write()
        with run.step():
            _deletion_of(labeller).delete()


def train(labeller: Labeller, scheme: Scheme) -> Version:
    """Make current a version that pins today's labels for training. With too few, the current one stays.

    Sealed items are left out: they are testing some rule, and must not help to choose one.
    """
    if not kind_named(labeller.kind).learns:
        raise Conflict(f"{labeller.name!r} does not learn from labels.")
    current = labellers.current_version(labeller, scheme)
    most = current.settings["max_labels"]
    unsealed = Answer.objects.standing().present().filter(scheme=scheme, item__seals=None)
    latest = dict.fromkeys(unsealed.order_by("-id").values_list("item", flat=True)[: ANSWERS_AN_ITEM * most])
    found = ((item, label.value) for item, label in labels.finals(scheme, latest) if label.value is not None)
    settled = list(islice(found, most))
    if len(settled) < current.settings["min_labels"] or len({value for _, value in settled}) < 2:
        return current
    examples = [labellers.example(scheme, item_id, value) for item_id, value in sorted(settled)]
    return labellers.revise(labeller, scheme, examples=examples)


@job("Train a classifier")
def train_and_label(run: Run, labeller_id: int, scheme_id: int) -> dict[str, Any]:
    labeller = run.project.labellers.filter(pk=labeller_id).first()
    scheme = run.project.schemes.filter(pk=scheme_id).first()
    if labeller is None or scheme is None:
        raise Conflict("Its labeller or its scheme was deleted.")
    version = train(labeller, scheme)
    if not version.examples:
        needed = version.settings["min_labels"]
        raise Conflict(
            f"It needs {needed} labelled items, with at least two different labels. Label some more."
        )
    runs.start(version)
    return {"version": version.digest, "labels": len(version.examples)}


def versions_in(project: Project) -> QuerySet[Version]:
    related = ("labeller__project", "scheme", "connection")
    return Version.objects.filter(labeller__project=project).select_related(*related)


def version_named(
    project: Project, name: str, *, scheme: str = "", labeller: str = "", any_criterion: bool = False
) -> Version:
    """The version with this id, such as v_0123456789, or with this primary key.

    Several may share an id: the criteria of one judge, of which `any_criterion` takes the first, or labellers that
    are alike. `scheme` and `labeller` choose among them.
    """
    pk = as_id(name)
    where = {"scheme__name": scheme, "labeller__name": labeller, "pk" if pk else "digest": pk or name}
    found = list(
        versions_in(project)
        .filter(**{key: value for key, value in where.items() if value})
        .order_by("scheme_id", "id")
    )
    if not (name and found):
        raise Http404("This project has no such version.")
    if len(found) > 1 and not (any_criterion and found == found[0].together()):
        shared = listed(f"{each.labeller.name} on {each.scheme.name}" for each in found)
        raise Invalid(f"Several versions have this id ({shared}). Name the `scheme`, or the `labeller`.")
    return found[0]


def runs_in(project: Project) -> QuerySet[ModelRun]:
    runs = project.model_runs.select_related("job", "version__labeller", "version__scheme")
    return runs.defer("positions", "version__examples").order_by("-id")


@transaction.atomic
def save_labeller(actor: Actor, existing: Labeller | None, name: str, kind: str, **parts: Any) -> Labeller:
    if existing and (name, kind) != (existing.name, existing.kind):
        raise Conflict("A labeller keeps its name and its kind. Add another one instead.")
    if not existing and actor.project.labellers.filter(name=name.strip()).exists():
        raise Conflict(f"There is a labeller called {name!r} already.")
    labeller = labellers.define(actor.project, name, kind, **parts)
    if not labellers.schemes_of(labeller):
        raise Conflict("This project has no scheme that such a labeller can answer.")
    verb = "changed" if existing else "added"
    actor.log(f"labeller.{verb}", f'{verb.capitalize()} the labeller "{labeller.name}".')
    return labeller


@transaction.atomic
def delete_labeller(actor: Actor, labeller: Labeller) -> Job | None:
    job = remove_labeller(labeller)
    actor.log("labeller.removed", f'Deleted the labeller "{labeller.name}" with its answers.')
    return job


@transaction.atomic
def choose_version(actor: Actor, version: Version) -> Version:
    chosen = labellers.choose(version)
    actor.log("version.chosen", f'Made {chosen} the current version of "{version.labeller}".')
    return chosen


def start_run(actor: Actor, version: Version, **options: Any) -> ModelRun | None:
    if kind_named(version.kind).calls_model and labellers.outdated(version):
        raise Conflict(labellers.OUTDATED)
    if options.get("batch") and not can_batch(version):
        raise Invalid("Only a connection to OpenAI or Anthropic can ask in batches.")
    if run := runs.start(version, **options):
        actor.log("run.started", f'Started a run of "{version.labeller}", {version}.')
    return run


def start_training(actor: Actor, version: Version) -> Job:
    if not kind_named(version.kind).learns:
        raise Conflict(f"{version.labeller.name!r} does not learn from labels.")
    actor.log("labeller.trained", f'Started training "{version.labeller}".')
    ids: dict[str, Any] = {"labeller_id": version.labeller_id, "scheme_id": version.scheme_id}
    return train_and_label.enqueue(actor.project, key=str(ids), **ids)


def set_budget(actor: Actor, usd: float | None) -> None:
    if ModelBudget(model_usd=usd).save(actor.project):
        amount = "no limit" if usd is None else f"${usd:g}"
        actor.log("settings.changed", f"Set the budget for models to {amount}.")
        runs.resume_held(actor.project, ModelRun.Hold.BUDGET)


def use_batches(actor: Actor, wanted: bool) -> None:
    if Runtime.of(actor.project).model_copy(update={"use_batches": wanted}).save(actor.project):
        actor.log(
            "settings.changed", f"Large runs of models now ask {'in batches' if wanted else 'directly'}."
        )


def revealed(actor: Actor, found: Iterable[Prediction], channel: str) -> Sequence[Prediction]:
    """The predictions that this reader may see, with their items. The gate records the exposure."""
    found = list(found)
    items = Item.objects.in_bulk([prediction.item_id for prediction in found])
    shown = gate.reveal(actor, items.values(), channel)
    for prediction in found:
        prediction.item = items[prediction.item_id]
    return [prediction for prediction in found if prediction.item_id in shown]


def control_run(actor: Actor, run_id: int, action: str) -> ModelRun:
    """Pause, resume or cancel a run."""
    run = get_object_or_404(runs_in(actor.project), pk=run_id)
    run.job = apply_action(actor, run.job_id, action)
    return run


def stalled_run_notice(actor: Actor) -> list[Notice]:
    """Say on every page why a run is held up, since contracts, judges and solo mode all wait for runs."""
    if not actor.can(Role.MANAGER):
        return []
    runs = actor.project.model_runs
    going = runs.filter(job__status__in=[Job.Status.RUNNING, Job.Status.PAUSED]).exclude(job__message="")
    if not going.exists():  # as on most pages, which are spared building the long query below
        return []
    same_work = runs.filter(
        version__labeller=OuterRef("version__labeller"), version__scheme=OuterRef("version__scheme")
    )
    replaced = Exists(same_work.filter(id__gt=OuterRef("id")).exclude(version=OuterRef("version")))
    stalled = going.filter(~replaced).exclude(version__connection=None).order_by("-id")
    found = stalled.select_related("job", "project", "version__labeller").defer(
        "positions", "version__examples"
    )
    return [
        Notice(
            "warn", f"{run.version.labeller}: {run.job.message.removesuffix('.')}.", run.get_absolute_url()
        )
        for run in found[:1]
    ]
