"""Steering a run that asks in batches: small trials first, then the rest, then whatever came back unanswered.

The run's job does this a turn at a time, and leaves its worker between turns.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NoReturn

from django.db.models import Max, QuerySet, Sum
from django.utils import timezone
from django.utils.formats import date_format

from judging.asking.caller import Concurrency
from judging.completion import caller_for
from judging.kinds import asker_for
from judging.models import ModelRun, ProviderBatch, Version
from judging.providers.base import CallError, Remedy
from judging.runs.batches.results import Outcome, follow
from judging.runs.batches.sending import MOST_REQUESTS, Sender
from judging.runs.limits import HELD_BACK, Halt, resume_held
from judging.runs.selection import Selection, leans_on_cache
from projects.jobs import Run, job
from projects.models import Job, Project
from projects.words import count

TRIAL = 100  # requests. They show whether a request works
GROWTH = 25  # where prompts lean on the cache, the requests under way for each that was cheaper in a batch
MOST_OPEN = 100_000  # requests; Anthropic's queue takes no more at the lowest tier
FIRST_POLL, POLL_SECONDS = 5, 60
TURN_SECONDS = 30
WINDOW = timedelta(hours=24)
CANCELLED_WITHIN = timedelta(hours=1)  # OpenAI says ten minutes
MOST_ALONE = 3  # batches of one request that may fail to fill the cache, before the run tries more at once
MOST_DEARER, MOST_UNFIT, MOST_UNSENT = 2, 3, 3  # batches, before the run gives them up
DIRECTLY = "Resume the run to ask directly, at the full price."
AT_BUDGET = (
    "The most that each request could cost is held back from the budget, "
    "so a higher budget or a lower `max_tokens` lets more go at once."
)
AGAIN = "Resume the run to send its items again."


def open_batches(batches: QuerySet[ProviderBatch]) -> QuerySet[ProviderBatch]:
    return batches.filter(outcome=Outcome.OPEN)


def _requests(batches: QuerySet[ProviderBatch]) -> int:
    return int(batches.aggregate(requests=Sum("requests", default=0))["requests"])


def _follow_all(run: Run, batches: QuerySet[ProviderBatch]) -> str:
    """Returns the last trouble, if any."""
    trouble, uncleared = "", batches.filter(cleared=False)
    for pk in list(uncleared.values_list("pk", flat=True)):
        for batch in uncleared.filter(pk=pk):
            trouble = follow(batch) or trouble
        run.progress(run.job.done)
    return trouble


def await_earlier(run: Run, model_run: ModelRun) -> None:
    """Wait for the version's batches that this run will not follow itself, or their items would be paid for twice."""
    batches = ProviderBatch.objects.filter(version__in=model_run.version.together())
    batches = batches.exclude(run=model_run) if model_run.batch else batches
    trouble = _follow_all(run, batches)
    if waiting := open_batches(batches).count():
        earlier = count(waiting, "earlier batch", "earlier batches")
        said = f"Waiting for {earlier} to end, so that no item is paid for twice."
        run.later(POLL_SECONDS, f"{said} {trouble}".strip())


class Waves:
    """One turn of a run in batches. `ask_directly` makes direct calls for a selection. Raises `Halt` to pause."""

    def __init__(
        self, run: Run, model_run: ModelRun, selection: Selection, ask_directly: Callable[[Selection], object]
    ) -> None:
        self.run, self.model_run, self.selection, self.ask_directly = run, model_run, selection, ask_directly
        self.version: Version = model_run.version
        self.batches, self.began = model_run.batches.defer("inputs", "asked"), time.monotonic()
        self.at_budget = False
        self.cached = leans_on_cache(asker_for(self.version))

    def work(self) -> None:
        """Returns when every item is answered, or when the run has given up batches."""
        trouble = _follow_all(self.run, self.model_run.batches.all())
        for batch in self.batches.exclude(outcome__in=[Outcome.OPEN, Outcome.DONE]):
            if batch.pk not in (heeded := self.run.state.setdefault("heeded", [])):
                heeded.append(batch.pk)
                self._heed(batch)
        if self._dearer() >= MOST_DEARER:
            self._give_up()
            return await_earlier(self.run, self.model_run)
        while True:
            self._send()
            if open_batches(self.batches).exists():
                self._wait(trouble)
            if not self.selection.count_unanswered():
                return None
            self._rewind()

    def _heed(self, batch: ProviderBatch) -> None:
        alike = self.batches.filter(outcome=batch.outcome).count()
        match batch.outcome:
            case Outcome.TOO_LARGE if batch.requests > TRIAL:
                self.run.state["most_open"] = min(self._most_open(), batch.requests // 2)
            case Outcome.UNFIT if alike < MOST_UNFIT or self.batches.filter(outcome=Outcome.DONE).exists():
                # A direct call finds out what the model takes, and the connection remembers it.
                self._rewind()
                self.ask_directly(Selection.at(self.version, [batch.unanswered[0][1]], self.selection.stop))
                self._rewind()
            case Outcome.UNSENT if alike < MOST_UNSENT:
                pass
            case Outcome.BILLING:
                self._pause(batch, batch.trouble, ModelRun.Hold.BILLING)
            case Outcome.FAILING:
                failed = f"Every item of a batch failed, so the run has paused. {batch.trouble}"
                self._pause(batch, failed, ModelRun.Hold.FAILING)
            case Outcome.CANCELLED:
                self._pause(batch, f"Somebody cancelled a batch at the provider. {AGAIN}")
            case Outcome.LOST:
                lost = "A batch is lost, and a guess at its cost counts as spent."
                self._pause(batch, f"{lost} {batch.trouble} {AGAIN}")
            case _:
                self._refused(batch.trouble or "It never arrived.")

    def _pause(self, batch: ProviderBatch, message: str, hold: str = ModelRun.Hold.BATCH) -> NoReturn:
        """Pause once for all the batches that have ended in this way."""
        self.run.state["heeded"] += self.batches.filter(outcome=batch.outcome).values_list("pk", flat=True)
        raise Halt(message, hold=hold)

    def _refused(self, cause: str) -> NoReturn:
        self._give_up()
        raise Halt(
            f"The provider did not take a batch. {cause.removesuffix('.')}. {DIRECTLY}",
            hold=ModelRun.Hold.BATCH,
        )

    def _give_up(self) -> None:
        self.model_run.batch, self.model_run.cursor = False, 0
        with self.run.step():
            self.model_run.save(update_fields=["batch", "cursor"])

    def _rewind(self) -> None:
        """Go through the items again. The next batch leaves out those that an open one holds."""
        self.model_run.cursor = 0
        self.model_run.save(update_fields=["cursor"])

    def _most_open(self) -> int:
        return int(self.run.state.get("most_open", MOST_OPEN))

    def _billed(self) -> QuerySet[ProviderBatch]:
        return self.batches.filter(outcome=Outcome.DONE).exclude(prompt_tokens=None)

    def _dearer(self) -> int:
        """How many batches have cost more than direct calls would have, apart from one that filled the cache."""
        saved = list(self._billed().values_list("saved_usd", flat=True))
        return sum(usd < 0 for usd in saved[self.cached :])

    def _room(self) -> int:
        """How many requests the next batch may hold."""
        waiting = _requests(open_batches(self.batches))
        proven = _requests(self._billed().filter(saved_usd__gte=0))
        if not self.cached:
            most = MOST_OPEN if proven else TRIAL
        elif self._billed().exists() or self.batches.filter(outcome=Outcome.DONE).count() >= MOST_ALONE:
            # A miss costs far more than a hit saves, so the stakes rise in steps.
            most = GROWTH * max(proven, 1)
        else:
            most = 1  # as Anthropic advises, since requests that run side by side would each write the cache
        most = min(most, self._most_open())
        size = min(MOST_REQUESTS, most)
        return size if waiting + size <= most else 0

    def _send(self) -> None:
        if self.model_run.cursor >= self.selection.stop or not self._room():
            return
        assert self.version.connection is not None
        caller = caller_for(self.run.project, self.version.connection, Concurrency(1))
        with caller.client:
            sender = Sender(self.run, self.model_run, self.selection, caller)
            try:
                while self.model_run.cursor < self.selection.stop and (room := self._room()):
                    sender.send_next(room)
                    if time.monotonic() - self.began > TURN_SECONDS:
                        self.run.later(0)
            except Halt:
                if not open_batches(self.batches).exists():  # otherwise they may leave money over
                    raise
                self.at_budget = True
            except CallError as error:
                _follow_all(self.run, self.version.batches.filter(run=None, outcome=Outcome.UNSENT))
                self._not_taken(error)

    def _not_taken(self, error: CallError) -> NoReturn:
        if error.remedy == Remedy.PAUSE:
            raise Halt(str(error), hold=ModelRun.Hold.BILLING)
        if error.status in (401, 403):
            raise Halt(str(error), hold=ModelRun.Hold.BATCH)
        if error.remedy in (Remedy.STOP, Remedy.SKIP):
            self._refused(str(error))
        wait = max(error.retry_after or 0, POLL_SECONDS)
        self.run.later(wait, f"The provider is not taking a batch now, and the run tries again. {error}")

    def _wait(self, trouble: str) -> NoReturn:
        assert self.version.connection is not None
        found = open_batches(self.batches).aggregate(Sum("requests"), Sum("finished"), Max("sent_at"))
        due = date_format(timezone.localtime(found["sent_at__max"] + WINDOW), "H:i T, j F")
        requests, finished = count(found["requests__sum"], "request"), found["finished__sum"]
        provider = self.version.connection.protocol.title
        said = [
            f"Waiting for {provider}’s batch API to answer {requests}, by {due} at the latest.",
            f"It has answered {finished:,}." * bool(finished),
            "More items follow once these are back." * (self.model_run.cursor < self.selection.stop),
            AT_BUDGET * self.at_budget,
            trouble,
        ]
        self.run.job.done = ModelRun.objects.defer("positions").get(pk=self.model_run.pk).done
        waited = (timezone.now() - found["sent_at__max"]).total_seconds()
        self.run.later(min(max(waited, FIRST_POLL), POLL_SECONDS), " ".join(filter(None, said)))


def _unfollowed(project: Project) -> QuerySet[ProviderBatch]:
    going = (Job.Status.QUEUED, Job.Status.RUNNING)
    return project.provider_batches.filter(cleared=False).exclude(run__job__status__in=going)


@job("Collect model batches", routine=True)
def collect(run: Run) -> None:
    """Follow the batches of runs that are paused or have ended. Upkeep tries again what could not be cleared."""
    _follow_all(run, _unfollowed(run.project))
    if open_batches(_unfollowed(run.project)).exists():
        run.later(POLL_SECONDS)


def keep_collecting(project: Project, **_: Any) -> None:
    if _unfollowed(project).exists() and not project.jobs.filter(kind=collect.name, ended_at=None).exists():
        collect.ensure_queued(project)
    # A batch may have ended with no bill, or just as another run paused for its money.
    waiting = project.jobs.filter(status=Job.Status.PAUSED, message__endswith=HELD_BACK)
    if waiting.exists() and not open_batches(project.provider_batches.all()).exists():
        resume_held(project, ModelRun.Hold.BUDGET)


def after_run(run: ModelRun, **_: Any) -> None:
    if run.batches.filter(cleared=False).exists():
        collect.ensure_queued(run.project)


def before_deletion(run: Run, **_: Any) -> None:
    """Cancel the project's batches and have them deleted, while its connections and their keys are still there."""
    # From the first try, since no worker may have been running when the project was deleted.
    if time.time() - run.state.setdefault("cancelling_since", time.time()) > CANCELLED_WITHIN.total_seconds():
        return
    batches = run.project.provider_batches.filter(cleared=False)
    _follow_all(run, batches)
    if batches.exists():
        run.later(POLL_SECONDS, "Waiting for the provider to cancel and delete the project's batches.")
