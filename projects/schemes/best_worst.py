"""Best-worst scaling (Louviere 1991): of the few texts that an item lists, people pick the best and the worst."""

import reprlib
import string
from collections.abc import Hashable, Mapping, Sequence
from random import Random
from typing import Any

from pydantic import Field

from projects.errors import Invalid
from projects.schemes.question import (
    CommonOptions,
    Compound,
    Fields,
    Json,
    field_text,
    json_object,
    plurality,
)
from projects.tables.rows import unpacked

MAX_TUPLE = 10
ENDS = ("best", "worst")

Picks = dict[str, str]  # the letter of each end


class BestWorstOptions(CommonOptions):
    target_field: str = Field(
        "", description="The displayed field that lists the texts, if not the main text."
    )
    tuple_size: int = Field(4, ge=2, le=MAX_TUPLE, description="The most texts that an item lists.")
    best_description: str = Field("Which is the best?", description="The question for one end.")
    worst_description: str = Field("Which is the worst?", description="The question for the other.")
    sequential_key_binding: bool = Field(True, description="Give the choices keys along a keyboard row.")


class BestWorst(Compound):
    """The best and the worst of the few texts that an item lists. The texts are lettered from A."""

    type = widget = "bws"
    shape = "best and worst"
    level = "vector"
    reads_item = scores_texts = True
    Options = BestWorstOptions

    @property
    def letters(self) -> str:
        return string.ascii_uppercase[: self.options.tuple_size]

    def texts_in(self, fields: Fields) -> dict[str, str]:
        """The item's texts by letter, or none if its field is no list that fits."""
        texts = unpacked(fields.get(self.text_key(fields)))
        fits = isinstance(texts, list) and 2 <= len(texts) <= len(self.letters)
        return dict(zip(self.letters, map(field_text, texts), strict=False)) if fits else {}

    @property
    def further_keys(self) -> list[str]:
        return [self.target_field] * bool(self.target_field)

    def further_texts(self, fields: Fields) -> dict[str, str]:
        return self.texts_in(fields)

    def lacks(self, fields: Fields) -> str:
        wanted = f"a list of 2 to {len(self.letters)} texts in {self.text_key(fields)!r}"
        return "" if self.texts_in(fields) else wanted

    def _clean(self, value: object, fields: Fields) -> Picks:
        if not (texts := self.texts_in(fields)):
            raise Invalid(
                f"the item's {self.text_key(fields)!r} is no list of 2 to {len(self.letters)} texts."
            )
        if not isinstance(value, Mapping):
            raise Invalid('the answer must be {"best": a letter, "worst": a letter}.')
        letters = {text: letter for letter, text in texts.items()} | {letter: letter for letter in texts}
        picks = {}
        for end in ENDS:
            given = field_text(value.get(end))
            picks[end] = letters.get(given) or letters.get(given.strip().upper(), "")
            if not picks[end]:
                raise Invalid(f"the {end} must be one of {', '.join(texts)}, not {reprlib.repr(given)}.")
        if picks["best"] == picks["worst"]:
            raise Invalid("the best and the worst must differ.")
        return picks

    def store(self, value: Picks) -> list[str]:
        return [value[end] for end in ENDS]

    def read(self, stored: list[str]) -> Picks:
        return dict(zip(ENDS, stored, strict=True))

    def export(self, value: Picks, fields: Fields) -> Picks:
        texts = self.texts_in(fields)
        return value | {f"{end}_text": texts.get(value[end], "") for end in ENDS}

    def _points(self, value: Picks, letter: str) -> int:
        return (value["best"] == letter) - (value["worst"] == letter)

    def text_scores(self, value: Picks, fields: Fields) -> list[tuple[str, int]]:
        return [(text, self._points(value, letter)) for letter, text in self.texts_in(fields).items()]

    def units(self, value: Picks, fields: Fields) -> dict[int, Hashable]:
        return {0: tuple(self._points(value, letter) for letter in string.ascii_uppercase[:MAX_TUPLE])}

    def distance(self, a: Picks, b: Picks) -> float:
        return sum(a[end] != b[end] for end in ENDS) / len(ENDS)

    def consensus(self, values: Sequence[Picks]) -> Picks | None:
        best, worst = (plurality(each[end] for each in values) for end in ENDS)
        return {"best": best, "worst": worst} if best and worst and best != worst else None

    def what_is_wrong(self, distance: float) -> str:
        ends = "both its best and its worst differ" if distance >= 0.5 else "its best or its worst differs"
        return f"An answer is wrong when {ends} from people's."

    def wrong_answer(self, truth: Picks, text: str, rng: Random) -> Picks:
        return {"best": truth["worst"], "worst": truth["best"]}

    def reply_wanted(self) -> str:
        best, worst = self.options.best_description, self.options.worst_description
        return f'an object with the letters of two different texts: "best" ({best}) and "worst" ({worst})'

    def reply_schema(self) -> Json:
        return json_object(**{end: {"type": "string", "enum": list(self.letters)} for end in ENDS})

    def for_model(self, fields: Fields) -> Fields:
        lines = (
            "\n ".join(f"{letter}. {text}".splitlines()) for letter, text in self.texts_in(fields).items()
        )
        return {**fields, self.text_key(fields): "\n".join(lines) or self.text_of(fields)}

    def on_item(self, fields: Fields) -> Any:
        return self.texts_in(fields)

    def summary(self, value: Picks) -> str:
        return f"Best {value['best']}, worst {value['worst']}"

    def describe(self) -> dict[str, Any]:
        keys = self.page_keys({f"{end} {letter}": "" for end in ENDS for letter in self.letters})
        return super().describe() | keys
