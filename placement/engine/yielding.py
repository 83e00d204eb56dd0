"""Extra workers with a priority of their own. A trial settles which are given back, and the solve keeps the rest."""

import time
from collections.abc import Callable
from itertools import count, pairwise

from msgspec.structs import replace

from placement.engine.keeping import TasksOf
from placement.engine.scoring import tidy, with_figures
from placement.engine.sizing import carried_out
from placement.engine.starting import first_run
from placement.models.answer import Answer
from placement.models.applying import applied, lean, not_among, running_tasks
from placement.models.checker import check
from placement.models.lending import drained_nodes, guards, having_yielded, lenders, may_take
from placement.models.resizing import present_count
from placement.models.resolved import GPU, WHOLE, Gang, Neighbours, Queues, Resolved, gpus_of
from placement.models.vacated import hide_placeholders
from placement.solvers.budget import Budget
from placement.solvers.portfolio import SOLVERS
from placement.solvers.reserving import solve_in_turn

_TRIAL_SHARE = 0.3
_GENTLE_ROUNDS = 3
_COST_OF_A_WORKER = 1e-3
"""Small, so that extra workers go before a whole job of their rank."""

_Counts = dict[int, int]
"""By job: the count of its elastic role."""


def answer_with_yielding(resolved: Resolved, answer_to: Callable[[Resolved, float], Answer], started: float) -> Answer:
    """`answer_to` solves a request in which such workers stay, as if it had arrived at the time given."""
    jobs, able = resolved.request.jobs, guards(resolved)
    lowest = min((resolved.extra_rank[index] for index in able), default=None)
    if lowest is None or not any(may_take(resolved, index, lowest) for index in range(len(jobs))):
        return answer_to(resolved, started)
    options = resolved.request.options
    budget = Budget(started + _TRIAL_SHARE * options.time_limit_s, options.most_moves)
    counts, hopeful, setting_up_s = _trial(resolved, able, budget)
    # Restating the solve's answer and checking it take about four times as long as setting up the trial.
    hurried = started - 4 * setting_up_s
    answer = _widened(resolved, _lawful(resolved, counts, lambda cut: answer_to(cut, hurried)), lowest, hopeful)
    unproved = "stall" if answer.stopped_by == "proof" and answer.gap else answer.stopped_by
    return replace(answer, stopped_by="time" if budget.limit_met == "time" else unproved)


def _trial(resolved: Resolved, able: set[int], budget: Budget) -> tuple[_Counts, set[int], float]:
    """The counts to which jobs shrink, the jobs that giving back might start, and the time taken to set up."""
    began, drained, counts = time.monotonic(), drained_nodes(resolved), {}
    for index in able:
        nodes = resolved.load.nodes[index][-present_count(resolved, index) :]
        for low, high in reversed(_steps(resolved, index)):
            if not drained.isdisjoint(nodes[low:high]):
                counts[index] = low
    trial, steps = _as_victims(having_yielded(lean(resolved, lenders(resolved)), counts), sorted(able))
    run = first_run(trial)
    setting_up_s = time.monotonic() - began
    if run.problem.changeable.job_evictable[list(steps)].any():
        solve_in_turn(run, SOLVERS[resolved.request.options.solver], budget)
    for victim, (index, low) in reversed(steps.items()):
        if run.best.placed[index] and not run.best.placed[victim]:
            counts[index] = low
    return counts, set(run.hopeful().tolist()), setting_up_s


def _steps(resolved: Resolved, index: int) -> list[tuple[int, int]]:
    """The ranks between each two sizes of a job, up to its present one."""
    counts, present = resolved.gangs[resolved.gang_of[index]].counts, present_count(resolved, index)
    return [(low, high) for low, high in pairwise(counts) if high <= present]


def _as_victims(resolved: Resolved, owners: list[int]) -> tuple[Resolved, dict[int, tuple[int, int]]]:
    """With each step of these jobs as a preemptible job of its own, and by such job, its owner and its first rank."""
    cut = having_yielded(resolved, {index: resolved.gangs[resolved.gang_of[index]].counts[0] for index in owners})
    jobs, gangs, gang_of, rank_of = [*cut.request.jobs], [*cut.gangs], [*cut.gang_of], [*cut.rank_of]
    queue_of, tasks_of, steps = dict(cut.queues.queue_of), TasksOf(), {}
    for index in owners:
        gang, owner = resolved.gangs[resolved.gang_of[index]], jobs[index]
        role, rules = gang.roles[-1], gang.neighbours
        tasks, rules = running_tasks(resolved, index)[-role.count :], Neighbours(rules.exclusive, None, rules.apart)
        victim = replace(owner, running=[], running_s=None, training=None, preemptible=True, waited_s=0.0)
        for low, high in _steps(resolved, index):
            steps[len(jobs)] = index, low
            tasks_of[len(jobs)] = [replace(task, rank=task.rank - low) for task in tasks[low:high]]
            if index in queue_of:
                queue_of[len(jobs)] = queue_of[index]
            # Every later rank goes with it.
            cost = _COST_OF_A_WORKER * owner.weight * (role.count - low) * (role.amounts.get(GPU, WHOLE) / WHOLE)
            jobs.append(replace(victim, name=f"{owner.name} (rank {low})", eviction_cost=cost))
            roles = [replace(role, count=high - low, segments=[], max_per={})]
            gang_of.append(len(gangs))
            gangs.append(Gang(roles, None, None, True, gpus_of(roles), rules))
            rank_of.append(resolved.extra_rank[index])
    trial = replace(
        cut,
        request=replace(cut.request, jobs=jobs, warm_start=None),
        gangs=gangs,
        gang_of=gang_of,
        profile_of=cut.profile_of + [-1] * len(steps),
        rank_of=rank_of,
        queues=Queues(cut.queues.shares, queue_of),
    )
    return applied(trial, tasks_of), steps


def _lawful(resolved: Resolved, counts: _Counts, answer_to: Callable[[Resolved], Answer]) -> Answer:
    """The solve may find other places than the trial did. A job then takes back what it need not have given."""
    names, rounds = [job.name for job in resolved.request.jobs], count()
    while counts:
        cut = having_yielded(resolved, counts)
        answer = answer_to(cut)
        evicted = {entry["job"] for entry in answer.preempted}
        if doomed := [index for index in counts if names[index] in evicted]:
            counts = {index: counts[index] for index in counts.keys() - doomed}
            continue
        answer = _with_shrinking(resolved, cut, answer, sorted(counts))
        violations = check(resolved, hide_placeholders(resolved, answer)).violations
        if not violations:
            return answer
        blamed, gentle = {each.job for each in violations}, next(rounds) < _GENTLE_ROUNDS
        for index in [index for index in counts if names[index] in blamed] or list(counts):
            counts[index] = resolved.gangs[resolved.gang_of[index]].covering(counts[index] + 1)
            if counts[index] == present_count(resolved, index) or not gentle:
                del counts[index]
    return answer_to(resolved)


def _with_shrinking(resolved: Resolved, cut: Resolved, answer: Answer, givers: list[int]) -> Answer:
    """The answer to `cut` as one to `resolved`."""
    jobs = resolved.request.jobs
    index_of = {job.name: index for index, job in enumerate(jobs)}
    changes = {index: running_tasks(cut, index) for index in givers}
    leaving: dict[str, list[str]] = {}
    for index in givers:
        for task in not_among(running_tasks(resolved, index), changes[index]):
            leaving.setdefault(task.node, []).append(jobs[index].name)
    after = {}
    for each in answer.allocations:
        index = index_of[each.job]
        new = not_among(each.tasks, running_tasks(cut, index))
        awaited = [name for task in new for name in leaving.get(task.node, ()) if name != each.job]
        changes[index], after[index] = each.tasks, list(dict.fromkeys([*awaited, *each.after]))
    changes |= {index_of[entry["job"]]: [] for entry in answer.preempted}
    return replace(answer, allocations=carried_out(resolved, changes, after)[1])


def _widened(resolved: Resolved, answer: Answer, lowest: int, hopeful: set[int]) -> Answer:
    """With bounds above the rank `lowest` that hold whatever is given back: every job that has a chance runs."""
    waiting, evicted = {each.job for each in answer.unplaced}, {entry["job"] for entry in answer.preempted}
    admitted = {
        rank: answer.score.admitted[rank] if int(rank) > lowest else most
        for rank, most in answer.bound.admitted.items()
    }
    for index, job in enumerate(resolved.request.jobs):
        rank = resolved.rank_of[index]
        if rank > lowest and (job.name in evicted or (job.name in waiting and index in hopeful)):
            admitted[str(rank)] = tidy(admitted[str(rank)] + job.weight * resolved.gangs[resolved.gang_of[index]].size)
    losses = {rank: loss for rank, loss in (answer.bound.evicted or {}).items() if int(rank) < lowest}
    bound = replace(answer.bound, admitted=admitted, evicted=losses or None)
    return with_figures(answer, answer.score, bound, resolved.objective)
