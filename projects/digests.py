import hashlib
import json
from typing import Any


def canonical(data: Any) -> bytes:
    """The data as JSON with sorted keys, no spaces and only ASCII."""
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def digest(data: Any) -> str:
    return hashlib.sha256(canonical(data)).hexdigest()
