"""Single calls outside any run: drafting a rubric, giving a hint, testing a connection."""

from dataclasses import replace

from django.utils import timezone

from judging import spending
from judging.asking.caller import Caller
from judging.asking.pace import Pace
from judging.asking.replies import CUT_OFF
from judging.asking.shapes import json_object
from judging.asking.verdict import storable
from judging.connections import endpoint_of
from judging.models import Connection
from judging.options import Runtime
from judging.prices import price_of
from judging.providers.base import CallError, Json, Query, Remedy, Reply
from judging.providers.client import Client
from projects.errors import Conflict
from projects.models import Project

MAX_TEXT = 100_000
TEST_SECONDS = 30
TEST_QUERY = Query(
    'Reply with the JSON object {"ok": true}.', max_tokens=256, choices={"yes": "yes", "no": "no"}
)
# What is tried, one at a time, when the model refuses them together; and how it reads on the page.
PROBES: dict[str, tuple[Json, str]] = {
    "temperature": ({"temperature": 0.0}, "a temperature"),
    "logprobs": ({"logprobs": True}, "log-probabilities"),
    "json_schema": ({"json_schema": json_object(ok={"type": "boolean"})}, "a JSON schema"),
}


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
    with Client(endpoint_of(connection)) as client:
        caller = Caller(client, Pace(1), Runtime.of(project).retries)
        try:
            reply = caller.call(query)
        except CallError as error:
            raise Conflict(str(error)) from None
        finally:
            spending.log_calls(project, purpose, caller.records(), price_of(connection))
    if reply.cut_off:
        raise Conflict(CUT_OFF)
    return storable(reply.text.rpartition("</think>")[2].strip(), MAX_TEXT)


def try_connection(connection: Connection, project: Project | None = None) -> Connection:
    """Make a small call, and store what worked. A model that refuses some parameter takes a few more."""
    endpoint = replace(
        endpoint_of(connection), timeout=min(connection.timeout, TEST_SECONDS), omit=frozenset()
    )
    caller = Caller(Client(endpoint), Pace(1))
    try:
        with caller.client:
            reply, omit = _probe(caller)
    except CallError as error:
        connection.test_passed, connection.test_report = False, storable(str(error), 1000)
    else:
        connection.omit, connection.test_passed = omit, True
        connection.test_report = storable(_describe(connection, reply), 1000)
    if payer := project or connection.project:
        spending.log_calls(payer, "connection tests", caller.records(), price_of(connection))
    connection.tested_at = timezone.now()
    connection.save(update_fields=["omit", "test_passed", "test_report", "tested_at", "updated_at"])
    return connection


def _probe(caller: Caller) -> tuple[Reply, list[str]]:
    """A reply, and the parameters to leave out."""

    def send(names: list[str]) -> Reply | None:
        parameters = {key: value for name in names for key, value in PROBES[name][0].items()}
        try:
            return caller.once(replace(TEST_QUERY, **parameters))
        except CallError as error:
            if error.remedy == Remedy.STOP:
                return None
            raise

    taken = [name for name in PROBES if name != "logprobs" or caller.client.provider.has_logprobs]
    reply = send(taken)
    if reply is None:
        reply, tried, taken = caller.once(TEST_QUERY), taken, []
        for name in tried:
            if better := send([*taken, name]):
                reply, taken = better, [*taken, name]
    ignored = ["logprobs"] if reply.text and not reply.tokens else []
    return reply, [name for name in PROBES if name not in taken or name in ignored]


def _describe(connection: Connection, reply: Reply) -> str:
    said = f"{reply.model or connection.model or 'The model'} answered."
    if not connection.protocol.chats:
        return said
    if not connection.omit:
        return f"{said} It gives log-probabilities, the best source of confidence."
    return f"{said} It does not take {' or '.join(PROBES[name][1] for name in connection.omit)}; calls leave that out."
