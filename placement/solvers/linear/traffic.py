"""What each training job may send over each uplink, and how busy that keeps the link."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from placement.models.speed import Members, times_sent
from placement.problem import Problem
from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.solvers.delays import least_delay_s
from placement.solvers.kernel.pricing import ALWAYS_BUSY
from placement.solvers.linear.choices import Candidate, Choice
from placement.solvers.linear.rings import count_runs
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope

_GPUS, _WORKERS, _SERVERS = range(3)


@dataclass
class Flow:
    """One job's traffic over one uplink."""

    link: int
    alone_s: dict[int, float]
    """By the variable of each state in which the job sends. At most one is set."""
    fixed_busy: float
    """How busy the other jobs that stay where they are keep the link."""
    felt: float = 1.0
    """The share of its time on the link that delays the job."""
    busy: dict[int, int] = field(default_factory=dict)
    """What it adds to its link's variable load, in the link's steps."""
    most_busy: int = 0


@dataclass(frozen=True)
class Sender:
    """A job with `training` whose speed the program decides."""

    job: int
    form: int
    least_delay_s: float
    compute_s: dict[int, float]
    """With every overhead, by the variable of each value that it may have. One is set if the job runs."""
    flows: list[Flow]
    local_s: dict[int, float] = field(default_factory=dict)
    """The same without the overhead of nodes, as busy shares count it."""

    @property
    def felt_flows(self) -> list[Flow]:
        return [flow for flow in self.flows if flow.felt]


@dataclass(frozen=True)
class Link:
    """The load that the jobs being placed put on an uplink, counted in steps."""

    load: int
    most: int
    step: int
    """In 1 / resolution of being always busy."""
    shares: list[set[int]]
    """For each of those jobs, what it may add."""


def add_sender(program: Program, scope: Scope, candidate: Candidate, allowance: Allowance) -> Sender:
    """A job with hops or measured steps is taken at its best and loads no link, so the program stays a relaxation."""
    problem, job = scope.problem, candidate.job
    shapes, form = problem.shapes, candidate.form
    jobs, profile = problem.jobs, problem.jobs.profile_at(job, form).item()
    pattern, size = (
        problem.resolved.profiles[problem.resolved.profile_of[job]].pattern,
        jobs.profile_bytes.item(profile),
    )
    felt = jobs.profile_exposed.item(profile) * (jobs.profile_reserved_s.item(profile) < 0)
    whole = shapes.form_devices.item(form), shapes.form_workers.item(form), shapes.form_servers.item(form)

    if (fastest_s := problem.routes.profile_fastest_s.item(profile)) < math.inf:
        ideal_s = jobs.profile_compute_s.item(profile) / jobs.profile_speed[profile].max()
        ideal_s += jobs.profile_node_s.item(profile) + float(least_delay_s(problem, profile, form))
        return Sender(job, form, 0.0, {candidate.started: min(fastest_s, ideal_s)}, [])

    flows = []
    if size and shapes.form_tasks[form] > 1 and problem.routes.profile_route[profile] == NONE:
        by_link = {
            link: _states(program, candidate, pattern, tallies, whole, allowance)
            for link, tallies in _tallies(problem, candidate, allowance)
        }
        if stay := candidate.stay:
            for link, times in _sent_from_home(problem, stay, pattern, whole):
                by_link.setdefault(link, {})[stay.chosen] = times
        for link, sent in by_link.items():
            if sent and pattern == "ring" and shapes.form_holds[form]:
                sent = count_runs(program, problem, candidate, link, sent, allowance)
            once_s = size * problem.tree.link_s_per_byte.item(link)
            if alone_s := {state: times * once_s for state, times in sent.items() if times}:
                flows.append(Flow(link, alone_s, scope.board.state.link_busy.item(link) / ALWAYS_BUSY, felt))
    speeds = _slowest_model(program, problem, candidate, allowance)
    compute_s = local_s = {variable: jobs.profile_compute_s.item(profile) / speed for speed, variable in speeds.items()}
    if node_s := jobs.profile_node_s.item(profile):
        spans = _nodes_spanned(program, problem, candidate, list(local_s), allowance)
        compute_s = {variable: local_s[speed] + node_s * nodes for variable, (speed, nodes) in spans.items()}
    return Sender(job, form, float(least_delay_s(problem, profile, form)), compute_s, flows, local_s)


def _nodes_spanned(
    program: Program, problem: Problem, candidate: Candidate, speeds: list[int], allowance: Allowance
) -> dict[int, tuple[int, int]]:
    """A variable for each variable of speed and number of nodes. Fewer nodes are never worse, so one side is bound."""
    held = {node for node, _ in _held_tasks(problem, candidate)}
    tasks_on: dict[int, list[int]] = defaultdict(list)
    for counts in candidate.counts:
        for node, variable in counts.by_node():
            if node not in held and problem.shapes.part_pinned[counts.part] == NONE:
                tasks_on[node].append(variable)
    most = min(problem.shapes.form_tasks.item(candidate.form), len(held) + len(tasks_on))
    allowance.claim(2 * sum(map(len, tasks_on.values())) + 2 * most * len(speeds))

    used = program.variables(f"uses_j{candidate.job}", [1] * len(tasks_on))
    for uses, variables in zip(used, tasks_on.values(), strict=True):
        for variable in variables:
            program.row("node_used", {variable: 1, uses: -int(program.upper[variable])}, upper=0)
    spans, numbers = {}, range(max(len(held), 1), most + 1)
    for speed in speeds:
        own = program.variables(f"nodes_j{candidate.job}", [1] * len(numbers))
        program.row("one_span", dict.fromkeys(own, 1) | {speed: -1}, lower=0, upper=0)
        spans.update({variable: (speed, nodes) for variable, nodes in zip(own, numbers, strict=True)})
    unheld = {variable: len(held) - nodes for variable, (_, nodes) in spans.items() if nodes > len(held)}
    program.row("nodes_spanned", dict.fromkeys(used, 1) | unheld, upper=0)
    return spans


def _held_tasks(problem: Problem, candidate: Candidate) -> list[tuple[int, Members]]:
    """The node of each, and what it counts as."""
    shapes, form = problem.shapes, candidate.form
    return [
        (node, (gpus := shapes.group_devices.item(group), int(gpus > 0), int(shapes.group_serves[group])))
        for group in (shapes.groups(form) if shapes.form_holds[form] else ())
        for node in shapes.held(group).tolist()
        if node != NONE
    ]


def _members(problem: Problem, part: int) -> tuple[int, int, int]:
    gpus = problem.shapes.part_devices.item(part)
    return gpus, int(gpus > 0), int(problem.shapes.part_serves[part])


def _sent_from_home(problem: Problem, stay: Choice, pattern: str, whole: Members) -> Iterator[tuple[int, float]]:
    """The multiple of `bytes_per_step` on each limited uplink. Running ranks may form several runs below one."""
    tree = problem.tree
    below: dict[int, Ints] = defaultdict(lambda: np.zeros(3, np.int64))
    runs: dict[int, int] = defaultdict(lambda: 1)
    for counts in stay.roles:
        hosts = problem.homes.home_node[counts.first_task :][: problem.shapes.part_count[counts.part]]
        for domains in tree.domain_of[hosts, 1:].T:
            for link, tasks in Counter(domains.tolist()).items():
                below[link] += np.multiply(_members(problem, counts.part), tasks)
            for link, entries in Counter(domains[domains != np.roll(domains, 1)].tolist()).items():
                runs[link] = max(runs[link], entries)
    for link, members in below.items():
        if tree.link_s_per_byte[link] > 0:
            yield link, float(times_sent(pattern, tuple(members.tolist()), whole, runs[link]))


def _tallies(
    problem: Problem, candidate: Candidate, allowance: Allowance
) -> Iterator[tuple[int, list[dict[int, int]]]]:
    """For each limited uplink that the job may cross: the sums that count its GPUs, workers and servers below it."""
    shapes, tree = problem.shapes, problem.tree
    variables = sum(len(counts.nodes) for counts in candidate.counts)
    held = _held_tasks(problem, candidate)
    for level in range(shapes.form_within[candidate.form] + 1, tree.node_level + 1):
        allowance.claim(2 * variables)
        below: dict[int, list[dict[int, int]]] = defaultdict(lambda: [{}, {}, {}])
        for counts in candidate.unheld_counts(problem):
            members = _members(problem, counts.part)
            for domain, inside in counts.by_domain(problem, level).items():
                for tally, each in zip(below[domain], members, strict=True):
                    tally.update(dict.fromkeys(inside if each else (), each * counts.unit))
        for node, members in held:
            for tally, each in zip(below[tree.domain_of.item(node, level)], members, strict=True):
                if each:
                    tally[candidate.started] = tally.get(candidate.started, 0) + each
        if len(below) > 1:
            yield from ((link, tallies) for link, tallies in below.items() if tree.link_s_per_byte[link] > 0)


def _states(
    program: Program,
    candidate: Candidate,
    pattern: str,
    tallies: list[dict[int, int]],
    whole: Members,
    allowance: Allowance,
) -> dict[int, float]:
    """A variable for each way to have something below a link, with the multiple of `bytes_per_step` that it sends.

    Ranks in tree order form one run below any link.
    """
    amounts = []
    for tally, total in zip(tallies, whole, strict=True):
        most = min(total, int(sum(each * program.upper[variable] for variable, each in tally.items())))
        amounts.append(range(0, most + 1, math.gcd(*tally.values()) or 1))

    # A state is the least and the most of each tally.
    states: list[tuple[Members, Members]]
    counted = [_WORKERS, _SERVERS] if pattern == "parameter_server" else [_GPUS]
    if pattern == "ring":
        some = range(amounts[_GPUS].step, min(amounts[_GPUS].stop, whole[_GPUS]), amounts[_GPUS].step)
        states = [((some[0], 0, 0), (some[-1], 0, 0))] if some else []
        states += [(whole, whole)] * (whole[_GPUS] in amounts[_GPUS])
        allowance.claim(16)
    else:
        varying = [amount if kind in counted else range(1) for kind, amount in enumerate(amounts)]
        allowance.claim(8 * math.prod(map(len, varying)))
        states = [(below, below) for below in product(*varying) if any(below)]
    sent = [float(times_sent(pattern, least, whole, 1)) for least, _ in states]
    if not any(sent):
        return {}

    variables = program.variables(f"below_j{candidate.job}", [1] * len(states))
    program.row("one_state", dict.fromkeys(variables, 1) | {candidate.started: -1}, upper=0)
    for kind in counted:
        lows, highs = (
            {variable: -state[end][kind] for variable, state in zip(variables, states, strict=True) if state[end][kind]}
            for end in range(2)
        )
        if lows != highs:
            program.row("state_least", tallies[kind] | lows, lower=0)
            program.row("state_most", tallies[kind] | highs, upper=0)
        elif lows:
            program.row("state", tallies[kind] | lows, lower=0, upper=0)
    return dict(zip(variables, sent, strict=True))


def _slowest_model(program: Program, problem: Problem, candidate: Candidate, allowance: Allowance) -> dict[float, int]:
    """A variable for each speed, set if it is that of the slowest model in use."""
    job = candidate.job
    speed_of = problem.jobs.profile_speed[problem.jobs.profile_at(job, candidate.form)]
    workers: dict[float, dict[int, int]] = defaultdict(dict)
    for counts in candidate.counts:
        if problem.shapes.part_devices[counts.part] and problem.shapes.part_pinned[counts.part] == NONE:
            speeds = speed_of[problem.nodes.node_model[counts.nodes]].tolist()
            for speed, variable in zip(speeds, counts.variables, strict=True):
                workers[speed][variable] = counts.unit
    if hosts := [node for node, members in _held_tasks(problem, candidate) if members[_WORKERS]]:
        workers[speed_of[problem.nodes.node_model[hosts]].min().item()][candidate.started] = 1
    if len(workers) == 1:
        return dict.fromkeys(workers, candidate.started)

    allowance.claim(len(workers) * sum(map(len, workers.values())))
    all_workers = problem.shapes.form_workers.item(candidate.form)
    slowest = {speed: program.variable(f"speed_j{job}") for speed in sorted(workers)}
    program.row("one_speed", dict.fromkeys(slowest.values(), 1) | {candidate.started: -1}, lower=0, upper=0)
    so_far: dict[int, int] = {}
    for speed, variable in slowest.items():
        so_far |= workers[speed] | {variable: -all_workers}
        program.row("no_slower_model", so_far, upper=0)
        # Claiming to be slower than it is would leave the links less busy for others.
        program.row("model_in_use", workers[speed] | {variable: -1}, lower=0)
    return slowest


def add_links(
    program: Program, problem: Problem, senders: list[Sender], resolution: int, allowance: Allowance
) -> dict[int, Link]:
    """Sums up how busy the jobs being placed keep each link, rounded down to 1 / `resolution`."""
    users: dict[int, list[tuple[Sender, Flow]]] = defaultdict(list)
    for sender in senders:
        for flow in sender.flows:
            users[flow.link].append((sender, flow))

    def share(link: int, alone_s: float, compute_s: float) -> int:
        # A job that waits for its fullest port may leave all the others idle.
        most = 1 / problem.tree.link_ports.item(link)
        return resolution if problem.tree.equal_sharing else int(min(most, alone_s / compute_s) * resolution)

    links = {}
    for link, sending in users.items():
        allowance.claim(sum(len(flow.alone_s) * len(sender.local_s) for sender, flow in sending))
        tables = [
            {
                speed: {state: share(link, alone_s, compute_s) for state, alone_s in flow.alone_s.items()}
                for speed, compute_s in sender.local_s.items()
            }
            for sender, flow in sending
        ]
        shares = [{busy for by_state in table.values() for busy in by_state.values()} for table in tables]
        step = math.gcd(*set().union(*shares)) or 1
        total: dict[int, int] = {}
        for (_, flow), table, own in zip(sending, tables, shares, strict=True):
            flow.most_busy = max(own) // step
            flow.busy = _busy(program, table, step, flow.most_busy)
            total |= flow.busy
        most = sum(flow.most_busy for _, flow in sending)
        load = program.variable("load", most)
        program.row("link_load", total | {load: -1}, lower=0, upper=0)
        links[link] = Link(load, most, step, shares)
    return links


def _busy(program: Program, table: dict[int, dict[int, int]], step: int, most: int) -> dict[int, int]:
    """`table` holds a flow's share by the variables of speed and of state."""
    by_speed = [{state: busy // step for state, busy in row.items() if busy} for row in table.values()]
    if all(terms == by_speed[0] for terms in by_speed):
        return by_speed[0]
    busy = program.variable("busy", most)
    for speed, terms in zip(table, by_speed, strict=True):
        program.row("busy_at_speed", terms | {busy: -1, speed: most}, upper=most)
    return {busy: 1}


def bystanders(scope: Scope, links: dict[int, Link], always: int) -> list[Sender]:
    """The jobs that stay where they are and send over `links`. `always` is a variable fixed at 1."""
    state = scope.board.state
    flows: dict[int, list[Flow]] = defaultdict(list)
    for link in links:
        flow = state.link_head.item(link)
        while flow != NONE:
            others = (state.link_busy.item(link) - state.flow_busy.item(flow)) / ALWAYS_BUSY
            if alone_s := state.flow_alone_s.item(flow):
                flows[state.flow_job.item(flow)].append(Flow(link, {always: alone_s}, others))
            flow = state.flow_next.item(flow)
    return [
        Sender(job, state.job_form.item(job), state.job_delay_s.item(job), {always: state.job_compute_s.item(job)}, own)
        for job, own in flows.items()
    ]
