"""No queue may be taken past a limit."""

from collections.abc import Iterator

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.layout import Layout
from placement.models.quantities import show_amount
from placement.models.usage import limited_usage
from placement.models.wording import show


def exceeded_limits(layout: Layout) -> Iterator[Violation]:
    """A queue that is past a limit already is no violation, as long as it gets no more."""
    resolved = layout.resolved
    shares = resolved.queues.shares
    if not any(share.limit for share in shares):
        return
    nodes, ends = layout.node_of_task.tolist(), np.bincount(layout.job_of_task).cumsum().tolist()
    started = zip(layout.jobs[: layout.new_jobs], [0, *ends], ends, strict=False)
    running = resolved.load.hosts
    before = limited_usage(resolved, running.items())
    after = limited_usage(resolved, (running | {job: nodes[first:end] for job, first, end in started}).items())
    for (queue, key), taken in after.items():
        if taken > max(limit := shares[queue].limit[key], before[queue, key]):
            name = show(shares[queue].name)
            yield Violation("quota", None, f"queue {name} has {show_amount(taken)} {key}, over {show_amount(limit)}")
