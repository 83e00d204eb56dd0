"""One round: read the mirrors, solve, and carry out the plan."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from placement.formats.kubernetes.gangs import number
from placement.formats.kubernetes.objects import Node, Pod
from placement.formats.kubernetes.translating import Snapshot, Translation, translate
from placement.managers.kubernetes import marks
from placement.managers.kubernetes.api import Api, Objects
from placement.managers.kubernetes.backing_out import unpin
from placement.managers.kubernetes.evicting import Evictor
from placement.managers.kubernetes.lease import Lease
from placement.managers.kubernetes.mirror import Mirror
from placement.managers.kubernetes.resuming import interrupted
from placement.managers.kubernetes.settings import Settings
from placement.managers.kubernetes.writing import Placement, Writer
from placement.managers.plans import News, plan_lines
from placement.managers.shadow import Tally
from placement.managers.solving import Decision, Solver
from placement.models.errors import PlacementError
from placement.models.request import Options


class Loop:
    def __init__(
        self, api: Api, solver: Solver, settings: Settings, say: Callable[[str], None], tally: Tally | None = None
    ) -> None:
        self.changed = threading.Event()
        self.lease = Lease(api)
        self.failures = 0
        """How many times a pod could not be bound or pinned."""
        self._solver, self._settings, self._tally, self._news = solver, settings, tally, News(say)
        self._nodes = Mirror(api, "/api/v1/nodes", Node, self.changed)
        self._pods = Mirror(api, "/api/v1/pods", Pod, self.changed)
        self._objects = Objects(api)
        self._writer = Writer(api, self.lease)
        self._evictor = Evictor(api, self._writer)
        self._term = 0
        self._given_up: set[str] = set()
        """Gangs whose pinned pods were evicted. Their next pods go to the native scheduler."""
        self._lines: list[str] = []
        self._reasons: list[tuple[Pod, str, str]] = []

    def play(self) -> None:
        self.changed.clear()
        self._lines, self._reasons = [], []
        try:
            if self.prepare():
                self._round()
        finally:
            self._news.tell(self._lines)
            if self._settings.apply:
                self._writer.tell(self._reasons)

    def close(self) -> None:
        self.lease.release()
        self._nodes.forget()
        self._pods.forget()

    def prepare(self) -> bool:
        """Gains the lease if it is needed, and fills the mirrors. False if another replica acts."""
        if self._settings.apply and not self.lease.acquire():
            self._lines.append(f"Standing by: {self.lease.holder} holds the lease.")
            return False
        if self._term != self.lease.terms:
            # Only a fresh list is sure to show all that the last holder did.
            self._term = self.lease.terms
            self._nodes.forget()
            self._pods.forget()
        self._nodes.current()
        self._pods.current()
        return True

    def _round(self) -> None:
        nodes, pods = self._nodes.current(), self._pods.current()
        self._objects.forget_stale()
        promised = self._promised(pods)
        waiting = [pod for uid, pod in pods.items() if uid not in promised and marks.awaits_us(pod)]
        stuck = [pod for pod in pods.values() if self._is_stuck(pod)]
        if not (waiting or stuck or self._tally):
            self._lines.append("No pod waits for placement.")
            return
        found = self._translate(nodes, pods, promised)
        while self._settings.apply and (resumed := interrupted(found)):
            self._lines.append(f"finish {resumed[0]} as planned")
            succeeded = self._start(found, {resumed[0]: found.seats(*resumed)}, promised)
            found = self._translate(nodes, pods, promised := self._promised(pods))
            if not succeeded:
                break
        self._give_up_on(stuck, found)
        self._report_omitted(found)
        if waiting and (decision := self._decide(found, pods, waiting)):
            self._carry_out(decision, found, promised, self._disturbed(nodes, pods, promised))
        if self._tally:
            ours = {job for job in found.pods if any(map(marks.placed_by_us, found.pods_of(job)))}
            self._lines += self._tally.observe(found.request, ours)

    def _promised(self, pods: dict[str, Pod]) -> dict[str, str]:
        pinned = {uid: node for uid, pod in pods.items() if (node := marks.pinned_node(pod))}
        return self._evictor.claimed(pods) | self._writer.promised(pods) | pinned

    def _translate(self, nodes: dict[str, Node], pods: dict[str, Pod], promised: dict[str, str]) -> Translation:
        now, levels = datetime.now(UTC), self._settings.levels
        found = translate(
            Snapshot(nodes.values(), pods.values(), self._objects.lookup, now, levels, promised, marks.awaits_us)
        )
        found.request = replace(found.request, options=Options(time_limit_s=self._settings.time_limit_s))
        self._lines += [f"Note: {note}" for note in found.notes]
        return found

    def _report_omitted(self, found: Translation) -> None:
        for job, omission in found.omitted.items():
            self._lines.append(f"{'wait ' if omission.passing else 'skip '} {job}: {omission.reason}")
            kind = "early" if omission.passing else "skip"
            self._reasons += [(pod, kind, f"{job}: {omission.reason}") for pod in omission.pods]
            if not omission.passing:
                self._hand_back(omission.pods, omission.reason)

    def _decide(self, found: Translation, pods: dict[str, Pod], waiting: list[Pod]) -> Decision | None:
        jobs = self._evictor.exposed(found, pods) if self._settings.evict else found.request.jobs
        if retried := self._given_up & {job.name for job in jobs if len(job.running) < len(found.pods_of(job.name))}:
            self._given_up -= retried
            self._hand_back([pod for job in retried for pod in found.pods_of(job)], "its pinned pods did not start.")
            return None
        try:
            return self._solver.decide(replace(found.request, jobs=jobs))
        except PlacementError as error:
            if self._solver.down_s >= self._settings.hand_back_after_s:
                self._hand_back(waiting, "the solver gives no answer.")
                self._reasons += [(pod, "down", f"The solver gives no answer: {error}") for pod in waiting]
            raise

    def _disturbed(self, nodes: dict[str, Node], pods: dict[str, Pod], promised: dict[str, str]) -> set[str]:
        """The nodes that others changed or filled while we solved, and the uids of pods that no longer wait."""
        later_nodes, later_pods = self._nodes.current(), self._pods.current()
        changed = {
            node.metadata.name
            for uid, node in nodes.items()
            if (later := later_nodes.get(uid)) is not node and (later is None or _offer(later) != _offer(node))
        }
        for uid, pod in later_pods.items():
            if pod.spec.node_name and uid not in promised and not (uid in pods and pods[uid].spec.node_name):
                changed.add(pod.spec.node_name)
        return changed | {uid for uid in pods if uid not in later_pods or not marks.is_unbound(later_pods[uid])}

    def _carry_out(self, decision: Decision, found: Translation, promised: dict[str, str], disturbed: set[str]) -> None:
        self._lines += plan_lines(decision)
        if not self._settings.apply:
            return
        for left in decision.answer.unplaced:
            self._explain(found, left.job, left.reason, f"{left.reason}: {left.message}")
        for job, problem in decision.rejected.items():
            self._explain(found, job, "skip", problem)
            self._hand_back(found.pods_of(job), problem)
        starting = {}
        for allocation in decision.answer.allocations:
            seats = found.seats(allocation.job, allocation.tasks)
            placement = _unplaced(seats, promised)
            if any(node in disturbed or pod.metadata.uid in disturbed for pod, node in placement):
                self.changed.set()
            elif not allocation.after:
                starting[allocation.job] = seats
            elif obstacle := self._evictor.make_room(placement, {job: found.pods_of(job) for job in allocation.after}):
                self._lines.append(f"wait  {allocation.job}: {obstacle}")
                self._explain(found, allocation.job, "budget", obstacle)
        self._start(found, starting, promised)

    def _start(self, found: Translation, plans: dict[str, Placement], promised: dict[str, str]) -> bool:
        """Says whether every pod was placed."""
        gangs = {job: _unplaced(seats, promised) for job, seats in plans.items()}
        errors = self._writer.place((gang, [node for _, node in plans[job]]) for job, gang in gangs.items() if gang)
        self.failures += len(errors)
        for job, gang in gangs.items() if errors else ():
            for error in {errors[pod.metadata.uid] for pod, _ in gang if pod.metadata.uid in errors}:
                self._lines.append(f"fail  {job}: {error}")
                self._explain(found, job, "refused", error)
        return not errors and all(gangs.values())

    def _explain(self, found: Translation, job: str, kind: str, message: str) -> None:
        self._reasons += [(pod, kind, f"{job}: {message}") for pod in found.pods_of(job) if marks.awaits_us(pod)]

    def _hand_back(self, pods: list[Pod], why: str) -> None:
        gated = [pod for pod in pods if marks.awaits_us(pod) and not marks.needs_binding(pod)]
        self._lines += [f"hand back {pod.full_name}: {why}" for pod in gated]
        if self._settings.apply:
            self._writer.release(gated)

    def _is_stuck(self, pod: Pod) -> bool:
        since = number(pod.metadata.annotations.get(marks.PINNED_AT, "")) if marks.pinned_node(pod) else None
        return since is not None and time.time() - since >= self._settings.hand_back_after_s

    def _give_up_on(self, stuck: list[Pod], found: Translation) -> None:
        job_of = {pod.metadata.uid: job for job in found.pods for pod in found.pods_of(job)} if stuck else {}
        for pod in stuck:
            line, evicted = unpin(pod, self._writer, self._settings)
            self._lines.append(line)
            if not evicted:
                self._reasons.append((pod, "stuck", line))
            elif pod.metadata.uid in job_of:
                self._given_up.add(job_of[pod.metadata.uid])


def _unplaced(seats: Placement, promised: dict[str, str]) -> Placement:
    return [(pod, node) for pod, node in seats if marks.awaits_us(pod) and pod.metadata.uid not in promised]


def _offer(node: Node) -> object:
    return node.metadata.labels, node.spec, node.status
