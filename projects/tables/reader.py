"""What a file format provides."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import ClassVar

from projects.tables.rows import Dialect, Problems, Row


class Reader:
    unit: ClassVar[str] = "Line"
    opens_quickly: ClassVar[bool] = True  # at any size, so that a web request may read its first rows

    columns: list[str]
    dialect: Dialect
    sheets: Sequence[str] = ()
    share_read: Callable[[], float]  # of the pass that is under way

    def __init__(self, path: Path, dialect: Dialect, expected: Sequence[str]) -> None:
        self.path = path
        self.dialect = dialect
        self.share_read = lambda: 0.0

    def rows(self, problems: Problems) -> Generator[Row]:
        raise NotImplementedError
