"""The limits on a run that calls a model: its budget, and a circuit breaker for failures."""

from collections import Counter
from collections.abc import Callable, Sequence

from judging import predictions, spending
from judging.asking.asker import Asker
from judging.asking.caller import CallRecord
from judging.asking.prompts import Verdict, storable
from judging.asking.replies import unquoted
from judging.kinds.base import ItemRow
from judging.models import ModelRun
from judging.prices import Price
from judging.providers.base import CallError, Remedy
from judging.runs.selection import usage_of
from projects import jobs
from projects.models import Job, Project

# Failed items in a row at which a run pauses: from its start, and later, when similar items may be neighbours.
FAILURES_AT_FIRST, FAILURES_LATER = 20, 100
MAX_FAILURES_IN_A_ROW = 12  # of the server; then it may be down
HELD_BACK = (
    "What is left of the project's budget for models (`budgets.model_usd`) is held back for batches. "
    "The run goes on when they end, or if you raise the budget."
)


class Halt(Exception):
    """The run cannot go on now. It waits for `wait` seconds, pauses for `hold`, or with neither, fails."""

    def __init__(self, message: str, *, hold: str = "", wait: float | None = None) -> None:
        self.message, self.hold, self.wait = message, hold, wait


def resume_held(project: Project, hold: str) -> None:
    """Resume the runs that paused by themselves for this reason. They pause again if it still holds."""
    for paused in project.jobs.filter(status=Job.Status.PAUSED, model_run__hold=hold):
        jobs.hurry(paused)


class Budget:
    """One worker's share of the money that is left, counting the calls that are still in flight."""

    def __init__(self, model_run: ModelRun, price: Price | None) -> None:
        self.model_run, self.price = model_run, price
        self.left: float | None = None
        self.own_limit = False
        self.reserved: dict[int, float] = {}
        self.unsaved = 0.0  # of finished items, whose true cost is not in the totals yet
        self.costliest_call: float | None = None

    def refresh(self, workers: int) -> None:
        if self.price and self.price.free:
            return
        project = Project.objects.get(pk=self.model_run.project_id)
        left = spending.left_usd(project)
        cap, spent = ModelRun.objects.values_list("max_usd", "cost_usd").get(pk=self.model_run.pk)
        if cap is not None and self.model_run.batch:
            spent += spending.reserved_usd(project, run=self.model_run)
        self.own_limit = cap is not None and (left is None or cap - spent < left)
        left = max(cap - spent, 0.0) if cap is not None and self.own_limit else left
        self.left = None if left is None else left / max(workers, 1)

    def reserve(self, row: ItemRow, asker: Asker) -> bool:
        if self.left is None:
            return True
        # The first call goes alone: until one is paid for, its cost is only a guess.
        if self.price is None or (self.costliest_call is None and (self.reserved or self.unsaved)):
            return False
        guess = self.price.of(usage_of(self.model_run.version, asker, row.fields))
        cost = max(guess, asker.calls_an_item * (self.costliest_call or 0.0))
        if cost + self.unsaved + sum(self.reserved.values()) > self.left:
            return False
        self.reserved[row.id] = cost
        return True

    def finished(self, row: ItemRow) -> None:
        self.unsaved += self.reserved.pop(row.id, 0.0)

    def saved(self, calls: Sequence[CallRecord]) -> None:
        if costs := [spending.cost_of(call, self.price) or 0.0 for call in calls if call.usage]:
            self.costliest_call = max(self.costliest_call or 0.0, *costs)
        self.unsaved = 0.0

    def message(self) -> str:
        if self.price is None and self.model_run.version.connection:
            return spending.unpriced_message(self.model_run.version.connection)
        if self.own_limit:
            return "This run has reached its own limit on cost. Start it again to go on."
        if spending.reserved_usd(self.model_run.project):
            return HELD_BACK
        return (
            "The project's budget for models (`budgets.model_usd`) is reached. Raise it, and the run goes on."
        )


def halt_for(error: CallError) -> Halt | None:
    """The halt for an error that every item would meet."""
    if error.remedy in (Remedy.STOP, Remedy.PAUSE):
        return Halt(str(error), hold=ModelRun.Hold.BILLING if error.remedy == Remedy.PAUSE else "")
    return (
        Halt(str(error), wait=error.retry_after)
        if error.remedy == Remedy.WAIT and error.retry_after
        else None
    )


class CircuitBreaker:
    """Halts a run whose items all fail, or whose server is down, before much is paid for.

    Results pass through it to `keep`. A server's failures are held back until it is known to be up, so that an
    outage is stored as no item's failure.
    """

    def __init__(
        self,
        model_run: ModelRun,
        keep: Callable[[predictions.Result], None],
        server_is_up: Callable[[], bool],
    ) -> None:
        self.keep, self.server_is_up = keep, server_is_up
        # A person who resumes a run that paused for its failures has seen them.
        trusted = model_run.answered or model_run.abstained or model_run.hold == ModelRun.Hold.FAILING
        self.limit = FAILURES_LATER if trusted else FAILURES_AT_FIRST
        self.reasons: list[str] = []  # of the items that have failed since the last answer
        self.held: list[predictions.Result] = []

    def replied(self, row: ItemRow, verdict: Verdict) -> None:
        self.held.append((row.id, row.position, verdict))
        self.release()

    def failed(self, row: ItemRow, error: CallError) -> None:
        self.held.append((row.id, row.position, Verdict(error=storable(str(error), 1000), retryable=True)))
        if len(self.held) >= MAX_FAILURES_IN_A_ROW:
            self.release_if_up()

    def release_if_up(self) -> None:
        if self.held and not self.server_is_up():
            error = self.held[-1][2].error
            message = f"Every call is failing, so the run waits and tries again each minute. {error}"
            raise Halt(message, hold=ModelRun.Hold.UNREACHABLE)
        self.release()

    def release(self) -> None:
        for result in self.held:
            self.keep(result)
            if error := result[2].error:
                self.reasons.append(unquoted(error))
            else:
                self.reasons, self.limit = [], FAILURES_LATER
        self.held = []

    def allows_another(self, in_flight: int) -> bool:
        """Whether to send another item. While items fail, only enough to reach the limit, which raises `Halt`."""
        if len(self.reasons) >= self.limit:
            ((commonest, _),) = Counter(self.reasons).most_common(1)
            message = f"The last {len(self.reasons)} items all failed, so the run has paused. {commonest}"
            raise Halt(message, hold=ModelRun.Hold.FAILING)
        healthy = self.limit == FAILURES_LATER and not self.reasons
        return healthy or len(self.reasons) + in_flight < self.limit
