"""Calling a model from many threads: `Fitting` adjusts queries, `Concurrency` paces them, `Caller` retries."""

import hashlib
import json
import math
import queue
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from judging.providers.base import CallError, Json, Query, Remedy, Reply, Usage
from projects.digests import digest

if TYPE_CHECKING:
    from judging.providers.client import Client

ANY_SHAPE = "*"  # the key of the adjustments that a query of a new shape starts with
FEW_LOGPROBS = 5
THINKING_TOKENS = 3000  # leaves a quarter of Ollama's usual window for the prompt
# Words by which a refusal names the parameters that it is about.
BLAMED = ("temperature", "logprobs", "response_format", "max_tokens", "cache")

Send = Callable[[Query], Reply]

FIRST_WIDTH = 4  # a width is a number of calls in flight
WINDOW = 50  # calls over which refusals are counted
TOO_MANY_REFUSALS = 12  # fewer are noise: those calls wait alone
QUEUEING_FACTOR = 4
QUEUEING_SECONDS = 2.0

FIRST_BACKOFF = 0.5
LONGEST_SLEEP = 2.0  # a longer wait belongs in the job's row, where it holds no worker
LONGEST_SLEEP_IN_AN_ITEM = 20.0  # leaving an item of several calls would lose those that are paid for
DEFAULT_WAIT = 30.0  # for a rate limit that outlasts the retries and names no end
MAX_REFUSALS = 8


class Adjustment(NamedTuple):
    changes: Mapping[str, Any]  # to the query
    words: str


ADJUSTMENTS = {
    "temperature": Adjustment({"temperature": None}, "leave out the temperature"),
    "logprobs": Adjustment({"logprobs": False}, "ask for no log-probabilities"),
    "json_schema": Adjustment({"json_schema": None}, "leave out the JSON schema"),
    "few_logprobs": Adjustment({"top_logprobs": FEW_LOGPROBS}, f"ask for {FEW_LOGPROBS} log-probabilities"),
    "thinking_off": Adjustment({"think": False}, "turn thinking off"),
    "thinking_low": Adjustment({"least_effort": "low"}, "turn thinking down, not off"),
    "thinking_on": Adjustment({"think": None}, "leave thinking on"),
    "room_to_think": Adjustment({"max_tokens": THINKING_TOKENS}, "leave room for thinking"),
    "limit_name": Adjustment({"completion_limit": True}, "give the output limit under its newer name"),
    "cache_marks": Adjustment({"cache_marks": False}, "leave caching to the provider"),
}


def shape_of(query: Query) -> str:
    """A digest of a query's settings: the same for all items of a run, and different with other settings."""
    return digest([query.temperature, query.logprobs, query.json_schema, query.max_tokens, query.think])


def adjusted(query: Query, names: Sequence[str]) -> Query:
    changes = {field: value for name in names for field, value in ADJUSTMENTS[name].changes.items()}
    return replace(query, **changes) if changes else query


def candidates(query: Query) -> Iterator[list[str]]:
    """Every set of adjustments, those that give up least first."""
    thinking = ["thinking_off"] if query.think is None and query.logprobs else []
    if query.think is False:
        thinking = ["thinking_low", "thinking_on"]
    by_worth = (
        *(["few_logprobs", "logprobs"], ["json_schema"], ["temperature"]),
        *(thinking, ["cache_marks"], ["limit_name"]),
    )
    for names in product(*(["", *choices] for choices in by_worth)):
        yield list(filter(None, names))


class Fitting:
    """Finds the adjustments with which a model accepts a query, by trying them. A refused call costs nothing.

    `known` holds those that have worked, by shape. Safe to share between threads.
    """

    def __init__(self, client: "Client", known: Mapping[str, list[str]]) -> None:
        self.client, self.known = client, dict(known)
        self._proven: set[str] = set()  # a later refusal of such a shape is not about its settings
        self._hopeless: dict[str, CallError] = {}
        self._searching = threading.Lock()

    def adjustments(self, query: Query) -> list[str]:
        return self.known.get(shape_of(query), self.known.get(ANY_SHAPE, []))

    def send(self, query: Query, send: Send) -> Reply:
        shape, names = shape_of(query), self.adjustments(query)
        try:
            return self._try(query, names, send)
        except CallError as error:
            if not error.about_settings:
                raise
            with self._searching:
                if shape not in self._proven:
                    return self._search(query, names, error, send)
            if names == self.known[shape]:
                raise
        return self._try(query, self.known[shape], send)  # another thread has just found these

    def _try(self, query: Query, names: list[str], send: Send) -> Reply:
        reply, shape = send(adjusted(query, names)), shape_of(query)
        if query.brief and "room_to_think" not in names and reply.still_thinking:
            self.known[shape] = names = [*names, "room_to_think"]
            reply = send(adjusted(query, names))
        if shape not in self._proven:
            self.known[shape] = names
            self._proven.add(shape)
        return reply

    def _search(self, query: Query, tried: list[str], error: CallError, send: Send) -> Reply:
        if hopeless := self._hopeless.get(shape_of(query)):
            raise hopeless
        refused = [(self.client.body(adjusted(query, tried)), error)]
        for names in candidates(query):
            body = self.client.body(adjusted(query, names))
            # A server that does not know the newer name would ignore it, and so seem to accept the query.
            asked_for = any("max_completion_tokens" in str(refusal) for _, refusal in refused)
            if ("limit_name" in names and not asked_for) or any(_same_fault(body, *each) for each in refused):
                continue
            try:
                return self._try(query, names, send)
            except CallError as refusal:
                if not refusal.about_settings:
                    raise
                refused.append((body, refusal))
        self._hopeless[shape_of(query)] = refused[-1][1]
        raise refused[-1][1]


def _same_fault(body: Json, refused: Json, refusal: CallError) -> bool:
    """Whether the body repeats what was refused. With another effort, a model may take other parameters."""
    named = [word for word in BLAMED if word in str(refusal).lower()]
    keys = [key for key in refused if any(word in key for word in named)]
    if not keys:
        return json.dumps(body) == json.dumps(refused)
    return all(body.get(key) == refused.get(key) for key in (*keys, "reasoning_effort"))


class Concurrency:
    """The calls to keep in flight: more while replies are prompt, fewer if they queue, half if refusals pile up."""

    def __init__(self, most: int, first: int = FIRST_WIDTH) -> None:
        self.most = most
        self.width = float(min(first, most))
        self.interval = 0.0  # the least time between two calls, where the operator set a rate
        self.closed_until = 0.0  # by the wall clock, as it is shared with other machines
        self._next_slot = 0.0
        self.fastest = float("inf")
        self._calls = self._refusals = 0
        self._congested = False
        self._lock = threading.Lock()

    def wait_before_call(self) -> float:
        with self._lock:
            now = time.time()
            slot = max(now, self._next_slot, self.closed_until)
            self._next_slot = slot + self.interval
            return slot - now

    def free_in(self) -> float:
        """Seconds until the next call may go."""
        return max(self._next_slot, self.closed_until) - time.time()

    def close_until(self, moment: float) -> None:
        self.closed_until = max(self.closed_until, moment)

    def answered(self, seconds: float) -> None:
        with self._lock:
            self._count(refused=False)
            self.fastest = min(self.fastest, seconds)
            if seconds > max(QUEUEING_SECONDS, QUEUEING_FACTOR * self.fastest):
                self.width = max(self.width - 1, min(self.width, FIRST_WIDTH))
            else:
                self.width = min(self.width + (1 / self.width if self._congested else 1), self.most)

    def refused(self, wait: float) -> None:
        with self._lock:
            if time.time() < self.closed_until:
                return  # it was already in flight when we slowed down
            self._count(refused=True)
            if self._refusals >= TOO_MANY_REFUSALS:
                self.width, self._congested = max(self.width / 2, 1), True
                self._calls = self._refusals = 0
                self.close_until(time.time() + wait)

    def _count(self, *, refused: bool) -> None:
        if self._calls >= WINDOW:
            self._calls = self._refusals = 0
        self._calls += 1
        self._refusals += refused


class Interrupted(Exception):
    """The caller was told to stop before this call was made."""


@dataclass(frozen=True, slots=True)
class CallRecord:
    seconds: float
    usage: Usage | None  # None when the call was turned away, and so cost nothing
    model: str
    error: str
    prompt_hash: str
    reply_hash: str
    characters: tuple[int, int]  # sent and received, to guess the cost where the provider counts no tokens
    batch: bool = False


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Caller:
    def __init__(
        self,
        client: "Client",
        pace: Concurrency,
        retries: int,
        learnt: Mapping[str, list[str]] | None = None,
        calls_an_item: int = 1,
    ) -> None:
        self.client, self.pace, self.retries = client, pace, retries
        self.fitting = Fitting(client, learnt or {})
        self.longest_sleep = LONGEST_SLEEP if calls_an_item == 1 else LONGEST_SLEEP_IN_AN_ITEM
        self.in_flight: dict[int, Query] = {}  # by thread
        self.trouble = ""  # why the latest call failed, until one succeeds
        self.stopping = threading.Event()
        self._records: queue.SimpleQueue[CallRecord] = queue.SimpleQueue()

    def records(self) -> Iterator[CallRecord]:
        """The calls made since this was last read."""
        while not self._records.empty():
            yield self._records.get()

    def call(self, query: Query) -> Reply:
        """Send a query, with adjustments and retries. Raises `CallError` when trying again here would not help."""
        return self.fitting.send(query, self._with_retries)

    def _with_retries(self, query: Query) -> Reply:
        failures = {Remedy.WAIT: 0, Remedy.RETRY: 0}
        allowed = {Remedy.WAIT: MAX_REFUSALS, Remedy.RETRY: self.retries}
        while True:
            if (closed := self.pace.closed_until - time.time()) > self.longest_sleep:
                raise CallError(Remedy.WAIT, self.trouble, retry_after=closed)
            self._sleep(self.pace.wait_before_call())
            try:
                return self.once(query)
            except CallError as error:
                if error.remedy not in failures:
                    raise
                self.trouble = str(error)
                backoff = min(FIRST_BACKOFF * 2 ** failures[error.remedy], LONGEST_SLEEP)
                wait = backoff * random.uniform(0.5, 1) if error.retry_after is None else error.retry_after
                failures[error.remedy] += 1
                self.pace.refused(wait)
                if wait > self.longest_sleep:
                    raise CallError(Remedy.WAIT, str(error), retry_after=wait) from error
                if failures[error.remedy] > allowed[error.remedy]:
                    if error.remedy == Remedy.WAIT and error.status != 503:  # a 503 may be this item's doing
                        error.retry_after = error.retry_after or DEFAULT_WAIT
                    raise
                self._sleep(wait * random.uniform(1, 1.1))

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(seconds) if seconds > 0 else self.stopping.is_set():
            raise Interrupted

    def once(self, query: Query) -> Reply:
        began, thread = time.monotonic(), threading.get_ident()
        queueing = self._queueing()
        self.in_flight[thread] = query
        try:
            reply = self.client.send(query, queueing)
        except CallError as error:
            self._record(query, time.monotonic() - began, error.usage, error=str(error))
            raise
        finally:
            del self.in_flight[thread]
        seconds, self.trouble = time.monotonic() - began, ""
        self.pace.answered(seconds)
        self._record(query, seconds, reply.usage, reply.model, reply.text)
        return reply

    def _queueing(self) -> float:
        """The seconds that a call may spend behind our others, on a server that takes one at a time."""
        ahead, timeout = len(self.in_flight), self.client.endpoint.timeout
        if self.client.provider.self_hosted:  # calls that start together arrive in any order
            ahead = max(ahead, int(self.pace.width) - 1)
        if math.isinf(self.pace.fastest):
            return min(ahead, FIRST_WIDTH - 1) * timeout
        return ahead * min(2 * self.pace.fastest, timeout)

    def _record(
        self,
        query: Query,
        seconds: float,
        usage: Usage | None,
        model: str = "",
        reply: str = "",
        error: str = "",
    ) -> None:
        prompt = query.text()
        hashes = short_hash(prompt), "" if error else short_hash(reply)
        self._records.put(CallRecord(seconds, usage, model, error, *hashes, (len(prompt), len(reply))))
