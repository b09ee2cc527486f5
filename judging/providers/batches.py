"""OpenAI's and Anthropic's batch APIs. They take the bodies of direct calls, and answer within a day at half price."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import orjson

from judging.providers.base import CallError, Json, Response

if TYPE_CHECKING:
    from judging.providers.client import Client

PAGE = 100
MOST_PAGES = 100
CLOCK_SLACK = 900  # seconds by which our clock may be ahead of the provider's
NOT_IN_TIME = Response({"error": {"message": "The batch ended before this request was answered."}}, 408)
ANTHROPIC_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


@dataclass(frozen=True)
class BatchState:
    id: str
    ended: bool
    finished: int  # requests
    cancelled: bool  # or being cancelled
    refusal: str = ""  # why none of it was taken
    over_queue: bool = False  # the refusal is for the account's limit on queued tokens
    results: tuple[str, ...] = ()  # the paths to read them from
    stored: tuple[str, ...] = ()  # the paths of all that the provider keeps of it


class Unsure(Exception):
    """A batch that may be the one sought cannot be told from another until it has ended."""


class BatchApi(ABC):
    """Each method raises `CallError`. A request's id begins with its batch's token."""

    path: str

    def __init__(self, client: "Client") -> None:
        self.client = client
        self.root = str(client.url).removesuffix("/chat/completions").removesuffix("/messages")

    def call(self, method: str, path: str, **content: Any) -> Json:
        return self.client.fetch(method, self.root + path, **content)

    @abstractmethod
    def prepare(self, token: str, bodies: Mapping[str, Json]) -> Json:
        """The body for `submit`. This starts nothing, so it is safe to repeat."""

    def discard(self, token: str, sent_at: datetime) -> None:  # noqa: B027
        """Delete whatever `prepare` has uploaded for this batch, even if its reply was lost."""

    def submit(self, prepared: Json) -> str:
        with self.client.as_call_errors():
            return str(self.call("POST", self.path, json=prepared)["id"])

    def state(self, batch_id: str) -> BatchState:
        with self.client.as_call_errors():
            return self._state(self.call("GET", self._at(batch_id)))

    def cancel(self, batch_id: str) -> None:
        self.call("POST", f"{self._at(batch_id)}/cancel")

    def results(self, state: BatchState) -> Iterator[tuple[str, Response]]:
        """Each request's id and response, in any order."""
        with self.client.as_call_errors():
            for path in state.results:
                for line in self.client.lines(self.root + path):
                    yield str(line["custom_id"]), self._response(line)

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self.call("DELETE", path)
            except CallError as error:
                if error.status != 404:  # an earlier try has deleted it
                    raise

    @abstractmethod
    def find(self, token: str, requests: int, sent_at: datetime, others: Container[str]) -> str | None:
        """The id of a batch whose `submit` gave no answer, if the provider has it. May raise `Unsure`."""

    @abstractmethod
    def _state(self, batch: Json) -> BatchState: ...

    @abstractmethod
    def _response(self, line: Json) -> Response: ...

    def _at(self, batch_id: str) -> str:
        return f"{self.path}/{quote(batch_id, safe='')}"

    def _since(self, moment: datetime, path: str, after: str, **which: str) -> Iterator[Json]:
        """The account's batches or files, latest first. `after` is the provider's name for the cursor."""
        cursor: dict[str, str] = {}
        for _ in range(MOST_PAGES):
            page = self.call("GET", f"{path}?{urlencode({'limit': PAGE, **which, **cursor})}")
            for each in page["data"]:
                made = each["created_at"]
                seconds = datetime.fromisoformat(made).timestamp() if isinstance(made, str) else made
                if seconds < moment.timestamp() - CLOCK_SLACK:
                    return
                yield each
            if not page.get("has_more"):
                return
            cursor = {after: page["data"][-1]["id"]}
        raise Unsure


class OpenAIBatches(BatchApi):
    path = "/batches"
    endpoint = "/v1/chat/completions"

    def prepare(self, token: str, bodies: Mapping[str, Json]) -> Json:
        lines = b"".join(
            orjson.dumps({"custom_id": name, "method": "POST", "url": self.endpoint, "body": body}) + b"\n"
            for name, body in bodies.items()
        )
        with self.client.as_call_errors():
            file = self.call(
                "POST", "/files", data={"purpose": "batch"}, files={"file": (f"{token}.jsonl", lines)}
            )
            return {
                "input_file_id": file["id"],
                "endpoint": self.endpoint,
                "completion_window": "24h",
                "metadata": {"potato_site": token},
            }

    def discard(self, token: str, sent_at: datetime) -> None:
        with self.client.as_call_errors():
            recent = self._since(sent_at, "/files", "after", purpose="batch")
            ours = [each["id"] for each in recent if each["filename"] == f"{token}.jsonl"]
            self.delete(f"/files/{quote(file, safe='')}" for file in ours)

    def find(self, token: str, requests: int, sent_at: datetime, others: Container[str]) -> str | None:
        with self.client.as_call_errors():
            recent = self._since(sent_at, self.path, "after")
            ours = (each for each in recent if (each.get("metadata") or {}).get("potato_site") == token)
            return next((str(each["id"]) for each in ours), None)

    def _state(self, batch: Json) -> BatchState:
        status, counts = batch["status"], batch.get("request_counts") or {}
        errors = ((batch.get("errors") or {}).get("data") or [{}]) if status == "failed" else []
        files = {
            name: f"/files/{quote(batch[name], safe='')}"
            for name in ("input_file_id", "output_file_id", "error_file_id")
            if batch.get(name)
        }
        return BatchState(
            batch["id"],
            ended=status in ("completed", "failed", "expired", "cancelled"),
            finished=int(counts.get("completed", 0) + counts.get("failed", 0)),
            cancelled=status in ("cancelling", "cancelled"),
            refusal=str(errors[0].get("message") or "no details given") if errors else "",
            over_queue=any(each.get("code") == "token_limit_exceeded" for each in errors),
            results=tuple(f"{path}/content" for name, path in files.items() if name != "input_file_id"),
            stored=tuple(files.values()),
        )

    def _response(self, line: Json) -> Response:
        if response := line.get("response"):
            return Response(response["body"], response["status_code"])
        error = line.get("error") or {}
        unanswered = error.get("code") in ("batch_expired", "batch_cancelled")
        return NOT_IN_TIME if unanswered else Response({"error": error}, 500)


class AnthropicBatches(BatchApi):
    path = "/messages/batches"

    def prepare(self, token: str, bodies: Mapping[str, Json]) -> Json:
        return {"requests": [{"custom_id": name, "params": body} for name, body in bodies.items()]}

    def find(self, token: str, requests: int, sent_at: datetime, others: Container[str]) -> str | None:
        """Anthropic's batches carry no mark of ours, so only the ids in the results tell whose one is."""
        unsure = False
        with self.client.as_call_errors():
            for batch in self._since(sent_at, self.path, "after_id"):
                if batch["id"] in others or sum(batch["request_counts"].values()) != requests:
                    continue
                state = self._state(batch)
                unsure |= not state.ended
                for path in state.results:
                    with closing(self.client.lines(self.root + path)) as lines:
                        if next(lines, {}).get("custom_id", "").startswith(token):
                            return state.id
        if unsure:
            raise Unsure
        return None

    def _state(self, batch: Json) -> BatchState:
        ended, counts = batch["processing_status"] == "ended", batch["request_counts"]
        return BatchState(
            batch["id"],
            ended=ended,
            finished=int(sum(counts.values()) - counts["processing"]),
            cancelled=bool(batch.get("cancel_initiated_at")),
            # Not its `results_url`: the key goes to the connection's address alone.
            results=(f"{self._at(batch['id'])}/results",) if ended else (),
            stored=(self._at(batch["id"]),),
        )

    def _response(self, line: Json) -> Response:
        result = line["result"]
        if result["type"] == "succeeded":
            return Response(result["message"])
        if result["type"] != "errored":
            return NOT_IN_TIME
        return Response(result["error"], ANTHROPIC_STATUSES.get(result["error"]["error"]["type"], 500))


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
