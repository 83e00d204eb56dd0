"""PD-ORS, reconstructed: each arriving job is admitted if some schedule is worth more than the room that it takes."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from placement.models.errors import InternalError
from placement.models.ledger import Booking, Ledger, Stay
from placement.models.resolved import GPU, SERVER_ROLE, WHOLE
from placement.models.timed import Size, Timed
from placement.scheduling.floor import Floor
from placement.scheduling.methods.scope import refuse
from placement.scheduling.plan import Plan
from placement.scheduling.sizes import with_fewest_servers
from placement.scheduling.slotted.applicant import Applicant, Shift
from placement.scheduling.slotted.book import Book
from placement.scheduling.slotted.slots import Slots, refuse_unslotted, roles_of, run_until, slots_of
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

_RUNGS = 20

_Run = tuple[int, int, Shift]
"""From one slot until another, a job works the same shift."""


def pd_ors(plan: Plan, budget: Budget) -> None:
    timed = plan.timed
    _refuse_what_is_outside(plan)
    slots, pool_gpus = slots_of(plan, "pd_ors"), plan.floor.clock.pool_gpus
    sizes = [
        [] if job.permanent else worker_ladder(timed, index, pool_gpus) for index, job in enumerate(timed.request.jobs)
    ]
    floor = Floor(timed, sizes)
    book = Book(floor, timed.request.ledger or Ledger(slots.length_s))
    admitted: dict[int, list[_Run]] = {}
    for job in floor.clock.by_arrival.tolist():
        if plan.best is not None and budget.exhausted():
            return
        book.go_on_to(slots.first_from(timed.request.jobs[job].arrival_s))
        if schedule := Applicant(floor, book, slots, job).best_schedule():
            admitted[job] = _runs(schedule)
            book.enter(_booking(floor, job, admitted[job]))
        budget.spend(len(sizes[job]) * (1 + book.end - book.slot))
    plan.offer(_play(floor, slots, admitted))
    if plan.options.solver == "pd_ors":
        plan.ledger = book.ledger()


def _refuse_what_is_outside(plan: Plan) -> None:
    timed = plan.timed
    refuse_unslotted(timed, "pd_ors", "completion")
    if (plan.floor.problem.room.device_free % WHOLE).any():
        refuse("pd_ors", "cluster.nodes", "books whole GPUs, and the load takes part of one", None, "Round that up")
    links_limit = plan.floor.problem.tree.link_s_per_byte.any()
    for job in timed.jobs:
        roles, training = roles_of(timed, job), timed.request.jobs[job].training
        if len(roles) > 1 + any(role.name == SERVER_ROLE and GPU not in role.amounts for role in roles):
            refuse(
                "pd_ors", f"jobs[{job}].roles", "takes one role of workers, and perhaps ps", None, "Merge the others"
            )
        sends = timed.present.profiles[timed.present.profile_of[job]].bytes_per_step
        if links_limit and sends and training and not training.reserved_gbps:
            problem = "promises finish times, so no job's speed may depend on a later one"
            refuse("pd_ors", f"jobs[{job}].training.reserved_gbps", problem, None, "Add it")


def worker_ladder(timed: Timed, job: int, pool_gpus: float) -> list[Size]:
    """Counts of workers, evenly on a logarithmic scale, each with the fewest servers that its ratio allows."""
    roles, counts = roles_of(timed, job), timed.courses[job].counts
    working = int(GPU not in roles[0].amounts)

    def size(workers: int) -> Size:
        return with_fewest_servers(
            timed, job, tuple(workers if n == working else each[0] for n, each in enumerate(counts))
        )

    def too_many(workers: int) -> bool:
        return workers * roles[working].amounts[GPU] > pool_gpus * WHOLE or not timed.allows(job, size(workers))

    allowed = bisect_left(counts[working], True, key=too_many)
    rungs = range(1, allowed + 1) if allowed <= _RUNGS else np.unique(np.geomspace(1, allowed, _RUNGS).round())
    return [size(counts[working][int(rung) - 1]) for rung in rungs]


def _runs(schedule: dict[int, Shift]) -> list[_Run]:
    runs: list[_Run] = []
    for slot, shift in schedule.items():
        goes_on = runs and runs[-1][1] == slot and np.array_equal(runs[-1][2].counts, shift.counts)
        runs.append((runs.pop()[0] if goes_on else slot, slot + 1, shift))
    return runs


def _booking(floor: Floor, job: int, runs: list[_Run]) -> Booking:
    written, names, listed_as = (
        floor.timed.request.jobs[job],
        floor.timed.present.fleet.names,
        floor.problem.tree.listed_as,
    )
    stays = [
        Stay(slot, end, {names[listed_as[n]]: shift.counts[:, n].tolist() for n in np.flatnonzero(shift.counts.any(0))})
        for slot, end, shift in runs
    ]
    gbps = floor.clock.job_reserved_gbps.item(job)
    return Booking(written.name, [role.resources for role in written.roles], stays, gbps)


def _play(floor: Floor, slots: Slots, admitted: dict[int, list[_Run]]) -> Timetable:
    """The engine's progress, not the plan's, decides when each job finishes."""
    stops: dict[int, list[int]] = defaultdict(list)
    starts: dict[int, list[tuple[int, Shift]]] = defaultdict(list)
    for job, runs in admitted.items():
        for slot, end, shift in runs:
            starts[slot].append((job, shift))
            stops[end].append(job)
    floor.rewind()
    for slot in sorted({*starts, *stops}):
        if not run_until(floor, slots.start_s(slot)):
            break
        floor.stop(stops[slot])
        for job, shift in starts[slot]:
            if floor.clock.job_left[job] > 0 and not shift.start(floor, job):
                raise InternalError(f"pd_ors booked room for jobs[{job}] that was not free in slot {slot}")
    return floor.timetable()
