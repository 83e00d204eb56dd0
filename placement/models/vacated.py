"""Between `vacated` in an answer and the placeholders that stand for it."""

from collections.abc import Iterator
from itertools import chain, islice

from msgspec import convert
from msgspec.structs import replace

from placement.models.answer import (
    Answer,
    Proposal,
    ProposedAllocation,
    ProposedTask,
    ProposedUnplaced,
    Score,
    Violation,
)
from placement.models.resolved import SIZE_WITHOUT_GPUS, Resolved, Vacating
from placement.models.wording import show


def hide_placeholders(resolved: Resolved, answer: Answer) -> Answer:
    if (vacating := resolved.vacating) is None:
        return answer
    hidden = vacating.placeholders
    vacated = [task.node for each in answer.allocations if each.job in hidden for task in each.tasks]
    return replace(
        answer,
        allocations=[each for each in answer.allocations if each.job not in hidden],
        unplaced=[each for each in answer.unplaced if each.job not in hidden],
        vacated=sorted(vacated, key=resolved.fleet.index.__getitem__),
        score=counted_in_nodes(vacating, answer.score),
        bound=counted_in_nodes(vacating, answer.bound),
    )


def counted_in_nodes(vacating: Vacating, score: Score) -> Score:
    """With the placeholders' admission as `vacated`."""
    admitted = dict(score.admitted)
    return replace(score, vacated=round(admitted.pop(str(vacating.rank)) / _worth(vacating), 6), admitted=admitted)


def wrongly_vacated(resolved: Resolved, answer: Answer | Proposal) -> Iterator[Violation]:
    """Nodes in `vacated` that were not asked for, or that still have a task."""
    if not answer.vacated:
        return
    vacating, fleet, jobs = resolved.vacating, resolved.fleet, resolved.request.jobs
    leaving = {*(each.job for each in answer.allocations), *(entry.get("job") for entry in answer.preempted)}
    staying = (task for job in jobs if job.name not in leaving for task in job.running)
    arriving = (task.node for each in answer.allocations for task in each.tasks)
    occupied = set(chain((task.node for task in staying), arriving))
    for name in answer.vacated:
        if vacating is None or fleet.index.get(name) not in vacating.candidates:
            yield Violation("vacated", None, f"node {show(name)} is not one that the request lets be vacated")
        elif name in occupied:
            yield Violation("vacated", None, f"node {show(name)} still has a task, or is listed twice")
        occupied.add(name)
    if vacating is not None:
        wanted, at_once = sum(vacating.placeholders.values()), max(vacating.placeholders.values())
        if len(answer.vacated) > wanted or len(answer.vacated) % at_once:
            yield Violation("vacated", None, f"it lists {len(answer.vacated)} nodes, and {wanted} are asked for")


def show_placeholders(resolved: Resolved, vacating: Vacating, answer: Answer | Proposal) -> Proposal:
    """For an answer in which `wrongly_vacated` finds nothing."""
    stated = replace(answer, ledger=None, retuned=answer.retuned or [])  # unset fields do not convert
    proposal = convert(stated, Proposal, from_attributes=True)
    running = {resolved.request.jobs[index].name for index in resolved.load.nodes}
    leavers = [entry.get("job", "") for entry in answer.preempted]
    leavers += [each.job for each in answer.allocations if each.job in running]
    nodes, started, waiting = iter(answer.vacated), [], []
    for name, size in vacating.placeholders.items():
        if tasks := [ProposedTask(rank=rank, node=node) for rank, node in enumerate(_in_order(resolved, nodes, size))]:
            started.append(ProposedAllocation(job=name, tasks=tasks, after=leavers))
        else:
            waiting.append(ProposedUnplaced(job=name))

    def shown(score: Score | None) -> Score | None:
        if score is None:
            return None
        vacated = len(answer.vacated) if score.vacated is None else score.vacated
        return replace(score, admitted={str(vacating.rank): vacated * _worth(vacating), **score.admitted})

    return replace(
        proposal,
        allocations=proposal.allocations + started,
        unplaced=None if proposal.unplaced is None else proposal.unplaced + waiting,
        vacated=[],
        score=shown(proposal.score),
        bound=shown(proposal.bound),
    )


def _in_order(resolved: Resolved, nodes: Iterator[str], count: int) -> list[str]:
    """The next few, so ordered that ranks on them are contiguous."""
    fleet = resolved.fleet
    return sorted(islice(nodes, count), key=lambda name: [level[fleet.index[name]] for level in fleet.domains])


def _worth(vacating: Vacating) -> float:
    """What one node adds to the placeholders' admission."""
    return SIZE_WITHOUT_GPUS / max(vacating.placeholders.values())
