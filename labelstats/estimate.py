"""The shape of every figure that the product reports."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval and sample size. What cannot be computed is None, with the reason."""

    value: float | None
    lo: float | None
    hi: float | None
    level: float
    n: int
    method: str
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str, *, n: int, level: float, method: str) -> "Estimate":
        return cls(None, None, None, level, n, method, reason)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
