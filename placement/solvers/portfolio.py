"""The solvers that a request can name, each a way to spend a budget on a run."""

from collections.abc import Callable, Iterator

from placement.solvers.bounds.pooled import prove_pooled, unproved_terms
from placement.solvers.budget import Budget
from placement.solvers.consolidating import consolidate
from placement.solvers.deciding import decide, may_need_deciding
from placement.solvers.ilp import ilp, prove_exactly
from placement.solvers.neighbourhoods import polish
from placement.solvers.relaxation import relax
from placement.solvers.replacing import replace_slow_jobs
from placement.solvers.rounding import round_relaxation, rounding
from placement.solvers.run import Run
from placement.solvers.search import Search
from placement.solvers.warm_start import adopt

_WIDE_GAP = 0.001
_MOST_TIERS_RELAXED = 4
"""Some managers give every job a priority of its own."""


def best_fit(run: Run, _: Budget) -> None:
    """A run starts with the best-fit answer, so only the bounds are left."""
    prove_pooled(run)


def search(run: Run, budget: Budget) -> None:
    searcher = Search(run)
    for term, share in _open_terms(run, budget):
        _search_term(run, searcher, term, share)
    searcher.tidy(budget)


def auto(run: Run, budget: Budget) -> None:
    """For each term, the methods in order of cost, until one closes the gap."""
    searcher = Search(run)
    for number, (term, share) in enumerate(_open_terms(run, budget)):
        worth_relaxing = number < _MOST_TIERS_RELAXED or term >= run.seniority_term
        if worth_relaxing:
            _relax_and_round(run, term, share.share(0.5))
        if number == 0 and not run.is_proved(term):
            prove_exactly(run, share.share(0.5))
        _search_term(run, searcher, term, share)
        if worth_relaxing:
            _after_stall(run, term, share)
    searcher.tidy(budget)


def _after_stall(run: Run, term: int, budget: Budget) -> None:
    """The slower methods, for a gap that the search left with time to spare."""

    def gap_is_wide() -> bool:
        return bool(run.bounds[term] - run.value(term) > _WIDE_GAP * abs(run.bounds[term])) and not budget.exhausted()

    if term < run.objective_term and len(run.problem.nodes.resources) > 1 and gap_is_wide():
        _relax_and_round(run, term, budget.share(0.5), thorough=True)
    if gap_is_wide():
        prove_exactly(run, budget.share(0.7), scale=6)
    if gap_is_wide():
        polish(run, term, budget)


def _relax_and_round(run: Run, term: int, budget: Budget, *, thorough: bool = False) -> None:
    if relaxed := relax(run, term, budget, thorough=thorough):
        round_relaxation(run, relaxed, budget.share(0.4), patience=2)


def _search_term(run: Run, searcher: Search, term: int, budget: Budget) -> None:
    if term == run.objective_term:
        replace_slow_jobs(run, budget)
        # Consolidation is the stronger on lone tasks, and the search on gangs.
        lone = run.problem.shapes.form_tasks[run.problem.jobs.job_form[run.queue]] == 1
        consolidate(run, budget.share(0.9 if lone.all() else 0.4))
    searcher.improve(term, budget)


def _open_terms(run: Run, budget: Budget) -> Iterator[tuple[int, Budget]]:
    """Each term with a gap, and its share of the budget."""
    for term in unproved_terms(run):
        if budget.exhausted():
            return
        yield term, budget.share(0.8 if run.unproved()[-1] > term else 0.95)


def _complete(solver: Callable[[Run, Budget], None]) -> Callable[[Run, Budget], None]:
    """Every solver starts from the warm start, and ends by settling the gangs that it left in doubt."""

    def solve(run: Run, budget: Budget) -> None:
        adopt(run)
        solver(run, budget.share(0.95) if may_need_deciding(run) else budget)
        if decide(run, budget):
            prove_pooled(run)

    return solve


SOLVERS: dict[str, Callable[[Run, Budget], None]] = {
    "auto": _complete(auto),
    "best_fit": _complete(best_fit),
    "search": _complete(search),
    "rounding": _complete(rounding),
    "ilp": _complete(ilp),
}
