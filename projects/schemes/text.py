"""The scheme types whose answer is free text: text and text_edit."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from random import Random
from typing import Any, ClassVar

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext
from pydantic import Field

from projects.errors import Invalid
from projects.schemes.question import CommonOptions, Fields, Question, plurality

MAX_CHARS = 20_000
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")  # PostgreSQL refuses NUL, and UTF-8 a lone surrogate


class TextOptions(CommonOptions):
    multiline: bool = Field(False, description="A box of several lines.")
    rows: int = Field(3, ge=1, le=100, description="The height of such a box, in lines.")
    cols: int = Field(40, ge=1, le=500, description="The box's least width, in characters.")
    placeholder: str = Field("", description="A hint inside the empty box.")
    min_chars: int = Field(0, ge=0, le=MAX_CHARS, description="The shortest answer allowed.")
    allow_paste: bool = Field(True, description="Let people paste into the box.")


class Text(Question):
    """Free text. Two answers agree when they differ only in case, spacing or Unicode form."""

    type = widget = "text"
    shape = "text"
    free_text = True
    takes_columns = ("text",)
    Options: ClassVar[Any] = TextOptions

    def _clean(self, value: object, fields: Fields) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise Invalid("the answer must be text.")
        text = str(value)
        if len(text) > MAX_CHARS:
            raise Invalid(
                gettext("the answer can have at most %(most)s characters.") % {"most": intcomma(MAX_CHARS)}
            )
        if len(text.strip()) < (least := getattr(self.options, "min_chars", 0)):
            raise Invalid(f"the answer needs at least {least} characters.")
        if UNSTORABLE.search(text):
            raise Invalid("the answer holds a null character or half of a surrogate pair.")
        return text

    def distance(self, a: str, b: str) -> float:
        return float(_normal(a) != _normal(b))

    def consensus(self, values: Sequence[str]) -> str | None:
        winner = plurality(map(_normal, values))
        return next((value for value in values if _normal(value) == winner), None)

    def wrong_answer(self, truth: str, text: str, rng: Random) -> str:
        return f"not {truth}"

    def from_cell(self, cell: Any) -> Any:
        return cell

    def reply_wanted(self) -> str:
        return "your answer, as text"

    def summary(self, value: str) -> str:
        line = " ".join(value.split())
        return line if len(line) <= 120 else line[:119] + "…"

    def words(self, value: str, text: str = "") -> str:
        return value


class TextEditOptions(CommonOptions):
    target_field: str = Field("", description="The displayed field to edit, if not the main text.")
    show_diff: bool = Field(True, title="Show the changes", description="Mark them below the box.")
    show_edit_distance: bool = Field(True, title="Count the changes", description="In words.")
    allow_reset: bool = Field(True, description="Add a button that brings the original back.")


class TextEdit(Text):
    """A corrected copy of one of the item's texts. People agree as far as they make the same edits."""

    type = widget = "text_edit"
    level = "parts"
    reads_item = True
    Options = TextEditOptions

    def lacks(self, fields: Fields) -> str:
        return "" if self.text_of(fields).strip() else "a text to edit"

    def units(self, value: str, fields: Fields) -> dict[int, Hashable]:
        """The edits: each is a stretch of the original's words, and the words that replace it."""
        words = value.split()
        changes = SequenceMatcher(None, self.text_of(fields).split(), words).get_opcodes()
        return {0: frozenset((a, b, *words[c:d]) for kind, a, b, c, d in changes if kind != "equal")}

    def reply_wanted(self) -> str:
        source = f"field {self.target_field!r}" if self.target_field else "first field"
        return f"the whole of the item's {source}, with your edits"


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
