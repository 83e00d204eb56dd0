"""Loads the kernels, compiling them the first time on a machine."""

import threading
import time

from placement.models.request import Cluster, Job, Node, Request, Role
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.consolidating import warm_consolidation
from placement.solvers.kernel import annealing
from placement.solvers.kernel.compiling import announcing_compilation
from placement.solvers.relaxation import warm_relaxation
from placement.solvers.run import Run

_lock = threading.Lock()
_warm = threading.Event()


def warm_up() -> float:
    """Returns the seconds that it took: none after the first call."""
    if _warm.is_set():
        return 0.0
    began = time.monotonic()
    with _lock, announcing_compilation():
        cluster = Cluster(nodes=[Node(name="node", resources={"gpu": 2})])
        roles = [Role(name="whole", resources={"gpu": 1}), Role(name="half", resources={"gpu": 0.5})]
        request = Request(cluster=cluster, jobs=[Job(name="job", roles=roles)])
        run = Run(compile_problem(resolve(request)))
        run.board.device_numbers(run.queue[:0], run.queue[:0])
        run.board.bars(0)
        annealing.begin_stage(run.board.state, run.queue)
        warm_relaxation(run)
        warm_consolidation(run)
        _warm.set()
    return time.monotonic() - began
