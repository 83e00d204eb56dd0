"""Speeds from a simulation of every job's flows. It shares no formula with the solver, and so can judge it."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from placement.models.errors import UnsupportedError
from placement.models.resolved import GPU, Resolved
from placement.problem.arrays import Floats, floats, ints, starts
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.simulation.kernel.stepping import Mesh, run_steps
from placement.simulation.routes import Link, link_of, rounds_of
from placement.solvers.kernel.sharing import share

_STEPS = 12
_EVENTS_PER_JOB = 2000
_NOT_SIMULATED = "overlap", "reserved_gbps", "measured"


class Sender:
    """A placed job with `training`."""

    def __init__(self, resolved: Resolved, index: int, nodes: Sequence[int], random: np.random.Generator) -> None:
        fleet, gpu_gbps = resolved.fleet, resolved.fleet.network.gpu_gbps
        gang, profile = resolved.gangs[resolved.gang_of[index]], resolved.profiles[resolved.profile_of[index]]
        roles = [role for role in gang.roles for _ in range(role.count)]
        models = {fleet.models[node] for node, role in zip(nodes, roles, strict=True) if GPU in role.amounts}
        self.work_per_step = gang.gpus * profile.compute_s
        self.compute_s = profile.compute_s / min(profile.speed.get(model, 1) for model in models)
        self.compute_s += profile.overhead_s - profile.tensor_s + profile.written.node_overhead_s * len(set(nodes))
        self.rounds = rounds_of(fleet, gang, profile, nodes, link_of(index, gpu_gbps) if gpu_gbps else None, random)
        self.links = dict.fromkeys(link for flows in self.rounds for flow in flows for link in flow.links)
        self.alone_s = self.compute_s
        if self.rounds:
            self.alone_s += _simulate([self], np.zeros(1), 1).item()


def step_times(senders: list[Sender], random: np.random.Generator) -> Floats:
    """The mean over some steps, for jobs that begin out of step."""
    alone_s, compute_s = floats([(sender.alone_s, sender.compute_s) for sender in senders]).T
    if len(senders) == 1:
        return floats(alone_s)
    sending_s = _simulate(senders, random.random(len(senders)) * alone_s, _STEPS)
    return floats(np.where(sending_s > 0, compute_s + sending_s, alone_s))


class FlowNetwork:
    """For `Floor.network`. Only a group of jobs that has changed, and shares links, is simulated again."""

    def __init__(self, floor: Floor, seed: int) -> None:
        for index, job in enumerate(floor.timed.request.jobs):
            for name in _NOT_SIMULATED:
                if value := getattr(job.training, name, None):
                    problem, remedy = "the flow simulation has no such term", "Leave it out, or use the formula"
                    raise UnsupportedError(f"jobs[{index}].training.{name}", problem, remedy, value)
        resolved = floor.problem.resolved
        self._random = np.random.default_rng(seed)
        self._permanent = [
            Sender(resolved, index, nodes, self._random)
            for index, nodes in resolved.load.nodes.items()
            if resolved.profile_of[index] >= 0
        ]
        self._senders: dict[int, tuple[float, Sender]] = {}
        """By running job, with the start of its phase."""
        self._step_s: dict[frozenset[Sender], dict[Sender, float]] = {}

    def __call__(self, floor: Floor) -> None:
        clock, resolved, active = floor.clock, floor.problem.resolved, floor.active
        running = active[clock.job_variant[active] != NONE]
        running = running[floor.state.job_profile[clock.job_variant[running]] >= 0]
        before, self._senders = self._senders, {}
        for job, since_s in zip(running.tolist(), clock.job_since_s[running].tolist(), strict=True):
            if job not in before or before[job][0] != since_s:
                nodes = floor.nodes_of(job).tolist()
                before[job] = since_s, Sender(resolved, clock.job_variant.item(job), nodes, self._random)
            self._senders[job] = before[job]

        known, self._step_s = self._step_s, {}
        step_s: dict[Sender, float] = {}
        for group in _sharing_links(self._permanent + [sender for _, sender in self._senders.values()]):
            key = frozenset(group)
            self._step_s[key] = known.get(key) or dict(zip(group, step_times(group, self._random), strict=True))
            step_s |= self._step_s[key]
        for job, (_, sender) in self._senders.items():
            if clock.job_paced[job]:
                clock.job_rate[job] = sender.work_per_step / step_s[sender]


def _sharing_links(senders: list[Sender]) -> list[list[Sender]]:
    """In groups that have no link in common."""
    users: dict[Link, list[Sender]] = {}
    for sender in senders:
        for link in sender.links:
            users.setdefault(link, []).append(sender)
    groups, seen = [], set()
    for first in senders:
        if first in seen:
            continue
        seen.add(first)
        groups.append(group := [first])
        for sender in group:
            met = dict.fromkeys(other for link in sender.links for other in users.pop(link, ()) if other not in seen)
            seen.update(met)
            group += met
    return groups


def _simulate(senders: list[Sender], wait_s: Floats, steps: int) -> Floats:
    """By job: the mean time that it took to send a step's traffic; 0 if it never got that far."""
    links = {link: number for number, link in enumerate({link: None for each in senders for link in each.links})}
    rounds = [flows for sender in senders for flows in sender.rounds]
    flows = [flow for own in rounds for flow in own]
    values = {
        "job_compute_s": floats([sender.compute_s for sender in senders]),
        "job_rounds": starts([len(sender.rounds) for sender in senders]),
        "round_flows": starts([len(own) for own in rounds]),
        "flow_hops": starts([len(flow.links) for flow in flows]),
        "flow_bytes": floats([flow.bytes for flow in flows]),
        "flow_strands": floats([flow.strands for flow in flows]),
        "hop_link": ints([links[link] for flow in flows for link in flow.links]),
        "link_speed": floats([link.bytes_per_s for link in links]),
        "job_wait_s": wait_s,
        **{name: np.zeros(len(senders)) for name in ("job_sending_s", "job_sent", "job_began_s")},
        **{name: np.zeros(len(flows)) for name in ("flow_left", "flow_rate")},
        **{name: np.zeros(len(links)) for name in ("link_left", "link_strands", "link_share")},
        "job_round": np.zeros(len(senders), np.int64),
        "live": np.zeros(len(flows) + 1, np.int64),
    }
    mesh = cast(Mesh, share(values))
    run_steps(mesh, steps, _EVENTS_PER_JOB * len(senders) + 2 * len(flows))
    return mesh.job_sending_s / np.maximum(mesh.job_sent, 1)
