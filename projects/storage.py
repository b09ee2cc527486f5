"""Uploads and finished exports. They are working copies: each is kept for a week."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

KEPT_DAYS = 7


def folder(project_id: int, name: str) -> Path:
    """The folder of one upload or export. Whoever writes there creates it."""
    return _root(project_id) / name


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


def remove_all(project_id: int) -> None:
    remove(_root(project_id))


def remove_old(project_id: int) -> None:
    for path in _root(project_id).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                remove(path)


def _root(project_id: int) -> Path:
    return Path(settings.MEDIA_ROOT) / f"project-{project_id}"
