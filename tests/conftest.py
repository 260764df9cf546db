"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("UPHELD_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        reason = f"no public data at {folder}: set UPHELD_DATA to its folder"
        if os.environ.get("UPHELD_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
