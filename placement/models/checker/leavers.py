"""The running jobs that an answer evicts or moves."""

from placement.models.answer import Answer, Proposal, Violation
from placement.models.changes import may_evict, may_move
from placement.models.leaving import Footprint, footprint
from placement.models.resolved import Resolved
from placement.models.wording import show


class Leavers:
    """Only the changes that the request allows are taken. Jobs are indexes into the request's."""

    def __init__(self, resolved: Resolved, answer: Answer | Proposal) -> None:
        self._resolved = resolved
        jobs = resolved.request.jobs
        self.violations: list[Violation] = []
        self.evicted: dict[int, str] = {}
        """The name of the job that each is evicted for."""
        self.moved: list[int] = []
        self.index_of = {jobs[index].name: index for index in resolved.load.nodes}
        """Of every running job."""

        for entry in answer.preempted:
            self._take_victim(entry)
        for name in dict.fromkeys([each.job for each in answer.allocations if each.job in self.index_of]):
            if self.index_of[name] not in self.evicted and may_move(resolved, self.index_of[name]):
                self.moved.append(self.index_of[name])
        self.held: dict[int, Footprint] = {index: footprint(resolved, index) for index in (*self.evicted, *self.moved)}
        """What each held before."""
        self.nodes = {index: resolved.load.nodes[index] for index in self.held}

    def _take_victim(self, entry: dict[str, str]) -> None:
        index = self.index_of.get(entry.get("job", ""))
        if entry.keys() != {"job", "for"}:
            message = f"an entry of `preempted` has the fields `job` and `for`, not {show(list(entry))}"
        elif index is None or index in self.evicted:
            message = "it is not a running job of the request, or `preempted` lists it twice"
        elif not self._resolved.request.jobs[index].preemptible:
            message = "it is not preemptible"
        elif not may_evict(self._resolved, index):
            message = "it is still protected, or runs on a node that is over capacity"
        else:
            self.evicted[index] = entry["for"]
            return
        self.violations.append(Violation("preempted", entry.get("job"), message))
