"""Single calls outside any run: drafting a rubric, giving a hint, judging an item for a script."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from judging import spending
from judging.asking.caller import Caller
from judging.asking.pace import Pace
from judging.asking.replies import CUT_OFF
from judging.asking.verdict import storable
from judging.connections import endpoint_of
from judging.models import Connection
from judging.options import Runtime
from judging.prices import price_of
from judging.providers.base import CallError, Query
from judging.providers.client import Client
from projects.errors import Conflict
from projects.models import Project

MAX_TEXT = 100_000


@contextmanager
def calling(
    project: Project, connection: Connection, account: str, *, width: int = 1, **endpoint: Any
) -> Iterator[Caller]:
    """Its calls are logged under `account`. One that fails for good raises `Conflict` with the cause."""
    with Client(replace(endpoint_of(connection), **endpoint)) as client:
        caller = Caller(client, Pace(width), Runtime.of(project).retries)
        try:
            yield caller
        except CallError as error:
            raise Conflict(str(error)) from None
        finally:
            spending.log_calls(project, account, caller.records(), price_of(connection))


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
    with calling(project, connection, purpose) as caller:
        reply = caller.call(query)
    if reply.cut_off:
        raise Conflict(CUT_OFF)
    return storable(reply.text.rpartition("</think>")[2].strip(), MAX_TEXT)
