"""What the readers of job traces return."""

from typing import NamedTuple

from msgspec.structs import replace

from placement.models.request import Cluster, Request

RESTART_S = 30.0
"""What Pollux's simulator charges for a checkpoint and restart. The other traces state none, and get the same."""


class Trace(NamedTuple):
    """A request for a schedule."""

    request: Request
    asked: list[int] | None = None
    """By job, where that is not its `count`: the workers that its owner asked for, which a rigid policy gives it."""

    def on(self, cluster: Cluster) -> "Trace":
        return self._replace(request=replace(self.request, cluster=cluster))

    def compressed(self, factor: float) -> "Trace":
        """With jobs arriving so many times as often."""
        jobs = [replace(job, arrival_s=job.arrival_s / factor) for job in self.request.jobs]
        return self._replace(request=replace(self.request, jobs=jobs))
