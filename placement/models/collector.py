"""Holds off Python's cycle collector while many objects are made at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large request makes enough lists to set off full collections, each a pause that no deadline allows for.

    With several threads, whichever stopped the collector starts it again, so it is never left off.
    """
    stopped_here = gc.isenabled()
    if stopped_here:
        gc.disable()
    try:
        yield
    finally:
        if stopped_here:
            gc.enable()
