"""Makes calls from many threads, with retries, and keeps a record of each."""

import hashlib
import queue
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from judging.asking.pace import Pace
from judging.providers.base import CallError, Query, Remedy, Reply, Usage
from judging.providers.client import Client

FIRST_BACKOFF = 0.5
LONGEST_SLEEP = 20.0  # a longer wait belongs in the job's row, where it holds no worker
MAX_REFUSALS = 8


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


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Caller:
    def __init__(self, client: Client, pace: Pace, retries: int = 2) -> None:
        self.client, self.pace, self.retries = client, pace, retries
        self.stopping = threading.Event()
        self._records: queue.SimpleQueue[CallRecord] = queue.SimpleQueue()

    def records(self) -> Iterator[CallRecord]:
        """The calls made since this was last read."""
        while not self._records.empty():
            yield self._records.get()

    def call(self, query: Query) -> Reply:
        """Raises `CallError` when trying again here would not help."""
        failures = {Remedy.WAIT: 0, Remedy.RETRY: 0}
        allowed = {Remedy.WAIT: MAX_REFUSALS, Remedy.RETRY: self.retries}
        while True:
            self._sleep(self.pace.wait_before_call())
            try:
                return self.once(query)
            except CallError as error:
                if error.remedy not in failures:
                    raise
                backoff = min(FIRST_BACKOFF * 2 ** failures[error.remedy], LONGEST_SLEEP)
                wait = backoff * random.uniform(0.5, 1) if error.retry_after is None else error.retry_after
                failures[error.remedy] += 1
                self.pace.refused(wait)
                if wait > LONGEST_SLEEP:
                    raise CallError(Remedy.WAIT, str(error), retry_after=wait) from error
                if failures[error.remedy] > allowed[error.remedy]:
                    raise
                self._sleep(wait * random.uniform(1, 1.1))

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(seconds) if seconds > 0 else self.stopping.is_set():
            raise Interrupted

    def once(self, query: Query) -> Reply:
        began = time.monotonic()
        try:
            reply = self.client.send(query)
        except CallError as error:
            self._record(query, time.monotonic() - began, error.usage, error=str(error))
            raise
        seconds = time.monotonic() - began
        self.pace.answered(seconds)
        self._record(query, seconds, reply.usage, reply.model, reply.text)
        return reply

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
