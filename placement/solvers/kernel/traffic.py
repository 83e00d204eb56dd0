"""From a job's placement to the bytes that it sends over each uplink."""

from placement.problem.jobs import ALL_TO_ALL, RING
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State

# The columns of `State.below`.
_TASKS, _DEVICES, _WORKERS, _SERVERS, _RUNS, _ROLE_RUNS = range(6)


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
            s.below[domain, _DEVICES] += s.group_devices[group]
            s.below[domain, _WORKERS] += s.group_devices[group] > 0
            s.below[domain, _SERVERS] += s.group_serves[group]
            s.below[domain, _ROLE_RUNS] += domain != previous
            previous = domain
        for index in range(reached):
            domain = s.reached[index]
            s.below[domain, _RUNS] = max(s.below[domain, _RUNS], s.below[domain, _ROLE_RUNS], 1)
            s.below[domain, _ROLE_RUNS] = 0
    return reached


@leaf
def unevenness(s: State, spanned: int) -> float:
    """Of the tasks over the domains just tallied: 0 for equal numbers, and always below 1."""
    tasks = squares = 0.0
    for index in range(spanned):
        tasks += s.below[s.reached[index], _TASKS]
        squares += s.below[s.reached[index], _TASKS] ** 2
    return 1 - tasks**2 / (spanned * squares)


@leaf
def collect(s: State, job: int, domain: int) -> float:
    """The bytes over a tallied domain's uplink. Clears its tally."""
    sent, below = 0.0, s.below
    if s.job_profile[job] >= 0:
        devices, workers, servers = below[domain, _DEVICES], below[domain, _WORKERS], below[domain, _SERVERS]
        sent = bytes_sent(s, job, devices, workers, servers, below[domain, _RUNS])
    for column in range(_ROLE_RUNS):
        below[domain, column] = 0
    return sent
