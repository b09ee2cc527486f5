"""`Estimand`, what a question asks of the items' answers, and `Fitted`, each figure that answers it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from labelstats.estimate import Estimate
from labelstats.prevalence.design import Floats
from labelstats.prevalence.estimation import MOST_UNSEEN
from labelstats.questions.design import Aim
from labelstats.questions.evidence import Evidence, Reach

METHOD = "pseudo-outcomes"
NO_ANSWER = "No sampled item here has a settled answer."
UNSEEN = "Too many of these items had no chance of being sampled."


class Unanswerable(ValueError):
    """The items' columns cannot answer the question, whatever people label. The message says why."""


@dataclass(frozen=True)
class Fitted:
    """One figure, with its standard error in all, and the part of that which more labels would remove."""

    estimate: Estimate
    error: float | None = None
    draw_error: float | None = None
    slack: tuple[float, float] = (0, 0)  # as in `Reach`

    @classmethod
    def undefined(cls, reason: str, evidence: Evidence, level: float) -> "Fitted":
        return cls(Estimate.undefined(reason, n=len(evidence.positions), level=level, method=METHOD))

    @classmethod
    def of(
        cls, value: float, lo: float | None, hi: float | None, reach: Reach, evidence: Evidence, level: float
    ) -> "Fitted":
        """The value is moved into its limits. With too many items unseen it would be a guess, and is left out."""
        if lo is not None and hi is not None:
            lo = min(lo, hi)  # where every item is labelled, rounding can swap them
        value = min(value if lo is None else max(lo, value), float("inf") if hi is None else hi)
        shown, reason = (None, UNSEEN) if reach.unseen > MOST_UNSEEN else (value, None)
        if lo is None or hi is None:
            reason = reason or "The sample has too few of one kind of answer to limit this both ways."
        found = Estimate(shown, lo, hi, level, len(evidence.positions), METHOD, reason)
        return cls(found, reach.error, reach.draw_error, reach.slack)


class Estimand(ABC):
    @abstractmethod
    def aim(self, machine: Floats) -> Aim:
        """What the sample should favour. `machine` has NaN where it failed."""

    @abstractmethod
    def variances(self, machine: Floats, noise: Floats) -> Floats:
        """A forecast of each figure's variance, if each item's answer had this much."""

    def rehearsed_width(self, machine: Floats, size: int, trust: float, level: float, process: bool) -> float:
        """The widest interval on made-up answers, where a small sample gives more than `variances` say. Else 0.

        `trust` is the share of those answers that copy the machine's.
        """
        return 0

    @abstractmethod
    def fit(self, evidence: Evidence, level: float, *, process: bool = False) -> list[Fitted]:
        """The figures: for these items, or for the `process` of which they are a sample."""

    @abstractmethod
    def exact(self, answers: Floats) -> list[float | None]:
        """The figures if these were every item's answers. Items with NaN are left out."""
