"""Single calls outside any run: drafting a rubric, giving a hint, judging an item for a script."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q, QuerySet
from django.utils import timezone

from judging import connections, spending
from judging.asking.asker import Asker
from judging.asking.caller import Caller, Concurrency
from judging.asking.prompts import Method, storable
from judging.asking.replies import CUT_OFF
from judging.kinds import asker_for
from judging.models import Connection, RunWorker, Version
from judging.models.alignment import VerdictRequest
from judging.options import Runtime
from judging.providers.base import CallError, Query, Remedy
from projects import jobs
from projects.errors import Conflict
from projects.models import Job, Project
from projects.redaction import ERASURE

MAX_TEXT = 100_000


def _running() -> Q:
    return Q(job__status=Job.Status.RUNNING, job__due_at__gt=timezone.now()) & ~Q(job__token="")


def active_workers() -> QuerySet[RunWorker]:
    return RunWorker.objects.filter(_running())


def call_interval(connection: Connection, per_minute: int | None) -> float:
    """The seconds between one job's calls, so that the runs and verdict requests together keep to the rate."""
    if not per_minute:
        return 0.0
    runs = active_workers().filter(connection=connection).count()
    requests = VerdictRequest.objects.filter(_running(), version__connection=connection).count()
    return 60 * max(runs + requests, 1) / per_minute


def caller_for(project: Project, connection: Connection, pace: Concurrency, calls_an_item: int = 1) -> Caller:
    """A `Caller` that starts from what is known of the connection: its adjustments and its rate limit."""
    pace.close_until(connections.closed_until(jobs.current(), connection))
    client = connections.client_for(connection)
    return Caller(client, pace, Runtime.of(project).retries, connection.learnt, calls_an_item)


@contextmanager
def calling(
    project: Project, connection: Connection, account: str, *, width: int = 1, calls_an_item: int = 1
) -> Iterator[Caller]:
    """A `Caller` whose calls are logged under `account`. One that fails for good raises `Conflict`.

    At a rate limit the job leaves its worker, and starts again from its state when the wait is over.
    """
    caller = caller_for(project, connection, Concurrency(width), calls_an_item)
    try:
        yield caller
    except CallError as error:
        if error.remedy == Remedy.WAIT and error.retry_after:
            connections.wait_for_rate_limit(jobs.current(), connection, error.retry_after, str(error))
        raise Conflict(str(error)) from None
    finally:
        caller.client.close()
        spending.log_calls(project, account, caller.records(), spending.price_of(connection))
        connections.remember(connection, caller.fitting.known)


def settle_method(version: Version, caller: Caller) -> Asker:
    """The version's `Asker`. With no log-probabilities, a version with no answers moves to stated confidence."""
    asker = asker_for(version)
    if version.method == Method.LOGPROB and "logprobs" in caller.fitting.adjustments(asker.query({})):
        Version.objects.filter(pk=version.pk, answered=0, abstained=0).update(method=Method.STATED)
        version.refresh_from_db(fields=["method"])
        return asker_for(version)
    return asker


def complete(
    project: Project,
    connection: Connection,
    user: str,
    *,
    purpose: str,
    system: str = "",
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> str:
    """The model's reply, or `Conflict` with the cause. It is logged and counts against the budget.

    This takes as long as the model does, so call it from a job and outside any transaction.
    """
    if not connection.protocol.chats:
        raise Conflict(f"The connection {connection.name!r} is a decision model, which cannot write text.")
    spending.require_budget(project, connection)
    limit = max_tokens or connection.protocol.output_tokens
    query = Query(user, system, max_tokens=limit, temperature=temperature)
    erasures = project.events.filter(action=ERASURE)
    before = erasures.count()
    with calling(project, connection, purpose) as caller:
        reply = caller.call(query)
    if erasures.count() > before:
        raise Conflict("Items were erased while the model wrote, so its reply is not kept. Try again.")
    if reply.cut_off:
        raise Conflict(CUT_OFF)
    return storable(reply.text.rpartition("</think>")[2].strip(), MAX_TEXT)
