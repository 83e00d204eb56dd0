"""Jobs that compute and send in turn, over links that share their speed max-min fairly among flows."""

from placement.problem.arrays import Floats, Ints
from placement.solvers.kernel.compiling import entry, kernel

_NEVER = float("inf")
_ROUNDING = 1e-9
_COMPUTING = -1


class Mesh:
    """A job's step is its computing and then its *rounds*. A round ends when all its flows have."""

    job_compute_s: Floats
    job_rounds: Ints
    round_flows: Ints
    flow_hops: Ints
    """Where each job's rounds, each round's flows and each flow's hops start."""
    flow_bytes: Floats
    flow_strands: Floats
    """How many equal connections it stands for. Each sends `flow_bytes`, and gets a share of its own."""
    hop_link: Ints
    link_speed: Floats
    """In bytes a second."""

    job_wait_s: Floats
    """What is left of its computing."""
    job_sending_s: Floats
    job_sent: Floats
    """The results: the time spent sending, and how many steps' traffic that was."""

    job_round: Ints
    job_began_s: Floats
    flow_left: Floats
    flow_rate: Floats
    live: Ints
    link_left: Floats
    link_strands: Floats
    link_share: Floats


@kernel
def _share_links(m: Mesh, live: int) -> None:
    """Progressive filling: the flows of the tightest link get equal rates, and the others share what that leaves."""
    for link in range(len(m.link_speed)):
        m.link_left[link], m.link_strands[link] = m.link_speed[link], 0.0
    for index in range(live):
        flow = m.live[index]
        for hop in range(m.flow_hops[flow], m.flow_hops[flow + 1]):
            m.link_strands[m.hop_link[hop]] += m.flow_strands[flow]
    while live > 0:
        rate = _NEVER
        for link in range(len(m.link_speed)):
            m.link_share[link] = m.link_left[link] / m.link_strands[link] if m.link_strands[link] > 0 else _NEVER
            rate = min(rate, m.link_share[link])
        rising = 0
        for index in range(live):
            flow, held = m.live[index], False
            for hop in range(m.flow_hops[flow], m.flow_hops[flow + 1]):
                held |= m.link_share[m.hop_link[hop]] <= rate * (1 + _ROUNDING)
            if not held:
                m.live[rising] = flow
                rising += 1
                continue
            m.flow_rate[flow] = rate
            for hop in range(m.flow_hops[flow], m.flow_hops[flow + 1]):
                m.link_left[m.hop_link[hop]] -= rate * m.flow_strands[flow]
                m.link_strands[m.hop_link[hop]] -= m.flow_strands[flow]
        live = rising


@kernel
def _flows_of(m: Mesh, job: int) -> tuple[int, int]:
    now = m.job_round[job]
    return (0, 0) if now == _COMPUTING else (m.round_flows[now], m.round_flows[now + 1])


@kernel
def _next_event_s(m: Mesh) -> float:
    live, soonest = 0, _NEVER
    for job in range(len(m.job_round)):
        first, end = _flows_of(m, job)
        for flow in range(first, end):
            m.live[live] = flow
            live += m.flow_left[flow] > 0
    _share_links(m, live)
    for job in range(len(m.job_round)):
        first, end = _flows_of(m, job)
        if m.job_round[job] == _COMPUTING:
            soonest = min(soonest, m.job_wait_s[job])
        for flow in range(first, end):
            if m.flow_left[flow] > 0:
                soonest = min(soonest, m.flow_left[flow] / m.flow_rate[flow])
    return soonest


@kernel
def _goes_on(m: Mesh, job: int, seconds: float) -> bool:
    """Lets time pass for a job. False if that ends its computing or its round."""
    seconds *= 1 + _ROUNDING
    m.job_wait_s[job] -= seconds
    going = m.job_round[job] == _COMPUTING and m.job_wait_s[job] > 0
    first, end = _flows_of(m, job)
    for flow in range(first, end):
        m.flow_left[flow] -= m.flow_rate[flow] * seconds
        going |= m.flow_left[flow] > 0
    return bool(going)


@kernel
def _move_on(m: Mesh, job: int, now: float) -> None:
    if m.job_round[job] == _COMPUTING:
        m.job_round[job], m.job_began_s[job] = m.job_rounds[job], now
    elif m.job_round[job] + 1 < m.job_rounds[job + 1]:
        m.job_round[job] += 1
    else:
        m.job_round[job], m.job_wait_s[job] = _COMPUTING, m.job_compute_s[job]
        m.job_sending_s[job] += now - m.job_began_s[job]
        m.job_sent[job] += 1
    first, end = _flows_of(m, job)
    for flow in range(first, end):
        m.flow_left[flow] = m.flow_bytes[flow]


@entry
def run_steps(m: Mesh, steps: int, events: int) -> None:
    """Until every job has made `steps` steps, or for so many events. Jobs begin by computing for `job_wait_s`."""
    now = 0.0
    for job in range(len(m.job_round)):
        m.job_round[job] = _COMPUTING
    for _ in range(events):
        seconds, behind = _next_event_s(m), False
        now += seconds
        for job in range(len(m.job_round)):
            if not _goes_on(m, job, seconds):
                _move_on(m, job, now)
            behind |= m.job_sent[job] < steps
        if not behind:
            return
