"""The workers of a dask.distributed scheduler. Dask runs a lost worker's tasks again."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from distributed import Client, KilledWorker

from placement.distributed.pool import Pool, Result, WorkerLostError
from placement.distributed.source import source_digest
from placement.models.errors import InputError, PlacementError

_log = logging.getLogger("placement")


class DaskPool(Pool):
    in_process = False

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            remedy = "Give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786"
            raise InputError("scheduler", f"cannot connect to {address!r} ({error})", remedy, address) from None
        try:
            self._require_fit_workers()
        except BaseException:
            self.close()
            raise

    @property
    def size(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self._submit(task)

    def submit_to_each(self, task: Callable[[], Result]) -> list[Future[Result]]:
        return [self._submit(task, workers=[worker], allow_other_workers=True) for worker in self._client.nthreads()]

    def close(self) -> None:
        self._client.close()

    def _submit(self, task: Callable[[], Result], **where: object) -> Future[Result]:
        ours = Future[Result]()
        self._client.get_executor(pure=False, **where).submit(task).add_done_callback(partial(_pass_on, ours))
        return ours

    def _require_fit_workers(self) -> None:
        if not self._client.nthreads():
            _log.warning("Waiting for a worker to join the scheduler.")
            self._client.wait_for_workers(1)
        for worker, digest in self._client.run(source_digest, on_error="return").items():
            # An OSError is from a worker that is gone, which the scheduler has yet to notice.
            if digest != source_digest() and not isinstance(digest, OSError):
                problem = f"the worker at {worker} does not have this copy of placement"
                raise InputError("scheduler", problem, "Install the same one on the scheduler and on every worker")
        if max(self._client.nthreads().values(), default=1) > 1:
            _log.warning("Tasks that share a worker slow each other down. Start workers with --nthreads 1.")


def _pass_on(ours: Future[Result], theirs: Future[Result]) -> None:
    """With our errors in place of Dask's."""
    if theirs.cancelled():
        ours.set_exception(PlacementError("The scheduler went away, or cancelled a task."))
    elif error := theirs.exception():
        ours.set_exception(WorkerLostError() if isinstance(error, KilledWorker) else error)
    else:
        ours.set_result(theirs.result())
