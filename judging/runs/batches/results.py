"""Following a batch at its provider, and storing its results and their cost exactly once."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import timedelta

import orjson
from django.db import transaction
from django.db.models import Avg, F, QuerySet
from django.utils import timezone

from judging import connections, predictions, spending
from judging.asking.caller import CallRecord, short_hash
from judging.asking.criteria import CriteriaVerdict
from judging.asking.prompts import Verdict, storable
from judging.asking.replies import unquoted
from judging.kinds import asker_for
from judging.kinds.base import ItemRow
from judging.kinds.llm import shown_to_model
from judging.models import ModelRun, ProviderBatch, SpareReply, Spending, Version
from judging.options import Runtime
from judging.prices import price_of
from judging.providers.base import MAX_MESSAGE, CallError, Query, Remedy, Reply, Response
from judging.providers.batches import BATCH_APIS, NOT_IN_TIME, BatchApi, BatchState, Unsure
from judging.runs import repeats
from judging.runs.batches.sending import Asked, address_of, queries_of, spare_replies, wording_of
from judging.runs.limits import FAILURES_AT_FIRST, resume_held
from projects import raw_sql, redaction
from projects.errors import Conflict
from projects.models import Job

Outcome = ProviderBatch.Outcome
ARRIVES_WITHIN = timedelta(minutes=10)  # a batch that the provider does not list by then never arrived
MISSING_FOR = timedelta(hours=26)  # a batch that cannot be found is given up once it must have ended
KEPT_FOR = timedelta(days=30)  # by the providers
UNCONFIRMED = "A batch was sent with no confirmation. The site is finding out whether it arrived."
MOVED = "Its connection was deleted, or moved to another server."


def follow(batch: ProviderBatch) -> str:
    """Ask where the batch stands. Once it has ended, store its results and have the provider delete it.

    A batch whose run has ended is cancelled, and what it has cost is still stored. Returns any trouble, in words.
    """
    connection, age = batch.connection, timezone.now() - batch.sent_at
    try:
        if connection is None or address_of(connection) != batch.asked["server"]:
            raise CallError(Remedy.STOP, MOVED, status=404)
        with connections.client_for(connection) as client:
            api = BATCH_APIS[connection.provider](client)
            trouble = _follow(batch, api) if _if_open(batch).exists() else ""
            if not _if_open(batch).exists():
                _clear(batch, api)
            return trouble
    except (CallError, Conflict, Unsure) as error:
        missing = getattr(error, "status", None) == 404
        if _if_open(batch).exists():
            if age > (MISSING_FOR if missing else KEPT_FOR):
                _write_off(batch, str(error))
            return f"A batch could not be read, and is tried again. {error}"
        if missing or age > KEPT_FOR:
            _mark_cleared(batch)
        return ""


def _follow(batch: ProviderBatch, api: BatchApi) -> str:
    if not (batch.provider_id or _found(batch, api)):
        return UNCONFIRMED
    state = api.state(batch.provider_id)
    if state.ended:
        Reader(batch, api).store(state)
        return ""
    _if_open(batch).update(finished=min(state.finished, batch.requests))
    wanted = ModelRun.objects.filter(pk=batch.run_id or 0).exclude(job__status__in=Job.ENDED)
    if not state.cancelled and not wanted.exists():
        api.cancel(batch.provider_id)
    return ""


def _clear(batch: ProviderBatch, api: BatchApi) -> None:
    """Delete the items' text at the provider. It is safe to repeat, so a crash only puts it off."""
    if batch.provider_id and batch.outcome != Outcome.LOST:
        api.delete(api.state(batch.provider_id).stored)
    else:
        api.discard(batch.token, batch.sent_at)
    _mark_cleared(batch)


def _mark_cleared(batch: ProviderBatch) -> None:
    row = ProviderBatch.objects.filter(pk=batch.pk)
    row.update(cleared=True)
    row.filter(run=None, outcome=Outcome.UNSENT).delete()  # it was kept only to be cleared


def _if_open(batch: ProviderBatch) -> QuerySet[ProviderBatch]:
    return ProviderBatch.objects.filter(pk=batch.pk, outcome=Outcome.OPEN)


def _found(batch: ProviderBatch, api: BatchApi) -> bool:
    others = set(
        ProviderBatch.objects.filter(sent_at__gt=batch.sent_at - MISSING_FOR).values_list(
            "provider_id", flat=True
        )
    )
    with suppress(Unsure):
        if found := api.find(batch.token, batch.requests, batch.sent_at, others):
            batch.provider_id = found
            _if_open(batch).update(provider_id=found)
        else:
            long_ago = _if_open(batch).filter(provider_id="", sent_at__lt=timezone.now() - ARRIVES_WITHIN)
            long_ago.update(outcome=Outcome.UNSENT, inputs=[])
    return bool(batch.provider_id)


@transaction.atomic
def _write_off(batch: ProviderBatch, cause: str) -> None:
    """The provider may have billed it, so it counts at what the run's other requests cost, or else at its most."""
    if _if_open(batch).update(outcome=Outcome.LOST, trouble=cause, inputs=[]):
        runs, usd = ModelRun.objects.filter(pk=batch.run_id or 0), batch.reserved_usd
        billed = batch.project.calls.filter(run_id=batch.run_id or 0, batch=True, cost_usd__gt=0)
        if mean := billed.aggregate(usd=Avg("cost_usd"))["usd"]:
            usd = mean * batch.requests
        digest = batch.version.digest if batch.version else ""
        total, _ = Spending.objects.get_or_create(
            project=batch.project, account=batch.account, version_digest=digest
        )
        for rows in (Spending.objects.filter(pk=total.pk), runs):
            rows.update(cost_usd=F("cost_usd") + usd)
        resume_held(batch.project, ModelRun.Hold.BUDGET)


def _as_asked(version: Version | None, asked: Asked) -> Version | None:
    """The version as it was when the batch was sent, or None if its replies can no longer be stored."""
    if version is None or version.method != asked["method"]:
        return None
    now = {str(each.scheme_id): {label["id"] for label in each.scheme.labels} for each in version.together()}
    for scheme, then in asked["schemes"].items():
        if scheme not in now or not {label["id"] for label in then["labels"]} <= now[scheme]:
            return None
    return version.worded_as(asked["schemes"])


def _without_words(verdict: Verdict) -> Verdict:
    bare = replace(verdict, reasoning="", raw=redaction.ERASED, error=unquoted(verdict.error))
    if isinstance(bare, CriteriaVerdict):
        bare.criteria = {name: _without_words(each) for name, each in bare.criteria.items()}
    return bare


@dataclass
class Input:
    """One distinct input of a batch, and what has come back for it."""

    hash: int
    items: list[tuple[int, int]]  # ids and positions
    row: ItemRow | None = None  # the first of them that is still in the corpus
    spare: dict[int, Response] = field(default_factory=dict)  # from earlier batches, by request
    responses: dict[int, Response] = field(default_factory=dict)
    calls: list[CallRecord] = field(default_factory=list)
    result: Verdict | CallError | None = None


class Reader:
    """Reads an ended batch. An input is read as soon as its replies are in, since those can be large."""

    def __init__(self, batch: ProviderBatch, api: BatchApi) -> None:
        self.batch, self.api, self.project = batch, api, batch.project
        self.asked: Asked = batch.asked
        self.inputs = [Input(hashed, [tuple(item) for item in items]) for hashed, items in batch.inputs]
        self.version = _as_asked(batch.version, self.asked) if batch.run else None
        if self.version:
            self.asker = asker_for(self.version)
            self._load(self.version)

    def _gone(self) -> set[int]:
        return self.project.withdrawn_among(item for each in self.inputs for item, _ in each.items)

    def _load(self, version: Version) -> None:
        gone = self._gone()
        first = {}
        for each in self.inputs:
            for item, position in [item for item in each.items if item[0] not in gone][:1]:
                first[item] = each, position
        spare = spare_replies(version, self.asked, first)
        for item, fields in raw_sql.fields_of(first):
            each, position = first[item]
            each.row = ItemRow(item, position, "", shown_to_model(version, fields))
            each.spare = {
                number: Response(orjson.loads(body)) for number, body in spare.get(item, {}).items()
            }

    def store(self, state: BatchState) -> None:
        places = {f"{self.batch.token}-{place}": each for place, each in enumerate(self.inputs)}
        for name, response in self.api.results(state):
            place, _, number = name.rpartition("-")
            if (each := places.get(place)) and number.isdecimal() and each.result is None:
                each.responses[int(number)] = response
                if each.row and len(each.responses | each.spare) == self.asker.calls_an_item:
                    self._read(each)
        for each in self.inputs:
            if each.result is None:
                self._read(each)
        with transaction.atomic():
            self.project.lock()  # so that no item is erased between here and the commit
            if _if_open(self.batch).exists():
                self._save(state)

    def _read(self, each: Input) -> None:
        queries = (
            dict(enumerate(queries_of(self.version, self.asker, self.asked, each.row)))
            if self.version and each.row
            else {}
        )
        replies = {}
        for number in sorted({*queries, *each.responses}):
            query, response = (
                queries.get(number, Query("")),
                (each.spare | each.responses).get(number, NOT_IN_TIME),
            )
            replies[number] = reply = self._reply(query, response)
            if number in each.responses and response is not NOT_IN_TIME:
                each.calls.append(_record(query, reply))

        def in_order() -> Iterator[Reply]:
            for number, query in queries.items():
                if isinstance(reply := replies[number], CallError):
                    raise reply
                if query.brief and "room_to_think" not in self.asked["adjustments"] and reply.still_thinking:
                    raise CallError(Remedy.STOP, "The model thinks before it answers.", about_settings=True)
                yield reply

        try:
            each.result = self.asker.read(each.row.fields, in_order()) if each.row else Verdict()
            each.responses = {}
        except CallError as error:
            each.result = error
            usable = (
                () if error.about_settings else (n for n in each.responses if isinstance(replies[n], Reply))
            )
            each.responses = {number: each.responses[number] for number in usable}

    def _reply(self, query: Query, response: Response) -> Reply | CallError:
        try:
            return self.api.client.read(query, response)
        except CallError as error:
            return error

    def _save(self, state: BatchState) -> None:
        batch, gone = self.batch, self._gone()
        assert batch.connection is not None
        price, calls = price_of(batch.connection), []
        for each in self.inputs:
            if gone.intersection(item for item, _ in each.items):  # an error may quote the item
                each.calls = [replace(call, error=call.error and redaction.ERASED) for call in each.calls]
            each.items = [item for item in each.items if item[0] not in gone]
            calls += each.calls
        spending.log_calls(self.project, batch.account, calls, price, batch.run)
        present = [each for each in self.inputs if each.items and each.row]
        outcome, trouble = self._outcome(state, present)
        unanswered = self._keep(self.version, present, outcome) if self.version else []
        paid = [(call, call.usage) for call in calls if call.usage]
        costs = [spending.cost_of(call, price) or 0.0 for call, _ in paid]
        # Direct calls follow each other closely enough to find all that is marked in the cache.
        direct = (
            price.of(
                replace(usage, cached=usage.cached + usage.cache_written, cache_written=0), call.characters
            )
            for call, usage in paid
            if price
        )
        _if_open(batch).update(
            outcome=outcome,
            trouble=storable(self.api.client.without_key(trouble), MAX_MESSAGE),
            finished=batch.requests,
            inputs=[],
            unanswered=unanswered,
            prompt_tokens=min((usage.input or 0 for _, usage in paid), default=None),
            saved_usd=sum(direct) - sum(costs),
        )
        if batch.reserved_usd:
            resume_held(self.project, ModelRun.Hold.BUDGET)

    def _outcome(self, state: BatchState, present: list[Input]) -> tuple[Outcome, str]:
        if state.refusal:
            return Outcome.TOO_LARGE if state.over_queue else Outcome.REFUSED, state.refusal
        errors = [each.result for each in present if isinstance(each.result, CallError)]
        for error in errors:
            if error.remedy == Remedy.PAUSE:
                return Outcome.BILLING, str(error)
            if error.remedy == Remedy.STOP:
                return Outcome.UNFIT if error.about_settings else Outcome.REFUSED, str(error)
        if state.cancelled:
            return Outcome.CANCELLED, ""
        verdicts = [each.result for each in present if isinstance(each.result, Verdict)]
        if len(verdicts) >= FAILURES_AT_FIRST and all(each.error for each in verdicts):
            return Outcome.FAILING, Counter(unquoted(each.error) for each in verdicts).most_common(1)[0][0]
        return Outcome.DONE, ""

    def _keep(self, version: Version, present: list[Input], outcome: Outcome) -> list[list[int]]:
        """Store the verdicts and the spare replies. Returns the hash and position of each input that is left."""
        assert self.batch.run is not None
        model_run = copy(self.batch.run)  # the run's job goes on with today's wording
        model_run.version = version
        examples = Version.objects.values_list("examples", flat=True).get(pk=version.pk)
        # A reply may quote an example that has been erased since, whose words are no longer here to be cut out.
        may_quote = bool(set(self.asked["examples"]) - {example["item"] for example in examples})
        earlier = model_run.batches.filter(outcome=Outcome.DONE).values_list("unanswered", flat=True)
        tries, retries = (
            Counter(hashed for each in earlier for hashed, _ in each),
            Runtime.of(self.project).retries,
        )
        results: list[predictions.Result] = []
        answered, left, spare, wording = [], [], list[SpareReply](), wording_of(self.asked)
        for each in present:
            (item, position), verdict = each.items[0], each.result
            if isinstance(verdict, CallError) and outcome == Outcome.DONE and tries[each.hash] >= retries:
                verdict = Verdict(error=storable(str(verdict), 1000), retryable=True)
            if isinstance(verdict, Verdict):
                verdict = _without_words(verdict) if may_quote else verdict
                results += [(*twin, verdict) for twin in each.items]
                answered += [(each.hash, item)] * (not verdict.error)
                continue
            left.append([each.hash, position])
            spare += (
                SpareReply(
                    version=version,
                    item_id=item,
                    number=number,
                    wording=wording,
                    body=orjson.dumps(response.body).decode(),
                )
                for number, response in each.responses.items()
                if not may_quote
            )
        predictions.save(model_run, results)
        repeats.remember(version.together(), answered)
        for some in raw_sql.batched(
            each.items[0][0] for each in present if each.spare and isinstance(each.result, Verdict)
        ):
            version.spare_replies.filter(item__in=some).delete()
        SpareReply.objects.bulk_create(spare)
        return left


def _record(query: Query, reply: Reply | CallError) -> CallRecord:
    prompt = query.text()
    if isinstance(reply, CallError):
        return CallRecord(
            0, reply.usage, "", str(reply), short_hash(prompt), "", (len(prompt), 0), batch=True
        )
    hashes = short_hash(prompt), short_hash(reply.text)
    return CallRecord(0, reply.usage, reply.model, "", *hashes, (len(prompt), len(reply.text)), batch=True)
