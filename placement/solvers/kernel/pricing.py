"""Step times and goodput under contention, and each job's spread, updated only where a change reaches."""

from math import log1p

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import link, unlink
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.measuring import measured_step
from placement.solvers.kernel.state import GOODPUT, SPREAD, VALUE, State
from placement.solvers.kernel.tenants import slowdown
from placement.solvers.kernel.traffic import bytes_sent, collect, collisions, route_of, tally, unevenness

ALWAYS_BUSY = 1 << 40
"""Busy shares are integers, so that taking a flow off a link undoes putting it on exactly."""
_PREFERRED_PULL = 100.0
_SHED_PULL = 1000.0
"""No tidier placement is worth stopping a running task for."""


@leaf
def _shared_s(s: State, flow: int) -> float:
    others = s.link_busy[s.flow_link[flow]] - s.flow_busy[flow]
    return float(s.flow_alone_s[flow] * (1 + s.contention * others * (1 / ALWAYS_BUSY)))


@leaf
def outdate(s: State, job: int) -> None:
    if not s.job_stale[job]:
        s.job_stale[job] = True
        s.stale_jobs[s.stale_count] = job
        s.stale_count += 1


@leaf
def value_of(s: State, job: int, goodput: float) -> float:
    """The job's value curve."""
    return float(s.curve_height[job] * log1p(s.curve_rate[job] * goodput)) if len(s.curve_rate) else goodput


@kernel
def inside_s(s: State, job: int, nodes: int) -> float:
    """The transfer of a job on so many nodes, where no uplink holds it up."""
    reserved_s = s.profile_reserved_s[s.job_profile[job]]
    if reserved_s >= 0 and (nodes > 1 or s.gpu_s_per_byte == 0):
        return float(reserved_s)
    if route_of(s, job) != NONE:
        return float(s.route_inside[route_of(s, job)] * s.profile_bytes[s.job_profile[job]] * s.gpu_s_per_byte)
    return bytes_sent(s, job, 1, 1, 0, 1) * s.gpu_s_per_byte


@leaf
def goodput_at(s: State, job: int, speed: float, nodes: int, transfer_s: float) -> float:
    """At most: it may have been measured to run faster."""
    profile = s.job_profile[job]
    compute_s = s.profile_compute_s[profile]
    step_s = compute_s / speed + s.profile_node_s[profile] * nodes + s.profile_exposed[profile] * transfer_s
    return float(s.job_worth[job] * compute_s / min(step_s, s.profile_fastest_s[profile]))


@kernel
def _slowest_speed(s: State, job: int) -> float:
    form, end, slowest = s.job_form[job], s.task_start[job], 1e300
    for group in range(s.form_groups[form], s.form_groups[form + 1]):
        first, end = end, end + s.group_count[group]
        if s.group_devices[group] > 0:
            for task in range(first, end):
                slowest = min(slowest, s.profile_speed[s.job_profile[job], s.node_model[s.task_node[task]]])
    return slowest


@kernel
def _add_flow(s: State, job: int, domain: int, sent: float, spanned: int) -> None:
    alone_s = even_s = sent * s.link_s_per_byte[domain]
    if s.link_ports[domain] > 1:
        alone_s *= collisions(sent / s.connection_bytes, s.link_ports[domain], spanned)
    flow = s.flow_end[job]
    s.flow_end[job] += 1
    busy = 1.0 if s.equal_sharing else even_s / max(alone_s, s.job_compute_s[job])
    felt = s.profile_exposed[s.job_profile[job]] * (s.profile_reserved_s[s.job_profile[job]] < 0)
    s.flow_link[flow], s.flow_alone_s[flow], s.flow_busy[flow] = domain, alone_s * felt, int(busy * ALWAYS_BUSY)
    s.link_busy[domain] += s.flow_busy[flow]
    other = s.link_head[domain]
    while other != NONE:
        if _shared_s(s, other) > s.job_delay_s[s.flow_job[other]]:
            outdate(s, s.flow_job[other])
        other = s.flow_next[other]
    link(s.link_head, s.flow_next, s.flow_previous, domain, flow)


@kernel
def attach(s: State, job: int) -> None:
    """Puts a placed job's traffic on the links. Goodput is right again after `reprice`."""
    form, profile = s.job_form[job], s.job_profile[job]
    if profile >= 0:
        s.job_compute_s[job] = s.profile_compute_s[profile] / _slowest_speed(s, job)
    spread = _SHED_PULL * s.form_shed[form]
    for level in range(1, s.node_level + 1):
        if s.form_tasks[form] == 1:
            s.job_spans[job, level] = 1
            continue
        s.job_spans[job, level] = spanned = tally(s, job, level)
        spread += (spanned - 1) * (_PREFERRED_PULL if level == s.form_prefer[form] else 1 + s.node_level - level)
        if level == s.form_even[form]:
            spread += unevenness(s, spanned)
        for index in range(spanned):
            domain = s.reached[index]
            sent = collect(s, job, domain)
            if sent * s.link_s_per_byte[domain] > 0:
                _add_flow(s, job, domain, sent, spanned)
    if profile >= 0:
        nodes = s.job_spans[job, s.node_level]
        s.job_compute_s[job] += s.profile_node_s[profile] * nodes  # only now, since busy shares leave it out
        s.job_inside_s[job] = s.profile_exposed[profile] * inside_s(s, job, nodes)
        if s.profile_steps[profile + 1] > s.profile_steps[profile]:
            step, uplink_s = measured_step(s, job)
            if step != NONE:
                included_s = max(s.job_inside_s[job], s.profile_exposed[profile] * uplink_s)
                s.job_compute_s[job] = s.step_s[step] - included_s
    s.work += s.form_tasks[form]
    s.job_spread[job] = 0.0 if s.job_fixed[job] else spread
    s.totals[SPREAD] += s.job_spread[job]
    outdate(s, job)


@kernel
def detach(s: State, job: int) -> None:
    """Takes off whatever `attach` last put on."""
    for flow in range(s.flow_start[job], s.flow_end[job]):
        domain = s.flow_link[flow]
        unlink(s.link_head, s.flow_next, s.flow_previous, domain, flow)
        s.link_busy[domain] -= s.flow_busy[flow]
        other = s.link_head[domain]
        while other != NONE:
            if s.job_bottleneck[s.flow_job[other]] == domain:
                outdate(s, s.flow_job[other])
            other = s.flow_next[other]
    s.flow_end[job] = s.flow_start[job]
    s.totals[SPREAD] -= s.job_spread[job]
    s.job_spread[job] = 0.0
    outdate(s, job)


@kernel
def reprice(s: State) -> None:
    """Recomputes the jobs whose bottleneck may have changed."""
    for index in range(s.stale_count):
        job = s.stale_jobs[index]
        s.job_stale[job] = False
        goodput = s.job_worth[job] if s.job_shape[job] != NONE else 0.0
        if s.job_shape[job] != NONE and s.job_profile[job] >= 0:
            delay_s, bottleneck = s.job_inside_s[job], NONE
            for flow in range(s.flow_start[job], s.flow_end[job]):
                if _shared_s(s, flow) > delay_s:
                    delay_s, bottleneck = _shared_s(s, flow), s.flow_link[flow]
            s.job_delay_s[job], s.job_bottleneck[job] = delay_s, bottleneck
            goodput *= s.profile_compute_s[s.job_profile[job]] / (s.job_compute_s[job] + delay_s)
        if s.slowing:
            s.job_slowdown[job] = slowdown(s, job) if s.job_shape[job] != NONE else 1.0
            goodput /= s.job_slowdown[job]
        s.totals[GOODPUT] += goodput - s.job_goodput[job]
        s.totals[VALUE] += value_of(s, job, goodput) - value_of(s, job, s.job_goodput[job])
        s.job_goodput[job] = goodput
    s.work += s.stale_count
    s.stale_count = 0
