"""A pool of processes on this machine. The standard library's would lose every task when one process dies."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from queue import SimpleQueue

from placement.distributed.pool import Pool, Result, WorkerLostError

_TRIES = 3


class ProcessPool(Pool):
    """A thread here waits on each task, and replaces its worker if that dies."""

    in_process = False

    def __init__(self, size: int) -> None:
        super().__init__()
        self._workers = [_Worker() for _ in range(size)]
        # First in, first out: so many tasks in a row as there are workers reach every one.
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(size)

    @property
    def size(self) -> int:
        return len(self._workers)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Callable[[], Result]) -> Result:
        worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self) -> None:
        self._lock, self._stopped = threading.Lock(), False
        self._start()

    def run(self, task: Callable[[], Result]) -> Result:
        for _ in range(_TRIES):
            try:
                self._pipe.send(task)
                outcome: Result | Exception = self._pipe.recv()
            except (EOFError, OSError):
                self._replace()
                continue
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        raise WorkerLostError

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end()

    def _replace(self) -> None:
        with self._lock:
            if self._stopped:
                raise CancelledError
            self._end()
            self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy locks that other threads hold
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def _end(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        while True:
            pipe.send(_outcome(pipe.recv()))
    except (EOFError, OSError):
        return


def _outcome(task: Callable[[], object]) -> object:
    try:
        return task()
    except Exception as error:
        return error


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and a task may last an hour."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
