"""From a model's replies to a verdict. `reading` is the site's own file, so both find the same answer in a reply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

from potato_client.reading import (
    MAX_REASONING,
    AnswerFinder,
    LabelWords,
    Unreadable,
    part_about,
    stated_confidence,
)
from potato_client.transport import Json

TIE = "tie"
SWAPPED = "The answer changed when the labels were listed in the opposite order."


@dataclass(frozen=True)
class JudgeVerdict:
    """A label, or a failure with its `error`, or neither where the judge abstained."""

    label: Any = None
    confidence: float | None = None
    reasoning: str = ""
    error: str | None = None


class ReplyToken(NamedTuple):
    text: str
    logprobs: dict[str, float]

    @classmethod
    def of(cls, entry: Json) -> "ReplyToken":
        options = (entry, *(entry.get("top_logprobs") or ()))
        return cls(
            entry["token"],
            {each["token"]: each["logprob"] for each in options if each.get("logprob") is not None},
        )


class ModelReply(NamedTuple):
    text: str
    tokens: list[ReplyToken]
    cut_off: bool

    @classmethod
    def of(cls, body: Any) -> "ModelReply":
        """From OpenAI's, Ollama's or Anthropic's reply. Raises `LookupError` or `TypeError` for anything else."""
        if "choices" in body:
            choice = body["choices"][0]
            text, tokens = choice["message"].get("content"), (choice.get("logprobs") or {}).get("content")
            ending = choice.get("finish_reason")
        elif "message" in body:
            text, tokens, ending = (
                body["message"].get("content"),
                body.get("logprobs"),
                body.get("done_reason"),
            )
        else:
            text, tokens = "".join(each["text"] for each in body["content"] if each["type"] == "text"), None
            ending = body.get("stop_reason")
        if not isinstance(text, str | None):
            raise TypeError("no text")
        return cls(text or "", [*map(ReplyToken.of, tokens or ())], ending in ("length", "max_tokens"))


class CriterionRules:
    """Reads one of the `criteria` of a judge's file."""

    def __init__(self, rules: Json, method: str, *, alone: bool) -> None:
        self.rules, self.method, self.alone = rules, method, alone
        self.labels: list[str] = rules["labels"]

    def verdict(self, orders: Sequence[Sequence[ModelReply]], *, pair: bool) -> JudgeVerdict:
        """`orders` has the samples for each order of the labels, or of the `pair`'s sides."""
        first, *second = (
            self._vote([self._read(reply, codes) for reply in replies])
            for replies, codes in zip(orders, self.rules["codes"], strict=False)
        )
        if not second or first.label is None:
            return first
        if second[0].error:
            return second[0]
        if pair:
            return self._of_both_sides(first, second[0])
        return first if self._agree(first.label, second[0].label) else JudgeVerdict(reasoning=SWAPPED)

    def _of_both_sides(self, first: JudgeVerdict, swapped: JudgeVerdict) -> JudgeVerdict:
        """The milder of two answers that prefer the same side. Otherwise a tie, where the scheme has one."""
        mirrored = swapped.label.translate(str.maketrans("AB", "BA"))
        if first.label[0] != mirrored[0]:
            flipped = f"It answered {first.label}, but {mirrored} with the sides swapped. {first.reasoning}"
            return JudgeVerdict(TIE if TIE in self.labels else None, reasoning=flipped.strip())
        stated = [each.confidence for each in (first, swapped) if each.confidence is not None]
        return JudgeVerdict(min(first.label, mirrored), fmean(stated) if stated else None, first.reasoning)

    def _read(self, reply: ModelReply, codes: dict[str, str]) -> JudgeVerdict:
        key = self.rules["key"]
        finder = AnswerFinder(key, LabelWords(self.labels, codes, self._named), self._value, key == "label")
        try:
            text = reply.text if self.alone else part_about(self.rules["scheme"], key, reply.text)
            reading = finder.read(text, cut_off=reply.cut_off and self.alone)
        except (Unreadable, ValueError, TypeError, OverflowError):
            return JudgeVerdict(error="The reply is not a valid answer.")
        confidence = stated_confidence(reading.stated) if self.method == "verbalized" else None
        if self.method == "logprob":
            confidence = (finder.probabilities(reading, text, reply.tokens) or {}).get(reading.value)
        return JudgeVerdict(reading.value, confidence, reading.reasoning.strip()[:MAX_REASONING])

    def _value(self, given: Any) -> Any:
        if self.rules["key"] == "label":
            return self._label(given)
        if self.rules["key"] == "value":
            (low, high), number = self.rules["range"], float(given)
            inside = (low is None or number >= low) and (high is None or number <= high)
            if isinstance(given, bool) or not (inside and abs(number) <= 1e15):
                raise ValueError("outside the range")
            return int(number) if number.is_integer() else number
        if not isinstance(given, list):
            raise TypeError("no list")
        names = [self._label(each) for each in given]
        if self.rules["ranked"] and sorted(names) != sorted(self.labels):
            raise ValueError("not every label once")
        return names if self.rules["ranked"] else [name for name in self.labels if name in names]

    def _named(self, text: str) -> str | None:
        spellings: dict[str, str] = self.rules["spellings"]
        alike = {name for spelt, name in spellings.items() if spelt.casefold() == text.casefold()}
        return spellings.get(text) or (alike.pop() if len(alike) == 1 else None)

    def _label(self, given: Any) -> str:
        if (label := LabelWords(self.labels, {}, self._named).by_name(str(given))) is None:
            raise Unreadable("It is none of the labels.")
        return label

    def _vote(self, verdicts: list[JudgeVerdict]) -> JudgeVerdict:
        """The answer that most samples agree with. Between single labels, a tie goes to the first."""
        answers = [each for each in verdicts if each.label is not None]
        if len(verdicts) == 1 or not answers:
            return verdicts[0]
        if self.rules["key"] == "label":
            answers.sort(key=lambda each: self.labels.index(each.label))
        support = [sum(self._agree(each.label, other.label) for other in answers) for each in answers]
        return replace(answers[support.index(max(support))], confidence=max(support) / len(verdicts))

    def _agree(self, a: Any, b: Any) -> bool:
        if a == b or self.rules["key"] != "value":
            return bool(a == b)
        low, high = self.rules["range"]
        scale = max(abs(a), abs(b)) if low is None or high is None else high - low
        return bool(abs(a - b) / scale <= self.rules["tolerance"] + 1e-12)
