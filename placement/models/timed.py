"""A request for a schedule, once it is known to be valid."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from placement.models.axes import require_one_size
from placement.models.belonging import refuse_what_is_only_now
from placement.models.booked import require_sound_slots
from placement.models.errors import InputError, UnsupportedError
from placement.models.leaving import footprint, without
from placement.models.profiles import at_size
from placement.models.quantities import amounts_of
from placement.models.request import Job, Request, Role, ScheduleObjective
from placement.models.resolved import GPU, MODEL_PREFIX, SERVER_ROLE, Amounts, Gang, Resolved, gpus_of
from placement.models.resolving import resolve_jobs
from placement.models.sizes import counts_of
from placement.models.usage import usage_on_nodes
from placement.models.wording import placed_under, show

AS_GOOD_AS_DONE = 1e-6
"""A job that stops with this share of its work left has finished."""

Size = tuple[int, ...]
"""A count for each of a job's roles, as listed."""

OBJECTIVE_OF_METHOD: dict[str, ScheduleObjective] = {
    **dict.fromkeys(("smd", "pd_ors", "gadget"), "utility"),
    **dict.fromkeys(("afs", "pcs"), "completion_time"),
    "sjf_bco": "makespan",
}


class Course(Struct, frozen=True, gc=False):
    """What a job has to do, and at which sizes it may."""

    counts: list[Sequence[int]]
    """By role, ascending."""
    work: float
    """If it is `paced`: steps × `compute_s` × its GPUs at `count`, which its goodput at a weight of 1 works off.
    Otherwise seconds. Infinite for a permanent job."""
    paced: bool
    cap: Amounts = {}

    @property
    def elastic(self) -> bool:
        return any(len(counts) > 1 for counts in self.counts)

    @property
    def least(self) -> Size:
        return tuple(counts[0] for counts in self.counts)


class Timed(Struct, frozen=True):
    """Everything that the schedulers and the checker read."""

    request: Request
    objective: ScheduleObjective
    horizon_s: float
    present: Resolved
    """Time 0, with running jobs at the sizes that they have and the others at `count`. No gang in it is elastic."""
    cleared: Resolved
    """The same once every job that is not permanent has left."""
    courses: list[Course]
    """By job."""

    @property
    def jobs(self) -> list[int]:
        """Those that a schedule lists: all but the permanent."""
        return [index for index, course in enumerate(self.courses) if course.work < math.inf]

    def size_now(self, job: int) -> Size:
        return tuple(role.count for role in self.present.gangs[self.present.gang_of[job]].roles)

    def gang_at(self, job: int, size: Size) -> Gang:
        gang = self.present.gangs[self.present.gang_of[job]]
        if size == self.size_now(job):
            return gang
        roles = [replace(role, count=count) for role, count in zip(gang.roles, size, strict=True)]
        return replace(gang, roles=roles, gpus=gpus_of(roles))

    def allows(self, job: int, size: Size) -> bool:
        """Whether its roles' counts, `max_resources` and `workers_per_server` let a job run at this size."""
        course, ratio = self.courses[job], self.request.jobs[job].workers_per_server
        if any(count not in counts for count, counts in zip(size, course.counts, strict=True)):
            return False
        roles = list(zip(self.present.gangs[self.present.gang_of[job]].roles, size, strict=True))
        if ratio:
            servers = sum(count for role, count in roles if role.name == SERVER_ROLE)
            if sum(count for role, count in roles if GPU in role.amounts) > ratio * servers * (1 + 1e-12):
                return False
        return all(sum(n * role.amounts.get(key, 0) for role, n in roles) <= most for key, most in course.cap.items())


def resolve_timed(request: Request) -> Timed:
    """Resolve a request that `decoding.read` has accepted. Raises `InputError`."""
    refuse_what_is_only_now(request)
    objective = _objective(request)
    rigid, counts = [], []
    for index, job in enumerate(request.jobs):
        try:
            _require_timing(job, objective)
            counts.append([_role_counts(position, role) for position, role in enumerate(job.roles)])
            if any(len(each) > 1 for each in counts[-1]):
                require_one_size(job)
        except InputError as error:
            raise placed_under(f"jobs[{index}]", error) from None
        rigid.append(_at_present_size(job, counts[-1]))
    present = resolve_jobs(replace(request, jobs=rigid))
    _require_sound_start(present)
    _keep_written_batches(present, counts)
    require_sound_slots(request, present.fleet)
    courses = [_course(present, index, job, counts[index]) for index, job in enumerate(request.jobs)]
    leaving = {index: footprint(present, index) for index in present.load.nodes if not request.jobs[index].permanent}
    return Timed(request, objective, request.options.horizon_s or math.inf, present, without(present, leaving), courses)


def _objective(request: Request) -> ScheduleObjective:
    options = request.options
    own = OBJECTIVE_OF_METHOD.get(options.solver)
    objective = options.objective or own or "completion_time"
    assert objective in ("completion_time", "makespan", "utility")
    if own and objective != own:
        problem = f"{options.solver} pursues {own}, not {objective}"
        raise UnsupportedError("options.objective", problem, "Leave it out, or use the solver auto", objective)
    if options.horizon_s and objective != "utility":
        problem = f"a schedule for {objective} runs every job to its end"
        raise InputError("options.horizon_s", problem, "Leave it out, or set the objective utility", options.horizon_s)
    return objective


def _require_timing(job: Job, objective: ScheduleObjective) -> None:
    name = show(job.name)
    if job.running and job.arrival_s:
        raise InputError("arrival_s", f"job {name} runs already", "Leave out this or running", job.arrival_s)
    if job.permanent:
        if not job.running or job.steps:
            problem = f"job {name} never ends, which in a schedule only a running job without steps may do"
            raise InputError("permanent", problem, "Give it duration_s instead", True)
    elif job.steps and not job.training:
        problem = f"job {name} has steps but no training, which says how long one takes"
        raise InputError("steps", problem, "Add training, or give duration_s instead", job.steps)
    elif not (job.steps or job.duration_s):
        problem = f"job {name} has neither steps nor duration_s, so nothing says when it ends"
        raise InputError("duration_s", problem, "Add one, or mark a running job permanent")
    elif not job.steps and job.running and (job.running_s or 0) >= (job.duration_s or 0):
        problem = f"job {name} has run past its duration_s, so nothing says when it ends"
        raise InputError("duration_s", problem, "Raise it above running_s", job.duration_s)
    elif objective == "utility" and not job.utility:
        raise InputError("utility", f"job {name} has none, and that is the objective", "Add one")
    elif job.utility and job.utility.of == "progress" and not job.steps:
        raise InputError("utility.of", f"job {name} has no steps to make progress in", "Add steps", "progress")


def _role_counts(position: int, role: Role) -> Sequence[int]:
    try:
        return counts_of(role)
    except InputError as error:
        raise placed_under(f"roles[{position}]", error) from None


def _at_present_size(job: Job, counts: list[Sequence[int]]) -> Job:
    if not any(role.max_count or role.sizes for role in job.roles):
        return job
    roles = []
    for role, allowed in zip(job.roles, counts, strict=True):
        ranks = max((task.rank + 1 for task in job.running if task.role == role.name), default=0)
        count = next((count for count in allowed if count >= ranks), allowed[-1])
        # A share of the tasks goes by the written count, whatever the size.
        shares = {level: share * role.count / count for level, share in role.max_share.items()}
        roles.append(replace(role, count=count, max_count=None, sizes=[], max_share=shares))
    return replace(job, roles=roles)


def _require_sound_start(present: Resolved) -> None:
    jobs, load = present.request.jobs, present.load
    for index in load.damaged:
        problem = f"job {show(jobs[index].name)} has lost ranks, and a schedule repairs nothing"
        raise UnsupportedError(f"jobs[{index}].running", problem, "Repair it with solve first, or leave running out")
    for index, nodes in load.nodes.items():
        if not jobs[index].permanent and (overfull := load.overfull.intersection(nodes)):
            problem = f"node {show(present.fleet.names[min(overfull)])} is over capacity"
            raise UnsupportedError(f"jobs[{index}].running", problem, "Correct its load, or mark its jobs permanent")
        if not jobs[index].permanent and present.queues.limits_models(index):
            usage = usage_on_nodes(present.gangs[present.gang_of[index]], present.fleet, nodes)
            if sum(key.startswith(MODEL_PREFIX) for key in usage) > 1:
                problem = (
                    f"job {show(jobs[index].name)} runs on several GPU models, and its queue limits them one by one"
                )
                raise UnsupportedError(f"jobs[{index}].running", problem, "Mark it permanent, or limit `gpu` instead")


def _keep_written_batches(present: Resolved, counts: list[list[Sequence[int]]]) -> None:
    """A fixed batch is that of the job's `count`, not that of the size at which it was resolved because it runs so."""
    for index in present.load.nodes:
        if present.profile_of[index] >= 0 and (profile := present.profiles[present.profile_of[index]]).batch_gpus:
            gang, present.profile_of[index] = present.gangs[present.gang_of[index]], len(present.profiles)
            present.profiles.append(at_size(replace(profile, batch_gpus=_least_gpus(gang, counts[index])), gang))


def _least_gpus(gang: Gang, counts: list[Sequence[int]]) -> float:
    return gpus_of([replace(role, count=allowed[0]) for role, allowed in zip(gang.roles, counts, strict=True)])


def _course(present: Resolved, index: int, job: Job, counts: list[Sequence[int]]) -> Course:
    try:
        cap = amounts_of(job.max_resources) if job.max_resources else {}
    except InputError as error:
        raise placed_under(f"jobs[{index}].max_resources", error) from None
    if job.steps and job.training:
        gpus = _least_gpus(present.gangs[present.gang_of[index]], counts)
        return Course(
            counts, job.steps * present.profiles[present.profile_of[index]].written.compute_s * gpus, True, cap
        )
    elapsed_s = (job.running_s or 0) if job.running else 0
    return Course(counts, (job.duration_s or math.inf) - elapsed_s, False, cap)
