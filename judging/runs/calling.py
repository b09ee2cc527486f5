"""One worker's turn at a run that calls a model. Threads make the calls; only this one uses the database."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from judging import predictions, spending
from judging.asking.caller import Caller, CallRecord, Interrupted
from judging.asking.pace import FIRST_WIDTH, Pace
from judging.asking.verdict import Verdict, storable
from judging.connections import endpoint_of
from judging.kinds import asker_for
from judging.kinds.base import Row
from judging.kinds.llm import shown_to_model
from judging.models import Connection, Lane, ModelRun
from judging.options import DEFAULT_CONCURRENCY, Runtime
from judging.prices import price_of
from judging.probing import TEST_QUERY
from judging.providers.base import CallError, Remedy
from judging.providers.client import Client
from judging.runs.allowance import Allowance
from projects.jobs import Run, Stopped
from projects.jobs.running import claimable
from projects.models import Job

SAVE_SECONDS = 0.25  # a crash pays again for at most this much work, and for the calls in flight
TURN_SECONDS = 60  # then the run gives way to jobs that wait for a worker; the newest helper does so at once
KEPT_WAITING = timedelta(seconds=2)
RECRUIT_SECONDS = 3
MAX_FAILURES_IN_A_ROW = 12
Outcome = tuple[Row, Verdict | Exception]


class Halt(Exception):
    """The run cannot go on now. It waits for `wait` seconds, pauses for `hold`, or with neither, fails."""

    def __init__(self, message: str, *, hold: str = "", wait: float | None = None) -> None:
        self.message, self.hold, self.wait = message, hold, wait


def active_lanes() -> QuerySet[Lane]:
    return Lane.objects.filter(job__status=Job.Status.RUNNING, job__due_at__gt=timezone.now()).exclude(
        job__token=""
    )


def others_wait() -> bool:
    overdue = claimable().filter(due_at__lt=timezone.now() - KEPT_WAITING)
    return overdue.exclude(kind__endswith=".help_label").exists()


class Calling:
    def __init__(
        self, job: Run, run: ModelRun, claim: Callable[[int], list[Row]], recruit: Callable[[], None]
    ) -> None:
        self.job, self.run, self.claim, self.recruit = job, run, claim, recruit
        assert run.version.connection is not None, "a version without its connection is outdated"
        self.connection, self.runtime = run.version.connection, Runtime.of(run.project)
        self.asker, self.price = asker_for(run.version), price_of(self.connection)
        self.allowance = Allowance(run, self.asker, self.price)
        chosen = self.connection.concurrency or self.runtime.concurrency
        self.pace = Pace(chosen or DEFAULT_CONCURRENCY, chosen or FIRST_WIDTH)
        self.caller = Caller(Client(endpoint_of(self.connection)), self.pace, self.runtime.retries)
        self.waiting: deque[Row] = deque()
        self.tasks: queue.SimpleQueue[Row | None] = queue.SimpleQueue()
        self.outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self.unsaved: list[predictions.Result] = []
        self.suspect: list[predictions.Result] = []  # failures since the last success: the server may be down
        self.unlogged: list[CallRecord] = []
        self.halt: BaseException | None = None
        self.in_flight = self.threads = self.stored = self.last_saved = 0
        self.helping = job.job.pk != run.job_id
        self.exhausted = False
        self.began = self.saved_at = self.recruit_at = time.monotonic()

    def work(self) -> None:
        """Until no item is left to claim. Before it stops for any cause, it saves the replies that are paid for."""
        Lane.objects.update_or_create(
            job=self.job.job, defaults={"run": self.run, "connection": self.connection}
        )
        try:
            self.look_around()
            while self.dispatch() or self.in_flight:
                self.collect()
                if (
                    len(self.unsaved) >= self.runtime.batch_size
                    or time.monotonic() - self.saved_at >= SAVE_SECONDS
                ):
                    self.save()
                    self.look_around()
            if not self.halt:
                self.trust_failures()
        finally:
            self.caller.stopping.set()
            for _ in range(self.threads):
                self.tasks.put(None)
            self.save()
            self.share_limits(1)
            self.caller.client.close()
            Lane.objects.filter(job=self.job.job).delete()
        if self.halt:
            raise self.halt

    def stop(self, cause: BaseException) -> None:
        self.halt = self.halt or cause
        self.caller.stopping.set()

    def dispatch(self) -> bool:
        while not self.halt and self.in_flight < int(self.pace.width):
            if not self.waiting and not self.exhausted:
                # Nothing is taken ahead from a slow model, so that the last items spread over all workers.
                quick = self.pace.fastest < SAVE_SECONDS
                self.waiting += self.claim(
                    max(int(self.pace.width) - self.in_flight, quick * self.last_saved)
                )
                self.exhausted = not self.waiting
            if not self.waiting or not self.affordable(self.waiting[0]):
                break
            self.in_flight += 1
            self.tasks.put(self.waiting.popleft())
            if self.threads < self.in_flight:
                self.threads += 1
                threading.Thread(target=self.serve, daemon=True).start()
        return self.in_flight > 0

    def affordable(self, row: Row) -> bool:
        if self.allowance.reserve(row):
            return True
        if not self.in_flight:
            self.save()
            self.allowance.refresh(
                lanes=1
                + active_lanes().filter(run__project=self.run.project_id).exclude(job=self.job.job).count()
            )
            if self.allowance.reserve(row):
                return True
            self.stop(Halt(self.allowance.message(), hold=ModelRun.Hold.BUDGET))
        return False

    def serve(self) -> None:
        while row := self.tasks.get():
            try:
                fields = shown_to_model(self.run.version, row.fields)
                self.outcomes.put((row, self.asker.ask(self.caller.call, fields, row.id)))
            except Exception as error:
                self.outcomes.put((row, error))

    def collect(self) -> None:
        try:
            outcomes = [self.outcomes.get(timeout=SAVE_SECONDS)]
        except queue.Empty:
            return
        outcomes += (self.outcomes.get() for _ in range(self.outcomes.qsize()))
        self.in_flight -= len(outcomes)
        for row, outcome in outcomes:
            self.allowance.finished(row)
            if isinstance(outcome, Verdict):
                self.trust_failures()
                self.unsaved.append((row.id, row.position, outcome))
            elif isinstance(outcome, CallError):
                self.failed(row, outcome)
            elif not isinstance(outcome, Interrupted):
                self.stop(outcome)

    def failed(self, row: Row, error: CallError) -> None:
        if error.remedy == Remedy.STOP:
            self.stop(Halt(str(error)))
        elif error.remedy == Remedy.PAUSE:
            self.stop(Halt(str(error), hold=ModelRun.Hold.BILLING))
        elif error.remedy == Remedy.WAIT and error.retry_after:
            self.pace.close_until(time.time() + error.retry_after)
            self.stop(Halt(f"Waiting for the provider's rate limit. {error}", wait=error.retry_after))
        elif not self.halt:
            self.suspect.append(
                (row.id, row.position, Verdict(error=storable(str(error), 1000), passing=True))
            )
            if len(self.suspect) >= MAX_FAILURES_IN_A_ROW and not self.server_answers():
                message = f"Every call is failing, so the run waits and tries again each minute. {error}"
                self.stop(Halt(message, hold=ModelRun.Hold.UNREACHABLE))

    def server_answers(self) -> bool:
        """If it answers a trifle, the failures lie with the items, and waiting would not help them."""
        try:
            self.caller.once(TEST_QUERY)
        except CallError:
            return False
        self.trust_failures()
        return True

    def trust_failures(self) -> None:
        self.unsaved += self.suspect
        self.suspect = []

    def save(self) -> None:
        self.unlogged += self.caller.records()
        records = self.unlogged
        if records or self.unsaved:
            with transaction.atomic():
                predictions.save(self.run, self.unsaved)
                spending.log_calls(
                    self.run.project, self.run.version.labeller.name, records, self.price, self.run
                )
        self.allowance.saved(records)
        self.last_saved, self.stored = len(self.unsaved), self.stored + len(self.unsaved)
        self.unsaved, self.unlogged, self.saved_at = [], [], time.monotonic()

    def look_around(self) -> None:
        """Learn what people and the other workers have done meanwhile."""
        if self.halt:
            return None
        try:
            self.report()
        except Stopped as stopped:
            return self.stop(stopped)
        lanes = list(active_lanes().values_list("job", "connection", "run__project"))
        self.allowance.refresh(sum(project == self.run.project_id for *_, project in lanes))
        self.share_limits(sum(connection == self.connection.pk for _, connection, _ in lanes))
        newest_helper = self.helping and all(job <= self.job.job.pk for job, *_ in lanes)
        if (newest_helper or time.monotonic() - self.began > TURN_SECONDS) and others_wait():
            self.stop(Halt("", wait=0))
        return None

    def report(self) -> None:
        run = ModelRun.objects.filter(pk=self.run.pk, job__status=Job.Status.RUNNING)
        state = run.values_list("answered", "abstained", "failed", "cursor").first()
        if state is None:
            return self.stop(Halt("The run was paused or has ended.") if self.helping else Stopped())
        self.job.progress(sum(state[:3]))
        if self.last_saved and self.stored == self.last_saved:
            with self.job.step():  # tells the job that starting again made headway
                pass
        if time.monotonic() >= self.recruit_at and self.run.stop - state[3] > self.pace.most:
            self.recruit_at = time.monotonic() + RECRUIT_SECONDS
            self.recruit()
        return None

    def share_limits(self, lanes: int) -> None:
        row = Connection.objects.filter(pk=self.connection.pk)
        closed_until, rate = row.values_list("closed_until", "requests_per_minute").get()
        if self.pace.closed_until > max(closed_until, time.time()):
            row.update(closed_until=self.pace.closed_until)
        self.pace.close_until(closed_until)
        self.pace.interval = 60 * max(lanes, 1) / rate if rate else 0.0
