"""Where Potato keeps its saved work."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from potato_site.moving_in.offsets import Extent, shown_extents
from projects.errors import Invalid


@dataclass(frozen=True)
class PotatoFolder:
    root: Path
    output: Path
    solo_dir: Path
    accounts: Path
    highlight_linebreaks: bool = False
    instance_display: bool = False
    accounts_in_database: bool = False

    @property
    def engine(self) -> Path:
        return self.root / "engine.sqlite"

    @property
    def user_states(self) -> list[Path]:
        return sorted(self.output.glob("*/user_state.json"))

    @property
    def verdicts(self) -> Path:
        return self.output / "judge_alignment" / "predictions.json"

    @property
    def comparisons(self) -> Path:
        return self.output / "judge_alignment" / "comparisons.json"

    @property
    def solo(self) -> Path:
        return self.solo_dir / "solo_mode_state.json"

    def extents(self, text: str) -> list[Extent]:
        """Where each of Potato's span offsets falls in the text. A field of `instance_display` is not tidied."""
        if self.instance_display:
            return [(place, place + 1) for place in range(len(text))]
        return shown_extents(text, highlight_linebreaks=self.highlight_linebreaks)

    def saved_files(self) -> list[Path]:
        known = [self.accounts, self.engine, self.verdicts, self.comparisons, self.solo]
        return [path for path in [*known, *self.user_states] if path.is_file()]


def read_json(path: Path, absent: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else absent


@contextmanager
def database(path: Path) -> Iterator[sqlite3.Connection]:
    """Merely opening a SQLite file in WAL mode writes beside it, so a copy is opened."""
    with tempfile.TemporaryDirectory() as scratch:
        for part in filter(Path.exists, (path, path.with_name(f"{path.name}-wal"))):
            shutil.copyfile(part, Path(scratch, part.name))
        with closing(sqlite3.connect(Path(scratch, path.name))) as connection:
            yield connection


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with one of Potato's files, say which file it is and how to go on."""
    try:
        yield
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        sqlite3.Error,
    ) as error:
        raise Invalid(
            f"{path} is not as Potato saves it ({type(error).__name__}: {str(error)[:200]}). "
            "Restore it or move it away, or set `bring_saved_work: false`."
        ) from error
