"""Why each waiting job waits, in a word and in a sentence."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from msgspec.structs import replace

from placement.engine.quotas import LimitExplainer
from placement.engine.reservations import has_no_place, kept_out, why_kept_out
from placement.engine.shortages import PowerExplainer
from placement.engine.wording import amount, describe_bar, describe_role, describe_rules
from placement.models.answer import Reason, Unplaced
from placement.models.resolved import GPU, WHOLE, Gang, RoleNeeds
from placement.models.wording import counted
from placement.problem.arrays import Floats, Ints, floats
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.kernel.surveying import FITS, MOST_HELD, RULED_OUT, SCARCEST_ROLE
from placement.solvers.prospects import Prospects
from placement.solvers.reserving import Reserved
from placement.solvers.run import Run


def survey_hopeless(run: Run) -> None:
    """Does ahead the slow part of explaining the jobs that no solver can start, so that no time need be kept for it."""
    if len(left := np.flatnonzero(~run.best.placed)):
        run.empty_prospects.survey(left[run.prospects.outcomes(left) == RULED_OUT])


def explain_waiting(run: Run, waiting: Ints, reserved: Reserved | None) -> list[Unplaced]:
    if not len(waiting):
        return []
    problem = run.problem
    form_of = problem.jobs.job_form
    if reserved:
        # Jobs of one form fare differently above and below the holder.
        below = problem.jobs.job_tier > problem.jobs.job_tier[reserved.hold.job]
        form_of = 2 * reserved.below.problem.jobs.job_form + below
    # The run's best answer and the final one leave the same forms waiting, though perhaps not the same jobs.
    left = np.flatnonzero(~run.best.placed & ~problem.changeable.either)
    forms, example = np.unique(form_of[left], return_index=True)
    jobs = left[example]
    before = run.prospects.outcomes(jobs)
    never, no_more = np.zeros(len(jobs), np.bool_), np.ones(len(jobs), np.bool_)
    never[before != FITS] = run.empty_prospects.outcomes(jobs[before != FITS]) == RULED_OUT
    # Filling is exact for one role, so only gangs of several can still have a place.
    doubtful = (before == FITS) & problem.shapes.has_several_roles[problem.jobs.job_form[jobs]]
    withheld = np.zeros(len(jobs), np.bool_)
    if reserved:
        no_more[doubtful] = has_no_place(reserved, jobs[doubtful])
        fitted = (before == FITS) & no_more
        withheld[fitted] = kept_out(run, reserved, jobs[fitted])
        if problem.changes_running:
            # An eviction may have left room that only the reservation keeps from a job.
            unfitted = (before != FITS) & below[jobs]
            withheld[unfitted] = run.remaining_prospects.outcomes(jobs[unfitted]) == FITS
    else:
        no_more[doubtful] = run.remaining_prospects.outcomes(jobs[doubtful]) == RULED_OUT

    explainer = _Explainer(run, jobs, why_kept_out(problem, reserved.hold) if reserved else "")
    why = {
        form: explainer.explain(job, *facts)
        for form, job, *facts in zip(
            *(column.tolist() for column in (forms, jobs, never, before, no_more, withheld)), strict=True
        )
    }
    listed, their_forms = problem.resolved.request.jobs, form_of[waiting].tolist()
    return [Unplaced(listed[job].name, *why[form]) for job, form in zip(waiting.tolist(), their_forms, strict=True)]


@dataclass(frozen=True)
class _Pool:
    """The sums over some eligible nodes, by resource, in thousandths."""

    nodes: int
    capacity: list[float]
    free: list[float]
    left: list[float]


class _Explainer:
    def __init__(self, run: Run, jobs: Ints, why_kept_out: str) -> None:
        self._run, self._problem, self._why_kept_out = run, run.problem, why_kept_out
        self._limits, self._power = LimitExplainer(run, jobs), PowerExplainer(run, jobs)
        self._column = {name: column for column, name in enumerate(run.problem.nodes.resources)}
        self._pools: dict[tuple[object, ...], _Pool] = {}
        self._exclusions: dict[object, str] = {}

    def explain(self, job: int, never: bool, before: int, no_more: bool, withheld: bool) -> tuple[Reason, str]:
        resolved = self._problem.resolved
        gang = resolved.gangs[resolved.gang_of[job]]
        if gang.holds:
            lost = (replace(role, count=role.open_count, held=()) for role in gang.roles)
            gang = replace(gang, roles=[role for role in lost if role.count])
        reason, detail = self._judge(job, gang, never, before, no_more)
        if withheld and reason != "quota":
            reason, detail = "reserved", self._why_kept_out
        reason, detail = self._power.explain(job, reason) or (reason, detail)
        roles = " and ".join(describe_role(role, len(gang.roles) > 1, resolved.fleet.levels) for role in gang.roles)
        rules = describe_rules(gang, resolved.request.jobs[job], resolved.fleet.levels)
        if job in resolved.load.damaged:
            roles += " to replace lost ranks"
        excluded = "".join(self._excluded(role, gang) for role in gang.roles)
        return reason, f"Needs {roles}{rules}; {detail}.{excluded}{self._barred(job, gang, reason)}"

    def _judge(self, job: int, gang: Gang, never: bool, before: int, no_more: bool) -> tuple[Reason, str]:
        pool = self._pool(gang.roles)
        if never:
            return "never_fits", self._lack(gang, empty=True) or (
                f"even on the empty cluster {self._misfit(job, gang, self._run.empty_prospects)}"
            )
        if over_limit := self._limits.explain(job):
            return "quota", over_limit
        if before != FITS and (lack := self._lack(gang, empty=False)):
            return "insufficient", lack
        needs = _total(gang.roles)
        main = (
            GPU if GPU in needs else max(needs, key=lambda n: needs[n] / (pool.free[self._column[n]] or 1), default=GPU)
        )
        free, left = (amount(main, sums[self._column[main]]) for sums in (pool.free, pool.left))
        if before == RULED_OUT:
            return "fragmented", f"its nodes have {free} free, but {self._misfit(job, gang, self._run.prospects)}"
        if before == FITS and no_more:
            return "outranked", f"it fitted, but other jobs got the room: its nodes had {free} free and keep {left}"
        return "undecided", f"its nodes keep {left} free; no place for all its roles was found, and none was ruled out"

    def _lack(self, gang: Gang, *, empty: bool) -> str | None:
        """Says which resource the eligible nodes have too little of, for the whole gang or for one role."""
        for roles in [gang.roles, *([role] for role in gang.roles if len(gang.roles) > 1)]:
            pool = self._pool(roles)
            whose = "it" if roles is gang.roles else f"role {roles[0].name}"
            if pool.nodes == 0:
                return f"{whose} may use no node"
            for name, needed in _total(roles).items():
                held = (pool.capacity if empty else pool.free)[self._column[name]]
                if held < needed * (1 - 1e-14):
                    have = f"{amount(name, held)} {'in all' if empty else 'free'}"
                    where = counted(pool.nodes, "eligible node")
                    return f"{whose} takes {amount(name, needed)}, against {have} on {where}"
        return None

    def _misfit(self, job: int, gang: Gang, prospects: Prospects) -> str:
        """Says how near the best shape comes."""
        if gang.holds:
            return f"its rules leave no room for all {sum(role.count for role in gang.roles)} beside its other ranks"
        shapes = self._problem.shapes
        offered, survey = shapes.of_form(self._problem.jobs.job_form[job]), prospects.table
        shape = max(
            offered, key=lambda s: survey[s, MOST_HELD] / shapes.part_count[shapes.role_part[survey[s, SCARCEST_ROLE]]]
        )
        offset, held = shapes.role_offset[survey[shape, SCARCEST_ROLE]], survey.item(shape, MOST_HELD)
        role = gang.roles[sum(shapes.role_offset[other] < offset for other in shapes.roles(shape))]
        where = "" if gang.within is None else f" in any one {self._problem.resolved.fleet.levels[gang.within]}"
        if len(offered) > 1 and shapes.shape_model[shape] != ANY_MODEL:
            where += " on one GPU model"
        if held == role.count and gang.neighbours.max_on:
            return f"it does not fit under that cap{where}"
        if held == role.count and role.nvlink_unit and len(gang.roles) == 1:
            return f"its NVLink domains lack room for runs of {role.nvlink_unit}{where}"
        if held == role.count:
            return f"its roles fit one by one and not together{where}"
        tasks = f"{role.name} task" if len(gang.roles) > 1 else "task"
        if role.count == 1:
            return f"no node has room for its {tasks}"
        return f"there is room for {held} of its {counted(role.count, tasks)}{where}"

    def _excluded(self, role: RoleNeeds, gang: Gang) -> str:
        key = role.node_rules
        if key not in self._exclusions:
            counts = self._problem.eligibility.exclusions(role)
            self._exclusions[key] = ", ".join(f"{count} by {rule}" for rule, count in counts)
        whose = f" for {role.name}" if len(gang.roles) > 1 else ""
        total = counted(self._problem.tree.node_count, "node")
        return self._exclusions[key] and f" Excluded{whose}, of {total}: {self._exclusions[key]}."

    def _barred(self, job: int, gang: Gang, reason: Reason) -> str:
        """Counts the nodes that other jobs bar: after the answer if it is they that took the room, else before."""
        problem, shapes = self._problem, self._problem.shapes
        if not problem.markers.marking or reason == "never_fits":
            return ""
        prospects = self._run.remaining_prospects if reason in ("outranked", "undecided") else self._run.prospects
        bars = prospects.board.bars(
            shapes.role_part.item(shapes.shape_roles[shapes.form_shapes[problem.jobs.job_form[job]]])
        )
        causes, counts = [], np.bincount(bars - NONE)[1:]
        for marker in np.flatnonzero(counts).tolist():
            (rule, group), level = problem.markers.marker_names[marker], problem.markers.marker_level[marker] - 1
            owner = level == gang.neighbours.exclusive
            causes.append(
                f"{counts[marker]} by {describe_bar(rule, group, problem.resolved.fleet.levels[level], owner)}"
            )
        return f" Barred, of {counted(problem.tree.node_count, 'node')}: {', '.join(causes)}." if causes else ""

    def _pool(self, roles: list[RoleNeeds]) -> _Pool:
        key = tuple(role.node_rules for role in roles)
        if key not in self._pools:
            allowed = np.flatnonzero(reduce(np.logical_or, map(self._problem.eligibility.allowed, roles)))
            self._pools[key] = _Pool(len(allowed), *np.einsum("tnr->tr", self._amounts.take(allowed, axis=1)).tolist())
        return self._pools[key]

    @cached_property
    def _amounts(self) -> Floats:
        """Capacity, free before and free after, by node and resource, in thousandths."""
        nodes = self._problem.nodes
        self._run.board.load(self._problem.lean(self._run.best), pricing=False)
        rooms = (self._run.prospects.board.state, self._run.board.state)
        amounts = np.stack([floats(nodes.capacity), *(free_by_node(nodes, room) for room in rooms)])
        amounts[:, :, GPUS] = np.round(amounts[:, :, GPUS] * WHOLE)
        return amounts


def _total(roles: list[RoleNeeds]) -> dict[str, int]:
    total: dict[str, int] = {}
    for role in roles:
        for name, each in role.amounts.items():
            total[name] = total.get(name, 0) + role.count * each
    return total
