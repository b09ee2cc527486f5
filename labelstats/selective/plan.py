"""A look, frozen before its sample is drawn."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelstats.selective.study import draw

_ROUNDING = 1e-9  # so that 0.29 * 100 counts as 29


@dataclass(frozen=True)
class Allowance:
    """How many wrong labels a set of accepted ones may hold.

    Of the `total` labels wanted, people will surely give `by_people`; accepted labels come on top of those.
    """

    of_accepted: float | None
    of_delivered: float | None
    by_people: int
    total: int

    def errors(self, accepted: Any) -> np.ndarray:
        most = self.of_accepted * accepted if self.of_accepted else np.inf
        if self.of_delivered:
            most = np.minimum(most, self.of_delivered * np.minimum(self.total, self.by_people + accepted))
        return np.floor(most + _ROUNDING).astype(int)

    def in_prefix(self, k: np.ndarray, n: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The unsampled errors allowed among k items of which n were sampled, and x of those found wrong."""
        if self.of_accepted:  # the promise also covers the rule as a whole, sampled items included
            return np.minimum(self.errors(k - n), (self.of_accepted * k + _ROUNDING).astype(int) - x)
        return self.errors(k - n)


@dataclass(frozen=True, eq=False)
class Part:
    """The test of one predicted class, or of all items when `label` is None.

    `pool` holds items from safest to riskiest, and `tiers` the tier that answers each. Each of the `limits`,
    (seen, unseen), claims that at most `unseen` unsampled errors come before sampled error number seen + 1.

    Without `opens` the limits are a band: the chance that any is false is at most `level`, and any may be used.
    With it they are a chain: each has the whole level and comes into force at that length of prefix, and only
    the one at which the sampled errors first outrun the chain may be used.
    """

    label: int | None
    pool: np.ndarray
    tiers: np.ndarray
    size: int
    seed: int
    level: float
    limits: tuple[tuple[int, int], ...]
    opens: tuple[int, ...]
    allowance: Allowance
    chance: float
    expected: float

    @cached_property
    def places(self) -> np.ndarray:
        """Where in the pool the sampled items are, in the random order in which to ask for them."""
        return draw(len(self.pool), self.size, self.seed)

    @property
    def sample(self) -> np.ndarray:
        return self.pool[self.places]

    @property
    def probability(self) -> float:
        return self.size / len(self.pool)

    def as_dict(self) -> dict[str, Any]:
        lists = {"pool": self.pool.tolist(), "tiers": self.tiers.tolist(), "opens": list(self.opens)}
        return asdict(self) | lists | {"limits": [list(limit) for limit in self.limits]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Part":
        typed: dict[str, Any] = {
            "pool": np.array(data["pool"], dtype=int),
            "tiers": np.array(data["tiers"], dtype=int),
            "limits": tuple(tuple(limit) for limit in data["limits"]),
            "opens": tuple(data["opens"]),
            "allowance": Allowance(**data["allowance"]),
        }
        return cls(**data | typed)


@dataclass(frozen=True, eq=False)
class Plan:
    """Store this and count the look, then ask for blind answers on `sample` and pass them to `judge`."""

    look: int
    level: float
    parts: tuple[Part, ...]

    @property
    def sample(self) -> np.ndarray:
        return np.concatenate([part.sample for part in self.parts])

    @property
    def sample_tiers(self) -> np.ndarray:
        """The tier whose answer is on trial, for each item of `sample`."""
        return np.concatenate([part.tiers[part.places] for part in self.parts])

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def chance(self) -> float:
        """The planner's forecast that something is accepted. No part of the guarantee."""
        return 1 - float(np.prod([1 - part.chance for part in self.parts]))

    @property
    def expected(self) -> float:
        """The planner's forecast of accepted labels, counting a failure as none."""
        return sum(part.expected for part in self.parts)

    def as_dict(self) -> dict[str, Any]:
        return {"look": self.look, "level": self.level, "parts": [part.as_dict() for part in self.parts]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Plan":
        return cls(data["look"], data["level"], tuple(Part.from_dict(part) for part in data["parts"]))
