"""Bytes to text."""

import codecs
import math
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from projects.errors import Invalid

SAMPLE_BYTES = 256 * 1024
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "big5": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}
ADVICE = "Save it as UTF-8, or name its encoding."


class UnsureEncoding(Invalid):
    """Code pages overlap, and a wrong guess changes letters for good. So a person confirms the guess."""

    def __init__(self, guess: str) -> None:
        super().__init__(f"It is not UTF-8: it may be {guess}, {ENCODINGS.get(guess, guess)}. {ADVICE}")
        self.guess = guess


def encoding_of(path: Path) -> str:
    matches = from_bytes(
        _sample(path), cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise Invalid(f"It is not text in any common encoding. {ADVICE}")
    encoding = max(matches, key=lambda match: match.encoding.startswith("utf")).encoding
    if not encoding.startswith("utf"):
        raise UnsureEncoding(encoding)
    return encoding


def open_text(path: Path, encoding: str) -> TextIO:
    """The file's text, with its line ends as they are and without a byte-order mark."""
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        return path.open(encoding="utf-8-sig" if is_utf8 else encoding, newline="")
    except (LookupError, ValueError):
        raise Invalid(f"{encoding!r} is not a text encoding. Common ones: {', '.join(ENCODINGS)}.") from None


def _sample(path: Path) -> bytes:
    """The start of the file, cut between two characters."""
    with path.open("rb") as file:
        head = file.read(SAMPLE_BYTES)
    if len(head) < SAMPLE_BYTES:
        return head
    return head[: next((at for at in range(len(head) - 4, 0, -4) if head[at : at + 2].isascii()), 4)]
