import hashlib
import json
from typing import Any


def digest(data: Any) -> str:
    """SHA-256 of the data as JSON with sorted keys, no spaces and only ASCII."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
