"""Starts and stops jobs at the present moment. Nothing lasts until time passes, so all of it may be undone."""

from placement.models.speed import BYTES_PER_GIGABIT
from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import Clock
from placement.solvers.kernel.basics import link, unlink
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import take
from placement.solvers.kernel.filling import open_everything
from placement.solvers.kernel.packing import node_changed
from placement.solvers.kernel.placing import lift, note_start, place, put
from placement.solvers.kernel.pricing import attach, detach
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import collect, tally

_TRIES_FOR_BANDWIDTH = 4


@leaf
def size_of(c: Clock, job: int) -> int:
    return int(c.variant_size[c.job_variant[job]]) if c.job_variant[job] != NONE else NONE


@leaf
def note_change(c: Clock, job: int) -> None:
    if not c.job_changed[job]:
        c.job_changed[job], c.changed[c.changed_count] = True, job
        c.changed_count += 1


@kernel
def settle(s: State, c: Clock, job: int, settled: bool) -> None:
    """Takes a running job's tasks off the lists from which the search draws, or puts them back."""
    c.job_settled[job], variant = settled, c.job_variant[job]
    for task in range(s.task_start[variant], s.task_start[variant + 1]):
        node = s.task_node[task]
        if settled:
            unlink(s.node_head, s.task_next, s.task_previous, node, task)
        else:
            link(s.node_head, s.task_next, s.task_previous, node, task)
        c.node_settled[node] += 1 if settled else -1
        s.hosting[node] = c.always_hosting[node] or c.node_settled[node] > 0


@kernel
def reserve(s: State, c: Clock, variant: int, gbps: float) -> bool:
    """Adds to what is reserved on each uplink that a placed variant uses. False if that overbooks one."""
    fits = True
    for level in range(1, s.node_level + 1 if gbps != 0 else 0):
        for index in range(tally(s, variant, level)):
            domain = s.reached[index]
            if collect(s, variant, domain) > 0 and s.link_s_per_byte[domain] > 0:
                c.link_reserved_gbps[domain] += gbps
                slack = 1e-9 / (s.link_s_per_byte[domain] * BYTES_PER_GIGABIT)
                fits &= c.link_reserved_gbps[domain] <= c.link_open_gbps[domain] + slack
    return fits


@kernel
def _adopt(s: State, c: Clock, job: int, variant: int) -> bool:
    """Makes a variant that was just placed the job's. False if its bandwidth is not to be had."""
    attach(s, variant)
    c.job_variant[job] = variant
    c.held_gpus += c.size_gpus[c.variant_size[variant]]
    note_change(c, job)
    return reserve(s, c, variant, c.job_reserved_gbps[job])


@kernel
def stop(s: State, c: Clock, job: int) -> None:
    variant = c.job_variant[job]
    if c.job_settled[job]:
        settle(s, c, job, False)
    reserve(s, c, variant, -c.job_reserved_gbps[job])
    detach(s, variant)
    lift(s, variant)
    c.held_gpus -= c.size_gpus[c.variant_size[variant]]
    c.job_variant[job] = NONE
    note_change(c, job)


@leaf
def _is_open(c: Clock, variant: int) -> bool:
    return bool(c.variant_from_s[variant] <= c.now <= c.variant_until_s[variant])


@kernel
def _stands(s: State, c: Clock, job: int, variant: int) -> bool:
    if _adopt(s, c, job, variant):
        return True
    stop(s, c, job)
    return False


@kernel
def start(s: State, c: Clock, job: int, size: int) -> bool:
    """By best fit, and then at random where that overbooks a link."""
    for variant in range(c.size_variants[size], c.size_variants[size + 1]):
        if not _is_open(c, variant) or not place(s, variant):
            continue
        started = _stands(s, c, job, variant)
        for attempt in range(0 if started else _TRIES_FOR_BANDWIDTH):
            open_everything(s, False)
            s.noise, s.scatter = 1.0, attempt % 2 == 1
            started = place(s, variant) and _stands(s, c, job, variant)
            open_everything(s, False)
            if started:
                break
        if started:
            return True
    return False


@kernel
def shape_on_nodes(s: State, variant: int) -> int:
    """The shape that suits the nodes which its tasks name: that of their one GPU model if there is such a shape."""
    form, model, end = s.job_form[variant], NONE, s.task_start[variant]
    for group in range(s.form_groups[form], s.form_groups[form + 1]):
        first, end = end, end + s.group_count[group]
        for task in range(first, end if s.group_devices[group] > 0 else first):
            if model != NONE and s.node_model[s.task_node[task]] != model:
                return int(s.form_shapes[form])
            model = s.node_model[s.task_node[task]]
    for shape in range(s.form_shapes[form], s.form_shapes[form + 1]):
        if s.shape_model[shape] == model:
            return int(shape)
    return int(s.form_shapes[form])


@kernel
def start_as_named(s: State, c: Clock, job: int, variant: int) -> bool:
    """On the nodes and devices that the variant's tasks name, if there is room."""
    return put(s, variant, shape_on_nodes(s, variant)) and _stands(s, c, job, variant)


@leaf
def _name_kept(s: State, c: Clock, job: int) -> int:
    variant = c.job_kept[job]
    for task in range(s.task_start[variant], s.task_start[variant + 1]):
        s.task_node[task], s.task_device[task] = c.kept_node[task], c.kept_device[task]
    return int(variant)


@kernel
def resume(s: State, c: Clock, job: int) -> bool:
    """Undoes a stop made at this moment, if the job's place is still free."""
    return c.job_kept[job] != NONE and start_as_named(s, c, job, _name_kept(s, c, job))


@kernel
def reinstate(s: State, c: Clock, job: int) -> None:
    """As `resume`, where the room is known to be there. A job that runs against a limit or a rule goes on doing so."""
    variant = _name_kept(s, c, job)
    shape = shape_on_nodes(s, variant)
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        first = s.task_start[variant] + s.role_offset[role]
        for task in range(first, first + s.part_count[s.role_part[role]]):
            take(s, s.role_part[role], task)
            node_changed(s, s.task_node[task])
    note_start(s, variant, shape)
    _adopt(s, c, job, variant)


@kernel
def resize(s: State, c: Clock, job: int, size: int) -> bool:
    """Places anew a job that runs as it did, or leaves it where it is."""
    stop(s, c, job)
    if start(s, c, job, size):
        return True
    reinstate(s, c, job)
    return False
