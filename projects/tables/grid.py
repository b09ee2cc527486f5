"""Lines of cells, from a CSV file or a sheet, to a header and named rows."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from statistics import median_low

from projects.errors import Invalid
from projects.tables import limits
from projects.tables.rows import Problems, Row, fold
from projects.words import count

SAMPLE_ROWS = 50

Line = tuple[int, list[str]]


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def names_all(cells: Sequence[str], expected: Sequence[str]) -> bool:
    return bool(expected) and {fold(name) for name in expected} <= {fold(cell) for cell in cells}


def header_of(sample: list[Line], expected: Sequence[str]) -> Line:
    """The line that names the columns, which titles and notes may precede."""
    lines = [line for line in sample if filled(line[1])]
    if not lines:
        raise Invalid("It is empty.")
    usual = median_low(filled(cells) for _, cells in lines[len(lines) // 2 :])
    named = [line for line in lines if names_all(line[1], expected)]
    if named:
        return named[0]
    # Notes are narrower than the table, and either stand alone on their line or end with an empty one.
    for at in range(1, min(len(lines) - 1, 12)):
        after_gap = not filled(sample[sample.index(lines[at]) - 1][1])
        if after_gap and all(filled(cells) < filled(lines[at][1]) >= usual for _, cells in lines[:at]):
            return lines[at]
    return next(line for line in lines if filled(line[1]) >= min(usual, 2))


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]  # "" for a column that has no name

    @classmethod
    def find(cls, sample: list[Line], expected: Sequence[str], chosen_line: int) -> "Header":
        if chosen_line:
            sample = [line for line in sample if line[0] == chosen_line and filled(line[1])]
            if not sample:
                raise Invalid(f"Line {chosen_line} is empty, or too far down to be the header.")
        line, cells = header_of(sample, expected)
        names = [cell.strip() for cell in cells]
        while not names[-1]:
            names.pop()
        if len(names) > limits.COLUMNS:
            raise Invalid(f"It has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
        if repeated := next((name for name in names if name and names.count(name) > 1), None):
            raise Invalid(f"Its header, on line {line}, has two columns named {repeated[:80]!r}.")
        below = [cells for number, cells in sample if number > line]
        for at, name in enumerate(names):
            if not name and any(filled(cells[at : at + 1]) for cells in below):
                names[at] = f"column {at + 1}"  # such as the index that pandas writes
        return cls(line, names)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name]

    def rows(self, lines: Iterable[Line], problems: Problems) -> Generator[Row]:
        names, width = self.names, len(self.names)
        for line, cells in lines:
            if line <= self.line or not any(map(str.strip, cells)) or cells == names:
                continue  # a repeated header is what joining two files leaves
            if len(cells) < width or (len(cells) > width and filled(cells[width:])):
                problems.add(line, f"has {count(len(cells), 'cell')}, but the header names {width}")
                continue
            values = dict(zip(names, cells, strict=False))
            if "" in values:
                del values[""]
                for at, name in enumerate(names):
                    if not name and cells[at].strip():
                        values[f"column {at + 1}"] = cells[at]
            yield Row(line, values)
