"""A look, frozen before its sample is drawn."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelstats.selective.chain import Chain
from labelstats.selective.limit import Limit
from labelstats.selective.sampling import Allowance, Sampling
from labelstats.selective.study import draw, lot


@dataclass(frozen=True, eq=False)
class Part:
    """The test of one predicted class, or of all items when `label` is None.

    `pool` holds items from safest to riskiest, and `tiers` the tier that answers each.
    """

    label: int | None
    pool: np.ndarray
    tiers: np.ndarray
    size: int
    seed: int
    level: float
    test: Limit | Chain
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
    def sampling(self) -> Sampling:
        return Sampling(len(self.pool), self.size, self.level, self.allowance)

    @property
    def lot(self) -> float:
        return lot(len(self.pool), self.seed)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"pool": self.pool.tolist(), "tiers": self.tiers.tolist()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Part":
        test = data["test"]
        typed: dict[str, Any] = {
            "pool": np.array(data["pool"], dtype=int),
            "tiers": np.array(data["tiers"], dtype=int),
            "test": Chain(tuple(map(tuple, test["knots"]))) if "knots" in test else Limit(**test),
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
