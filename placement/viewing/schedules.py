"""The view of a schedule."""

from msgspec.structs import replace

from placement.formats.hostlist import compress
from placement.models.answer import FIGURE_OF, Proposal, ProposedPhase, Score
from placement.models.checker.arrays import floats
from placement.models.history import History, history_of
from placement.models.resolved import GPU, WHOLE
from placement.models.timed import Timed
from placement.models.wording import counted
from placement.viewing import histories
from placement.viewing.view import Figure, Table, View
from placement.viewing.wording import score_table, standing, time_span


def schedule_view(timed: Timed, answer: Proposal, score: Score, heading: View) -> View:
    """The answer must be valid, and `score` the checker's."""
    history = schedule_history(timed, answer)
    placed = {each.job for each in answer.allocations}
    stated = {each.job: [each.reason or "", each.message] for each in answer.unplaced or ()}
    names = [timed.request.jobs[job].name for job in timed.jobs]
    waiting = [[name, *stated.get(name, ["", ""])] for name in names if name not in placed]
    runs = [
        [
            each.job,
            time_span(each.start_s or 0),
            time_span(each.finish_s or 0),
            str(len(each.phases) or 1),
            compress(task.node for task in each.tasks),
        ]
        for each in sorted(answer.allocations, key=lambda each: (each.start_s, each.finish_s))
    ]
    ending = f"The last finishes after {time_span(score.makespan_s or 0)}, at modelled speeds."
    tally = Figure("Scheduled", f"{len(placed):,} of {counted(len(names), 'job')}", ending if placed else "None runs.")
    only = {"schedule": history}
    charts = [histories.timeline(history), histories.utilisation(only), histories.queue_length(only)]
    return replace(
        heading,
        figures=[tally, *standing(score, answer, FIGURE_OF[timed.objective])],
        charts=charts if placed else [],
        tables=[
            Table("Not scheduled", ["Job", "Reason", "Why"], waiting, "<<<"),
            Table("Jobs", ["Job", "Start", "Finish", "Phases", "Nodes at its start"], runs, "<>>><"),
            score_table(score, answer.bound, timed.request),
        ],
    )


def schedule_history(timed: Timed, answer: Proposal) -> History:
    """Permanent jobs and `used` are left out of the GPUs held, and of the GPUs that there are."""
    jobs, present = timed.request.jobs, timed.present
    index_of = {job.name: index for index, job in enumerate(jobs)}
    rows = []
    for each in sorted(answer.allocations, key=lambda each: index_of[each.job]):
        index = index_of[each.job]
        amounts = {role.name: role.amounts.get(GPU, 0) for role in present.gangs[present.gang_of[index]].roles}
        whole = ProposedPhase(start_s=each.start_s or 0, finish_s=each.finish_s or 0, tasks=each.tasks)
        rows += [
            (index, phase.start_s, phase.finish_s, sum([amounts[task.role] for task in phase.tasks]) / WHOLE)
            for phase in each.phases or [whole]
        ]
    job, start_s, finish_s, held = ([row[column] for row in rows] for column in range(4))
    taken = timed.cleared.load.taken
    gpus = sum(
        max(capacity.get(GPU, 0) - taken.get(node, {}).get(GPU, 0), 0)
        for node, capacity in enumerate(present.fleet.capacity)
    )
    phases = floats(job).astype(int), floats(start_s), floats(finish_s), floats(held)
    return history_of(list(index_of), floats(each.arrival_s for each in jobs), phases, gpus / WHOLE)
