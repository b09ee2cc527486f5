import hashlib
import json
from typing import Any


def canonical(data: Any) -> bytes:
    """The data as JSON with sorted keys, no spaces and only ASCII."""
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def digest(data: Any) -> str:
    return hashlib.sha256(canonical(data)).hexdigest()


def toss(key: str, chance: float) -> bool:
    """A coin that always falls the same way for one key. Put a secret in the key where nobody may foresee it."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest()) < chance * 2**64
