"""Makes room through the Eviction API, for whole gangs or not at all."""

import time
from collections import defaultdict
from typing import NamedTuple

import msgspec

from placement.formats.kubernetes.matching import selects
from placement.formats.kubernetes.objects import Kind, Other, Pod
from placement.formats.kubernetes.translating import Translation
from placement.managers.kubernetes import marks
from placement.managers.kubernetes.api import Api, RefusedError, path_of
from placement.managers.kubernetes.writing import Placement, Writer
from placement.models.request import Job

_BUDGET = Kind("policy/v1", "PodDisruptionBudget")
_SPARED_S = 60.0
_OVERDUE_S = 120.0
"""A pod that is still there so long after its grace period is no longer waited for."""


class _Budgets(msgspec.Struct):
    items: list[Other]


class _Claim(NamedTuple):
    placement: Placement
    victims: list[str]


class Evictor:
    def __init__(self, api: Api, writer: Writer) -> None:
        self._api, self._writer = api, writer
        self._claims: list[_Claim] = []
        self._spared_until: defaultdict[str, float] = defaultdict(float)

    def claimed(self, pods: dict[str, Pod]) -> dict[str, str]:
        """By uid: the node held for each pod whose victims are still leaving. Once they are gone it is placed anew."""
        self._claims = [
            claim for claim in self._claims if any(uid in pods and not _overdue(pods[uid]) for uid in claim.victims)
        ]
        return {pod.metadata.uid: node for claim in self._claims for pod, node in claim.placement}

    def exposed(self, found: Translation, pods: dict[str, Pod]) -> list[Job]:
        """The jobs, with those that we placed marked as preemptible."""
        known = {uid for claim in self._claims for uid in claim.victims}
        # After a restart, an eviction under way may be one of ours, and making the room that is wanted.
        if any(_being_evicted(pod) and marks.placed_by_us(pod) and uid not in known for uid, pod in pods.items()):
            return found.request.jobs

        def may_go(job: Job) -> bool:
            ours = all(pod.spec.node_name and marks.placed_by_us(pod) for pod in found.pods_of(job.name))
            return ours and self._spared_until.get(job.name, 0) < time.monotonic()

        return [msgspec.structs.replace(job, preemptible=True) if may_go(job) else job for job in found.request.jobs]

    def make_room(self, placement: Placement, victims: dict[str, list[Pod]]) -> str:
        """Returns what stood in the way, if anything. The victim concerned is then spared for a while."""
        everyone = [pod for pods in victims.values() for pod in pods]
        known = {uid for claim in self._claims for uid in claim.victims}
        doomed = [pod for pod in everyone if pod.metadata.uid not in known]
        job_of = {pod.metadata.uid: job for job, pods in victims.items() for pod in pods}
        if obstacle := self._over_budget(doomed) or self._evict(doomed, dry_run=True) or self._evict(doomed):
            job = job_of[obstacle[0].metadata.uid]
            self._spared_until[job] = time.monotonic() + _SPARED_S
            return f"{job} may not be evicted: {obstacle[1]}"
        self._claims.append(_Claim(placement, list(job_of)))
        return ""

    def _evict(self, pods: list[Pod], *, dry_run: bool = False) -> tuple[Pod, str] | None:
        for pod in pods:
            try:
                self._writer.evict(pod, dry_run=dry_run)
            except RefusedError as error:
                return pod, str(error)
        return None

    def _over_budget(self, pods: list[Pod]) -> tuple[Pod, str] | None:
        """The server judges one pod at a time, and would stop halfway through a gang."""
        for namespace in {pod.metadata.namespace for pod in pods}:
            started = [pod for pod in pods if pod.metadata.namespace == namespace and pod.status.phase != "Pending"]
            for budget in msgspec.json.decode(self._api.call("GET", path_of(_BUDGET, namespace)), type=_Budgets).items:
                covered = [pod for pod in started if selects(budget.spec.selector, pod.metadata.labels)]
                if len(covered) > (allowed := budget.status.disruptions_allowed):
                    return covered[0], f"the disruption budget {budget.metadata.name} allows {allowed} to go."
        return None


def _overdue(pod: Pod) -> bool:
    deadline = pod.metadata.deletion_timestamp
    return pod.finished or (deadline is not None and time.time() > deadline.timestamp() + _OVERDUE_S)


def _being_evicted(pod: Pod) -> bool:
    leaving = pod.metadata.deletion_timestamp is not None and not _overdue(pod)
    return leaving and any(condition.reason == "EvictionByEvictionAPI" for condition in pod.status.conditions)
