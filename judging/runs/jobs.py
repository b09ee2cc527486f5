"""Starting and resuming runs, and their jobs. `model_run` is the row that people follow; `run` is the running job."""

from functools import partial
from typing import Any, NoReturn

import numpy as np
from django.db import connection, transaction
from django.db.models import QuerySet
from numpy.typing import ArrayLike

from judging import connections, labellers, predictions
from judging.asking.replies import unquoted
from judging.completion import active_workers
from judging.kinds import kind_named
from judging.models import Labeller, ModelRun, Prediction, Version
from judging.options import Runtime
from judging.runs.batches.waves import Waves, await_earlier
from judging.runs.limits import Halt, resume_held
from judging.runs.loop import SMALL_RUN, CallLoop
from judging.runs.selection import LARGE_RUN, Selection, can_batch, estimate
from judging.templatetags.judges import dollars
from projects import jobs, raw_sql
from projects.errors import Conflict
from projects.jobs import Run, job, worker
from projects.models import Job, Project, Scheme

HALTED = (Job.Status.PAUSED, Job.Status.FAILED, Job.Status.CANCELLED)
# Items a transaction, for labellers that call no model. SQLite has one writer, whom annotators wait for.
LOCAL_BATCH = {"sqlite": 1000, "postgresql": 5000}
WAIT_FOR_HELPERS = 0.25  # seconds


def runs_of(version: Version) -> QuerySet[ModelRun]:
    """The version's runs, latest first. A run on any criterion of the same call is one of them."""
    runs = ModelRun.objects.filter(version__in=version.together())
    return runs.select_related("job").defer("positions").order_by("-id")


def latest(version: Version) -> ModelRun | None:
    return runs_of(version).first()


def batch_offer(labeller: Labeller, scheme: Scheme, positions: ArrayLike | range | None = None) -> str:
    """Both prices of a large run that is about to ask directly, though batches would be cheaper. Otherwise empty."""
    if not labellers.schemes_of(labeller, [scheme]):
        return ""
    version = labellers.current_version(labeller, scheme)
    if not can_batch(version) or runs_of(version).filter(job__ended_at=None).exists():
        return ""
    if (found := estimate(version, positions=positions)).batches != "offered":
        return ""
    return (
        f"Asking {labeller.name} about {found.items:,} items costs about {dollars(found.cost_usd)}. "
        f"In batches it costs about {dollars(found.batch_cost_usd)}, and can take {found.batch_time}."
    )


def start(
    version: Version,
    *,
    positions: ArrayLike | range | None = None,
    automatic: bool = False,
    retry_failed: bool = False,
    max_usd: float | None = None,
    routine: bool = False,
    patient: bool = False,
    batch: bool | None = None,
) -> ModelRun | None:
    """Have the version answer these items, by default all. Returns the run to follow, or None if all are answered.

    A person's request resumes a paused run, and asks again where the server failed; `retry_failed` asks again
    after every failure. An `automatic` one does neither, and only gets back a run that was paused, cancelled or
    has failed, so it is safe to repeat. A `routine` run is unlisted, and forgotten once it succeeds. If it is also
    `patient`, it waits out an outage however few its items are. With `batch` it uses the provider's batch API, if
    there is one. By default a large run does so where the project has chosen that.
    """
    project = Project.objects.get(labellers=version.labeller_id)
    selection = Selection.at(version, positions, project.item_count)
    retry = "all" if retry_failed else "" if automatic else "retryable"
    unanswered = selection.count_unanswered()
    if not (unanswered or (retry and failures_to_retry(selection, retry))):
        return None
    if batch is None:
        batch = unanswered >= LARGE_RUN and not routine and Runtime.of(project).use_batches
    with transaction.atomic():
        first = version.together()[0].pk
        Version.objects.select_for_update(no_key=True).filter(pk=first).values_list("pk").get()
        if automatic and (halted := _halted(version)):
            return halted
        unfinished = list(runs_of(version).filter(job__ended_at=None))
        for run in unfinished:
            if run.job.status == Job.Status.PAUSED and not routine:
                ModelRun.objects.filter(pk=run.pk).update(
                    max_usd=None if max_usd is None else run.cost_usd + max_usd
                )
                jobs.resume(run.job)
        duplicates = (run for run in unfinished if run.selection_hash == selection.hash and not retry_failed)
        if duplicate := next(duplicates, None):
            return duplicate
        batch = batch and can_batch(version)
        # Somebody is watching a small run, so it waits only for those of its items that a batch holds.
        beside = len(selection) < LARGE_RUN and not batch and any(run.batch for run in unfinished)
        job = _enqueue(project, selection, routine, patient, beside)
        return ModelRun.objects.create(
            project=project,
            version=version,
            job=job,
            start=selection.start,
            stop=selection.stop,
            positions=selection.packed,
            selection_hash=selection.hash,
            retry=retry,
            max_usd=max_usd,
            batch=batch,
        )


def _halted(version: Version) -> ModelRun | None:
    if paused := runs_of(version).filter(job__status=Job.Status.PAUSED).first():
        return paused
    run = latest(version)
    if run is None or run.job.status not in HALTED:
        return None
    edited = version.connection and run.job.ended_at and version.connection.updated_at > run.job.ended_at
    return None if edited and run.job.status == Job.Status.FAILED else run


def _enqueue(project: Project, selection: Selection, routine: bool, patient: bool, beside: bool) -> Job:
    version = selection.version
    small = len(selection) <= SMALL_RUN and kind_named(version.kind).calls_model
    together = version.together()
    asked = version.scheme.name if len(together) == 1 else f"{len(together)} criteria"
    title = f"Label {asked} with {version.labeller.name}, version {version.number}"
    kind = label_quietly if routine else label_items
    params: dict[str, Any] = {"patient": True} if routine and patient else {}
    lock = _lock_of(together[0]) + ":beside" * beside
    return kind.enqueue(project, title=title, lock=None if small else lock, **params)


def _lock_of(first: Version) -> str:
    return f"version:{first.pk}"


def failures_to_retry(selection: Selection, retry: str) -> list[int]:
    failures = selection.version.predictions.filter(status=Prediction.Status.ERROR)
    rows = (failures if retry == "all" else failures.filter(retryable=True)).values_list("id", "position")
    table = np.array(list(rows), dtype=np.int64).reshape(-1, 2)
    return table[selection.holds(table[:, 1]), 0].tolist()


def retry_unreachable(project: Project, **_: object) -> None:
    resume_held(project, ModelRun.Hold.UNREACHABLE)


def _model_run(**where: Any) -> ModelRun | None:
    related = (
        "project",
        "job",
        "version__labeller__project",
        "version__scheme__project",
        "version__connection",
    )
    return ModelRun.objects.select_related(*related).filter(**where).first()


@job("Label items with a model")
def label_items(run: Run) -> dict[str, int]:
    model_run = _model_run(job=run.job)
    if model_run is None:
        raise Conflict("Its labeller was deleted.")
    selection, kind = Selection.of(model_run), kind_named(model_run.version.kind)
    if kind.calls_model and labellers.outdated(model_run.version):
        raise Conflict(labellers.OUTDATED)
    warnings = kind.review(model_run.version)
    _begin(run, model_run, selection)
    if kind.calls_model:
        _through_batches(run, model_run, selection)
        if not model_run.batch:
            _call_until_done(run, model_run, selection)
    else:
        _run_members(run, model_run, selection)
        _label_without_calls(run, model_run, selection)
    model_run.refresh_from_db(fields=["answered", "abstained", "failed", "calls"])
    run.progress(model_run.done, model_run.done)
    if model_run.failed == model_run.done > 0:
        example = model_run.version.predictions.filter(status=Prediction.Status.ERROR).last()
        # A stored prediction's failure quotes its cell, which only the gate may show.
        cause = unquoted(example.error) if example and kind.calls_model else ""
        warnings.insert(0, f"Every item failed. {cause}".strip())
    run.remark = " ".join(warnings)
    counts = {name: getattr(model_run, name) for name in ("answered", "abstained", "failed", "calls")}
    items = len(selection) - selection.count_withdrawn(answered_too=True)
    return counts | {"already_answered": max(items - model_run.done, 0)}


@job("Label items with a model", routine=True)
def label_quietly(run: Run, patient: bool = False) -> Any:
    """A routine run. `CallLoop` reads `patient` from the job."""
    return label_items.function(run)


def _begin(run: Run, model_run: ModelRun, selection: Selection) -> None:
    if model_run.retry and not run.state.get("begun"):
        failures = failures_to_retry(selection, model_run.retry)
        for some in raw_sql.batched(failures, LOCAL_BATCH[connection.vendor]):
            predictions.forget(model_run.version, some)
    run.progress(model_run.done, model_run.done + selection.count_unanswered() - selection.count_withdrawn())
    if not run.state.get("begun") or model_run.hold:
        run.state["begun"] = True
        with run.step():
            ModelRun.objects.filter(pk=model_run.pk).update(hold="")


def _label_without_calls(run: Run, model_run: ModelRun, selection: Selection) -> None:
    done, cursor = model_run.done, model_run.cursor
    with kind_named(model_run.version.kind).labelling(model_run.version) as label:
        while cursor < selection.stop:
            rows, cursor = selection.unanswered(cursor, LOCAL_BATCH[connection.vendor])
            verdicts = label(rows) if rows else ()
            results = [(row.id, row.position, verdict) for row, verdict in zip(rows, verdicts, strict=True)]
            with run.step():
                predictions.save(model_run, results)
                ModelRun.objects.filter(pk=model_run.pk).update(cursor=cursor)
            done += sum(bool(row.fields) for row in rows)
            run.progress(done)
            raw_sql.let_others_write()


def _run_members(run: Run, model_run: ModelRun, selection: Selection) -> None:
    patient = bool(run.job.params.get("patient"))
    for member in kind_named(model_run.version.kind).needs(model_run.version):
        needed = start(
            member,
            positions=selection.positions,
            retry_failed=model_run.retry == "all",
            max_usd=model_run.max_usd,
            routine=patient,
            patient=patient,
            batch=model_run.batch,
        )
        if needed is None:
            continue
        report = partial(run.progress, model_run.done, message=f"Waiting for {member.labeller.name}.")
        ended = jobs.run_now(needed.job, lambda _, report=report: report())  # type: ignore[misc]
        if ended.status == Job.Status.PAUSED:
            needed.refresh_from_db(fields=["hold"])
            _pause(run, model_run, needed.hold, f"{member.labeller.name} is paused. {ended.message}")
        if ended.status != Job.Status.DONE:
            raise Conflict(f"The run of {member.labeller.name} {ended.status}. {ended.message}".strip())


def _through_batches(run: Run, model_run: ModelRun, selection: Selection) -> None:
    """Wait for earlier batches, unless the run is one that must not wait, and send the run's own."""
    if model_run.batch or run.job.lock.endswith(_lock_of(model_run.version.together()[0])):
        await_earlier(run, model_run)
    if not model_run.batch:
        return
    try:
        Waves(run, model_run, selection, partial(_take_turn, run, model_run)).work()
    except Halt as halt:
        run.job.done = ModelRun.objects.defer("positions").get(pk=model_run.pk).done
        _pause(run, model_run, halt.hold, halt.message)


def _call_until_done(run: Run, model_run: ModelRun, selection: Selection) -> None:
    while True:
        in_batches = _take_turn(run, model_run, selection)
        if active_workers().filter(run=model_run).exists():
            run.later(WAIT_FOR_HELPERS)
        if in_batches:
            Job.objects.filter(pk=run.job.pk).update(lock="")  # other small runs need not wait with it
            run.job.done = ModelRun.objects.defer("positions").get(pk=model_run.pk).done
            await_earlier(run, model_run)
        if not selection.count_unanswered():
            return
        # Go through the items again, for those that a worker took and never answered.
        ModelRun.objects.filter(pk=model_run.pk).update(cursor=0)


def _take_turn(run: Run, model_run: ModelRun, selection: Selection) -> int:
    """Returns how many items it passed over, since a batch holds them."""
    loop = CallLoop(run, model_run, selection, help_label)
    try:
        loop.work()
    except Halt as halt:
        run.progress(ModelRun.objects.defer("positions").get(pk=model_run.pk).done)
        if halt.wait is None and not halt.hold:
            raise Conflict(halt.message) from None
        if halt.wait is None:
            _pause(run, model_run, halt.hold, halt.message)
        if not halt.wait:  # it gives way to other jobs
            run.later(0)
        connections.wait_for_rate_limit(run, loop.connection, halt.wait, halt.message)
    return loop.recorder.repeats.passed_over


def _pause(run: Run, model_run: ModelRun, hold: str, message: str) -> NoReturn:
    ModelRun.objects.filter(pk=model_run.pk).update(hold=hold)
    run.pause(message)


@job("Help a model run", routine=True)
def help_label(run: Run, run_id: int) -> None:
    model_run = _model_run(pk=run_id, batch=False, job__status=Job.Status.RUNNING)
    if model_run is None or labellers.outdated(model_run.version):
        return
    worker.borrow_slot(run)
    try:
        CallLoop(run, model_run, Selection.of(model_run), help_label).work()
    except Halt:
        return  # the run's own job meets the same fault, and reports it
