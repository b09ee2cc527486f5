"""The items that a run covers: handing the unanswered ones to its workers, and estimating their cost."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import orjson
from django.db.models import Exists, OuterRef
from numpy.typing import ArrayLike, NDArray

from judging import spending
from judging.asking.asker import Asker
from judging.asking.caller import short_hash
from judging.kinds import asker_for, kind_named
from judging.kinds.base import ItemRow
from judging.kinds.llm import shown_to_model
from judging.models import ModelRun, Version
from judging.options import Runtime
from judging.prices import BATCH_SHARE, CHARACTERS_A_TOKEN, LEAST_CACHED, price_of
from judging.providers.base import Usage
from judging.providers.batches import BATCH_APIS
from projects import raw_sql
from projects.schemes import Fields

# From this many items on, a run is one that can wait: it follows `Runtime.use_batches`, and queues behind batches.
LARGE_RUN = 1000
FEW_ROUNDS = 3
RANGE_WINDOW = 20_000
LIST_WINDOW = 2000
# The OFFSET makes PostgreSQL look each item up. Its statistics say that a new version has no predictions, so as a
# join it would compare every item with all that the run has stored so far.
UNANSWERED = """FROM projects_item i WHERE i.project_id = %s AND {window} AND NOT EXISTS (
    SELECT 1 FROM judging_prediction p WHERE p.version_id = %s AND p.item_id = i.id LIMIT 1 OFFSET 0)"""

SAMPLED_ITEMS = 50
ENOUGH_CALLS = 20
LABEL_TOKENS, ANSWER_TOKENS, REASONING_TOKENS = 3, 25, 50


@dataclass(frozen=True)
class Selection:
    """The positions from `start` up to `stop`, or only the listed ones among them."""

    version: Version
    start: int
    stop: int
    listed: NDArray[np.int32] | None = None

    @classmethod
    def of(cls, model_run: ModelRun) -> Self:
        listed = None if model_run.positions is None else np.frombuffer(model_run.positions, "<i4")
        return cls(model_run.version, model_run.start, model_run.stop, listed)

    @classmethod
    def at(cls, version: Version, positions: ArrayLike | range | None, item_count: int) -> Self:
        if positions is None:
            return cls(version, 0, item_count)
        if isinstance(positions, range) and positions.step == 1:
            return cls(version, max(positions.start, 0), max(min(positions.stop, item_count), 0))
        given = np.unique(np.asarray(positions, dtype=np.int64))
        listed = given[(given >= 0) & (given < item_count)].astype("<i4")
        start, stop = (int(listed[0]), int(listed[-1]) + 1) if len(listed) else (0, 0)
        return cls(version, start, stop, None if len(listed) == stop - start else listed)

    def __len__(self) -> int:
        return max(self.stop - self.start, 0) if self.listed is None else len(self.listed)

    @property
    def positions(self) -> NDArray[np.int32] | range:
        return range(self.start, self.stop) if self.listed is None else self.listed

    @property
    def packed(self) -> bytes | None:
        return None if self.listed is None else self.listed.tobytes()

    @property
    def hash(self) -> str:
        return short_hash(f"{self.start}:{self.stop}:{(self.packed or b'').hex()}")

    def holds(self, positions: NDArray[Any]) -> NDArray[np.bool_]:
        inside = (positions >= self.start) & (positions < self.stop)
        return inside if self.listed is None else np.isin(positions, self.listed)

    def windows(self, cursor: int = 0) -> Iterator[tuple[str, list[int], int]]:
        """SQL for the unanswered items of each stretch from `cursor` on, its parameters, and where it ends."""
        project_id, version_id = self.version.labeller.project_id, self.version.pk
        if self.listed is None:
            sql = UNANSWERED.format(window="i.position >= %s AND i.position < %s")
            for low in range(max(cursor, self.start), self.stop, RANGE_WINDOW):
                high = min(low + RANGE_WINDOW, self.stop)
                yield sql, [project_id, low, high, version_id], high
            return
        for first in range(int(np.searchsorted(self.listed, cursor)), len(self.listed), LIST_WINDOW):
            chunk = self.listed[first : first + LIST_WINDOW].tolist()
            sql = UNANSWERED.format(window=f"i.position IN ({', '.join(map(str, chunk))})")
            yield sql, [project_id, version_id], chunk[-1] + 1

    def count_unanswered(self) -> int:
        counters = ("answered", "abstained", "failed", "labeller__project__item_count")
        *counts, item_count = Version.objects.values_list(*counters).get(pk=self.version.pk)
        if sum(counts) in (0, item_count) or len(self) == item_count:
            return max(len(self) - sum(counts), 0)
        return sum(raw_sql.fetch(f"SELECT COUNT(*) {sql}", params)[0][0] for sql, params, _ in self.windows())

    def count_withdrawn(self, *, answered_too: bool = False) -> int:
        """The unanswered items that are withdrawn. A run passes over them without a call."""
        gone = self.version.labeller.project.withdrawn().filter(
            position__gte=self.start, position__lt=self.stop
        )
        if not answered_too:
            gone = gone.exclude(Exists(self.version.predictions.filter(item=OuterRef("pk"))))
        return int(self.holds(np.fromiter(gone.values_list("position", flat=True), int)).sum())

    def unanswered(self, cursor: int, limit: int) -> tuple[list[ItemRow], int]:
        """The next items from `cursor` on, fewer if they are long, and the cursor after them.

        A withdrawn item comes with no fields, so that no model reads it.
        """
        for sql, params, end in self.windows(cursor):
            columns = "i.id, i.position, i.external_id, "
            columns += "CASE WHEN i.withdrawal_id IS NULL THEN CAST(i.fields AS text) ELSE '{}' END"
            ordered = f"{sql} ORDER BY i.position"
            most = raw_sql.items_that_fit(ordered, params, limit) if limit > raw_sql.FIRST_MEASURED else limit
            if found := raw_sql.fetch(f"SELECT {columns} {ordered} LIMIT {int(most)}", params):
                rows = [
                    ItemRow(pk, position, name, orjson.loads(fields)) for pk, position, name, fields in found
                ]
                return rows, rows[-1].position + 1 if len(rows) == most else end
        return [], self.stop


def claim(model_run: ModelRun, selection: Selection, limit: int) -> list[ItemRow]:
    """Take the next unanswered items. Moving the cursor is the claim, so no two workers take the same."""
    mine = ModelRun.objects.filter(pk=model_run.pk)
    while (cursor := mine.values_list("cursor", flat=True).first()) is not None and cursor < selection.stop:
        rows, after = selection.unanswered(cursor, limit)
        if mine.filter(cursor=cursor).update(cursor=after):
            return rows
    return []


@dataclass(frozen=True)
class CostEstimate:
    items: int  # those still to be asked about
    already_answered: int
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None where no price is known
    left_usd: float | None = None  # of the project's budget, if it has one
    notes: tuple[str, ...] = ()
    batch_cost_usd: float | None = None  # through batch APIs; None where there is none, or no price
    batches: Literal["", "offered", "chosen"] = ""  # whether a large run that could use them does
    batch_rounds: int = 1  # how many the budget makes of them, one after another

    @classmethod
    def total(cls, parts: Sequence["CostEstimate"], left_usd: float | None) -> "CostEstimate":
        counts = ("items", "already_answered", "calls", "input_tokens", "output_tokens")
        costs = [part.cost_usd for part in parts]
        halved = [part.cost_usd if part.batch_cost_usd is None else part.batch_cost_usd for part in parts]
        sums: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in counts}
        return cls(
            **sums,
            cost_usd=None if None in costs else sum((cost or 0.0 for cost in costs), 0.0),
            left_usd=left_usd,
            batch_cost_usd=None if None in halved or halved == costs else sum(filter(None, halved), 0.0),
            batch_rounds=max((part.batch_rounds for part in parts), default=1),
            notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        )

    @property
    def batch_time(self) -> str:
        """How long the batches can take, in words."""
        if self.batch_rounds <= FEW_ROUNDS:
            return "a day or two"
        return f"about {self.batch_rounds:,} rounds of up to a day each, or fewer with a higher budget"

    @property
    def over_budget(self) -> bool:
        return (
            self.left_usd is not None
            and self.calls > 0
            and (self.cost_usd is None or self.cost_usd > self.left_usd)
        )


def can_batch(version: Version) -> bool:
    """Whether its provider, or that of one of its members, has a batch API."""
    kind = kind_named(version.kind)
    return version.provider in BATCH_APIS if kind.calls_model else any(map(can_batch, kind.needs(version)))


def leans_on_cache(asker: Asker) -> bool:
    """Whether the part that all its prompts share may be long enough for a provider to cache."""
    return len(asker.query({}).text().encode()) / CHARACTERS_A_TOKEN >= LEAST_CACHED


def usage_of(version: Version, asker: Asker, fields: Fields) -> Usage:
    """A guess at the tokens of all calls for this item."""
    sent = len(asker.query(shown_to_model(version, fields)).text()) / CHARACTERS_A_TOKEN
    received = (
        LABEL_TOKENS if asker.label_only else ANSWER_TOKENS + REASONING_TOKENS * asker.settings.reasoning
    )
    answers = asker.calls_an_item * len(version.pins.get("criteria") or [version])
    return Usage(round(sent * asker.calls_an_item), received * answers)


def estimate(version: Version, *, positions: ArrayLike | range | None = None) -> CostEstimate:
    project = version.labeller.project
    found = _estimate(Selection.at(version, positions, project.item_count), spending.left_usd(project))
    if found.items < LARGE_RUN or not found.batch_cost_usd:
        return found
    return replace(found, batches="chosen" if Runtime.of(project).use_batches else "offered")


def estimate_anew(version: Version, items: int) -> CostEstimate:
    """The cost of this many answers by versions like this one that are yet to be written."""
    project = version.labeller.project
    found = _call_costs(Selection.at(version, None, project.item_count), items, spending.left_usd(project))
    return replace(found, already_answered=0)


def _estimate(selection: Selection, left: float | None) -> CostEstimate:
    version, items = selection.version, selection.count_unanswered() - selection.count_withdrawn()
    kind, answered = kind_named(version.kind), len(selection) - items
    if items and kind.calls_model:
        return _call_costs(selection, items, left)
    parts = [_estimate(replace(selection, version=member), left) for member in kind.needs(version) if items]
    return replace(CostEstimate.total(parts, left), items=items, already_answered=answered)


def _call_costs(selection: Selection, items: int, left: float | None) -> CostEstimate:
    version = selection.version
    asker, price = asker_for(version), version.connection and price_of(version.connection)
    calls = items * asker.calls_an_item
    past = version.labeller.project.spending.filter(
        account=version.labeller.name, version_digest=version.digest
    ).first()
    if past and past.input_tokens and version.covered >= ENOUGH_CALLS:
        sent, received = past.input_tokens / version.covered, past.output_tokens / version.covered
        cached = past.cached_tokens / past.input_tokens
        notes = [
            f"Tokens are taken from the {version.covered:,} items that this version has been asked about."
        ]
    else:
        first = version.labeller.project.items.filter(position__gte=selection.start).order_by("position")
        guesses = [
            usage_of(version, asker, fields)
            for fields in first.values_list("fields", flat=True)[:SAMPLED_ITEMS]
        ]
        sent, received = sum(guess.input or 0 for guess in guesses) / len(guesses), guesses[0].output or 0
        cached = 0
        notes = [
            "Tokens are guessed from the length of the first items. A model that thinks first uses many more."
        ]
    if not price:
        notes.append(f"No price is known for {version.model}. The operator can set one on its connection.")
    each = sent * (1 - cached), sent * cached, received
    cost = items * float(np.dot(each, (price.input, price.cached, price.output))) / 1e6 if price else None
    in_batches = cost * BATCH_SHARE if cost and can_batch(version) else None
    if in_batches and leans_on_cache(asker):
        notes.append(
            "Batches save that much only if they find the long instructions in the provider's cache. "
            "If they do not, the run asks directly."
        )
    tokens = round(items * sent), round(items * received)
    found = CostEstimate(items, len(selection) - items, calls, *tokens, cost, left, tuple(notes), in_batches)
    if not (price and in_batches and left):
        return found
    longest = Usage(tokens[0], calls * asker.query({}).max_tokens)
    return replace(found, batch_rounds=_rounds(in_batches, price.of(longest, batch=True), left, items))


def _rounds(usd: float, held_back: float, left: float, items: int) -> int:
    """Each round holds back all that is left, and spends the share `usd / held_back` of it, until the run stops."""
    last = max(left - usd, held_back / items)
    if held_back <= max(left, usd) or left <= last:
        return 1
    return math.ceil(math.log(last / left) / math.log1p(-usd / held_back))
