"""Checks and scores an answer from the request alone. It shares no code with the solvers."""

from itertools import chain, islice

from placement.models.answer import Answer, Proposal, Verdict
from placement.models.checker.claims import false_claims
from placement.models.checker.eligibility import Eligibility, ineligible_tasks
from placement.models.checker.held import changed_devices
from placement.models.checker.layout import Layout
from placement.models.checker.left_waiting import gangs_said_not_to_fit, jobs_that_fit
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.quotas import exceeded_limits
from placement.models.checker.reservation import broken_reservation
from placement.models.checker.room import Room
from placement.models.checker.roster import Roster
from placement.models.checker.scoring import score_of
from placement.models.checker.topology import misplaced_ranks
from placement.models.checker.traffic import step_times
from placement.models.decoding import Source, read
from placement.models.limits import MAX_VIOLATIONS
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.models.unsupported import refuse_changes, refuse_if_needed

__all__ = ["check", "check_request"]


def check(resolved: Resolved, answer: Answer | Proposal) -> Verdict:
    """Hold `answer` to every hard rule and to whatever it states, and score it.

    Allocations that are not whole gangs on listed nodes are reported and left out of the score.
    Raises `UnsupportedError` if the verdict would depend on preemption or moves.
    """
    refuse_changes(resolved, answer)
    roster = Roster(resolved, answer)
    said_not_to_fit = gangs_said_not_to_fit(resolved, roster)
    layout = Layout(resolved, roster.started, roster.nodes, whole_cluster=bool(said_not_to_fit))
    room = Room(layout, roster.tasks, devices_required=isinstance(answer, Answer))
    eligibility = Eligibility(layout)
    neighbourhood = Neighbourhood(layout)
    step_s = step_times(layout)
    score = score_of(layout, step_s)

    broken = chain(
        roster.violations,
        room.violations(),
        ineligible_tasks(layout, eligibility),
        misplaced_ranks(layout),
        exceeded_limits(layout),
        neighbourhood.violations(),
        changed_devices(layout, roster.tasks),
    )
    violations = list(islice(broken, MAX_VIOLATIONS))
    # What remains and what the answer is worth mean little while the placement itself is wrong.
    if not violations:
        refuse_if_needed(resolved, roster.could_run_later())
        idle = jobs_that_fit(layout, room, eligibility, neighbourhood, said_not_to_fit)
        starved = broken_reservation(resolved, roster, answer)
        violations = list(islice(chain(idle, starved, false_claims(layout, answer, score, step_s)), MAX_VIOLATIONS))
    jobs = resolved.request.jobs
    return Verdict(not violations, violations, score, {jobs[index].name: step for index, step in step_s.items()})


def check_request(request: Source, answer: Source) -> Verdict:
    """As `check`, for typed objects, mappings or JSON. Raises `InputError` if either cannot be read."""
    return check(resolve(read(request, Request)), read(answer, Proposal))
