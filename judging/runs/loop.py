"""One worker's turn at a run that calls a model: it claims items, sends them within the limits, and saves results."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from django.conf import settings
from django.db import transaction

from judging import connections, predictions, spending
from judging.asking.asker import Asker
from judging.asking.caller import FIRST_WIDTH, CallRecord, Concurrency, Interrupted, shape_of
from judging.asking.prompts import Method, Verdict
from judging.completion import active_workers, call_interval, caller_for, settle_method
from judging.kinds import asker_for
from judging.kinds.base import ItemRow
from judging.kinds.llm import shown_to_model, unreadable
from judging.models import Connection, ModelRun, RunWorker
from judging.options import DEFAULT_CONCURRENCY, Runtime
from judging.prices import Price, price_of
from judging.probing import TEST_QUERY
from judging.providers.base import CallError, Usage
from judging.runs.limits import Budget, CircuitBreaker, Halt, halt_for
from judging.runs.repeats import Repeats, in_batches
from judging.runs.selection import Selection, claim
from projects.jobs import JobKind, Run, Stopped, worker
from projects.models import Job, Project

CUT_SHORT = "Its worker stopped before the reply came, so its cost is a guess."
SAVE_SECONDS = 0.25  # a crash pays again for at most this much work, and for the calls in flight
TURN_SECONDS = 30  # then the run gives way to jobs that wait for a worker; the newest helper does so at once
RECRUIT_SECONDS = 3
QUEUED_HELPERS = 3
SILENT_SECONDS = 15
# A run this small waits neither for the version's other runs nor for its batches: somebody has its items on screen.
SMALL_RUN = 8

Outcome = tuple[ItemRow, Asker, Verdict | Exception]


class Recorder:
    """Gathers verdicts, and saves them in one transaction with the calls that they cost."""

    def __init__(self, job: Job, model_run: ModelRun, price: Price | None, batched: set[int]) -> None:
        self.job, self.model_run, self.price = job, model_run, price
        self.worker = RunWorker.objects.filter(job=job)
        self.unsaved: list[predictions.Result] = []
        self.repeats = Repeats(model_run.version, self.unsaved.append, batched)
        self.unlogged: list[CallRecord] = []  # kept until they commit, so that a failed save loses none
        self.in_flight: list[int] = []  # as last saved
        self.total = self.last_batch = 0  # verdicts saved
        self.saved_at = time.monotonic()

    @transaction.atomic
    def open(self) -> None:
        """Add this worker's row. One that a crash left behind lists calls in flight, which the provider bills."""
        mine = {"run": self.model_run, "connection": self.model_run.version.connection}
        worker, _ = RunWorker.objects.get_or_create(job=self.job, defaults=mine)
        if worker.in_flight:
            self._log([CallRecord(0, Usage(), "", CUT_SHORT, "", "", (sent, 0)) for sent in worker.in_flight])
            self.worker.update(in_flight=[])

    def save(self, calls: Iterable[CallRecord], in_flight: list[int]) -> list[CallRecord]:
        """Return the calls that were logged. `in_flight` holds the length of each prompt that awaits its reply."""
        self.unlogged += calls
        if self.unlogged or self.unsaved or in_flight != self.in_flight:
            with transaction.atomic():
                predictions.save(self.model_run, self.unsaved)
                self.repeats.save()
                self._log(self.unlogged)
                self.worker.update(in_flight=in_flight)
        logged, self.in_flight, self.saved_at = self.unlogged, in_flight, time.monotonic()
        self.last_batch, self.total = len(self.unsaved), self.total + len(self.unsaved)
        self.unsaved.clear()
        self.unlogged = []
        return logged

    def close(self) -> None:
        self.worker.delete()

    def _log(self, calls: list[CallRecord]) -> None:
        account = self.model_run.version.labeller.name
        spending.log_calls(self.model_run.project, account, calls, self.price, self.model_run)


class Threads:
    """Threads that ask about items, and never use the database. As daemons, they hold up no worker's exit."""

    def __init__(self, ask: Callable[[ItemRow, Asker], Verdict]) -> None:
        self.ask, self.in_flight, self._started = ask, 0, 0
        self._tasks: queue.SimpleQueue[tuple[ItemRow, Asker] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()

    def submit(self, row: ItemRow, asker: Asker) -> None:
        self.in_flight += 1
        self._tasks.put((row, asker))
        if self._started < self.in_flight:
            self._started += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def finished(self, timeout: float) -> list[Outcome]:
        try:
            outcomes = [self._outcomes.get(timeout=timeout)]
        except queue.Empty:
            return []
        outcomes += (self._outcomes.get() for _ in range(self._outcomes.qsize()))
        self.in_flight -= len(outcomes)
        return outcomes

    def close(self) -> None:
        for _ in range(self._started):
            self._tasks.put(None)

    def _serve(self) -> None:
        while task := self._tasks.get():
            try:
                self._outcomes.put((*task, self.ask(*task)))
            except Exception as error:
                self._outcomes.put((*task, error))


class CallLoop:
    """Claims items, sends those that the limits allow, and saves what comes back. `helper` jobs join in."""

    def __init__(self, run: Run, model_run: ModelRun, selection: Selection, helper: JobKind) -> None:
        self.run, self.model_run, self.selection, self.helper = run, model_run, selection, helper
        self.version, self.helping = model_run.version, run.job.pk != model_run.job_id
        assert self.version.connection is not None, "a version without its connection is outdated"
        self.connection, self.runtime = self.version.connection, Runtime.of(model_run.project)
        chosen, price = self.connection.concurrency or self.runtime.concurrency, price_of(self.connection)
        self.pace = Concurrency(chosen or DEFAULT_CONCURRENCY, chosen or FIRST_WIDTH)
        calls = asker_for(self.version).calls_an_item
        self.caller = caller_for(model_run.project, self.connection, self.pace, calls)
        self.asker = settle_method(self.version, self.caller)
        self.threads, self.budget = Threads(self.ask), Budget(model_run, price)
        # A stream, or somebody with a few items on screen, cannot wait a day for a batch to answer them.
        can_wait = len(selection) > SMALL_RUN and not model_run.job.routine
        self.recorder = Recorder(
            run.job, model_run, price, in_batches(self.version.together()) if can_wait else set()
        )
        self.breaker = CircuitBreaker(model_run, self.recorder.repeats.answered, self.server_is_up)
        # With settings that are new to the connection, one item goes first and finds out what the model takes.
        self.probing_settings = shape_of(self.asker.query({})) not in self.connection.learnt
        self.claimed: deque[ItemRow] = deque()
        self.exhausted = False
        self.exclusions: int | None = None  # the project's, as last read
        self.halt: BaseException | None = None
        self.began = self.heard_at = self.recruit_at = time.monotonic()

    def work(self) -> None:
        """Go on until no item is left to claim. Whatever stops it, the replies that are paid for are saved."""
        self.recorder.open()
        try:
            self.unless_halted(self.check_in)
            self.unless_halted(self.dispatch)
            while self.threads.in_flight:
                self.collect()
                self.save_if_due()
                self.unless_halted(self.dispatch)
            patient = self.run.job.params.get("patient")
            self.unless_halted(self.breaker.release_if_up if patient else self.breaker.release)
        finally:
            self.caller.stopping.set()
            self.threads.close()
            self.save()
            self.share_rate_limit()
            self.caller.client.close()
            self.recorder.close()
        if self.halt:
            raise self.halt

    def unless_halted(self, step: Callable[[], None]) -> None:
        """Take a step. A halt in it ends the sending, and is raised once the calls in flight are back."""
        try:
            if not self.halt:
                step()
        except (Halt, Stopped) as halt:
            self.stop(halt)

    def stop(self, cause: BaseException) -> None:
        self.halt = self.halt or cause
        self.caller.stopping.set()

    def dispatch(self) -> None:
        while (busy := self.threads.in_flight) < self.width():
            # Nothing is taken ahead from a slow model, so that the last items spread over all workers.
            ahead = self.recorder.last_batch if self.pace.fastest < SAVE_SECONDS else 0
            self.claim(max(int(self.pace.width) - busy, ahead))
            if not (self.claimed and self.breaker.allows_another(busy) and self.may_send(self.claimed[0])):
                return
            self.threads.submit(self.claimed.popleft(), self.asker)

    def claim(self, items: int) -> None:
        """Claim until an item needs a call. Those that repeat another are answered on the way."""
        while not (self.claimed or self.exhausted or self.halt):
            rows = claim(self.model_run, self.selection, items)
            self.exhausted = not rows
            self.claimed += self.recorder.repeats.unasked(rows)
            if rows and not self.claimed:
                items = max(items, min(2 * items, self.runtime.batch_size))
                self.save_if_due()

    def save_if_due(self) -> None:
        full = len(self.recorder.unsaved) >= self.runtime.batch_size
        if full or time.monotonic() - self.recorder.saved_at >= SAVE_SECONDS:
            self.save()
            self.unless_halted(self.check_in)

    def width(self) -> int:
        if self.probing_settings:
            return 1
        # Under a low rate, one call at a time takes its turn, so that none sleeps for long.
        if self.pace.interval > SAVE_SECONDS:
            return min(int(self.pace.width), len(self.caller.in_flight) + 1)
        return int(self.pace.width)

    def may_send(self, row: ItemRow) -> bool:
        """Whether the rate limit and the budget allow this item. With no call in flight, a refusal is a halt."""
        wait = self.pace.free_in()
        if wait <= self.caller.longest_sleep and self.budget.reserve(row, self.asker):
            return True
        if self.threads.in_flight:
            return False
        if wait > self.caller.longest_sleep:
            raise Halt(self.caller.trouble, wait=wait)
        self.save()
        others = active_workers().filter(run__project=self.model_run.project_id).exclude(job=self.run.job)
        self.budget.refresh(workers=1 + others.count())
        if not self.budget.reserve(row, self.asker):
            raise Halt(self.budget.message(), hold=ModelRun.Hold.BUDGET)
        return True

    def ask(self, row: ItemRow, asker: Asker) -> Verdict:
        if not row.fields:  # it is withdrawn
            return Verdict()
        fields = shown_to_model(self.version, row.fields)
        return unreadable(self.version, row.fields) or asker.ask(self.caller.call, fields, row.id)

    def server_is_up(self) -> bool:
        """Whether a tiny test query is answered. Then failures lie with the items, and waiting would not help."""
        try:
            self.caller.fitting.send(TEST_QUERY, self.caller.once)
        except CallError:
            return False
        return True

    def collect(self) -> None:
        if outcomes := self.threads.finished(timeout=SAVE_SECONDS):
            self.probing_settings, self.heard_at = False, time.monotonic()
            self.settle_method()
        for row, asker, outcome in outcomes:
            self.budget.finished(row)
            if isinstance(outcome, Verdict) and asker is not self.asker:
                self.claimed.appendleft(row)
            elif isinstance(outcome, Verdict):
                self.breaker.replied(row, outcome)
            elif isinstance(outcome, CallError):
                self.failed(row, outcome)
            elif not isinstance(outcome, Interrupted):
                self.stop(outcome)

    def failed(self, row: ItemRow, error: CallError) -> None:
        if halt := halt_for(error):
            if halt.wait:
                self.pace.close_until(time.time() + halt.wait)
            self.stop(halt)
        self.unless_halted(lambda: self.breaker.failed(row, error))

    def settle_method(self) -> None:
        """Change method if the first replies show that there are no log-probabilities, and redo their items."""
        if self.version.method == Method.LOGPROB and not (self.recorder.total or self.recorder.unsaved):
            asker = settle_method(self.version, self.caller)
            if self.version.method != Method.LOGPROB:
                self.asker = asker

    def save(self) -> None:
        calls = list(self.caller.records())
        in_flight = [len(query.text()) for query in self.caller.in_flight.copy().values()]
        self.budget.saved(self.recorder.save(calls, in_flight))
        connections.remember(self.connection, self.caller.fitting.known)

    def check_in(self) -> None:
        """Report progress, and learn what people and the other workers have done meanwhile."""
        self.report()
        self.heed_withdrawals()
        workers = list(active_workers().values_list("job", "run__project"))
        self.budget.refresh(sum(project == self.model_run.project_id for _, project in workers))
        self.share_rate_limit()
        newest_helper = self.helping and all(job <= self.run.job.pk for job, _ in workers)
        turn_is_over = time.monotonic() - self.began > TURN_SECONDS
        if (newest_helper and worker.slot_is_wanted(self.helper.name)) or (
            turn_is_over and worker.others_wait(self.helper.name)
        ):
            raise Halt("", wait=0)

    def heed_withdrawals(self) -> None:
        """Begin the turn anew if items may have been withdrawn, so that no retry or claimed item sends their text."""
        project = Project.objects.filter(pk=self.model_run.project_id)
        known, self.exclusions = self.exclusions, project.values_list("exclusions", flat=True).first()
        if known not in (None, self.exclusions):
            raise Halt("", wait=0)

    def report(self) -> None:
        running = ModelRun.objects.filter(pk=self.model_run.pk, job__status=Job.Status.RUNNING)
        state = running.values_list("answered", "abstained", "failed", "cursor").first()
        if state is None:
            raise Halt("The run was paused or has ended.") if self.helping else Stopped()
        saved, unclaimed = self.recorder.total, self.model_run.stop - state[3]
        self.run.progress(sum(state[:3]), message=self.trouble())
        if saved and saved == self.recorder.last_batch:
            with self.run.step():  # tells the job that starting again made headway
                pass
        if saved and time.monotonic() >= self.recruit_at and unclaimed > self.pace.most:
            self.recruit()

    def trouble(self) -> str:
        """Why answers are not coming, for whoever is watching."""
        silent = time.monotonic() - self.heard_at
        if self.caller.trouble and (self.breaker.held or silent > self.caller.longest_sleep):
            return f"Calls are failing, and are tried again. {self.caller.trouble}"
        if silent > max(SILENT_SECONDS, 2 * self.pace.fastest if self.recorder.total else 0):
            return f"The model has sent no reply for {silent:.0f} seconds."
        return ""

    def recruit(self) -> None:
        """Keep helpers in the queue, so that idle workers join in. One process has nothing to gain from them."""
        self.recruit_at, pk = time.monotonic() + RECRUIT_SECONDS, self.model_run.pk
        for place in range(QUEUED_HELPERS if settings.JOB_WAKER else 0):
            with transaction.atomic():
                queued = self.helper.enqueue(self.model_run.project, key=f"{pk}:{place}", run_id=pk)
                Job.objects.filter(pk=queued.pk).update(lock="")  # they wait as one, but run side by side

    def share_rate_limit(self) -> None:
        row = Connection.objects.filter(pk=self.connection.pk)
        closed_until, rate = row.values_list("closed_until", "requests_per_minute").get()
        if self.pace.closed_until > max(closed_until, time.time()):
            connections.close_for_rate_limit(self.connection, self.pace.closed_until)
        self.pace.close_until(closed_until)
        self.pace.interval = call_interval(self.connection, rate)
