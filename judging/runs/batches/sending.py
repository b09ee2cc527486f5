"""Making a run's next batch and sending it. The batch is stored first, so that a crash cannot send it twice."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import orjson
from django.utils import timezone
from typing_extensions import TypedDict

from judging import predictions
from judging.asking.asker import Asker
from judging.asking.caller import Caller, adjusted
from judging.asking.prompts import Verdict
from judging.completion import settle_method
from judging.kinds.base import ItemRow
from judging.kinds.llm import shown_to_model, unreadable
from judging.models import Connection, ModelRun, ProviderBatch, Version
from judging.prices import LEAST_CACHED, price_of
from judging.providers.base import CallError, Json, Query, Remedy, Usage
from judging.providers.batches import BATCH_APIS
from judging.runs import repeats
from judging.runs.limits import Budget, Halt
from judging.runs.selection import Selection
from projects.digests import digest
from projects.jobs import Run

# Far below the providers' limits, so that a batch's results are saved in one short transaction.
MOST_REQUESTS, MOST_ITEMS, MOST_BYTES = 2000, 5000, 32 * 2**20
ITEMS_AT_ONCE = 500
OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")
HIDDEN_TOKENS = 1000  # room for the provider's own instructions, such as those for a JSON reply
SCHEME_FIELDS = ("name", "type", "description", "options", "labels")


class Asked(TypedDict):
    """All that may change while a batch waits, and that reading its replies rests on."""

    server: str
    method: str
    adjustments: list[str]
    schemes: dict[str, dict[str, Any]]
    examples: list[int]


def address_of(connection: Connection) -> str:
    protocol = connection.protocol
    return protocol.url((connection.base_url or protocol.default_url).rstrip("/"))


def wording_of(asked: Asked) -> str:
    return digest(asked)[:16]


def queries_of(version: Version, asker: Asker, asked: Asked, row: ItemRow) -> list[Query]:
    """An item's requests, as a direct call would send them but for the lifetime of the cache."""
    requests = asker.requests(shown_to_model(version, row.fields), row.id)
    return [replace(adjusted(query, asked["adjustments"]), long_cache=True) for query in requests]


def spare_replies(version: Version, asked: Asked, items: Iterable[int]) -> dict[int, dict[int, str]]:
    """The bodies that earlier batches brought, by item id and request."""
    found: dict[int, dict[int, str]] = {}
    wanted, kept = set(items), version.spare_replies.filter(wording=wording_of(asked))
    kept = kept.filter(item__gte=min(wanted, default=0), item__lte=max(wanted, default=0))
    for item, number, body in kept.values_list("item", "number", "body"):
        if item in wanted:
            found.setdefault(item, {})[number] = body
    return found


@dataclass
class Draft:
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    inputs: dict[int, list[tuple[int, int]]] = field(default_factory=dict)  # ids and positions, by hash
    bodies: dict[str, Json] = field(default_factory=dict)
    settled: list[predictions.Result] = field(default_factory=list)  # the items that need no request
    items: int = 0
    size: int = 0
    usd: float = 0
    over_budget: bool = False


class Sender:
    def __init__(self, run: Run, model_run: ModelRun, selection: Selection, caller: Caller) -> None:
        self.run, self.model_run, self.selection, self.client = run, model_run, selection, caller.client
        self.version, self.together = model_run.version, model_run.version.together()
        assert self.version.connection is not None
        self.connection, self.asker = self.version.connection, settle_method(self.version, caller)
        self.api = BATCH_APIS[self.connection.provider](self.client)
        self.budget = Budget(model_run, price_of(self.connection))
        self.asked = Asked(
            server=address_of(self.connection),
            method=self.version.method,
            adjustments=caller.fitting.adjustments(self.asker.query({})),
            schemes={
                str(each.scheme_id): {name: getattr(each.scheme, name) for name in SCHEME_FIELDS}
                for each in self.together
            },
            examples=[example["item"] for example in self.version.examples],
        )
        self.under_way = repeats.in_batches(self.together)
        # Any prompt that was billed holds all that the prompts share, with what the provider adds to them.
        billed = model_run.batches.filter(prompt_tokens__gt=0).values_list("prompt_tokens", flat=True)
        self.billed_prompt = billed.last()

    def send_next(self, most: int) -> None:
        """Send a batch of up to `most` requests from the run's cursor on, and move the cursor.

        Raises `Halt` if the budget allows none, and `CallError` if the provider certainly has not taken it.
        """
        self.budget.refresh(workers=1)
        draft, cursor = self._draft(min(most, MOST_REQUESTS))
        if draft.over_budget and not draft.items:
            self._halt()
        with self.run.step():
            self.run.project.lock()
            self.budget.refresh(workers=1)
            if self.budget.left is not None and draft.usd > self.budget.left:
                return  # another run has just taken the money
            predictions.save(self.model_run, draft.settled)
            ModelRun.objects.filter(pk=self.model_run.pk).update(cursor=cursor)
            batch = self._stored(draft) if draft.bodies else None
        self.model_run.cursor = cursor
        if batch:
            self._submit(batch, draft)
            self.under_way.update(draft.inputs)

    def _halt(self) -> NoReturn:
        raise Halt(self.budget.message(), hold=ModelRun.Hold.BUDGET)

    def _draft(self, most: int) -> tuple[Draft, int]:
        draft, cursor = Draft(), self.model_run.cursor
        while cursor < self.selection.stop and draft.items < MOST_ITEMS:
            rows, cursor = self.selection.unanswered(cursor, ITEMS_AT_ONCE)
            hashes = [repeats.input_hash(self.version, row) for row in rows]
            known = repeats.known(self.version, self.together, hashes)
            spare = spare_replies(self.version, self.asked, (row.id for row in rows))
            for row, hashed in zip(rows, hashes, strict=True):
                if verdict := known.get(hashed) or self._without_call(row):
                    draft.settled.append((row.id, row.position, verdict))
                elif hashed in draft.inputs:
                    draft.inputs[hashed].append((row.id, row.position))
                elif hashed in self.under_way:
                    continue  # the next pass copies its answer
                elif self._add(draft, row, spare.get(row.id, {}), most):
                    draft.inputs[hashed] = [(row.id, row.position)]
                else:
                    return draft, row.position
                draft.items += 1
        return draft, cursor

    def _without_call(self, row: ItemRow) -> Verdict | None:
        if not row.fields:  # it is withdrawn
            return Verdict()
        fields, pair = shown_to_model(self.version, row.fields), self.asker.question.pair
        failure = unreadable(self.version, row.fields)
        return failure or (self.asker.read(fields, []) if pair and not pair.sides(fields) else None)

    def _add(self, draft: Draft, row: ItemRow, spare: dict[int, str], most: int) -> bool:
        """Add the item's requests, if they fit the batch and the budget."""
        queries = dict(enumerate(queries_of(self.version, self.asker, self.asked, row)))
        wanted = {number: query for number, query in queries.items() if number not in spare} or queries
        bodies = {
            f"{draft.token}-{len(draft.inputs)}-{number}": self.client.body(query)
            for number, query in wanted.items()
        }
        size = len(orjson.dumps(bodies))
        if draft.bodies and (len(draft.bodies) + len(bodies) > most or draft.size + size > MOST_BYTES):
            return False
        usd, left = sum(map(self._most_usd, wanted.values(), bodies.values())), self.budget.left
        if left is not None and (self.budget.price is None or draft.usd + usd > left):
            draft.over_budget = True
            return False
        draft.bodies |= bodies
        draft.size, draft.usd = draft.size + size, draft.usd + usd
        return True

    def _most_usd(self, query: Query, body: Json) -> float:
        """The most that a request can cost, which is held back since a batch cannot stop at the budget.

        Its reply uses all of `max_tokens`, its prompt misses the cache, and each byte not yet counted is a token.
        """
        if (price := self.budget.price) is None:
            return 0.0
        shared = self.billed_prompt
        sent = shared + len(query.user.encode()) if shared else len(orjson.dumps(body)) + HIDDEN_TOKENS
        limit = max(body[name] for name in OUTPUT_LIMITS if isinstance(body.get(name), int))
        written = sent if sent >= LEAST_CACHED else 0
        return price.of(Usage(sent, limit, cache_written=written, written_for_an_hour=written), batch=True)

    def _stored(self, draft: Draft) -> ProviderBatch:
        return ProviderBatch.objects.create(
            project=self.run.project,
            run=self.model_run,
            version=self.version,
            connection=self.connection,
            account=self.version.labeller.name,
            token=draft.token,
            sent_at=timezone.now(),
            asked=self.asked,
            inputs=list(draft.inputs.items()),
            requests=len(draft.bodies),
            reserved_usd=draft.usd,
        )

    def _submit(self, batch: ProviderBatch, draft: Draft) -> None:
        row = ProviderBatch.objects.filter(pk=batch.pk)
        unsent, prepared = row.filter(outcome=ProviderBatch.Outcome.OPEN), None
        try:
            prepared = self.api.prepare(batch.token, draft.bodies)
            if unsent.update(sent_at=timezone.now()):
                unsent.update(provider_id=self.api.submit(prepared))
            else:  # during a slow upload, another worker has given the batch up
                row.update(cleared=False)
        except CallError as error:
            unsure = error.remedy in (Remedy.RETRY, Remedy.WAIT) and error.status != 429
            if prepared and unsure:
                return  # it may have arrived; `results.follow` finds out
            if prepared or unsure:  # the row leaves the run, and stays until its upload is deleted
                unsent.update(run=None, outcome=ProviderBatch.Outcome.UNSENT, inputs=[])
            else:
                unsent.delete()
            self.model_run.cursor = next(iter(draft.inputs.values()))[0][1]
            ModelRun.objects.filter(pk=self.model_run.pk).update(cursor=self.model_run.cursor)
            raise
