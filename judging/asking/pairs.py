"""`PairAsker`: asks about a pair as it is given and again with its sides swapped, and makes one verdict of the two."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judging.asking.asker import Asker, AskSettings
from judging.asking.prompts import Example, Verdict, as_data, item_text, storable
from judging.providers.base import CallError, Query, Remedy, Reply
from projects.schemes import Fields
from projects.schemes.pairwise import Pairwise, flips, mirror
from projects.schemes.per_step import PerStep
from projects.words import listed

PLACEHOLDERS = ("(one side)", "(the other side)")  # for a preview of the prompt, which has no item


def pair_text(
    question: Pairwise,
    fields: Fields,
    headings: Mapping[str, str] | None,
    traces: Sequence[str],
    *,
    swapped: bool = False,
) -> str:
    """The item as text: its other fields, then each side under the caption of its place."""
    keys, sides = question.side_keys, question.sides(fields) or PLACEHOLDERS
    rest = item_text({key: value for key, value in fields.items() if key not in keys}, headings, traces)
    own = zip((keys[0], keys[-1]), sides, strict=True)
    texts = [as_data(item_text({key: side}, None, traces), "side") for key, side in own]
    placed = zip(question.options.captions, texts[::-1] if swapped else texts, strict=True)
    return "\n\n".join(filter(None, [rest, *(f"{caption}:\n{text}" for caption, text in placed)]))


class BothWays(Asker):
    """The two prompts differ only in the order of the sides, so a change of answer is due to that alone."""

    def read(self, fields: Fields, replies: Iterable[Reply]) -> Verdict:
        left, answers = iter(replies), []
        try:
            for order in (0, 1):
                answers.append(self._in_order(order, fields, left))
                if answers[-1].value is None:
                    return answers[-1]
        except CallError as error:
            if error.remedy != Remedy.SKIP:
                raise
            return Verdict(error=storable(str(error), 1000))
        return self.of_both(*answers)

    def of_both(self, as_given: Verdict, swapped: Verdict) -> Verdict:
        raise NotImplementedError


class PairAsker(BothWays):
    question: Pairwise

    def __init__(
        self,
        question: Pairwise,
        settings: AskSettings,
        *args: Any,
        examples: Sequence[Example] = (),
        headings: Mapping[str, str] | None = None,
        traces: Sequence[str] = (),
        **options: Any,
    ) -> None:
        self.question, self.headings, self.traces = question, headings, traces
        shown = [replace(each, fields=self.arranged(each.fields, swapped=False)) for each in examples]
        once = settings.model_copy(update={"swap_order": False})
        super().__init__(question, once, *args, examples=shown, **options)
        self.wordings *= 2

    def arranged(self, fields: Fields, *, swapped: bool) -> Fields:
        return {"": pair_text(self.question, fields, self.headings, self.traces, swapped=swapped)}

    def query(self, fields: Fields, item_id: int | None = None, order: int = 0) -> Query:
        as_given = super().query(self.arranged(fields, swapped=False), item_id)
        if not order:
            return as_given
        # An example is recognised as this very item only in the item's own order.
        return replace(
            super().query(self.arranged(fields, swapped=True), item_id), examples=as_given.examples
        )

    def read(self, fields: Fields, replies: Iterable[Reply]) -> Verdict:
        if not self.question.sides(fields):
            return Verdict(error=f"{self.question.not_a_pair()} The model was not asked.")
        return super().read(fields, replies)

    def of_both(self, as_given: Verdict, swapped: Verdict) -> Verdict:
        return _of_both(self.question, as_given, _mirrored(swapped))


class StepPairAsker(BothWays):
    """Asks about the pairs of all steps in one call, and in a second with every pair swapped."""

    def __init__(self, question: PerStep, settings: AskSettings, *args: Any, **options: Any) -> None:
        once = settings.model_copy(update={"swap_order": False})
        super().__init__(question, once, *args, **options)
        options["examples"] = ()  # both orders show them as given
        self.wordings += Asker(question.turned(), once, *args, **options).wordings

    def query(self, fields: Fields, item_id: int | None = None, order: int = 0) -> Query:
        return replace(
            super().query(fields, item_id, order), examples=super().query(fields, item_id).examples
        )

    def of_both(self, as_given: Verdict, swapped: Verdict) -> Verdict:
        """A step that flips is a tie. Where the scheme has none, the item has no verdict."""
        first: Any = as_given.value
        second = [each | {"value": mirror(each["value"])} for each in swapped.value or ()]
        both = {a["step"]: (a["value"], b["value"]) for a, b in zip(first, second, strict=True)}
        steps = [{"step": step, "value": self.question.step_pair.both_ways(*both[step])} for step in both]
        flipped = listed(str(step) for step in both if flips(*both[step]))
        note = f"With the sides swapped, it named another winner at these steps: {flipped}. " * bool(flipped)
        return Verdict(
            steps if all(each["value"] for each in steps) else None,
            None if flipped else _mean_confidence(as_given, swapped),
            (note + as_given.reasoning).strip(),
            raw=as_given.raw,
            orders=(first, second),
        )


def _mean_confidence(*verdicts: Verdict) -> float | None:
    stated = [each.confidence for each in verdicts if each.confidence is not None]
    return sum(stated) / len(stated) if stated else None


def _mirrored(verdict: Verdict) -> Verdict:
    odds = verdict.probabilities and {mirror(name): each for name, each in verdict.probabilities.items()}
    return replace(verdict, value=mirror(str(verdict.value)), probabilities=odds)


def _of_both(question: Pairwise, first: Verdict, second: Verdict) -> Verdict:
    """Both verdicts are in the item's own order. One that flips has no confidence."""
    orders = str(first.value), str(second.value)
    value, steady, odds = question.both_ways(*orders), not flips(*orders), None
    confidence = _mean_confidence(first, second) if steady else None
    if value and (one := first.probabilities) and (other := second.probabilities):
        odds = {name: (one.get(name, 0) + other.get(name, 0)) / 2 for name in {**one, **other}}
    flipped = f"It answered {orders[0]}, but {orders[1]} with the sides swapped."
    reasoning = first.reasoning if steady else f"{flipped} {first.reasoning}".strip()
    return Verdict(value, confidence, reasoning, raw=first.raw, probabilities=odds, orders=orders)
