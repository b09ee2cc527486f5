"""A `FakeModel` that also has OpenAI's and Anthropic's batch APIs and prompt caches, and keeps a bill.

Its prices are $1 for a million tokens in and $5 out. The rest follows the providers' documentation: a batch costs
half, a cache takes prefixes from 1,024 tokens, reading it costs a tenth, and writing it a quarter more, or double
for an hour at Anthropic. Requests that fail, expire or are cancelled cost nothing. A batch's requests are
answered side by side, so none finds what another of them writes to the cache.
"""

import json
import random
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email import message_from_bytes
from itertools import count
from urllib.parse import parse_qs, urlsplit

from tests.fake_model import CHARS_A_TOKEN, Call, Fail, FakeModel, Handler, error_body

PRICES = {"input_price": 1, "output_price": 5, "cached_price": 0.1}
LEAST_CACHED = 1024
ANTHROPIC, OPENAI = "/v1/messages", "/v1/chat/completions"


@dataclass
class FakeBatch:
    id: str
    path: str
    requests: dict  # calls, by id
    given: dict
    created_at: float = field(default_factory=time.time)
    status: str = "in_progress"
    lines: list = field(default_factory=list)
    errors: list | None = None
    deleted: bool = False

    @property
    def ended(self):
        return self.status not in ("in_progress", "cancelling")


class FakeProvider(FakeModel):
    """Batches wait for `finish`, unless `prompt` is set. `fault(method, path)` may return a `Fail` to send instead
    of carrying a request out, and `fault_after` one to send although it was. `older` is OpenAI before GPT-5.6, whose
    cache needs no mark and is free to write. `batch_hits` is the chance that a request in a batch finds the cache."""

    def __init__(self, answer, *, prompt=False, older=False, batch_hits=1.0, queue=None):
        super().__init__(answer)
        self.RequestHandlerClass = ProviderHandler
        self.prompt, self.older, self.batch_hits, self.queue = prompt, older, batch_hits, queue
        self.fault = self.fault_after = lambda method, path: None
        self.batches, self.files, self.cache, self.bill, self.paid, self.direct = {}, {}, set(), 0.0, [], []
        self.uploads = {}
        self.ids, self.rng, self.lock = count(1), random.Random(0), threading.RLock()

    def respond(self, call, *, batch=None):
        """`batch` is what the cache held when the request's batch began."""
        if self.older and "prompt_cache_options" in call.body:
            return Fail(400, "prompt_cache_options is not supported on this model")
        reply = super().respond(call)
        if not isinstance(reply, Fail):
            with self.lock:
                reply["usage"] = self.charge(call, reply, batch)
                self.paid.append(call)
                self.direct += [call] * (batch is None)
        return reply

    def charge(self, call, reply, batch):
        text = (
            reply["content"][-1]["text"]
            if call.path == ANTHROPIC
            else reply["choices"][0]["message"]["content"]
        )
        sent, received = len(call.prompt) // CHARS_A_TOKEN, len(text) // CHARS_A_TOKEN + 1
        prefix, hour = self.prefix(call)
        size = len(prefix) // CHARS_A_TOKEN
        size = 0 if size < LEAST_CACHED else size - size % 128 if self.older else size
        hit = (
            prefix in self.cache if batch is None else prefix in batch and self.rng.random() < self.batch_hits
        )
        read, written = size * hit, size * (not hit and not self.older)
        self.cache.add(prefix)
        cost = sent - read - written + 0.1 * read + (2 if hour else 1.25) * written + 5 * received
        self.bill += cost / (1e6 if batch is None else 2e6)
        if call.path == OPENAI:
            details = {"cached_tokens": read, "cache_write_tokens": written}
            return {"prompt_tokens": sent, "completion_tokens": received, "prompt_tokens_details": details}
        return {
            "input_tokens": sent - read - written,
            "output_tokens": received,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {
                "ephemeral_1h_input_tokens": written * hour,
                "ephemeral_5m_input_tokens": written * (not hour),
            },
        }

    def prefix(self, call):
        """The text that the provider would cache, and whether for an hour."""
        parts = [call.body.get("system", ""), *(turn["content"] for turn in call.body["messages"])]
        texts = [part if isinstance(part, str) else part[0]["text"] for part in parts]
        for place, part in enumerate(parts):
            if not isinstance(part, str):
                return "\n".join(texts[: place + 1]), part[0].get("cache_control", {}).get("ttl") == "1h"
        # With no mark, newer OpenAI models set their breakpoint after the last message.
        return "" if call.path == ANTHROPIC else "\n".join(texts[:-1] if self.older else texts), False

    @property
    def waiting(self):
        return [batch for batch in self.batches.values() if not batch.ended]

    def finish(self, share=1.0):
        """End the waiting batches, with this share of their requests answered and the rest expired or cancelled."""
        for batch in self.waiting:
            cancelled, cache = batch.status == "cancelling", set(self.cache)
            for name, call in self.rng.sample(list(batch.requests.items()), len(batch.requests)):
                reply = self.respond(call, batch=cache) if self.rng.random() < share else None
                batch.lines.append({"custom_id": name, **line_of(batch.path, reply, cancelled)})
            batch.status = "cancelled" if cancelled else "completed" if share == 1 else "expired"
            for name, good in (("output", True), ("error", False)) if batch.path == OPENAI else ():
                if own := [each for each in batch.lines if succeeded(each) == good]:
                    batch.given[f"{name}_file_id"] = self.keep(jsonl(own))

    def keep(self, content, filename=None):
        self.files[name := f"file-{next(self.ids)}"] = content
        if filename:
            self.uploads[name] = {"id": name, "filename": filename, "created_at": int(time.time())}
        return name

    def create(self, path, given, headers):
        if path == OPENAI:
            assert (given["endpoint"], given["completion_window"]) == (OPENAI, "24h")
            lines = [json.loads(line) for line in self.files[given["input_file_id"]].splitlines()]
            assert all((line["method"], line["url"]) == ("POST", OPENAI) for line in lines)
        else:
            lines = given.pop("requests")
        requests = {
            each["custom_id"]: Call(path, headers, each.get("body") or each["params"]) for each in lines
        }
        assert len(requests) == len(lines) and all(len(name) <= 64 for name in requests)
        batch = FakeBatch(f"batch_{next(self.ids)}", path, requests, given)
        if self.queue and sum(len(each.requests) for each in (batch, *self.waiting)) > self.queue:
            batch.status = "failed"
            batch.errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}]
        self.batches[batch.id] = batch
        if self.prompt:
            self.finish()
        return batch

    def shown(self, batch):
        good, total = sum(map(succeeded, batch.lines)), len(batch.requests)
        if batch.path == OPENAI:
            return batch.given | {
                "id": batch.id,
                "object": "batch",
                "status": batch.status,
                "created_at": int(batch.created_at),
                "errors": batch.errors and {"object": "list", "data": batch.errors},
                "request_counts": {"total": total, "completed": good, "failed": len(batch.lines) - good},
            }
        kinds = [line["result"]["type"] for line in batch.lines]
        made, ends = (
            datetime.fromtimestamp(batch.created_at + s, UTC).strftime("%FT%T.%fZ") for s in (0, 86400)
        )
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.ended else batch.status.replace("cancelling", "canceling"),
            "created_at": made,
            "expires_at": ends,
            "cancel_initiated_at": made if batch.status.startswith("cancel") else None,
            "results_url": f"{self.url}{ANTHROPIC}/batches/{batch.id}/results" if batch.ended else None,
            "request_counts": {"processing": total - len(kinds)}
            | {kind: kinds.count(kind) for kind in ("succeeded", "errored", "canceled", "expired")},
        }

    def route(self, method, address, headers, content):
        url = urlsplit(address)
        path = ANTHROPIC if url.path.startswith(ANTHROPIC) else OPENAI
        batches = {
            name: each for name, each in self.batches.items() if each.path == path and not each.deleted
        }
        match method, *url.path.replace(ANTHROPIC, "/v1").split("/")[2:]:
            case "POST", "files":
                form = message_from_bytes(f"Content-Type: {headers['content-type']}\n\n".encode() + content)
                parts = {
                    part.get_param("name", header="content-disposition"): part for part in form.get_payload()
                }
                assert parts["purpose"].get_payload() == "batch"
                file = parts["file"]
                return {"id": self.keep(file.get_payload(decode=True), file.get_filename()), "object": "file"}
            case "GET", "files":
                assert parse_qs(url.query)["purpose"] == ["batch"]
                return page_of(
                    url, "after", {name: each for name, each in self.uploads.items() if name in self.files}
                )
            case "GET", "files", name, "content" if name in self.files:
                return self.files[name]
            case "DELETE", "files", name if name in self.files:
                del self.files[name]
                return {"id": name, "object": "file", "deleted": True}
            case "POST", "batches":
                return self.shown(self.create(path, json.loads(content), headers))
            case "GET", "batches":
                shown = {name: self.shown(each) for name, each in batches.items()}
                return page_of(url, "after_id" if path == ANTHROPIC else "after", shown)
            case "GET", "batches", name if name in batches:
                return self.shown(batches[name])
            case "POST", "batches", name, "cancel" if name in batches and not batches[name].ended:
                batches[name].status = "cancelling"
                return self.shown(batches[name])
            case "GET", "batches", name, "results" if name in batches and batches[name].ended:
                return jsonl(batches[name].lines)
            case "DELETE", "batches", name if path == ANTHROPIC and name in batches and batches[name].ended:
                batches[name].deleted = True
                return {"id": name, "message_batch_id": name, "type": "message_batch_deleted"}
        return Fail(404, "Not found", "not_found_error")


def page_of(url, cursor, rows):
    """One page of a list, latest first."""
    asked, names = {key: value[0] for key, value in parse_qs(url.query).items()}, list(rows)[::-1]
    names, limit = (
        names[names.index(asked[cursor]) + 1 if cursor in asked else 0 :],
        int(asked.get("limit", 20)),
    )
    return {"data": [rows[name] for name in names[:limit]], "has_more": len(names) > limit}


def jsonl(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()


def succeeded(line):
    return (
        line.get("result", {}).get("type") == "succeeded"
        or (line.get("response") or {}).get("status_code") == 200
    )


def line_of(path, reply, cancelled):
    failed = isinstance(reply, Fail)
    if path == OPENAI and reply is None:
        code = "batch_cancelled" if cancelled else "batch_expired"
        return {"response": None, "error": {"code": code, "message": "This request was not executed."}}
    if path == OPENAI:
        body = error_body(path, reply) if failed else reply
        return {"response": {"status_code": reply.status if failed else 200, "body": body}, "error": None}
    if reply is None:
        return {"result": {"type": "canceled" if cancelled else "expired"}}
    if failed:
        kind = {400: "invalid_request_error", 402: "billing_error"}.get(reply.status, "api_error")
        return {
            "result": {"type": "errored", "error": error_body(path, Fail(reply.status, reply.message, kind))}
        }
    return {"result": {"type": "succeeded", "message": reply}}


class ProviderHandler(Handler):
    def serve(self):
        server = self.server
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not (reply := server.fault(self.command, self.path)):
            with server.lock:
                reply = server.route(self.command, self.path, headers, content)
            reply = server.fault_after(self.command, self.path) or reply
        if isinstance(reply, Fail):
            return self.send(reply.status, reply.headers, json.dumps(error_body(self.path, reply)).encode())
        return self.send(200, {}, reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    do_GET = do_DELETE = serve

    def do_POST(self):
        return super().do_POST() if self.path in (ANTHROPIC, OPENAI) else self.serve()
