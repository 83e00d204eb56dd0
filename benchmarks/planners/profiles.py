"""PipeDream's profiles, from the folder that `PLACEMENT_DATA` names."""

import os
import sys
from pathlib import Path

from placement.formats.files import File
from placement.formats.pipedream import Document, read_layers


def profiles() -> dict[str, list[Document]]:
    paths = sorted(Path(os.getenv("PLACEMENT_DATA", ""), "pipedream").glob("*.graph.txt"))
    if not paths:
        sys.exit("Set PLACEMENT_DATA to a folder that holds pipedream/*.graph.txt.")
    return {path.name.partition(".")[0]: read_layers(File.at(path)) for path in paths}


def total(layers: list[Document], field: str) -> float:
    return sum(layer[field] for layer in layers)
