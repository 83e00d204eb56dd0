"""What each reader of a network returns."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.models.request import Node

UNKNOWN_GBPS = math.inf


class Cable(NamedTuple):
    one: str
    other: str
    gbps: float = UNKNOWN_GBPS


@dataclass
class Wiring:
    """Any end of a cable that is not a host is a switch."""

    hosts: dict[str, Node] = field(default_factory=dict)
    """By name, with as much as the file says of each."""
    cables: list[Cable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
