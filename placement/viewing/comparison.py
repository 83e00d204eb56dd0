"""The same request under our rewrite of Kueue's rule."""

from msgspec.structs import replace

from placement.models import comparing
from placement.models.answer import Proposal, ProposedUnplaced, Score
from placement.models.checker import check
from placement.models.resolved import Resolved
from placement.models.wording import counted, number
from placement.peers import RULES, CannotExpressError
from placement.peers.preempting import preempt_like_kueue
from placement.viewing.outcomes import gpus_started, outcome_of
from placement.viewing.view import Outcome

_SUBJECT = "our rewrite of Kueue's rule"
_NO_PLACE = "The rule takes one job at a time, and found no place for this one in its turn."
_MOST_WORK = 2 * 10**8
"""The nodes that the rule may look at under one setting, in some seconds. It looks at all of them for each job."""
_WORK_PER_TRY = 10_000
"""What a search for a place costs besides."""
_VERDICTS = {1: "this answer is the better", 0: "the two are equally good", -1: "the rule's answer is the better"}


def compare_with_kueue(resolved: Resolved, ours: Outcome, score: Score) -> tuple[Outcome | None, str]:
    """The rule's best valid outcome, and how ours differs. Without one, why."""
    jobs = resolved.written.jobs
    most_tries = _MOST_WORK / (len(resolved.fleet.names) + _WORK_PER_TRY)
    if len(jobs) - len(resolved.load.nodes) > most_tries:
        return None, f"No comparison with {_SUBJECT}: it would take too long on a request this large."
    try:
        answers, handicap = _answers(resolved, most_tries)
    except CannotExpressError as reason:
        return None, f"No comparison with {_SUBJECT}: {reason}."
    judged = [(answer, check(resolved, answer)) for answer in answers]
    valid = [(answer, _ranked(resolved, verdict.score), verdict.score) for answer, verdict in judged if verdict.valid]
    if not valid:
        broken = judged[0][1].violations[0]
        return None, f"No comparison with {_SUBJECT}: it does not keep this request's rule `{broken.rule}`."
    best = comparing.best(ranked for _, ranked, _ in valid)
    answer, ranked, theirs = next(each for each in valid if each[1] is best)

    placed = {each.job for each in answer.allocations}
    waiting = [
        job.name for index, job in enumerate(jobs) if job.name not in placed and index not in resolved.load.nodes
    ]
    answer = replace(answer, unplaced=[ProposedUnplaced(job=name, message=_NO_PLACE) for name in waiting])
    _, outcome = outcome_of(resolved, answer, theirs, "Kueue's rule (our rewrite)")
    verdict = _VERDICTS[comparing.compare(_ranked(resolved, score), ranked)]
    return outcome, (
        f"Beside {_SUBJECT}, this answer starts {_gpus(gpus_started(ours.jobs) - gpus_started(outcome.jobs))} "
        f"and has {_goodput(score.goodput or 0, theirs.goodput or 0)}. "
        f"With priorities and evictions counted first, {verdict}.{handicap}"
    )


def _answers(resolved: Resolved, most_tries: float) -> tuple[list[Proposal], str]:
    """Under each of the rule's settings, with a sentence if one of them is missing."""
    answers = [RULES[name](resolved) for name in ("kueue_rule", "kueue_rule_largest")]
    if any(job.running and job.preemptible for job in resolved.request.jobs):
        try:
            answers.append(preempt_like_kueue(resolved, most_tries))
        except CannotExpressError as reason:
            return answers, f" The rule was run without evictions, since with them {reason}."
    return answers, ""


def _ranked(resolved: Resolved, score: Score) -> Score:
    """Moves that have a price are part of the objective, and must not be ranked ahead of it."""
    return score if resolved.request.options.move_price is None else replace(score, moved=None)


def _gpus(difference: float) -> str:
    if not round(difference, 3):
        return "as many GPUs"
    return counted(abs(difference), "more GPU" if difference > 0 else "fewer GPU")


def _goodput(ours: float, theirs: float) -> str:
    if not (round(difference := ours - theirs, 2)):
        return "the same modelled goodput"
    amount = number(abs(difference), 1 if abs(difference) >= 10 else 2)
    share = f" ({difference / theirs:+.2%})" if theirs > 0 else ""
    return f"{amount} {'more' if difference > 0 else 'less'} modelled goodput{share}"
