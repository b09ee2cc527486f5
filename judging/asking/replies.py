"""Makes a verdict of a model's reply to a scheme's question."""

from typing import Any

from judging.asking.prompts import Method, Verdict, Vocabulary, storable
from judging.asking.reading import (
    EMPTY,
    MAX_RAW,
    MAX_REASONING,
    NO_JSON,
    NO_LABEL,
    TWO_ANSWERS,
    AnswerFinder,
    Unreadable,
    stated_confidence,
)
from judging.providers.base import Reply
from projects.errors import Invalid
from projects.schemes import Fields, Question, Value

CUT_OFF = "Output limit reached before the answer was complete. Raise `max_tokens`."
NOT_AN_ANSWER = "The reply is not a valid answer."


class ReplyReader:
    def __init__(self, question: Question, vocabulary: Vocabulary, method: Method) -> None:
        self.question, self.vocabulary, self.method = question, vocabulary, method

    def verdict(self, reply: Reply, fields: Fields) -> Verdict:
        raw, finder = storable(reply.text, MAX_RAW), self.finder(fields)
        try:
            reading = finder.read(reply.text, cut_off=reply.cut_off)
        except Unreadable as error:
            reason = CUT_OFF if reply.cut_off else f"{NOT_AN_ANSWER} {error}"
            return Verdict(error=storable(reason, MAX_REASONING), raw=raw)
        reasoning = storable(reading.reasoning.strip(), MAX_REASONING)
        if self.method == Method.STATED:
            return Verdict(reading.value, stated_confidence(reading.stated), reasoning, raw=raw)
        odds = None
        if self.method == Method.NATIVE:
            odds = self.question.label_set.odds(reply.probabilities)
        elif self.method == Method.LOGPROB:
            odds = finder.probabilities(reading, reply.text, reply.tokens)
        return Verdict(
            reading.value, odds.get(reading.value) if odds else None, reasoning, raw=raw, probabilities=odds
        )

    def finder(self, fields: Fields) -> AnswerFinder:
        question = self.question

        def clean(given: Any) -> Value:
            try:
                return question.from_reply(given, fields)
            except Invalid as error:
                raise Unreadable(str(error)) from None

        return AnswerFinder(
            question.reply_key,
            self.vocabulary,
            clean,
            question.one_label,
            question.free_text,
            question.from_prose,
        )


def unquoted(error: str) -> str:
    """An item's error without the model's value, for messages that do not go through the gate."""
    before, found, why = error.partition(f"{NOT_AN_ANSWER} ")
    if not found or why in (TWO_ANSWERS, EMPTY, NO_LABEL, NO_JSON):
        return error
    return f"{before}{found}It gives a value that the scheme does not allow. The labeller's failures show it."
