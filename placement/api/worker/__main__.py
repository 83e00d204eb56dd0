"""The fork server. It loads the solver once, and forks a worker for each socket that the service sends it.

multiprocessing's own blocks its caller while it loads, needs a writable folder, and leaves busy workers running when
the service is killed.
"""

import gc
import logging
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from placement.api.logs import log_as_json
from placement.api.settings import MIB

_log = logging.getLogger("placement")


def main(control_fd: int, memory_mib: int, max_body_mib: int) -> None:
    log_as_json()
    # An init system signals every process at once, but the requests in hand are still to be finished.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        from placement.api.worker import working

        working.load_solvers()
    except Exception as error:
        _log.exception("The solver could not be loaded: %s", error)
        sys.exit(1)
    # A collection would otherwise write to every page that the workers share.
    gc.collect()
    gc.freeze()

    control, workers = socket.socket(fileno=control_fd), set[int]()
    signal.signal(signal.SIGCHLD, lambda *_: _reap(workers))
    try:
        while sockets := socket.recv_fds(control, 1, 1)[1]:
            with socket.socket(fileno=sockets[0]) as service:
                if pid := os.fork():
                    workers.add(pid)
                    continue
                control.close()
                _work(service, memory_mib, max_body_mib)
    finally:
        for pid in list(workers):
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
    os._exit(0)  # tearing the solver down takes a while, and serves nothing


def _reap(workers: set[int]) -> None:
    with suppress(ChildProcessError):
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            workers.discard(pid)


def _work(service: socket.socket, memory_mib: int, max_body_mib: int) -> NoReturn:
    try:
        from placement.api.worker import working

        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setpgid(0, 0)  # so that an outside MIP solver is killed with it
        _limit_memory(memory_mib * MIB)
        working.serve(service, max_body_mib)
    except ConnectionError:
        pass
    except BaseException:
        _log.exception("A worker failed.")
    finally:
        os._exit(0)


def _limit_memory(size: int) -> None:
    inherited, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(
        resource.RLIMIT_DATA, (size if inherited == resource.RLIM_INFINITY else min(size, inherited), most)
    )
    with suppress(OSError):  # If the machine runs out first, Linux should pick a worker, and not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
