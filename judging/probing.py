"""Testing a connection with the settings that its labellers run with. No version changes by it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.utils import timezone

from judging import connections, labellers, spending
from judging.asking.asker import LABEL_ONLY_TOKENS
from judging.asking.caller import ADJUSTMENTS, ANY_SHAPE, Caller, Concurrency, shape_of
from judging.asking.prompts import storable
from judging.asking.replies import CUT_OFF
from judging.kinds import asker_for
from judging.models import Connection, Version
from judging.options import DEFAULT_RETRIES
from judging.providers.base import OMITTABLE, CallError, Query, Remedy, Reply
from projects.errors import Conflict
from projects.jobs import Run, job
from projects.models import Job, Project

TEST_QUERY = Query("Is water wet? Answer with one word.", max_tokens=256, choices={"yes": "yes", "no": "no"})
TEST_ITEM = "This is a test."
MAX_SHAPES = 6


def start(project: Project, connection: Connection) -> Job:
    """Queue a test of the connection. The project pays for the calls."""
    return probe.enqueue(project, key=str(connection.pk), connection=connection.pk)


def under_way(project: Project) -> set[int]:
    """The ids of the connections that are being tested."""
    return {
        each["connection"]
        for each in project.jobs.filter(kind=probe.name, ended_at=None).values_list("params", flat=True)
    }


@job("Test a connection")
def probe(run: Run, connection: int) -> dict[str, Any]:
    tried = connections.usable_by(run.project).filter(pk=connection).first()
    if tried is None:
        raise Conflict("The connection was deleted.")
    try:
        model, learnt = _try(run.project, tried)
        passed, report = True, _describe(tried, model, learnt)
    except (CallError, Conflict) as fault:
        passed, report, learnt = False, str(fault), {}
    found = {"test_passed": passed, "test_report": storable(report, 1000)}
    with run.step():
        now = timezone.now()
        if connections.unchanged(tried).update(**found, tested_at=now, updated_at=now) and passed:
            connections.remember(tried, learnt)
            connections.reopen(tried)
    return found | {"omit": [name for name in OMITTABLE if any(name in each for each in learnt.values())]}


def _try(project: Project, connection: Connection) -> tuple[str, dict[str, list[str]]]:
    """Send the test queries. Returns the model's name and the adjustments that it needs, found afresh."""
    with connections.client_for(connection) as client:
        caller = Caller(client, Concurrency(1), DEFAULT_RETRIES)
        try:
            replies = [_ask(caller, query) for query in _queries(project, connection)]
        finally:
            spending.log_calls(project, "connection tests", caller.records(), spending.price_of(connection))
    learnt = caller.fitting.known
    first = next(iter(learnt.values()))
    return replies[0].model, learnt | {ANY_SHAPE: ["logprobs"] if "logprobs" in first else []}


def _ask(caller: Caller, query: Query) -> Reply:
    reply = caller.fitting.send(query, caller.once)
    if reply.still_thinking:
        raise CallError(Remedy.SKIP, CUT_OFF)
    if query.logprobs and not reply.tokens:
        caller.fitting.known[shape_of(query)] = list(
            dict.fromkeys([*caller.fitting.adjustments(query), "logprobs"])
        )
    return reply


def _queries(project: Project, connection: Connection) -> list[Query]:
    """The test queries: one as a new labeller would ask, and one for each other shape in use."""
    usual = replace(TEST_QUERY, temperature=0.0, max_tokens=connection.protocol.output_tokens)
    if connection.protocol.has_logprobs:
        usual = replace(usual, logprobs=True, max_tokens=LABEL_ONLY_TOKENS, brief=True)
    queries = {shape_of(usual): usual}
    for version in _versions_in_use(project, connection):
        query = asker_for(version).query(dict.fromkeys(version.pins["fields"], TEST_ITEM))
        queries.setdefault(shape_of(query), query)
    return list(queries.values())[:MAX_SHAPES]


def _versions_in_use(project: Project, connection: Connection) -> Iterator[Version]:
    for labeller in project.labellers.filter(versions__connection=connection).distinct():
        for scheme in labellers.schemes_of(labeller):
            version = labellers.last_chosen(labeller, scheme)
            if version and version.connection_id == connection.pk and not labellers.outdated(version):
                yield version


def _describe(connection: Connection, model: str, learnt: dict[str, list[str]]) -> str:
    said = [f"{model or connection.model or 'The model'} answered."]
    needed = {name for names in learnt.values() for name in names}
    if connection.protocol.has_logprobs and "logprobs" not in needed:
        said.append("It gives log-probabilities, the best source of confidence.")
    if words := [each.words for name, each in ADJUSTMENTS.items() if name in needed]:
        said.append(f"To suit it, calls {', and '.join(words)}.")
    return " ".join(said)
