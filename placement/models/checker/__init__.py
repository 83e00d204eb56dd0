"""Checks and scores an answer from the request alone. It shares no code with the solvers."""

from collections.abc import Iterator
from itertools import chain, islice

from msgspec.structs import replace

from placement.models.answer import Answer, Proposal, Verdict, Violation
from placement.models.belonging import asks_for_schedule
from placement.models.checker.claims import false_claims
from placement.models.checker.eligibility import Eligibility, ineligible_tasks
from placement.models.checker.evictions import wrongful_evictions
from placement.models.checker.held import changed_devices
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.left_waiting import Remainder, gangs_said_not_to_fit, jobs_that_fit
from placement.models.checker.moves import impossible_order, needless_moves
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.power import Settings
from placement.models.checker.quotas import exceeded_limits
from placement.models.checker.reservation import broken_reservation, closed_nodes
from placement.models.checker.room import Room
from placement.models.checker.roster import Roster
from placement.models.checker.schedules import check_schedule
from placement.models.checker.scoring import score_of
from placement.models.checker.sizes import JUDGED_LEAN, Sizes
from placement.models.checker.topology import misplaced_ranks
from placement.models.checker.traffic import step_times
from placement.models.checker.turnover import Turnover
from placement.models.checker.yielding import Yielding
from placement.models.collector import collector_paused
from placement.models.decoding import Source, read
from placement.models.leaving import without
from placement.models.limits import MAX_VIOLATIONS
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.models.timed import resolve_timed
from placement.models.vacated import counted_in_nodes, show_placeholders, wrongly_vacated

__all__ = ["check", "check_either", "check_request", "check_schedule", "is_schedule"]


def check(resolved: Resolved, answer: Answer | Proposal) -> Verdict:
    """Hold `answer` to every hard rule and to whatever it states, and score it.

    Allocations that are not whole gangs on listed nodes are reported and left out of the score.
    """
    vacating, devices_required = resolved.vacating, isinstance(answer, Answer)
    wrong = list(islice(wrongly_vacated(resolved, answer), MAX_VIOLATIONS))
    if vacating:
        answer = show_placeholders(resolved, vacating, replace(answer, vacated=[]) if wrong else answer)
    judge = (
        _check_yielding if resolved.extra_rank else _check_sizes if any(g.counts for g in resolved.gangs) else _check
    )
    verdict = judge(resolved, answer, devices_required)
    score = counted_in_nodes(vacating, verdict.score) if vacating else verdict.score
    return Verdict(verdict.valid and not wrong, wrong or verdict.violations, score, verdict.step_s)


def _check_yielding(resolved: Resolved, answer: Answer | Proposal, devices_required: bool) -> Verdict:
    yielding = Yielding(resolved, answer)
    verdict = _check_sizes(yielding.resolved, yielding.answer, devices_required)
    violations = verdict.violations or list(islice(yielding.violations(), MAX_VIOLATIONS))
    return replace(verdict, valid=not violations, violations=violations)


def _check_sizes(resolved: Resolved, answer: Answer | Proposal, devices_required: bool) -> Verdict:
    sizes = Sizes(resolved, answer)
    verdict = _check(*sizes.as_stated(), devices_required, lean=False)
    violations = verdict.violations or list(sizes.violations())
    if not violations:
        violations = [each for each in _check(*sizes.lean(), devices_required).violations if each.rule in JUDGED_LEAN]
    return replace(verdict, valid=not violations, violations=violations)


def _check(resolved: Resolved, answer: Answer | Proposal, devices_required: bool, lean: bool = True) -> Verdict:
    """Unless `lean`, the answer has extra workers, which keep nobody waiting and need not be contiguous."""
    leavers = Leavers(resolved, answer)
    before, resolved = resolved, without(resolved, leavers.held)
    roster = Roster(resolved, answer, leavers.evicted)
    said_not_to_fit = gangs_said_not_to_fit(resolved, roster) if lean else {}
    layout = Layout(resolved, roster.started, roster.nodes, whole_cluster=bool(said_not_to_fit or leavers.evicted))
    room = Room(layout, roster.tasks, devices_required)
    eligibility = Eligibility(layout)
    neighbourhood = Neighbourhood(layout)
    settings = Settings(layout, answer)
    slowed = room.tenants.slowdowns() if room.tenants else {}
    step_s = settings.paced(step_times(layout))
    step_s |= {index: step_s[index] * factor for index, factor in slowed.items() if index in step_s}
    score = score_of(layout, step_s, slowed, leavers, settings)

    broken = chain(
        leavers.violations,
        roster.violations,
        room.violations(),
        ineligible_tasks(layout, eligibility),
        misplaced_ranks(layout, contiguous=lean),
        exceeded_limits(layout),
        settings.violations(),
        neighbourhood.violations(),
        changed_devices(layout, roster.tasks),
    )
    violations = list(islice(broken, MAX_VIOLATIONS))
    # What remains and what the answer is worth mean little while the placement itself is wrong.
    if not violations:
        remainder = Remainder(layout, room, eligibility, neighbourhood)
        changes = _wrong_changes(before, answer, layout, roster, leavers, remainder)
        idle = jobs_that_fit(resolved, remainder, said_not_to_fit)
        starved, claims = (
            broken_reservation(before, resolved.load, roster, answer) if lean else (),
            false_claims(layout, answer, score, step_s),
        )
        violations = list(islice(chain(changes, idle, starved, claims), MAX_VIOLATIONS))
    jobs = resolved.request.jobs
    return Verdict(not violations, violations, score, {jobs[index].name: step for index, step in step_s.items()})


def _wrong_changes(
    before: Resolved, answer: Answer | Proposal, layout: Layout, roster: Roster, leavers: Leavers, remainder: Remainder
) -> Iterator[Violation]:
    if leavers.held or any(allocation.after for allocation in answer.allocations):
        turnover = Turnover(layout, roster.tasks, leavers)
        yield from wrongful_evictions(layout, leavers, turnover, remainder, closed_nodes(before, answer))
        yield from needless_moves(before, layout, leavers, turnover)
        yield from impossible_order(layout, answer, leavers, turnover)


def check_request(request: Source, answer: Source) -> Verdict:
    """As `check` or `check_schedule`, for typed objects, mappings or JSON. Raises `InputError`."""
    with collector_paused():
        return check_either(read(request, Request), read(answer, Proposal))


def check_either(request: Request, answer: Proposal) -> Verdict:
    if is_schedule(request, answer):
        return check_schedule(resolve_timed(request), answer)
    return check(resolve(request), answer)


def is_schedule(request: Request, answer: Proposal) -> bool:
    """An answer is a schedule if it states a time, or if the request's options ask for one."""
    states_times = any(allocation.start_s is not None for allocation in answer.allocations)
    has_makespan = answer.score is not None and answer.score.makespan_s is not None
    return states_times or has_makespan or asks_for_schedule(request.options)
