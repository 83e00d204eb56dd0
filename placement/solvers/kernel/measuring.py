"""Looks a placement up among a job's `measured` steps."""

from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import DEVICES, collect, tally


@kernel
def measured_step(s: State, job: int) -> tuple[int, float]:
    """The placed job's step, or `NONE`; and its longest time alone on a node's uplink, which that step includes."""
    nodes, model, uplink_s = 0, ANY_MODEL, 0.0
    for index in range(tally(s, job, s.node_level)):
        node = s.reached[index]
        if s.below[node, DEVICES] > 0:
            model = s.node_model[node] if nodes == 0 or s.node_model[node] == model else ANY_MODEL
            s.pick_tasks[nodes] = s.below[node, DEVICES]
            nodes += 1
        uplink_s = max(uplink_s, collect(s, job, node) * s.link_s_per_byte[node])
    sort_by(s.pick_tasks, s.pick_child, nodes)
    for step in range(s.profile_steps[s.job_profile[job]], s.profile_steps[s.job_profile[job] + 1]):
        first = s.step_nodes[step]
        same = s.step_nodes[step + 1] == first + nodes and s.step_model[step] in (model, ANY_MODEL)
        for index in range(nodes if same else 0):
            same &= s.step_gpus[first + index] == s.pick_tasks[index]
        if same:
            return step, uplink_s
    return NONE, uplink_s
