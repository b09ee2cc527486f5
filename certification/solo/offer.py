"""When the handoff is offered. This promises nothing: the contract that follows tests on a fresh sample."""

from dataclasses import dataclass

from labelstats.estimate import Estimate
from labelstats.proportions import wilson

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Offer:
    agreement: Estimate
    obstacle: str | None

    @property
    def made(self) -> bool:
        return self.obstacle is None


def weigh(agreed: int, blind: int, *, target: float, minimum: int) -> Offer:
    """From `blind` comparisons on random items, of which `agreed` match the model."""
    agreement = wilson(agreed, blind)
    if blind < minimum:
        return Offer(agreement, f"It takes {minimum:,} blind comparisons, and there are {blind:,}.")
    if agreed < target * blind - 1e-9:
        return Offer(agreement, f"Blind agreement is below the target of {target * 100:g}%.")
    return Offer(agreement, None)


def allowed_error(target: float) -> float:
    return round(1 - target, 12)
