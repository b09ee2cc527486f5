"""A sheet is loaded whole, so a small workbook could exhaust memory. This measures it first."""

import re
import zipfile
from array import array
from collections.abc import Iterator
from pathlib import Path

from projects.errors import Invalid
from projects.tables import limits

CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,8})(\d{1,12})["']""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<""")


def check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(sum(part.file_size for part in archive.infolist()))
        names = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        shared = [name for name in names if name.lower().endswith("sharedstrings.xml")]
        lengths = _string_lengths(archive, shared[0]) if shared else array("I")
        for name in set(names) - set(shared):
            _check_sheet(archive, name, lengths)


def _check_sheet(archive: zipfile.ZipFile, name: str, lengths: "array[int]") -> None:
    """Memory goes by the full rectangle, out to the farthest cell, and by every copy of a shared string."""
    rows = columns = copied = 0
    for block in _blocks(archive, name, b"c>"):
        if addresses := CELL_ADDRESS.findall(block):
            rows = max(rows, *(int(row) for _, row in addresses))
            columns = max(columns, *map(_column_number, {letters for letters, _ in addresses}))
        copied += sum(
            lengths[number] for number in map(int, SHARED_CELL.findall(block)) if number < len(lengths)
        )
        _check_unpacked(copied)
        if rows * columns > limits.SHEET_CELLS:
            raise Invalid(
                f"A sheet spans more than the limit of {limits.SHEET_CELLS:,} cells. "
                "Delete its stray cells, or save it as CSV."
            )


def _check_unpacked(size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        most = limits.WORKBOOK_BYTES // limits.MEGABYTE
        raise Invalid(f"It unpacks to more than the limit of {most} MB. Save it as CSV.")


def _string_lengths(archive: zipfile.ZipFile, name: str) -> "array[int]":
    lengths = array("I", [0])  # the first entry takes what precedes the first string
    for block in _blocks(archive, name, b"si>"):
        rest, *strings = SHARED_STRING.split(block)
        lengths[-1] += len(rest)
        lengths.extend(map(len, strings))
    return lengths[1:]


def _blocks(archive: zipfile.ZipFile, name: str, ending: bytes) -> Iterator[bytes]:
    """The part in pieces, each cut after `ending` where it has one."""
    tail = b""
    with archive.open(name) as file:
        while more := file.read(limits.MEGABYTE):
            block, found, tail = (tail + more).rpartition(ending)
            if not found:
                block, tail = tail, b""
            yield block + found
    yield tail


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))
