"""Tasks that kill the worker that runs them. Workers import this module."""

import os
import signal
from pathlib import Path


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_once(marker: Path, then):
    if not marker.exists():
        marker.touch()
        die()
    return then()
