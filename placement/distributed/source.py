"""Tells two copies of the package apart, which the version number does only between releases."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(source.read_text("utf-8") for source in sources).encode()).hexdigest()
