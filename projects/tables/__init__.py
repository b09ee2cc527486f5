"""Rows from CSV, TSV, JSON, JSONL, XLSX and Parquet files. Nothing here needs Django."""

from projects.tables.rows import (
    BadRow,
    BadRows,
    Dialect,
    Problems,
    Row,
    as_number,
    as_text,
    fold,
    plain_label,
    unpacked,
)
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
    "as_number",
    "as_text",
    "fold",
    "open_table",
    "plain_label",
    "reader_for",
    "unpacked",
]
