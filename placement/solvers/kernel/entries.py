"""What Python calls to place jobs. Each entry would link and optimise its own copy of that code, so there is one."""

from placement.problem.arrays import Ints
from placement.solvers.kernel.annealing import anneal
from placement.solvers.kernel.compiling import entry
from placement.solvers.kernel.filling import fill, load
from placement.solvers.kernel.growing import grow
from placement.solvers.kernel.state import State
from placement.solvers.kernel.surveying import survey_jobs
from placement.solvers.kernel.vetting import fill_and_vet

LOAD, LOAD_UNPRICED, FILL, VET, DISPLACE_AND_VET, GROW, SURVEY, ANNEAL = range(8)


@entry
def act(s: State, action: int, jobs: Ints, shape: Ints, node: Ints, device: Ints, survey: Ints) -> int:
    """`shape`, `node` and `device` are an assignment. An action reads only the arguments that it passes on."""
    if action in (LOAD, LOAD_UNPRICED):
        load(s, shape, node, device, action == LOAD)
    elif action == FILL:
        fill(s, jobs, shape, s.frugal)
    elif action in (VET, DISPLACE_AND_VET):
        return int(fill_and_vet(s, jobs, s.frugal, action == DISPLACE_AND_VET))
    elif action == GROW:
        grow(s, jobs, shape, node, device)
    elif action == SURVEY:
        survey_jobs(s, jobs, survey)
    else:
        return anneal(s, s.batch_moves, s.batch_work, s.temperature, s.target)
    return 0
