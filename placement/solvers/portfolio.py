"""The solvers that a request can name, each a way to spend a budget on a run."""

from collections.abc import Callable

from placement.models.request import SolverName
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.consolidating import consolidate
from placement.solvers.deciding import decide, may_need_deciding
from placement.solvers.ilp import ilp
from placement.solvers.rounding import rounding
from placement.solvers.run import Run
from placement.solvers.search import Search
from placement.solvers.warm_start import adopt


def best_fit(run: Run, _: Budget) -> None:
    """A run starts with the best-fit answer, so only the bounds are left."""
    prove_pooled(run)


def search(run: Run, budget: Budget) -> None:
    prove_pooled(run)
    searcher = Search(run)
    for term in range(len(run.bounds)):
        if term == run.objective_term:
            consolidate(run, budget.share(0.8))
        if not run.is_proved(term):
            later = not all(run.is_proved(other) for other in range(term + 1, len(run.bounds)))
            searcher.improve(term, budget.share(0.7 if later and term < run.objective_term else 0.95))
            prove_pooled(run)
            if budget.exhausted():
                return
    searcher.tidy(budget)


def _complete(solver: Callable[[Run, Budget], None]) -> Callable[[Run, Budget], None]:
    """Every solver starts from the warm start, and ends by settling the gangs that it left in doubt."""

    def solve(run: Run, budget: Budget) -> None:
        adopt(run)
        solver(run, budget.share(0.95) if may_need_deciding(run) else budget)
        if decide(run, budget):
            prove_pooled(run)

    return solve


SOLVERS: dict[SolverName, Callable[[Run, Budget], None]] = {
    "auto": _complete(search),
    "best_fit": _complete(best_fit),
    "search": _complete(search),
    "rounding": _complete(rounding),
    "ilp": _complete(ilp),
}
