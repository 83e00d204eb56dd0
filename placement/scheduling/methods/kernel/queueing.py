"""PCS's weighted fair queues on a pool of GPUs: the shares of one moment, and a run forward from it."""

from placement.problem.arrays import Bools, Floats, Ints
from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import NEVER, Clock
from placement.scheduling.kernel.sizing import SLACK
from placement.solvers.kernel.compiling import entry, kernel, leaf


class Line:
    jobs: Ints
    count: int
    """Queue by queue, in order of arrival."""
    job_queue: Ints
    job_least: Ints
    job_cap: Ints
    job_size: Ints
    queue_weight: Floats
    queue_demand: Floats
    queue_share: Floats
    # The rest is for running forward.
    job_held: Ints
    job_left: Floats
    job_rate: Floats
    job_ready_s: Floats
    job_begun: Bools
    job_estimate_s: Floats


@kernel
def _divide(q: Line, gpus: float) -> None:
    """Weighted max-min fair shares. It uses up the demands."""
    for queue in range(len(q.queue_share)):
        q.queue_share[queue] = 0.0
    while True:
        weight = granted = 0.0
        for queue in range(len(q.queue_share)):
            weight += q.queue_weight[queue] * (q.queue_demand[queue] > 0)
        for queue in range(len(q.queue_share)):
            if q.queue_demand[queue] > 0:
                q.queue_share[queue] = min(q.queue_demand[queue], gpus * q.queue_weight[queue] / weight)
                if q.queue_share[queue] == q.queue_demand[queue]:
                    granted += q.queue_demand[queue]
                    q.queue_demand[queue] = 0.0
        if granted == 0:
            return
        gpus -= granted


@kernel
def _serve(c: Clock, q: Line, room: float, within_shares: bool, capped: bool) -> float:
    """Gives each job in turn its fastest size that is to be had. Returns the room that is left."""
    blocked = NONE
    for place in range(q.count):
        if room <= SLACK:
            break
        job = q.jobs[place]
        queue, size = q.job_queue[job], q.job_size[job]
        # Spare GPUs may go out of turn to a job that can be made to give them back.
        if size == NONE and queue == blocked and (within_shares or not c.job_pausable[job]):
            continue
        held, rate = (0.0, 0.0) if size == NONE else (c.size_gpus[size], c.size_rate[size])
        most = held + (min(room, q.queue_share[queue]) if within_shares else room) + SLACK
        for larger in range(max(size + 1, q.job_least[job]), q.job_cap[job] + 1 if capped else c.job_sizes[job + 1]):
            if c.size_gpus[larger] > most:
                break
            if c.size_rate[larger] > rate:
                size, rate = larger, c.size_rate[larger]
        if size == NONE:
            blocked = queue
            continue
        q.job_size[job] = size
        q.queue_share[queue] -= c.size_gpus[size] - held
        room -= c.size_gpus[size] - held
    return room


@entry
def share_fairly(c: Clock, q: Line) -> None:
    """Sets each `job_size`."""
    _share(c, q)


@kernel
def _share(c: Clock, q: Line) -> None:
    for queue in range(len(q.queue_demand)):
        q.queue_demand[queue] = 0.0
    for place in range(q.count):
        q.queue_demand[q.job_queue[q.jobs[place]]] += c.size_gpus[q.job_cap[q.jobs[place]]]
    _divide(q, c.pool_gpus)
    room = c.pool_gpus
    for place in range(q.count):
        job = q.jobs[place]
        least, q.job_size[job] = q.job_least[job], NONE
        if c.size_gpus[least] == 0 or (q.job_held[job] != NONE and not c.job_pausable[job]):
            q.job_size[job] = least
            q.queue_share[q.job_queue[job]] -= c.size_gpus[least]
            room -= c.size_gpus[least]
    room = _serve(c, q, room, True, True)
    room = _serve(c, q, room, False, True)
    _serve(c, q, room, False, False)


@leaf
def _due_s(q: Line, job: int) -> float:
    return float(q.job_ready_s[job] + q.job_left[job] / q.job_rate[job]) if q.job_rate[job] > 0 else NEVER


@kernel
def _follow(c: Clock, q: Line, job: int, now: float) -> None:
    """A job goes on at its present speed until its size changes, and then at the best for the new size."""
    size = q.job_size[job]
    q.job_left[job] -= q.job_rate[job] * max(now - q.job_ready_s[job], 0.0)
    q.job_held[job], q.job_rate[job] = size, 0.0 if size == NONE else c.size_rate[size]
    q.job_ready_s[job] = now + c.job_restart_s[job] * q.job_begun[job]
    q.job_begun[job] = True


@entry
def run_forward(c: Clock, q: Line, awaited: int) -> None:
    """Until the `awaited` jobs, whose estimates are `NEVER`, have ended. No job arrives."""
    now = c.now
    for _ in range(q.count + 1):
        then, kept = NEVER, 0
        for place in range(q.count):
            then = min(then, _due_s(q, q.jobs[place]))
        # At first nothing may be running, for a reason that a pool cannot show.
        now = then if then < NEVER else now
        for place in range(q.count):
            job = q.jobs[place]
            if _due_s(q, job) > now * (1 + 1e-12):
                q.jobs[kept], kept = job, kept + 1
            elif q.job_estimate_s[job] == NEVER:
                q.job_estimate_s[job], awaited = now, awaited - 1
        if awaited == 0:
            return
        q.count = kept
        _share(c, q)
        for place in range(kept):
            if q.job_size[q.jobs[place]] != q.job_held[q.jobs[place]]:
                _follow(c, q, q.jobs[place], now)
