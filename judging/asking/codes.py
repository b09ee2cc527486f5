"""One-token codes for labels, and the probability that a model gave to each label."""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from judging.providers.base import Token
from projects.schemes import Question

MAX_CODES = 20
DISTINCT_START = 3
MIN_MASS = 0.5  # with less than this on the labels, the model wanted to say something else
WRAPPING = string.whitespace + "\"'`*_“”‘’()[]"
CODE_AND_NAME = re.compile(r"\(?([A-Z])\s*[.):=–-]\s*(.+)|([A-Z])\s+\((.+)\)")


def assign_codes(names: Sequence[str]) -> dict[str, str]:
    """Letters by label. A label that is itself a letter keeps it, or the reply "B" could mean two things."""
    letters = Counter(name.upper() for name in names if len(name) == 1)
    own = {name for name in names if name in set(string.ascii_letters) and letters[name.upper()] == 1}
    free = (letter for letter in string.ascii_uppercase if letter not in letters)
    return {name: name.upper() if name in own else next(free) for name in names}


def start_apart(names: Sequence[str]) -> bool:
    """Whether the names can be expected to begin with different tokens, as "offensive" and "off-topic" do not."""
    starts = sorted(name[:DISTINCT_START].casefold() for name in names)
    plain = all(start.isascii() and start[0].isalnum() for start in starts)
    return plain and not any(later.startswith(start) for start, later in pairwise(starts))


class Vocabulary:
    """The ways in which a reply can name a label."""

    def __init__(
        self, question: Question, *, coded: bool, letters: bool = False, reverse: bool = False
    ) -> None:
        self.label_set = question.label_set
        self.labels = question.labels[::-1] if reverse else question.labels
        self.names = [label.name for label in self.labels]
        self.codes = assign_codes(self.names) if coded else {}
        # Small models pick the same letter whatever the item says, so names are asked for where they will do.
        self.asks_letters = coded and (letters or not start_apart(self.names))
        self.by_code = {code: name for name, code in self.codes.items()}

    def by_name(self, text: str) -> str | None:
        label = self.label_set.find(text) or self.label_set.find(text.strip(WRAPPING + ".!"))
        return label.name if label and not label.retired else None

    def find(self, text: str) -> str | None:
        """The label that the whole of `text` names: "B", "unsafe" or "B. unsafe". Never a part of it."""
        bare = text.strip(WRAPPING + ".")
        if name := self.by_code.get(bare) or self.by_name(text) or self.by_code.get(bare.upper()):
            return name
        if both := CODE_AND_NAME.fullmatch(text.strip().replace("**", "")):
            name = self.by_code.get(both[1] or both[3])
            return name if name and name == self.by_name(both[2] or both[4]) else None
        return None

    def starting_with(self, text: str) -> list[str]:
        start = text.casefold()
        return [name for name in self.names if name.casefold().startswith(start)] if start else []

    def label_of_token(self, token: str, *, in_words: bool) -> str | None:
        """The one label that an answer beginning with this token can be."""
        bare = token.strip(WRAPPING + ".:")
        candidates = self.starting_with(bare)
        if name := self.by_code.get(bare):
            return None if in_words and set(candidates) - {name} else name
        if len(candidates) == 1 and (in_words or candidates[0].casefold() == bare.casefold()):
            return candidates[0]
        return None

    def probabilities(self, label: str, token: Token) -> dict[str, float] | None:
        """Each label's share of what the model put on all labels here, or None if that says nothing of `label`."""
        in_words = token.text.strip(WRAPPING + ".:") not in self.by_code
        if self.label_of_token(token.text, in_words=in_words) != label:
            return None
        mass: dict[str, float] = {}
        for text, logprob in token.logprobs.items():
            if name := self.label_of_token(text, in_words=in_words):
                mass[name] = mass.get(name, 0.0) + math.exp(min(logprob, 0.0))
        total = sum(mass.values())
        if not (total >= MIN_MASS and mass.get(label)):
            return None
        # With no alternatives listed, dividing would make every answer certain.
        return {name: p / total for name, p in mass.items()} if len(token.logprobs) > 1 else mass
