"""The first job of a `together` group settles where all of it runs, so it first looks where all of it has room."""

from placement.problem.assignment import NONE
from placement.problem.markers import COMPANION
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.rationing import outdate_view
from placement.solvers.kernel.state import State


@kernel
def begin_founding(s: State, part: int) -> bool:
    """If the part's job would be its group's first, bars the domains with too few GPUs free, short of barring all."""
    marker = s.part_company[part]
    if marker == NONE or s.marks[marker, COMPANION] > 0:
        return False
    for index in range(outdate_view(s)):
        vertex = s.candidates[index]
        if vertex <= s.root and s.domain_level[vertex] == s.marker_level[marker]:
            s.founding_gpus = max(s.founding_gpus, min(s.domain_whole_gpus[vertex], s.marker_gpus[marker]))
    return True


@leaf
def end_founding(s: State) -> None:
    s.founding_gpus = 0
    outdate_view(s)
