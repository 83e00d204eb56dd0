"""`--shadow`: our choices beside the live scheduler's."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from placement.models.answer import Answer
from placement.models.recent import recent_fleet
from placement.models.request import Job, Request


class Tally:
    """Counts the domains that each job spans where the live scheduler put it, and where we would have.

    Jobs that started since the last round are made to wait again and solved, so both sides choose from the same room.
    That also covers a job which started too quickly to be seen waiting.
    """

    def __init__(self, solve: Callable[[Request], Answer]) -> None:
        self._solve = solve
        self._seen: set[str] | None = None
        self.compared = 0
        self.unplaced = 0
        """Jobs that the live scheduler started, and we would not have."""
        self.ours: Counter[str] = Counter()
        self.theirs: Counter[str] = Counter()

    def observe(self, request: Request, ignored: Collection[str] = ()) -> list[str]:
        """Takes a round's request, with the running jobs listed, and returns a line for each that is new.

        The first call only notes what runs already. `ignored` names the jobs that we placed ourselves.
        """
        running = {job.name: job for job in request.jobs if _runs_whole(job)}
        known = running if self._seen is None else self._seen
        started = {name: job for name, job in running.items() if name not in known and name not in ignored}
        lines = self._compare(request, started) if started else []
        self._seen = set(running)
        return lines

    def summary(self) -> str:
        spans = f" Domains spanned, ours against theirs: {_beside(self.ours, self.theirs)}." if self.compared else ""
        return f"Jobs compared: {self.compared}. Started only by the live scheduler: {self.unplaced}.{spans}"

    def _compare(self, request: Request, started: dict[str, Job]) -> list[str]:
        jobs = [
            replace(job, running=[], running_s=None, may_preempt=False) if job.name in started else job
            for job in request.jobs
            if job.name in started or _runs_whole(job)
        ]
        allocations = {each.job: each for each in self._solve(replace(request, jobs=jobs)).allocations}
        fleet = recent_fleet(request.cluster)
        lines = []
        for name, job in started.items():
            if name not in allocations:
                self.unplaced += 1
                lines.append(f"shadow {name}: the live scheduler started it, and we would not have")
                continue
            ours, theirs = (
                {
                    level: len({domains[fleet.index[node]] for node in nodes if node in fleet.index})
                    for level, domains in zip(fleet.levels, fleet.domains, strict=True)
                }
                for nodes in ({task.node for task in allocations[name].tasks}, {task.node for task in job.running})
            )
            self.compared += 1
            self.ours.update(ours)
            self.theirs.update(theirs)
            lines.append(f"shadow {name}: {_beside(ours, theirs)}")
        return lines


def _runs_whole(job: Job) -> bool:
    return len(job.running) >= sum(role.count for role in job.roles)


def _beside(ours: Mapping[str, int], theirs: Mapping[str, int]) -> str:
    return ", ".join(f"{level} {count} against {theirs[level]}" for level, count in ours.items())
