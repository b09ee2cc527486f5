"""One face for every format."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from projects.errors import Invalid
from projects.tables.delimited import Delimited
from projects.tables.grid import SAMPLE_ROWS
from projects.tables.json_rows import JsonRows
from projects.tables.parquet import Parquet
from projects.tables.reader import Reader
from projects.tables.rows import BadRow, BadRows, Dialect, Problems, Row, fold, make_storable
from projects.tables.workbook import Workbook

Convert = Callable[[dict[str, Any]], dict[str, Any]]

EXTENSIONS: dict[str, type[Reader]] = {
    ".csv": Delimited,
    ".tsv": Delimited,
    ".tab": Delimited,
    ".json": JsonRows,
    ".jsonl": JsonRows,
    ".ndjson": JsonRows,
    ".xlsx": Workbook,
    ".parquet": Parquet,
}


@dataclass(frozen=True)
class Preview:
    columns: list[str]
    rows: list[Row]
    dialect: Dialect
    sheets: Sequence[str]


class Table:
    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self.name = name
        self.columns = reader.columns  # for JSON, the keys of the first rows
        self.dialect = reader.dialect
        self._convert: Convert | None = None

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of these columns that it has, forgiving case and spaces."""
        for name in names:
            if name in self.columns:
                return name
            alike = [column for column in self.columns if fold(column) == fold(name)]
            if len(alike) > 1:
                raise Invalid(f"{self.name}: {name!r} could be the column {alike[0]!r} or {alike[1]!r}.")
            if alike:
                return alike[0]
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            has = ", ".join(repr(column[:40]) for column in self.columns[:30])
            raise Invalid(f"{self.name} has no column {' or '.join(map(repr, names))}. Its columns: {has}.")
        return column

    def named(self, prefix: str) -> dict[str, str]:
        """Each column headed by this prefix, as human_2 is by human, with the name that follows it."""
        pattern = re.compile(rf"{prefix}(?:[\s_-]+|(?=\d)|$)(.*)", re.IGNORECASE)
        matches = {column: pattern.fullmatch(column.strip()) for column in self.columns}
        return {column: match[1] or prefix for column, match in matches.items() if match}

    def problems(self) -> Problems:
        return Problems(self.name, self._reader.unit)

    def rows(self, problems: Problems | None = None) -> Generator[Row]:
        """Every good row. The bad ones, and any that the caller adds to `problems`, are raised last."""
        problems = problems or self.problems()
        with _naming(self.name), closing(self._reader.rows(problems)) as rows:
            for row in rows:
                try:
                    make_storable(row.values)
                    if self._convert:
                        row = Row(row.line, self._convert(row.values))
                except BadRow as error:
                    problems.add(row.line, error)
                else:
                    yield row
        problems.check()

    def convert(self, convert: Convert) -> None:
        """From now on, pass each row through `convert`, which may raise `BadRow`."""
        self._convert = convert
        names = {name: None for row in self.preview(SAMPLE_ROWS).rows for name in row.values}
        self.columns = list(names or self.columns)

    def share_read(self) -> float:
        """How far `rows` has come, from 0 to 1."""
        return self._reader.share_read()

    def preview(self, count: int = 5) -> Preview:
        with closing(self.rows()) as rows:
            return Preview(self.columns, list(islice(rows, count)), self.dialect, self._reader.sheets)


def open_table(
    path: Path | str, *, name: str = "", expected: Sequence[str] = (), dialect: Dialect | None = None
) -> Table:
    """Open a file by the extension of its name. `expected` columns help to find the header and the sheet."""
    path = Path(path)
    name = name or path.name
    reader = reader_for(name)
    with _naming(name):
        return Table(reader(path, dialect or Dialect(), expected), name)


def reader_for(name: str) -> type[Reader]:
    reader = EXTENSIONS.get(Path(name).suffix.lower())
    if reader is None:
        raise Invalid(f"{name} is not a kind of file that can be read. Use one of {', '.join(EXTENSIONS)}.")
    return reader


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Start each refusal with the name of the file."""
    try:
        yield
    except BadRows as error:
        raise BadRows(name, error.lines) from None
    except Invalid as error:
        error.args = (f"{name} cannot be read. {error}",)
        raise
    except UnicodeError as error:
        raise Invalid(
            f"{name} is not {getattr(error, 'encoding', 'valid')} text throughout. "
            "Save it as UTF-8, or name its encoding: Excel on Western European Windows writes cp1252."
        ) from None
    except OSError as error:
        raise Invalid(f"{name} cannot be opened: {error.strerror}.") from None
