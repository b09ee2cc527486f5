import hmac
import math
from typing import Any

import numpy as np

from projects.digests import digest
from projects.models import Project


def plain(data: Any) -> Any:
    """The data as any database gives it back from a JSON column, so that its digest stays the same."""
    if isinstance(data, np.generic | np.ndarray):
        return plain(data.tolist())
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(value) for value in data]
    if isinstance(data, float):
        return None if not math.isfinite(data) else int(data) if abs(data) >= 1e15 else data + 0.0
    return data


def secret_seed(project: Project, *use: Any) -> int:
    """A seed for one use. Knowing it tells nothing of the project's secret, or of the seed for another use."""
    return int.from_bytes(hmac.digest(project.seed.encode(), digest(use).encode(), "sha256")[:15])
