"""How far each job gets in a schedule, and what that is worth."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from placement.models.answer import Score, Violation
from placement.models.checker.schedules.itinerary import SLACK, Spell
from placement.models.timed import AS_GOOD_AS_DONE, Timed
from placement.models.utility import utility_of


class Outcome(NamedTuple):
    done: float
    """The share of its work; exactly 1 if that is what it comes to."""
    end_s: float


def outcomes(timed: Timed, spells: list[Spell], work: list[float]) -> dict[int, Outcome]:
    """By job that runs. `work` is by spell."""
    totals: dict[int, float] = {}
    slack: dict[int, float] = {}
    for spell, amount in zip(spells, work, strict=True):
        totals[spell.job] = totals.get(spell.job, 0) + amount
        rate = max(amount / (spell.finish_s - spell.start_s), 1)
        slack[spell.job] = slack.get(spell.job, 0) + SLACK * spell.finish_s * rate
    found = {}
    for job, spell in {spell.job: spell for spell in spells}.items():
        whole = timed.courses[job].work
        complete = abs(totals[job] - whole) <= AS_GOOD_AS_DONE * whole + slack[job]
        found[job] = Outcome(1.0 if complete else totals[job] / whole, spell.finish_s)
    return found


def wrong_endings(timed: Timed, found: dict[int, Outcome]) -> Iterator[Violation]:
    """A job ends when its work is done. For utility it may also stop at the horizon, or be preempted for good."""
    for job, (done, end_s) in found.items():
        written = timed.request.jobs[job]
        may_stop = timed.objective == "utility" and (written.preemptible or end_s == timed.horizon_s)
        if done > 1 or (done < 1 and not may_stop):
            yield Violation("progress", written.name, f"when it ends at {end_s:g} s it has done {done:.6%} of its work")


def score_of(timed: Timed, found: dict[int, Outcome]) -> Score:
    jobs, ranks = timed.request.jobs, timed.present.rank_of
    admitted = {str(rank): 0.0 for rank in sorted(set(ranks), reverse=True)}
    for job in (*found, *timed.cleared.load.nodes):
        admitted[str(ranks[job])] += jobs[job].weight * timed.gang_at(job, timed.courses[job].least).size
    took_s = {job: end_s - jobs[job].arrival_s for job, (done, end_s) in found.items() if done == 1}
    weight = sum(jobs[job].weight for job in took_s)
    utilities = (
        jobs[job].weight * float(utility_of(utility, took_s.get(job, math.inf), done * (jobs[job].steps or 0)))
        for job, (done, _) in found.items()
        if (utility := jobs[job].utility)
    )
    return Score(
        admitted,
        makespan_s=max((end_s for _, end_s in found.values()), default=0.0),
        mean_completion_s=sum(jobs[job].weight * seconds for job, seconds in took_s.items()) / weight
        if weight
        else 0.0,
        utility=sum(utilities, 0.0) if timed.objective == "utility" else None,
    )
