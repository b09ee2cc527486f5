"""JSON: one array of objects, or objects one after another, as in JSONL. The extension need not say which."""

import json
import re
from collections.abc import Generator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from projects.errors import Invalid
from projects.tables import limits
from projects.tables.grid import SAMPLE_ROWS
from projects.tables.reader import Reader
from projects.tables.rows import BadRow, Dialect, Problems, Row
from projects.tables.text import UTF8, open_text

BLOCK = 256 * 1024
BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*")
DECODER = json.JSONDecoder()


class JsonRows(Reader):
    def __init__(self, path: Path, dialect: Dialect, expected: Sequence[str]) -> None:
        super().__init__(path, Dialect(encoding=dialect.encoding or UTF8), expected)
        problems = Problems()
        sample = list(islice(self.rows(problems), SAMPLE_ROWS))
        if not sample:
            problems.check()
            raise Invalid("It is empty.")
        self.columns = list({name: None for row in sample for name in row.values})

    def rows(self, problems: Problems) -> Generator[Row]:
        size = self.path.stat().st_size
        with open_text(self.path, self.dialect.encoding) as file:
            self.share_read = lambda: 1.0 if file.closed else file.buffer.tell() / size
            yield from _Scanner(file).rows(problems)


class _Scanner:
    """Decodes one value at a time from a window on the file, counting lines."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.text = ""
        self.at = 0
        self.line = 1

    def rows(self, problems: Problems) -> Generator[Row]:
        in_array = self._peek() == "["
        self.at += in_array
        while (first := self._peek()) and not (in_array and first == "]"):
            line = self.line
            try:
                value = self._value()
            except BadRow as error:
                problems.add(line, error)
                if in_array or not self._skip_line():
                    return
                continue
            if not isinstance(value, dict):
                problems.add(line, 'is not an object such as {"id": "1", "text": "..."}')
            elif value:
                yield Row(line, value)
        if in_array and not first:
            problems.add(self.line, "is the last, but the list is not closed: the file may be cut short")
        elif in_array:
            self.at += 1
            if self._peek():
                problems.add(self.line, "comes after the end of the list")

    def _peek(self) -> str:
        """Move to the next value and give its first character, or "" at the end of the file."""
        while True:
            self._move(BETWEEN_ROWS.match(self.text, self.at).end())  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                # No token holds a line end, so a fault that one follows is not due to the window's edge.
                if self.text.find("\n", error.pos) < 0:
                    if len(self.text) - self.at > limits.LINE_CHARACTERS:
                        raise BadRow(f"{limits.ROW_TOO_LONG}, or is not valid JSON") from None
                    if self._read_more():
                        continue
                below = self.text.count("\n", self.at, error.pos)
                where = f"on line {self.line + below:,}" if below else f"character {error.pos - self.at + 1}"
                raise BadRow(f"is not valid JSON ({error.msg.removesuffix(' at')}, {where})") from None
            except RecursionError:
                raise BadRow(limits.TOO_DEEP) from None
            except ValueError:
                raise BadRow("holds a number with thousands of digits") from None
            self._move(end)
            return value

    def _skip_line(self) -> bool:
        """Move past a bad line, and say whether a row starts on the next."""
        end = self.text.find("\n", self.at)
        if end < 0 or not self.text.startswith("{", end + 1):
            return False
        self._move(end + 1)
        return True

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        more = self.file.read(max(BLOCK, len(self.text) - self.at))
        if more:
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)
