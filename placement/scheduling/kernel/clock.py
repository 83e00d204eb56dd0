"""What the event engine reads and writes beside the solver's state, whose jobs are the variants."""

from placement.problem.arrays import Bools, Floats, Ints

NEVER = float("inf")
# The columns of `Clock.log_rows` and `Clock.log_times`.
LOGGED_JOB, LOGGED_VARIANT = range(2)
LOGGED_AT_S, LOGGED_STEP_S = range(2)


class Workload:
    """The jobs. Each has *sizes*, in order of GPUs, and each size has the variants that suit different times."""

    job_arrival_s: Floats
    job_work: Floats
    job_paced: Bools
    job_restart_s: Floats
    job_rank: Ints
    """0 for those served first."""
    job_pausable: Bools
    job_movable: Bools
    """Whether it may be placed anew at the same size."""
    job_preempts: Bools
    job_reserved_gbps: Floats
    job_sizes: Ints
    """Where each job's sizes start."""
    size_gpus: Floats
    size_rate: Floats
    """The most work that it could do in a second; 0 where it has no place."""
    size_variants: Ints
    variant_size: Ints
    variant_from_s: Floats
    variant_until_s: Floats
    """When it may start."""
    job_first_variant: Ints
    first_node: Ints
    first_device: Ints
    """Where the jobs run at time 0. Tasks are numbered as in the solver's state."""
    job_age_s: Floats
    """How long it has run by time 0."""
    protected_s: float
    horizon_s: float
    pool_gpus: float
    """What permanent load leaves."""
    by_arrival: Ints
    wakes_s: Floats
    """Ascending: the other times at which a waiting job may become able to start."""
    always_hosting: Bools
    link_open_gbps: Floats
    """By domain: what permanent jobs leave unreserved."""


class Progress:
    """The present moment."""

    now: float
    arrived: int
    woken: int
    active: Ints
    active_count: int
    """The jobs that have arrived and not ended."""
    job_variant: Ints
    """In hand; `NONE` while it waits."""
    job_left: Floats
    job_rate: Floats
    job_since_s: Floats
    job_ready_s: Floats
    """When its phase began, and when its restart is over."""
    job_begun: Bools
    job_finish_s: Floats
    held_gpus: float
    link_reserved_gbps: Floats
    node_settled: Ints
    job_settled: Bools
    """Whether it runs as it did when time last passed. The search cannot reach its tasks."""
    job_kept: Ints
    kept_node: Ints
    kept_device: Ints
    """The variant, and its tasks, when time last passed."""
    job_changed: Bools
    changed: Ints
    changed_count: int
    log_rows: Ints
    log_times: Floats
    log_count: int
    log_tasks: Ints
    """Node and device of each task of each logged variant."""
    log_task_count: int
    most_tasks: int
    """The most that one moment could log."""


class Policy:
    """What `dispatch` goes by. A unit of a job's work is worth its price / (the work thought to be left)^haste."""

    job_price: Floats
    haste: float
    job_error: Floats
    """The work that it is said to have, less what it has."""
    job_top: Ints
    """Its largest size in use."""
    job_insists: Bools
    """Whether jobs behind it must not delay it."""
    job_expires_s: Floats
    """It starts only if it could end by then."""
    strict: bool
    """Whether no job passes one that waits."""
    patience_s: float
    """How long an allocation is expected to last, and so has to make up for a restart."""


class Scratch:
    key: Floats
    """By place in `active`."""
    job_value: Floats
    job_goal: Ints
    job_next: Ints
    heap_job: Ints
    heap_key: Floats
    heap_count: int
    form_refused: Ints
    round: int


class Clock(Workload, Progress, Policy, Scratch):
    """The type of an engine kernel's second argument."""
