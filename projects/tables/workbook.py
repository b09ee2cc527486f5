"""XLSX. Cells become the text that a CSV file would hold, so both give the same items."""

import re
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from projects.errors import Invalid
from projects.tables import limits
from projects.tables.grid import SAMPLE_ROWS, Header, Line, filled, names_all
from projects.tables.reader import Reader
from projects.tables.rows import Dialect, Problems, Row, as_text

CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,12})["']""")


class Workbook(Reader):
    unit = "Row"

    def __init__(self, path: Path, dialect: Dialect, expected: Sequence[str]) -> None:
        super().__init__(path, dialect, expected)
        try:
            _check_size(path)
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                name, sample = self._choose_sheet(book, expected)
        except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise Invalid(f"It is not an XLSX workbook, or is damaged or has a password ({error}).") from None
        self.header = Header.find(sample, expected, dialect.header_line)
        self.columns = self.header.columns
        self.dialect = Dialect(sheet=name, header_line=self.header.line)

    def rows(self, problems: Problems) -> Generator[Row]:
        return self.header.rows(self._lines(), problems)

    def _choose_sheet(self, book: CalamineWorkbook, expected: Sequence[str]) -> tuple[str, list[Line]]:
        """Open the named sheet, else the first that has the expected columns, else the first with a table."""
        self.sheets = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if not self.sheets or self.dialect.sheet not in ("", *self.sheets):
            raise Invalid(f"It has no sheet {self.dialect.sheet!r}. Its sheets: {', '.join(self.sheets)}.")
        widths = {}
        for name in [self.dialect.sheet] if self.dialect.sheet else self.sheets:
            sample = self._open(book, name)
            widths[name] = min(2, max((filled(cells) for _, cells in sample), default=0))
            if any(names_all(cells, expected) for _, cells in sample) or (widths[name] == 2 and not expected):
                return name, sample
        name = max(widths, key=widths.__getitem__)
        return name, self._open(book, name)

    def _open(self, book: CalamineWorkbook, name: str) -> list[Line]:
        self.sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return list(islice(self._lines(), SAMPLE_ROWS))

    def _lines(self) -> Iterator[Line]:
        if self.sheet.end is None:
            return
        line, last = 0, self.sheet.end[0] + 1
        self.share_read = lambda: line / last
        for line, cells in enumerate(self.sheet.iter_rows(preserve_errors=True), start=1):
            yield line, [as_text(getattr(cell, "value", cell)) for cell in cells]  # an error is "#N/A"


def _check_size(path: Path) -> None:
    """A sheet is loaded whole, as a full rectangle: one far-off cell in a tiny file could exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED_BYTES:
            size = limits.UNPACKED_BYTES // limits.MEGABYTE
            raise Invalid(f"It unpacks to more than the limit of {size} MB. Save it as CSV.")
        for part in archive.infolist():
            if part.filename.lower().endswith(".xml") and _cells(archive, part) > limits.SHEET_CELLS:
                raise Invalid(
                    f"A sheet spans more than the limit of {limits.SHEET_CELLS:,} cells. "
                    "Delete its stray cells, or save it as CSV."
                )


def _cells(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> int:
    rows, columns, tail = 0, 0, b""
    with archive.open(part) as file:
        while block := file.read(limits.MEGABYTE):
            if addresses := CELL_ADDRESS.findall(tail + block):
                rows = max(rows, *(int(row) for _, row in addresses))
                columns = max(columns, *map(_column_number, {letters for letters, _ in addresses}))
            tail = block[-32:]
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))
