"""When the handoff is offered. This promises nothing: the contract that follows tests on a fresh sample."""

from dataclasses import dataclass

import numpy as np

from labelstats.anchoring import answer_share
from labelstats.estimate import Estimate

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Offer:
    agreed: int
    blind: int
    obstacle: str | None

    @property
    def made(self) -> bool:
        return self.obstacle is None

    @property
    def agreement(self) -> Estimate:
        """By the method of the Blind Agreement card beside it, so that the same answers give the same interval."""
        items = np.arange(self.blind)
        return answer_share(items < self.agreed, items)


def weigh(agreed: int, blind: int, *, target: float, minimum: int) -> Offer:
    """From `blind` comparisons on random items, of which `agreed` match the model."""
    if blind < minimum:
        return Offer(agreed, blind, f"It takes {minimum:,} blind comparisons, and there are {blind:,}.")
    if agreed < target * blind - 1e-9:
        return Offer(agreed, blind, f"Blind agreement is below the target of {target * 100:g}%.")
    return Offer(agreed, blind, None)


def allowed_error(target: float) -> float:
    return round(1 - target, 12)
