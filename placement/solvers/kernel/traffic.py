"""From a job's placement to the bytes that it sends over each uplink."""

from math import log, sqrt

from placement.problem.assignment import NONE
from placement.problem.jobs import ALL_TO_ALL, RING
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State

# The columns of `State.below`.
_TASKS, DEVICES, _WORKERS, _SERVERS, _RUNS, _ROLE_RUNS = range(6)
# The columns of `State.crossing`.
_OUT, _IN, _SQUARES_OUT, _SQUARES_IN = range(4)


@leaf
def bytes_sent(s: State, job: int, devices: int, workers: int, servers: int, runs: int) -> float:
    """Per step and direction, over a link that has these of the job's below it."""
    form, profile = s.job_form[job], s.job_profile[job]
    size, all_devices = s.profile_bytes[profile], s.form_devices[form]
    if s.profile_pattern[profile] == RING:
        return float(2 * size * (all_devices - 1) / all_devices * runs) if 0 < devices < all_devices else 0.0
    if s.profile_pattern[profile] == ALL_TO_ALL:
        return float(size * devices * (all_devices - devices) / all_devices)
    all_servers = s.form_servers[form]
    pairs = max(workers * (all_servers - servers), servers * (s.form_workers[form] - workers))
    return float(2 * size * pairs / all_servers)


@kernel
def bytes_by_connection(s: State, job: int) -> float:
    """For a job that has no route."""
    form, profile = s.job_form[job], s.job_profile[job]
    size, devices = s.profile_bytes[profile], s.form_devices[form]
    if s.profile_pattern[profile] == RING:
        return float(2 * size * (devices - 1) / devices / s.channels)
    return float(size / devices if s.profile_pattern[profile] == ALL_TO_ALL else 2 * size / s.form_servers[form])


@kernel
def collisions(connections: float, ports: int, domains: int) -> float:
    """How many times longer a link takes when its ports are chosen by hash."""
    mean, others = connections / ports, 1 - 1 / ports
    fullest = mean + sqrt(mean * others * log(domains * ports)) + others * log(domains * min(connections, ports)) / 4
    return min(max(fullest, 1.0), connections) / mean


@leaf
def route_of(s: State, job: int) -> int:
    return int(s.profile_route[s.job_profile[job]]) if s.job_profile[job] >= 0 else NONE


@kernel
def follow_hops(s: State, job: int, level: int) -> None:
    """Adds up what a job with a route sends over each of a level's uplinks, for `collect_hops`."""
    route, first = route_of(s, job), s.task_start[job]
    for hop in range(s.route_hops[route], s.route_hops[route + 1]):
        source, target = s.task_node[first + s.hop_source[hop]], s.task_node[first + s.hop_target[hop]]
        leaving, entering = s.domain_of[source, level], s.domain_of[target, level]
        if leaving != entering and s.node_clique[source] != s.node_clique[target]:
            s.crossing[leaving, _OUT] += s.hop_bytes[hop]
            s.crossing[entering, _IN] += s.hop_bytes[hop]
            s.crossing[leaving, _SQUARES_OUT] += s.hop_squares[hop]
            s.crossing[entering, _SQUARES_IN] += s.hop_squares[hop]
    s.work += (s.route_hops[route + 1] - s.route_hops[route]) // 2


@kernel
def collect_hops(s: State, domain: int) -> float:
    """In the busier direction. Clears the domain's sums."""
    sent = max(s.crossing[domain, _OUT], s.crossing[domain, _IN])
    s.connection_bytes = max(s.crossing[domain, _SQUARES_OUT], s.crossing[domain, _SQUARES_IN]) / max(sent, 1e-300)
    for column in range(4):
        s.crossing[domain, column] = 0.0
    return float(sent)


@kernel
def tally(s: State, job: int, level: int) -> int:
    """Lists in `reached` the level's domains that a placed job spans, for `collect`, and returns how many."""
    form, end, reached = s.job_form[job], s.task_start[job], 0
    for group in range(s.form_groups[form], s.form_groups[form + 1]):
        first, end = end, end + s.group_count[group]
        previous = s.domain_of[s.task_node[end - 1], level]  # ranks are read as a circle
        for task in range(first, end):
            domain = s.domain_of[s.task_node[task], level]
            if s.below[domain, _TASKS] == 0:
                s.reached[reached] = domain
                reached += 1
            s.below[domain, _TASKS] += 1
            s.below[domain, DEVICES] += s.group_devices[group]
            s.below[domain, _WORKERS] += s.group_devices[group] > 0
            s.below[domain, _SERVERS] += s.group_serves[group]
            s.below[domain, _ROLE_RUNS] += domain != previous
            previous = domain
        for index in range(reached):
            domain = s.reached[index]
            s.below[domain, _RUNS] = max(s.below[domain, _RUNS], s.below[domain, _ROLE_RUNS], 1)
            s.below[domain, _ROLE_RUNS] = 0
    if route_of(s, job) != NONE:
        follow_hops(s, job, level)
    return reached


@leaf
def unevenness(s: State, spanned: int) -> float:
    """Of the tasks over the domains just tallied: 0 for equal numbers, and always below 1."""
    tasks = squares = 0.0
    for index in range(spanned):
        tasks += s.below[s.reached[index], _TASKS]
        squares += s.below[s.reached[index], _TASKS] ** 2
    return 1 - tasks**2 / (spanned * squares)


@kernel
def collect(s: State, job: int, domain: int) -> float:
    """The bytes over a tallied domain's uplink. Clears its tally."""
    sent, below = 0.0, s.below
    if route_of(s, job) != NONE:
        sent = collect_hops(s, domain) * s.profile_bytes[s.job_profile[job]]
        s.connection_bytes *= s.profile_bytes[s.job_profile[job]]
    elif s.job_profile[job] >= 0:
        s.connection_bytes = bytes_by_connection(s, job) if s.link_ports[domain] > 1 else 0.0
        devices, workers, servers = below[domain, DEVICES], below[domain, _WORKERS], below[domain, _SERVERS]
        sent = bytes_sent(s, job, devices, workers, servers, below[domain, _RUNS])
    for column in range(_ROLE_RUNS):
        below[domain, column] = 0
    return sent
