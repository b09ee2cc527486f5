"""The folder that holds a site's own files: the secret key, uploads, exports and a SQLite database."""

import os
import secrets
from pathlib import Path

from filelock import FileLock


def site_home() -> Path:
    home = Path(os.environ.get("POTATO_HOME") or "~/.potato-site").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def generated_secret(home: Path) -> str:
    path = home / "secret_key"
    with FileLock(home / "secret_key.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
