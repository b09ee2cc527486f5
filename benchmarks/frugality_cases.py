"""The tables and targets on which frugality is measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Case:
    """`baseline` and `ideal` are the recorded counts to compare with, as docs/frugality.md defines them."""

    table: str
    error: float
    baseline: int
    ideal: int
    model: str | None = None
    budget: int | None = None
    scope: Literal["accepted", "dataset"] = "accepted"

    @property
    def name(self) -> str:
        budget = f", {self.budget} labels" if self.budget else ""
        scope = ", dataset" if self.scope == "dataset" else ""
        return f"{self.table} at {self.error:g}{budget}{scope}"

    def path(self, shared: Path) -> Path:
        return shared / "data" / "labels" / f"{self.table}.csv"


CASES = (
    Case("arena", 0.15, 64, 390, "gpt-4-turbo"),
    Case("stance", 0.10, 434, 845),
    Case("stance", 0.20, 1135, 1760),
    Case("flat7", 0.10, 3735, 5000),
    Case("politeness", 0.20, 2566, 2074),
    Case("imagenetv2", 0.10, 3457, 4734),
    Case("imagenetv2", 0.10, 3148, 4734, budget=400),
    Case("mmlu", 0.05, 5246, 8023, "llama70b"),
    Case("mmlu", 0.10, 8259, 10744, "llama70b", budget=400),
    Case("arena", 0.10, 221, 374, "gpt-4-turbo", scope="dataset"),
    Case("stance", 0.10, 1104, 1423, scope="dataset"),
    Case("imagenetv2", 0.10, 5324, 6167, scope="dataset"),
    Case("mmlu", 0.05, 8232, 9498, "llama70b", scope="dataset"),
)
