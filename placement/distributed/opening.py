"""Chooses where tasks run."""

import logging
import os
from importlib.util import find_spec

from placement.distributed.pool import Pool
from placement.distributed.processes import ProcessPool
from placement.models.errors import InputError

MAX_WORKERS = 256

_log = logging.getLogger("placement")


def open_pool(workers: int | None = None, scheduler: str | None = None) -> Pool:
    """So many local processes, or the workers of the Dask scheduler at that address, or else this process.

    Use it in a `with` block. Local workers import the main script, so call this under `if __name__ == "__main__"`.
    """
    if scheduler is not None:
        if workers is not None:
            raise InputError("workers", "a scheduler brings its own workers", "Give one of the two", workers)
        return _dask_pool(scheduler.strip())
    if workers is None or workers == 1:
        return Pool()
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError("workers", f"{workers} is out of range", f"Ask for 1 to {MAX_WORKERS}", workers)
    if workers > (cores := os.cpu_count() or workers):
        _log.warning("%d workers share %d cores, so each gets less done within a time limit.", workers, cores)
    return ProcessPool(workers)


def _dask_pool(address: str) -> Pool:
    if not address:
        raise InputError("scheduler", "the address is empty", "Give one such as tcp://127.0.0.1:8786", address)
    if find_spec("distributed") is None:
        raise InputError(
            "scheduler", "Dask is not installed", "Install placement with its extra: pip install '.[dask]'"
        )
    from placement.distributed.dask_pool import DaskPool

    return DaskPool(address)
