"""Power budgets, with every task at its least draw."""

import math
from collections import defaultdict

from placement.models.draws import AMPLE
from placement.solvers.linear.choices import Candidate
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope


def power_budgets(program: Program, scope: Scope, candidates: list[Candidate], allowance: Allowance) -> None:
    problem = scope.problem
    drawn: dict[int, dict[int, int]] = defaultdict(dict)
    for candidate in candidates if len(problem.nodes.power_budget) else ():
        for counts in candidate.counts:
            if draw := problem.shapes.part_draw.item(counts.part) * counts.unit:
                for node, variable in counts.by_node():
                    above = problem.tree.domain_of[node]
                    for domain in above[problem.nodes.power_budget[above] < AMPLE].tolist():
                        drawn[domain][variable] = draw
                allowance.claim(len(counts.nodes))
    for domain, terms in drawn.items():
        left, step = max(scope.board.state.power_left.item(domain), 0), math.gcd(*terms.values())
        if sum(draw * program.upper[variable] for variable, draw in terms.items()) > left:
            program.row(f"power_{domain}", {each: draw // step for each, draw in terms.items()}, upper=left // step)
