"""Bytes to text."""

from json import detect_encoding
from pathlib import Path
from typing import TextIO

from projects.errors import Invalid

UTF8 = "utf-8"
# What the import page offers. Code pages overlap, and a wrong guess changes letters for good, so none is guessed.
ENCODINGS = {
    UTF8: "Unicode",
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


def open_text(path: Path, encoding: str = UTF8) -> TextIO:
    """The file's text, with its line ends as they are. A byte-order mark overrules `encoding`, and is dropped."""
    with path.open("rb") as file:
        marked = detect_encoding(file.read(4))
    try:
        return path.open(encoding=encoding if marked == UTF8 else marked, newline="")
    except (LookupError, ValueError):
        raise Invalid(f"{encoding!r} is not a text encoding. Common ones: {', '.join(ENCODINGS)}.") from None
