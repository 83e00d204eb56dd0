"""Answers a request with `cluster.power`: who runs is settled at the least draw, and then the settings are chosen."""

from msgspec.structs import replace

from placement.engine.answering import build_answer
from placement.engine.scoring import tidy, with_figures
from placement.models.answer import Allocation, Answer, Retuning
from placement.models.collector import collector_paused
from placement.models.draws import Menu, Mode, Power
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.deciding import decide
from placement.solvers.energy.pooling import most_over_placements
from placement.solvers.energy.spreading import spread
from placement.solvers.energy.tuning import Tuning, tune
from placement.solvers.portfolio import SOLVERS
from placement.solvers.reserving import solve_in_turn
from placement.solvers.run import Run
from placement.solvers.scores import reaches
from placement.solvers.twins import earliest_first


def answer_with_power(run: Run, power: Power, solver: str, budget: Budget) -> Answer:
    problem, exact = run.problem, solver != "best_fit"
    gains_differ = any(len(set(_gains(menu))) > 1 for menu in power.menus)
    reserved = solve_in_turn(run, SOLVERS[solver], budget.share(0.4) if gains_differ else budget)

    def effort(share: float) -> Budget | None:
        return budget.share(share) if exact else None

    if not reserved and (run.best.placed != (ordered := earliest_first(problem, run.best)).placed).any():
        run.impose(ordered, run.record)
    tuning = tune(run, run.best, effort(0.3), reserved.hold.place.drawn if reserved else None)
    bound = tuning.bound if not len(run.hopeful()) else float("inf")
    if power.menus and not problem.minimises_cost:
        bound = min(bound, most_over_placements(run, effort(0.1)))
        held_back = any(mode.gain < max(_gains(power.menus[job])) for job, mode in tuning.modes.items())
        # Whether a starving job is owed room, and where, depends on the places of the others.
        if held_back and run.best.placed[run.queue].any() and run.best.placed[problem.jobs.starving].all():
            before, goal = run.best, bound * (1 - run.options.tolerance)
            tuning = spread(run, tuning, goal, SOLVERS[solver], budget.share(0.9), exact=exact)
            if (found := run.best) is not before:
                decide(run, budget)
                prove_pooled(run)
                if run.best is not found:
                    run.impose(earliest_first(problem, run.best))
                    tuning = tune(run, run.best, effort(1))
    with collector_paused():
        answer = _with_settings(build_answer(run, budget, reserved), power, tuning)
    if problem.minimises_cost:
        return answer
    name = problem.resolved.objective
    score = replace(answer.score, **{name: tidy(tuning.value)})
    most = replace(answer.bound, **{name: tidy(tuning.value if reaches(tuning.value, bound) else bound)})
    answer = with_figures(answer, score, most, name)
    proved = answer.status == "optimal" and run.unproved().min(initial=run.objective_term) == run.objective_term
    return replace(answer, stopped_by=budget.limit_met or ("proof" if proved else "stall"))


def _gains(menu: Menu) -> list[float]:
    return [mode.gain for modes in menu.values() for mode in modes]


def _with_settings(answer: Answer, power: Power, tuning: Tuning) -> Answer:
    jobs = tuning.problem.resolved.request.jobs
    modes = {jobs[index].name: mode for index, mode in tuning.modes.items()}
    allocations = [_in_mode(each, modes.pop(each.job)) for each in answer.allocations]
    retuned = [
        Retuning(job=name, setting=modes[name].name, power_limit_w=modes[name].limit_w)
        for index, present in power.present.items()
        if modes.get(name := jobs[index].name, present) != present
    ]
    score = replace(answer.score, goodput=tidy(tuning.goodput), power_w=tidy(tuning.power_w))
    return replace(answer, allocations=allocations, retuned=retuned, score=score)


def _in_mode(allocation: Allocation, mode: Mode) -> Allocation:
    step_s = allocation.step_s and allocation.step_s / mode.speed
    return replace(allocation, setting=mode.name, power_limit_w=mode.limit_w, step_s=step_s)
