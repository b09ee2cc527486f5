"""Testing a connection: one small call, and a few more if the model refuses some parameter."""

from dataclasses import replace
from typing import Any

from django.utils import timezone

from judging.asking.caller import Caller
from judging.asking.shapes import json_object
from judging.asking.verdict import storable
from judging.completion import calling
from judging.connections import usable_by
from judging.models import Connection
from judging.providers.base import CallError, Json, Query, Remedy, Reply
from projects.errors import Conflict
from projects.jobs import Run, job
from projects.models import Job, Project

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


def start(project: Project, connection: Connection) -> Job:
    """The project pays for the calls."""
    return probe.enqueue(project, key=str(connection.pk), connection=connection.pk)


def under_way(project: Project) -> set[int]:
    """The ids of the connections that are being tested."""
    return {
        each["connection"]
        for each in project.jobs.filter(kind=probe.path, ended_at=None).values_list("params", flat=True)
    }


@job("Test a connection")
def probe(run: Run, connection: int) -> dict[str, Any]:
    tried = usable_by(run.project).filter(pk=connection).first()
    if tried is None:
        raise Conflict("The connection was deleted.")
    found = _try(run.project, tried)
    same = {name: getattr(tried, name) for name in ("pk", "provider", "model", "base_url", "sealed_key")}
    with run.step():
        # What was found says nothing of a connection that has been changed meanwhile.
        Connection.objects.filter(**same).update(**found, tested_at=timezone.now(), updated_at=timezone.now())
    return found


def _try(project: Project, connection: Connection) -> dict[str, Any]:
    bare: dict[str, Any] = {"timeout": min(connection.timeout, TEST_SECONDS), "omit": frozenset()}
    try:
        with calling(project, connection, "connection tests", **bare) as caller:
            reply, omit = _accepted(caller)
    except Conflict as refusal:
        return {"test_passed": False, "test_report": storable(str(refusal), 1000)}
    return {
        "test_passed": True,
        "test_report": storable(_describe(connection, reply, omit), 1000),
        "omit": omit,
    }


def _accepted(caller: Caller) -> tuple[Reply, list[str]]:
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


def _describe(connection: Connection, reply: Reply, omit: list[str]) -> str:
    said = f"{reply.model or connection.model or 'The model'} answered."
    if not connection.protocol.chats:
        return said
    if not omit:
        return f"{said} It gives log-probabilities, the best source of confidence."
    return f"{said} It does not take {' or '.join(PROBES[name][1] for name in omit)}; calls leave that out."
