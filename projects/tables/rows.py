"""What every reader shares: a row, how its file is laid out, and how bad rows are named."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from projects.errors import Invalid
from projects.tables import limits

SHOWN_PROBLEMS = 20
LARGEST = 1e100  # its square is still a number
THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
PADDED_INTEGER = re.compile(r"(-?\d+)\.0+")


class Row(NamedTuple):
    line: int  # where the row starts, as an editor or a spreadsheet counts
    values: dict[str, Any]


@dataclass(frozen=True)
class Dialect:
    """How a file is laid out. Whatever is left empty is detected, but for the encoding, which is then UTF-8."""

    separator: str = ""
    encoding: str = ""
    sheet: str = ""
    header_line: int = 0
    quotes: bool = True  # False where a quotation mark is an ordinary character, as in many TSV files


class BadRow(Invalid):
    """One row cannot be used. The message continues "Line 7 ...", and has no full stop."""


class BadRows(Invalid):
    """Names the first few bad rows of a file."""

    def __init__(self, file: str, lines: list[str]) -> None:
        super().__init__("\n".join([f"{file} cannot be used as it is.", *lines]))
        self.lines = lines


@dataclass
class Problems:
    """Collects a file's bad rows, so that one attempt names several."""

    file: str = "The file"
    unit: str = "Line"
    found: list[tuple[int, str]] = field(default_factory=list)

    def add(self, line: int, reason: object) -> None:
        self.found.append((line, str(reason)))
        if len(self.found) >= SHOWN_PROBLEMS:
            self.check()

    def check(self) -> None:
        if self.found:
            lines = [f"{self.unit} {line:,} {reason}." for line, reason in sorted(self.found)]
            more = ["The rest of the file was not checked."] * (len(lines) >= SHOWN_PROBLEMS)
            raise BadRows(self.file, lines + more)


def fold(name: str) -> str:
    """A column's name without what people vary in typing it: case, spaces, hyphens and underscores."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ")
    return "".join(words.split())


def as_text(value: Any) -> str:
    """A single value as a CSV file would hold it, so that the id 7 is "7" in every format."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def plain_label(cell: Any) -> str:
    """A cell as a label. pandas writes 3 as 3.0 in any column that has a gap, and macOS writes é as two characters."""
    text = unicodedata.normalize("NFC", as_text(cell).strip())
    return padded[1] if (padded := PADDED_INTEGER.fullmatch(text)) else text


def as_number(cell: Any) -> float:
    """A cell as a number, with a decimal point or a decimal comma, or else `BadRow`."""
    text = unicodedata.normalize("NFKC", as_text(cell)).strip()
    if THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise BadRow(
            f"has {text!r}, where the comma could mark thousands or decimals; use a point or nothing"
        )
    with suppress(ValueError):
        if abs(number := float(text.replace(",", "."))) < LARGEST:
            return number
    raise BadRow(f"has {text[:40]!r}, which is no number")


def unpacked(cell: Any, openings: str = "[") -> Any:
    """A spreadsheet holds lists and mappings as JSON. Any other cell stays as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(tuple(openings)):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def make_storable(values: dict[str, Any]) -> None:
    """Check that JSON and both databases can hold a row exactly. NaN and infinities become None."""
    if _size(values, depth=1) > limits.ROW_CHARACTERS:
        raise BadRow(limits.ROW_TOO_LONG)


def _size(holder: Any, depth: int) -> int:
    if depth > limits.NESTING:
        raise BadRow(limits.TOO_DEEP)
    size = len(holder)
    if isinstance(holder, dict):
        _check_text("".join(holder))
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, str):
            size += _check_text(value)
        elif isinstance(value, dict | list):
            size += _size(value, depth + 1)
        elif isinstance(value, float) and not math.isfinite(value):
            holder[key] = None
        elif isinstance(value, int) and value.bit_length() > 63:
            holder[key] = str(value)
    return size


def _check_text(text: str) -> int:
    if "\0" in text:
        raise BadRow("holds a NUL character (U+0000), which cannot be stored")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            code = ord(text[error.start])
            raise BadRow(f"holds half of a character (the lone surrogate U+{code:04X})") from None
    return len(text)
