"""Checks and scores a schedule. Each phase is judged as a job that starts, and progress is integrated anew."""

from collections.abc import Iterator
from itertools import chain, islice

from msgspec import UNSET

from placement.models.answer import Answer, Proposal, Verdict, Violation
from placement.models.checker.arrays import floats
from placement.models.checker.claims import allocation_claims, false_figures
from placement.models.checker.eligibility import Eligibility, ineligible_tasks
from placement.models.checker.layout import Layout
from placement.models.checker.schedules.itinerary import Itinerary, Spell
from placement.models.checker.schedules.occupancy import Occupancy
from placement.models.checker.schedules.outcome import outcomes, score_of, wrong_endings
from placement.models.checker.schedules.progress import count_steps
from placement.models.checker.topology import misplaced_ranks
from placement.models.checker.traffic import Traffic
from placement.models.limits import MAX_VIOLATIONS
from placement.models.resolved import Resolved
from placement.models.timed import Timed
from placement.models.variants import Variant, as_jobs, prefer_binds_until_s

__all__ = ["broken_rules", "check_schedule"]


def check_schedule(timed: Timed, answer: Answer | Proposal) -> Verdict:
    """Hold `answer` to every hard rule and to whatever it states, and score it. Step times are those at the start."""
    schedule = _Schedule(timed, answer)
    spells, layout, jobs = schedule.spells, schedule.layout, timed.request.jobs
    work, step_s = schedule.work()
    found = outcomes(timed, spells, work)
    score = score_of(timed, found)
    opening = {spell.job: number for number, spell in reversed(list(enumerate(spells)))}
    step_s_of = {number: step_s[number] for job, number in sorted(opening.items()) if jobs[job].training}

    violations = list(islice(chain(schedule.violations(), wrong_endings(timed, found)), MAX_VIOLATIONS))
    if not violations:
        allocations = allocation_claims(
            layout, zip(sorted(opening.values()), answer.allocations, strict=True), step_s_of
        )
        violations = list(islice(chain(allocations, false_figures(answer, score, timed.objective)), MAX_VIOLATIONS))
    return Verdict(not violations, violations, score, {jobs[spells[n].job].name: step for n, step in step_s_of.items()})


def broken_rules(timed: Timed, answer: Answer | Proposal) -> list[Violation]:
    """For a schedule whose speeds did not come from the formula: every rule but those about progress and figures."""
    return list(islice(_Schedule(timed, answer).violations(), MAX_VIOLATIONS))


class _Schedule:
    def __init__(self, timed: Timed, answer: Answer | Proposal) -> None:
        self._timed, self._devices_required = timed, isinstance(answer, Answer) and answer.ledger is UNSET
        self._itinerary = Itinerary(timed, answer)
        self.spells = self._itinerary.spells
        self._resolved = as_jobs(timed, [self._variant(spell) for spell in self.spells])
        self.layout = _layout(self._resolved, dict(enumerate(self.spells)))
        self._traffic = Traffic(self.layout) if self.spells else None

    def _variant(self, spell: Spell) -> Variant:
        """Maintenance windows are judged by the spell's own times."""
        return Variant(spell.job, spell.size, 0.0, 0 < prefer_binds_until_s(self._timed, spell.job) <= spell.start_s)

    def violations(self) -> Iterator[Violation]:
        yield from self._itinerary.violations
        if self._traffic:
            yield from Occupancy(self.layout, self.spells, self._devices_required).violations(self._traffic.flows)
        if new := {number: spell for number, spell in enumerate(self.spells) if not spell.goes_on}:
            layout = self.layout if len(new) == len(self.spells) else _layout(self._resolved, new)
            yield from ineligible_tasks(layout, Eligibility(layout))
            yield from misplaced_ranks(layout)

    def work(self) -> tuple[list[float], list[float]]:
        """By spell: the work done, and the step time at its start."""
        if not self._traffic:
            return [], []
        timed, resolved = self._timed, self._resolved
        times_s = floats(
            seconds
            for spell in self.spells
            for seconds in (
                spell.start_s,
                spell.start_s + spell.restarts * timed.request.jobs[spell.job].restart_s,
                spell.finish_s,
            )
        ).reshape(-1, 3)
        steps, step_s = count_steps(self.layout, self._traffic, self._traffic.flows, times_s)
        work = [
            made * resolved.gangs[gang].gpus * resolved.profiles[profile].compute_s
            if timed.courses[spell.job].paced
            else max(finish_s - ready_s, 0)
            for spell, made, (_, ready_s, finish_s), gang, profile in zip(
                self.spells, steps.tolist(), times_s.tolist(), resolved.gang_of, resolved.profile_of, strict=False
            )
        ]
        return work, step_s.tolist()


def _layout(resolved: Resolved, spells: dict[int, Spell]) -> Layout:
    return Layout(
        resolved, list(spells), [node for spell in spells.values() for node in spell.nodes], whole_cluster=False
    )
