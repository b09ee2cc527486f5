import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from projects.errors import Invalid

BUFFER_BYTES = 2**20


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that gets its name only once it is complete, so that half of one is never taken for the whole."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "wb", BUFFER_BYTES, opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For a path that the user named: what stops the writing becomes a refusal."""
    try:
        yield
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from None
