"""What a manager does with labellers and runs, from a page or through the API."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from annotation import gate
from judging import labellers, runs
from judging.kinds import kind_named
from judging.models import Labeller, ModelRun, Prediction, Version
from judging.options import ModelBudget
from judging.removing import remove
from judging.training import train_and_label
from projects.access import Actor
from projects.errors import Conflict
from projects.jobs.actions import act
from projects.models import Item, Job, Project


def versions_in(project: Project) -> QuerySet[Version]:
    related = ("labeller__project", "scheme", "connection")
    return Version.objects.filter(labeller__project=project).select_related(*related)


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
    job = remove(labeller)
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


def revealed(actor: Actor, found: Iterable[Prediction], channel: str) -> Sequence[Prediction]:
    """Those predictions that this reader may see, with their items. The gate records that they did."""
    found = list(found)
    items = Item.objects.in_bulk([prediction.item_id for prediction in found])
    shown = gate.reveal(actor, items.values(), channel)
    for prediction in found:
        prediction.item = items[prediction.item_id]
    return [prediction for prediction in found if prediction.item_id in shown]


def control_run(actor: Actor, run_id: int, action: str) -> ModelRun:
    """Pause, resume or cancel it."""
    run = get_object_or_404(runs_in(actor.project), pk=run_id)
    run.job = act(actor, run.job_id, action)
    return run
