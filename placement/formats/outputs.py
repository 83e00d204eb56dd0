"""An answer in the forms that launchers, Slurm, Kubernetes and spreadsheets take."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from placement.formats.hostlist import compress
from placement.formats.spreadsheet import csv_bytes
from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, ProposedTask, Retuning, Task
from placement.models.errors import InputError
from placement.models.wording import show

Placed = Allocation | ProposedAllocation

# Hostfiles and --nodelist have no quoting: spaces, commas, brackets, `#`, `*` and `/` all mean something there.
_HOST_NAME = re.compile(r"\w[\w.-]*")
_COLUMNS = "job", "state", "role", "rank", "node", "gpus", "start_s", "finish_s", "after", "reason", "message"
_POWER_COLUMNS = "setting", "power_limit_w"


def ranked_hosts(allocation: Placed) -> list[str]:
    """Each task's node, role by role in rank order. Raises `InputError` for a name that is no host name."""
    hosts = [task.node for task in _in_rank_order(allocation)]
    for host in hosts:
        if not _HOST_NAME.fullmatch(host):
            remedy = "Name nodes with letters, digits, dots, hyphens and underscores"
            raise InputError(f"job {show(allocation.job)}", f"node {show(host)} is not a host name", remedy, host)
    return hosts


def hostfile(allocation: Placed) -> str:
    """One line for each task, as `SLURM_HOSTFILE` and `mpirun --map-by seq` take it."""
    return "".join(f"{host}\n" for host in ranked_hosts(allocation))


def sbatch_flags(allocation: Placed) -> list[str]:
    """Arguments that ask for just these nodes, with so many tasks on each. For a shell, `shlex.join` them."""
    hosts = ranked_hosts(allocation)
    tasks_on = Counter(hosts)
    flags = [f"--job-name={allocation.job}", f"--ntasks={len(hosts)}"]
    if len(set(tasks_on.values())) != 1:
        return [*flags, "--distribution=arbitrary", f"--nodelist={','.join(hosts)}"]
    each = tasks_on[hosts[0]]
    return [*flags, f"--nodes={len(tasks_on)}", f"--ntasks-per-node={each}", f"--nodelist={compress(hosts)}"]


def pod_patch(node: str) -> dict[str, Any]:
    """A merge patch that pins a gated pod. It goes by the node's name, from which its hostname label may differ."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"spec": {"affinity": {"nodeAffinity": required}}}


def pod_patches(allocation: Placed) -> list[dict[str, Any]]:
    return [
        {"job": allocation.job, "role": task.role, "rank": task.rank, "patch": pod_patch(task.node)}
        for task in _in_rank_order(allocation)
    ]


def answer_csv(answer: Answer | Proposal) -> bytes:
    """A row for each placed task, and for each job that is retuned, is evicted or waits."""
    rows = list(_rows(answer))
    columns = [*_COLUMNS, *(_POWER_COLUMNS if any(row.get("setting") for row in rows) else ())]
    return csv_bytes([columns, *([row.get(column) for column in columns] for row in rows)])


def _rows(answer: Answer | Proposal) -> Iterator[dict[str, object]]:
    for allocation in answer.allocations:
        job = {"job": allocation.job, "state": "placed", "after": ", ".join(allocation.after), **_setting(allocation)}
        for phase in allocation.phases or [allocation]:
            times = {"start_s": phase.start_s, "finish_s": phase.finish_s}
            for task in phase.tasks:
                devices = " ".join(map(str, task.gpus))
                devices += "" if task.mig_start is None else f" slot {task.mig_start}"
                yield {**job, **times, "role": task.role, "rank": task.rank, "node": task.node, "gpus": devices}
    for retuning in answer.retuned or []:
        yield {"job": retuning.job, "state": "retuned", **_setting(retuning)}
    for evicted in answer.preempted:
        yield {"job": evicted.get("job"), "state": "preempted", "message": f"Evicted for {evicted.get('for')}."}
    for waiting in answer.unplaced or []:
        yield {"job": waiting.job, "state": "unplaced", "reason": waiting.reason, "message": waiting.message}


def _setting(chosen: Placed | Retuning) -> dict[str, object]:
    return {column: getattr(chosen, column) for column in _POWER_COLUMNS}


def _in_rank_order(allocation: Placed) -> list[Task | ProposedTask]:
    tasks: list[Task | ProposedTask] = list(allocation.tasks)
    roles = {role: position for position, role in enumerate(dict.fromkeys(task.role for task in tasks))}
    return sorted(tasks, key=lambda task: (roles[task.role], task.rank))
