"""Branch and bound on the few large jobs that a fractional answer splits between options."""

import numpy as np

from placement.problem.arrays import Floats
from placement.solvers.budget import Budget
from placement.solvers.relaxation.master import Enough, Master, Solved


def branch(master: Master, root: Solved, stakes: Floats, budget: Budget, work: float, enough: Enough) -> Solved:
    """The most promising branch, whose bound therefore holds for all. An option is worth branching on if its stake,
    times how far its share is from whole, exceeds 1."""
    options = master.options
    # To ban an option for a kind of several jobs would leave out the answers in which they differ.
    stakes = stakes * (options.kind_count == 1)[options.kind]
    branches = [root]
    while True:
        best = max(branches, key=lambda each: each.bound)
        shares = master.shares(best)
        # The program may pay a penalty to take only part of a job's last option, which leaves nothing to choose.
        has_choice = np.bincount(options.kind, ~best.banned)[options.kind] > 1
        doubt = stakes * np.minimum(shares, 1 - shares) * (has_choice & ~best.banned)
        if doubt.max() <= 1 or master.work > work or enough(-1e200, best.bound) or budget.exhausted():
            return best
        chosen = np.arange(len(doubt)) == doubt.argmax()
        rivals = (options.kind == options.kind[chosen]) & ~chosen
        branches.remove(best)
        branches += (master.optimise(budget, work, enough, best, best.banned | more) for more in (chosen, rivals))
