"""Keeps a run inside its budget, counting the calls that are still in flight."""

from collections.abc import Sequence

from judging import spending
from judging.asking.asker import Asker
from judging.asking.caller import CallRecord
from judging.kinds.base import Row
from judging.models import ModelRun
from judging.prices import Price
from judging.runs.estimate import usage_of
from projects.models import Project


class Allowance:
    def __init__(self, run: ModelRun, asker: Asker, price: Price | None) -> None:
        self.run, self.asker, self.price = run, asker, price
        self.left: float | None = None
        self.own_limit = False
        self.reserved: dict[int, float] = {}
        self.unsaved = 0.0  # of finished items, whose true cost is not in the totals yet
        self.dearest: float | None = None  # call so far

    def refresh(self, lanes: int) -> None:
        """Take this worker's share of what is left."""
        if self.price and self.price.free:
            return
        left = spending.left_usd(Project.objects.get(pk=self.run.project_id))
        cap, spent = ModelRun.objects.values_list("max_usd", "cost_usd").get(pk=self.run.pk)
        self.own_limit = cap is not None and (left is None or cap - spent < left)
        left = cap - spent if cap is not None and self.own_limit else left
        self.left = None if left is None else left / max(lanes, 1)

    def reserve(self, row: Row) -> bool:
        if self.left is None:
            return True
        # The first call goes alone: until one is paid for, its cost is only a guess.
        if self.price is None or (self.dearest is None and (self.reserved or self.unsaved)):
            return False
        guess = self.price.of(usage_of(self.run.version, self.asker, row.fields))
        cost = max(guess, self.asker.calls_an_item * (self.dearest or 0.0))
        if cost + self.unsaved + sum(self.reserved.values()) > self.left:
            return False
        self.reserved[row.id] = cost
        return True

    def finished(self, row: Row) -> None:
        self.unsaved += self.reserved.pop(row.id, 0.0)

    def saved(self, records: Sequence[CallRecord]) -> None:
        costs = [spending.cost_of(record, self.price) or 0.0 for record in records if record.usage]
        if costs:
            self.dearest = max(self.dearest or 0.0, *costs)
        self.unsaved = 0.0

    def message(self) -> str:
        if self.price is None and self.run.version.connection:
            return spending.unpriced_message(self.run.version.connection)
        if self.own_limit:
            return "This run has reached its own limit on cost. Start it again to go on."
        return (
            "The project's budget for models (`budgets.model_usd`) is reached. Raise it, and the run goes on."
        )
