"""How the tasks on one device slow one another."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State


@leaf
def _excess(s: State, kind: int, sharing: int, beside: int) -> float:
    row = kind * s.pair_excess.shape[1] + s.sharing_workload[sharing]
    return float(s.pair_excess[row, s.sharing_workload[beside]])


@kernel
def slowdown(s: State, job: int) -> float:
    """The factor on a placed job's step time, which its slowest task sets."""
    worst = 0.0
    for task in range(s.task_start[job], s.task_start[job + 1]):
        excess, other = 0.0, NONE if s.tenant_device[task] == NONE else s.tenant_head[s.tenant_device[task]]
        while other != NONE:
            if other != task:
                excess += _excess(s, s.node_kind[s.task_node[task]], s.task_sharing[task], s.task_sharing[other])
            other = s.tenant_next[other]
        worst = max(worst, excess)
    return 1 + worst


@kernel
def harm(s: State, sharing: int, kind: int, device: int) -> float:
    """Roughly the goodput, in GPUs, that one more task would lose on a device and cost its tenants."""
    lost, other = 0.0, s.tenant_head[device]
    while other != NONE:
        theirs = s.task_sharing[other]
        suffered, caused = _excess(s, kind, sharing, theirs), _excess(s, kind, theirs, sharing)
        lost += s.sharing_share[sharing] * suffered / (1 + suffered) + s.sharing_share[theirs] * caused / (1 + caused)
        other = s.tenant_next[other]
    return lost / WHOLE
