"""Goodput as a staircase that never lies below it, and touches it at chosen delays.

A job's *delay* is its step time less computing and overheads. Each job has a ladder of delays, with a variable for
each rung that is set once the delay reaches it. The job is valued as if its delay were that of the highest one reached.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from placement.solvers.board import Board
from placement.solvers.linear.choices import Candidate
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope
from placement.solvers.linear.traffic import Flow, Link, Sender, add_links, add_sender, bystanders

_LOADS_PER_LINK = 16
_RUNGS_OF_EACH_SORT = 16
_FLOAT_NOISE = 1e-13


class SeenDelays:
    """The delays of the assignments met so far, at which later staircases are exact. Equal jobs share them."""

    def __init__(self) -> None:
        self.by_kind: dict[int, set[float]] = defaultdict(set)

    def note(self, board: Board, jobs: Iterable[int]) -> None:
        for job in jobs:
            if board.state.job_shape[job] >= 0 and board.problem.jobs.job_profile[job] >= 0:
                self.by_kind[board.problem.jobs.job_kind.item(job)].add(board.state.job_delay_s.item(job))


class Staircase:
    """Adds the variables and rows of goodput. `terms` + `offset` is then at least the value of all jobs that run."""

    def __init__(
        self,
        program: Program,
        scope: Scope,
        candidates: list[Candidate],
        seen: SeenDelays,
        resolution: int,
        allowance: Allowance,
    ) -> None:
        self._program, self._problem, self._allowance = program, scope.problem, allowance
        self._resolution, self._slowdown = resolution, scope.board.state.job_slowdown
        self.terms: dict[int, float] = {}
        self.offset = scope.board.worth().objective
        self.least_worth = math.inf
        """No job that has goodput is valued at less."""
        self._ladders: dict[tuple[int, int], list[float]] = {}

        jobs, senders = scope.problem.jobs, []
        for candidate in candidates:
            if jobs.job_profile[candidate.job] < 0:
                self.terms[candidate.started] = self._worth(candidate.job, candidate.form, 1.0)
                self.least_worth = min(self.least_worth, self.terms[candidate.started] or math.inf)
                continue
            senders.append(sender := add_sender(program, scope, candidate, allowance))
            for speed, compute_s in sender.compute_s.items():
                self.terms[speed] = self._value(sender, compute_s + sender.least_delay_s)
        self._links = add_links(program, scope.problem, senders, resolution, allowance)
        self._loads = {number: self._likely_loads(link) for number, link in self._links.items()}
        # Rounding hides this share of a delay from the rows, so a rung that must be reached lies that much lower.
        self._margin = min(0.25, scope.problem.tree.contention * (len(senders) + 2) / resolution + 8 * _FLOAT_NOISE)

        senders += bystanders(scope, self._links, program.variable("always", lower=1))
        for sender in senders:
            self._climb(sender, self._ladder(sender, seen.by_kind[jobs.job_kind.item(sender.job)]))

    def overrated(self, board: Board) -> list[int]:
        """The jobs whose delay on a board lies between two rungs."""
        state = board.state
        return [
            job
            for (job, form), ladder in self._ladders.items()
            if state.job_shape[job] >= 0
            and state.job_form[job] == form
            and not self._touches(ladder, state.job_delay_s.item(job))
        ]

    def _touches(self, ladder: list[float], delay_s: float) -> bool:
        below = ladder[max(bisect_right(ladder, delay_s * (1 + _FLOAT_NOISE)) - 1, 0)]
        return below >= delay_s * (1 - 2 * self._margin)

    def _value(self, sender: Sender, step_s: float) -> float:
        jobs = self._problem.jobs
        compute_s = jobs.profile_compute_s.item(jobs.profile_at(sender.job, sender.form).item())
        # A job on the board is slowed by its device's tenants at least as much as now. Any other has a factor of 1.
        return self._worth(sender.job, sender.form, compute_s / step_s / self._slowdown[sender.job])

    def _worth(self, job: int, form: int, ratio: float) -> float:
        goodput = self._problem.jobs.job_weight[job] * self._problem.shapes.form_gpus[form] * ratio
        return float(self._problem.curves.value(job, goodput))

    def _delay_s(self, flow: Flow, alone_s: float, load: float = 0) -> float:
        return flow.felt * alone_s * (1 + self._problem.tree.contention * (flow.fixed_busy + load / self._resolution))

    def _likely_loads(self, link: Link) -> list[float]:
        """Every load that a link can have, or an even choice among them where they are many."""
        loads: list[float] = [0]
        for shares in link.shares:
            self._allowance.claim(0)
            more = {load + share for load in loads for share in shares}
            loads = _thinned({*loads, *more}, self._resolution / self._problem.tree.contention, _LOADS_PER_LINK)
        return loads[1:]

    def _ladder(self, sender: Sender, seen: set[float]) -> list[float]:
        """Ascending from the least delay. With few jobs on its links, it holds every delay that the job can have."""
        unshared: set[float] = set()
        shared: set[float] = set()
        for flow in sender.felt_flows:
            self._allowance.claim(0)
            loads = self._loads[flow.link] if self._others(flow) else []
            for alone_s in set(flow.alone_s.values()):
                unshared.add(self._delay_s(flow, alone_s))
                shared.update(self._delay_s(flow, alone_s, load) for load in loads)
        ladder = [sender.least_delay_s]
        for delays in unshared, shared:
            above = {delay_s for delay_s in delays if delay_s > sender.least_delay_s}
            ladder += _thinned(above, min(sender.compute_s.values()), _RUNGS_OF_EACH_SORT)
        ladder = sorted(set(ladder))
        missed = {delay_s * (1 - self._margin) for delay_s in seen if not self._touches(ladder, delay_s)}
        ladder = self._ladders[sender.job, sender.form] = sorted({*ladder, *missed})
        return ladder

    def _climb(self, sender: Sender, ladder: list[float]) -> None:
        """Each rung costs the goodput between it and the one below, at the job's speed."""
        self._allowance.claim(4 * len(ladder) * len(sender.compute_s))
        reached: list[list[int]] = [[] for _ in ladder]
        for below, compute_s in sender.compute_s.items():
            values = [self._value(sender, compute_s + delay_s) for delay_s in ladder]
            self.least_worth = min(self.least_worth, values[-1])
            for rung, (higher, lower) in enumerate(pairwise(values), start=1):
                variable = self._program.variable(f"delayed_j{sender.job}")
                self._program.row("rungs_in_order", {below: 1, variable: -1}, lower=0)
                self.terms[variable] = lower - higher
                reached[rung].append(below := variable)
        for flow in sender.felt_flows:
            rungs = {
                state: max(bisect_right(ladder, self._delay_s(flow, alone_s)) - 1, 0)
                for state, alone_s in flow.alone_s.items()
            }
            self._own_traffic(rungs, reached)
            if self._others(flow):
                for state, rung in rungs.items():
                    self._contention(flow, state, ladder[rung + 1 :], reached[rung + 1 :])

    def _others(self, flow: Flow) -> int:
        """The most load that other jobs being placed can put on a flow's link."""
        return self._links[flow.link].most - flow.most_busy

    def _own_traffic(self, rungs: dict[int, int], reached: list[list[int]]) -> None:
        """`rungs` holds, by state, the rung that a job reaches even if no other joins it on the link."""
        for rung in sorted(set(rungs.values()) - {0}):
            self._allowance.claim(len(rungs))
            states = {state: 1 for state, own in rungs.items() if own >= rung}
            self._program.row("own_traffic", states | dict.fromkeys(reached[rung], -1), upper=0)

    def _contention(self, flow: Flow, state: int, ladder: list[float], reached: list[list[int]]) -> None:
        """In this state, the others' load stays below what would take the job to the first rung that is not set."""
        link, others = self._links[flow.link], self._others(flow)
        borne = []
        for delay_s in ladder:
            busy = (
                delay_s * (1 - _FLOAT_NOISE) / (flow.felt * flow.alone_s[state]) - 1
            ) / self._problem.tree.contention
            load = (busy - flow.fixed_busy) * self._resolution / link.step
            if load > others:
                break
            borne.append(max(math.ceil(load) - 1, 0))
        if not borne:
            return
        self._allowance.claim(len(flow.busy) + len(borne) * len(reached[0]))
        terms = {link.load: 1} | {variable: -busy for variable, busy in flow.busy.items()}
        terms[state] = terms.get(state, 0) + others - borne[0]
        for (less, more), variables in zip(pairwise([*borne, others]), reached, strict=False):
            terms.update(dict.fromkeys(variables, less - more))
        self._program.row("contention", {variable: each for variable, each in terms.items() if each}, upper=others)


def _thinned(values: Iterable[float], base: float, most: int) -> list[float]:
    """Ascending, and at most `most`, spread so that `base` + value grows by even ratios."""
    ordered = sorted(values)
    if len(ordered) <= most:
        return ordered
    span = math.log((base + ordered[-1]) / (base + ordered[0])) or 1.0
    cells = {int((most - 1) * math.log((base + value) / (base + ordered[0])) / span): value for value in ordered[::-1]}
    return sorted(cells.values())
