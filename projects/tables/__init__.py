"""Rows from CSV, TSV, JSON, JSONL, XLSX and Parquet files. Nothing here needs Django."""

from projects.tables.rows import BadRow, BadRows, Dialect, Problems, Row, as_text, fold, unpacked, unpadded
from projects.tables.table import EXTENSIONS, Preview, Table, open_table, reader_for

__all__ = [
    "EXTENSIONS",
    "BadRow",
    "BadRows",
    "Dialect",
    "Preview",
    "Problems",
    "Row",
    "Table",
    "as_text",
    "fold",
    "open_table",
    "reader_for",
    "unpacked",
    "unpadded",
]
