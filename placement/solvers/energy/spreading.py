"""Places the admitted jobs again, each as if it drew what it should, so that the budgets spread the hungry ones."""

import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from placement.models.applying import benched
from placement.models.drawing import model_at
from placement.models.draws import Mode, on_model
from placement.models.profiles import WITHOUT_TRAINING
from placement.models.resolved import WHOLE, Resolved
from placement.problem import compile_problem
from placement.problem.arrays import floats, ints
from placement.problem.withholding import carried_over
from placement.solvers.budget import Budget
from placement.solvers.energy.pooling import Pool
from placement.solvers.energy.tuning import Tuning, tune
from placement.solvers.run import Run
from placement.solvers.twins import earliest_first

_FILLS = 1.0, 0.97, 0.92, 0.7
"""The shares of the pool's spare power that the trials hand out. The less, the more easily the jobs fit."""


def spread(
    run: Run, best: Tuning, goal: float, solver: Callable[[Run, Budget], None], budget: Budget, *, exact: bool
) -> Tuning:
    """`best` belongs to `run.best`, and both are replaced by any better placement. One trial is always made."""
    problem, aims, longest_s = run.problem, _Aims(run, best), 0.0
    for number, fill in enumerate(_FILLS):
        if best.value >= goal or (number and budget.exhausted()):
            break
        if number and budget.seconds < longest_s:
            budget.note_hurried()
            break
        began, share = time.monotonic(), budget.share(0.5 if fill != _FILLS[-1] else 1)
        trial = Run(compile_problem(aims.as_request(fill)))
        longest_s = max(longest_s, 3 * (time.monotonic() - began))
        solver(trial, share.share(0.6))
        # The jobs that found no place at their aim may have one at their least draw.
        run.complete(carried_over(trial.best, trial.problem, problem))
        admission = run.board.worth().compare(run.worth, run.objective_term)
        placed = earliest_first(problem, run.board.assignment())
        if admission >= 0 and placed.placed[problem.jobs.starving].all():
            tuned = tune(run, placed, share if exact else None)
            if admission > 0 or tuned.value > best.value * (1 + run.options.tolerance):
                run.impose(placed)
                best = tuned
    return best


class _Aims:
    """By job and model, the mode that pays best at the pool's price of power."""

    def __init__(self, run: Run, first: Tuning) -> None:
        problem, resolved = run.problem, run.problem.resolved
        assert resolved.power
        self._resolved, self._menus = resolved, resolved.power.menus
        self._waiting = np.flatnonzero(~run.best.placed).tolist()
        pool = Pool(run, np.flatnonzero(run.best.placed & ~problem.jobs.job_fixed), ints([]))

        def best_mode(job: int, modes: tuple[Mode, ...], price: float) -> Mode:
            values = problem.curves.value(job, pool.goodput[job] * floats([mode.gain for mode in modes]))
            return modes[np.argmax(values - price * self._units(job) * floats([mode.draw for mode in modes]))]

        def best_modes(price: float) -> dict[int, dict[str, Mode]]:
            placed = np.flatnonzero(run.best.placed).tolist()
            return {job: {m: best_mode(job, modes, price) for m, modes in self._menus[job].items()} for job in placed}

        self._tops = self._aims = best_modes(0)
        self._stretch = 1.0
        if pool.price:
            # Equal jobs change mode at the same price, so the aims are stretched to use just what the pool has.
            aims = best_modes(pool.price)
            self._aims = aims if self._extra(aims, first) else self._tops
            run.board.load(run.best, pricing=False)
            started = problem.room.power_left[problem.tree.root] - run.board.state.power_left[problem.tree.root]
            self._stretch = max(pool.power - float(started), 0) / max(self._extra(self._aims, first), 1)

    def _units(self, job: int) -> float:
        return self._resolved.gangs[self._resolved.gang_of[job]].gpus * WHOLE

    def _extra(self, aims: dict[int, dict[str, Mode]], first: Tuning) -> float:
        """What they draw above the least, on the models that the jobs have now."""
        total = 0.0
        for job, own in aims.items():
            model = model_at(self._resolved, job, first.hosts[job])
            total += self._units(job) * (on_model(own, model).draw - on_model(self._menus[job], model)[0].draw)
        return total

    def as_request(self, fill: float) -> Resolved:
        """Its jobs have the shapes that they had. Where a job's gain depends on the model, its speed there shows it."""
        resolved = self._resolved
        gangs, gang_of, profiles, profile_of = (
            [*resolved.gangs],
            [*resolved.gang_of],
            [*resolved.profiles],
            [*resolved.profile_of],
        )
        known: dict[tuple[object, ...], tuple[int, int]] = {}
        for job, aims in self._aims.items():
            gang, profile, tops = gangs[gang_of[job]], profile_of[job], self._tops[job]
            if (key := (gang_of[job], profile, *aims.values())) not in known:
                draws = {
                    model: min(least + int((aims[model].draw - least) * self._stretch * fill), tops[model].draw)
                    for model, least in gang.draws.items()
                }
                known[key] = len(gangs), len(profiles) if len(aims) > 1 else profile
                gangs.append(replace(gang, draws=draws))
                if len(aims) > 1:
                    own = profiles[profile] if profile >= 0 else WITHOUT_TRAINING
                    profiles.append(replace(own, speed={m: own.speed.get(m, 1) * aims[m].gain for m in aims}))
            gang_of[job], profile_of[job] = known[key]
        request = replace(resolved.request, warm_start=None)
        aimed = replace(
            resolved, request=request, gangs=gangs, gang_of=gang_of, profiles=profiles, profile_of=profile_of
        )
        return benched(aimed, self._waiting)
