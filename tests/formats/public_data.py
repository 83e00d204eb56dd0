"""Other people's files, which are not in this repository. docs/bench.md says where each comes from."""

import os
from pathlib import Path

import pytest


def public_file(name: str) -> Path:
    """The file in the folder that PLACEMENT_DATA names. Skips the test if there is no such folder."""
    if not (folder := os.environ.get("PLACEMENT_DATA")):
        pytest.skip("PLACEMENT_DATA is not set")
    return Path(folder, name)
