from dataclasses import dataclass
from enum import StrEnum

from projects.schemes import Value


class Method(StrEnum):
    """Where a confidence comes from. One version of a labeller never mixes two."""

    LOGPROB = "logprob"
    SAMPLES = "k_sample"
    STATED = "verbalized"
    NATIVE = "native"


@dataclass(frozen=True, slots=True)
class Verdict:
    """A labeller's result for one item: a public value, a failure with its reason, or neither (abstained)."""

    value: Value | None = None
    confidence: float | None = None
    reasoning: str = ""
    error: str = ""
    raw: str = ""
