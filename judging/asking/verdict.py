from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from projects.schemes import Value
from projects.schemes.text import UNSTORABLE


class Method(StrEnum):
    """Where a confidence comes from. One version of a labeller never mixes two."""

    LOGPROB = "logprob"
    SAMPLES = "k_sample"
    STATED = "verbalized"
    NATIVE = "native"


@dataclass(slots=True)
class Verdict:
    """A labeller's result for one item: a public value, a failure with its reason, or neither (abstained)."""

    value: Value | None = None
    confidence: float | None = None
    reasoning: str = ""
    error: str = ""
    raw: str = ""
    probabilities: Mapping[str, float] | None = None  # of each label, for a single choice
    passing: bool = False  # the failure was the server's, so asking again may work


def storable(text: str, limit: int) -> str:
    return UNSTORABLE.sub("\ufffd", text[:limit])
