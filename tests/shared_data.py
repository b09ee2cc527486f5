"""Reference data that lives beside the checkout, in ../shared."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(relative):
    """The path of a reference file. Skips the test where the folder is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"reference data is absent: ../shared/{relative}")
    return path
