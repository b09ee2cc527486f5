"""Finds the answer in a model's reply. What cannot be read for sure is a failure, never the nearest label.

The client ships this file too, through a link, so it imports nothing of the site's.
"""

import json
import math
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

MIN_MASS = 0.5  # with less than this on the labels, the model wanted to say something else
WRAPPING = string.whitespace + "\"'`*_“”‘’()[]"
CODE_AND_NAME = re.compile(r"\(?([A-Z])\s*[.):=–-]\s*(.+)|([A-Z])\s+\((.+)\)")
TWO_ANSWERS = "It gives two different answers."
EMPTY = "It is empty."
NO_LABEL = "It names none of the labels."
NO_JSON = "It is not the JSON object that was asked for."
MAX_RAW = 4000
MAX_REASONING = 2000
MAX_JSON_STARTS = 20
ANSWER_KEYS = ("label", "labels", "answer", "value", "spans")
OBJECT_START = re.compile(r'\{\s*"')
JSON_ANSWER = re.compile(r'"(?:label|answer|value)"\s*:\s*"?')
LEAD_IN = re.compile(r"\b(?:answer|label|verdict)\**(?: is\b:?|:)[ *]*", re.IGNORECASE)
STATED = re.compile(r"^\W{0,4}confidence\W{1,5}(\d[\d.]*%?)", re.IGNORECASE | re.MULTILINE)
LARGEST_SCALE = 10  # a bare confidence of 7 may be 7 out of 10, and one of 1.25 a slip
CONFIDENCE_WORDS = {"very low": 0.1, "low": 0.25, "medium": 0.5, "high": 0.8, "very high": 0.95}


class Unreadable(Exception):
    """The reply holds no one answer. The message says why."""


class WithLogprobs(Protocol):
    """A token, with its own log-probability and those of the others that could have stood there."""

    @property
    def text(self) -> str: ...

    @property
    def logprobs(self) -> Mapping[str, float]: ...


class LabelWords:
    """The ways in which a reply can name a label. `named` gives the label that a text spells, if any."""

    def __init__(
        self, names: Sequence[str], by_code: Mapping[str, str], named: Callable[[str], str | None]
    ) -> None:
        self.names, self.by_code, self.named = names, by_code, named

    def by_name(self, text: str) -> str | None:
        return self.named(text) or self.named(text.strip(WRAPPING + ".!"))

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

    def probabilities(self, label: str, token: WithLogprobs) -> dict[str, float] | None:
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


@dataclass(frozen=True)
class Reading:
    value: Any
    offset: int = 0  # where the answer begins in the reply
    stated: Any = None
    reasoning: str = ""


@dataclass(frozen=True)
class AnswerFinder:
    """Reads replies to one question, whose answer is under `key`. `clean` checks it, and raises if it does not fit."""

    key: str
    labels: LabelWords
    clean: Callable[[Any], Any]
    one_label: bool
    free_text: bool = False
    from_prose: Callable[[str], Any] = lambda text: None

    def probabilities(
        self, reading: Reading, text: str, tokens: Sequence[WithLogprobs]
    ) -> dict[str, float] | None:
        """Each label's probability at the answer's first token."""
        # The tokens can spell more than the text does (thinking, leading space), so they are read afresh.
        spelled = "".join(token.text for token in tokens)
        try:
            again = reading if spelled == text else self.read(spelled, cut_off=False)
        except Unreadable:
            return None
        token = token_at(tokens, again.offset)
        return self.labels.probabilities(reading.value, token) if token else None

    def read(self, text: str, *, cut_off: bool) -> Reading:
        start = text.rfind("</think>") + len("</think>") if "</think>" in text else 0
        if text[start:].lstrip().startswith("<think>") or not text[start:].strip():
            raise Unreadable(EMPTY)
        readings = [self.from_json(found, at, text) for found, at in answers_in_json(text, start)]
        if not readings and self.one_label:
            readings = list(self.from_lines(text, start, cut_off=cut_off))
        elif not readings and not cut_off:
            readings = [self.from_bare(text[start:].strip())]
        if not readings:
            raise Unreadable(NO_LABEL)
        if any(reading.value != readings[0].value for reading in readings):
            raise Unreadable(TWO_ANSWERS)
        return readings[0]

    def from_json(self, found: dict[str, Any], at: int, text: str) -> Reading:
        given = found[next(key for key in (self.key, *ANSWER_KEYS) if key in found)]
        if self.one_label and isinstance(given, str):
            given = self.labels.find(given) or given
        answer = JSON_ANSWER.search(text, at)
        reasoning = found.get("reasoning") or found.get("reason") or found.get("explanation")
        return Reading(
            self.clean(given),
            answer.end() if answer else at,
            found.get("confidence"),
            reasoning if isinstance(reasoning, str) else "",
        )

    def from_lines(self, text: str, start: int, *, cut_off: bool) -> Iterator[Reading]:
        """A label alone on the first or the last line, or after "Answer:" at the end of either."""
        lines = list(re.compile(r"\S[^\n]*").finditer(text, start))
        stated = STATED.search(text, start)
        lines = [line for line in lines if not STATED.match(line[0])]
        for line in lines[:1] + lines[1:][-1:]:
            leads = LEAD_IN.finditer(text, max(line.start(), line.end() - MAX_RAW), line.end())
            # A small model copies the label's line from the prompt's list. With more, it may be copying the list.
            copied = (
                [line.start() + 2] if line[0].startswith("- ") and len(lines) == 1 and not cut_off else []
            )
            for at in (line.start(), *copied, *(lead.end() for lead in leads)):
                said = text[at : line.end()]
                label = self.labels.find(said) if len(said) <= MAX_RAW else None
                if label and not (cut_off and line.end() == len(text) and self.unfinished(said, len(lines))):
                    rest = (
                        text[start : line.start() if at in (line.start(), *copied) else at]
                        + text[line.end() :]
                    )
                    offset = at + len(said) - len(said.lstrip(WRAPPING))
                    yield Reading(label, offset, stated and stated[1], rest)
                    break

    def unfinished(self, said: str, lines: int) -> bool:
        """Whether a reply that was cut off here might have gone on to mean something else."""
        bare = said.strip(WRAPPING)
        return lines > 1 or (bare not in self.labels.by_code and len(self.labels.starting_with(bare)) > 1)

    def from_bare(self, text: str) -> Reading:
        """An answer given without the JSON object that was asked for."""
        if self.free_text and not OBJECT_START.search(text):
            return Reading(self.clean(text))
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            given = self.from_prose(text)
        if given is None:
            raise Unreadable(NO_JSON)
        return Reading(self.clean(given))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if any(key in ANSWER_KEYS and value != found[key] for key, value in pairs):
        raise Unreadable(TWO_ANSWERS)
    return found


DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def answers_in_json(text: str, start: int) -> Iterator[tuple[dict[str, Any], int]]:
    """The outermost JSON objects that hold an answer, wherever they stand among prose and code fences."""
    for opening in islice(OBJECT_START.finditer(text, start), MAX_JSON_STARTS):
        if opening.start() < start:
            continue
        if text[: opening.start()].rstrip().endswith("["):
            return  # a bare list, such as of spans
        try:
            found, start = DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            return  # whatever follows may be a piece of this broken object
        if any(key in found for key in ANSWER_KEYS):
            yield found, opening.start()


def token_at(tokens: Sequence[WithLogprobs], offset: int) -> WithLogprobs | None:
    for token in tokens:
        offset -= len(token.text)
        if offset < 0:
            return token
    return None


def stated_confidence(given: Any) -> float | None:
    """A stated confidence from 0 to 1, as asked for. Models also write percentages and words."""
    if isinstance(given, str):
        said = given.strip().lower().removesuffix(".")
        try:
            given = float(said.removesuffix("%")) / (100 if said.endswith("%") else 1)
        except ValueError:
            return CONFIDENCE_WORDS.get(said)
    if type(given) in (int, float) and LARGEST_SCALE < given <= 100:
        given /= 100
    return float(given) if type(given) in (int, float) and 0 <= given <= 1 else None


def part_about(criterion: str, key: str, text: str) -> str:
    """One criterion's part of a reply about several, as a reply of its own with the answer under `key`."""
    text = text.rpartition("</think>")[2]
    for opening in islice(OBJECT_START.finditer(text), MAX_JSON_STARTS):
        try:
            found = DECODER.raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            break
        if criterion in found:
            part = found[criterion]
            return json.dumps(part if isinstance(part, dict) else {key: part}, ensure_ascii=False)
    raise Unreadable(NO_JSON)
