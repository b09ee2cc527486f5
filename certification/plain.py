import math
from typing import Any

import numpy as np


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
