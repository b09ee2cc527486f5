"""Spans as CoNLL: a token a line with its offsets and BIO tag, and an empty line after each text."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # kana and Han: a token a character


class Tagged(NamedTuple):
    about: dict[str, str]
    text: str
    spans: list[dict[str, Any]]


def write_conll(file: BinaryIO, texts: Iterable[Tagged]) -> tuple[int, int]:
    """Returns how many texts were written, and how many spans BIO could not hold."""
    count = left_out = 0
    for about, text, spans in texts:
        kept = _without_overlaps([span for span in spans if text[span["start"] : span["end"]].strip()])
        if len(kept) < len(spans):
            about = about | {"spans_left_out": str(len(spans) - len(kept))}
        lines = [f"# {key} = {' '.join(value.split())}" for key, value in about.items()]
        file.write("\n".join([*lines, *_token_lines(text, kept), "", ""]).encode())
        count, left_out = count + 1, left_out + len(spans) - len(kept)
    return count, left_out


def _without_overlaps(spans: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A token has one tag, so the longer of two overlapping spans stays."""
    kept: list[dict[str, Any]] = []
    for span in sorted(spans, key=lambda span: (span["start"] - span["end"], span["start"])):
        if all(span["end"] <= other["start"] or other["end"] <= span["start"] for other in kept):
            kept.append(span)
    return kept


def _token_lines(text: str, spans: list[dict[str, Any]]) -> Iterator[str]:
    """Tokens are cut at the edges of spans too, so that a span inside a word keeps its extent."""
    labels = {span["start"]: "_".join(span["label"].split()) for span in spans}
    for start, end in pairwise(sorted({0, len(text), *labels, *(span["end"] for span in spans)})):
        label = labels.get(start)
        tag, later = (f"B-{label}", f"I-{label}") if label else ("O", "O")
        for token in _tokens().finditer(text, start, end):
            yield f"{token[0]}\t{token.start()}\t{token.end()}\t{tag}"
            tag = later


@cache
def _tokens() -> re.Pattern[str]:
    # `\w` leaves out accents and vowel signs, which belong to the letter before them.
    everything = map(chr, range(min(sys.maxunicode, 0x20000)))
    marks = "".join(char for char in everything if unicodedata.category(char)[0] == "M") + "\u200c\u200d"
    letters = rf"[^\W{UNSPACED}]"
    return re.compile(rf"{letters}+(?:[{marks}]+{letters}*)*|\S[{marks}]*")
