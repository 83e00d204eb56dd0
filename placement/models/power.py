"""Resolves power budgets and the jobs' settings, as docs/energy.md states them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NoReturn

from msgspec.structs import replace

from placement.models.drawing import drawn_in_domains, drawn_on_nodes, gpu_hosts, show_domain
from placement.models.draws import AMPLE, CLUSTER, MICROWATTS, MILLIWATTS, Menu, Mode, Power, matching, show_watts
from placement.models.errors import InputError, UnsupportedError
from placement.models.fleet import domains_by_path, level_index
from placement.models.grouping import fingerprint, require_unique
from placement.models.limits import MAX_WARNINGS
from placement.models.quantities import amounts_of
from placement.models.request import ClusterPower, Job, JobPower, Options, Request, Setting
from placement.models.resolved import GPU, WHOLE, Fleet, Gang, Resolved
from placement.models.wording import placed_under, show, suggest

_NOTHING_STATED = JobPower()
_ADD_POWER = "Add `power: {gpu_w: 700}` to the cluster, with the most that one of its GPUs draws"


def with_power(resolved: Resolved) -> Resolved:
    """Gives every gang its `draws`, and jobs that draw differently different gangs. Raises `InputError`."""
    request = resolved.request
    if request.options.energy_weight is not None and request.options.objective != "efficiency":
        problem, remedy = "only the objective efficiency weighs energy", "Choose that objective, or leave this out"
        raise InputError("options.energy_weight", problem, remedy, request.options.energy_weight)
    if (stated := request.cluster.power) is None:
        _require_no_use(request)
        return resolved
    _refuse_changes(resolved)
    try:
        rated_w, budgets = _rated_w(resolved.fleet, stated), _budgets(resolved.fleet, stated)
    except InputError as error:
        raise placed_under("cluster.power", error) from None

    power, writer = Power(budgets, [], {}, _strangers(resolved.fleet, rated_w)), _MenuWriter(rated_w, request.options)
    gangs, gang_of, hosts = list[Gang](), list[int](), resolved.load.hosts
    known: dict[tuple[int, bytes, str | None], tuple[int, Menu, Mode | None]] = {}
    for index, job in enumerate(request.jobs):
        gang = resolved.gangs[resolved.gang_of[index]]
        models = (resolved.fleet.models[node] for node, _ in gpu_hosts(gang, hosts.get(index, ())))
        model = max(models, key=lambda each: (rated_w.get(each, 0), each), default=None)
        if (key := (resolved.gang_of[index], fingerprint(job.power), model)) not in known:
            try:
                menu, present = writer.write(job, gang, model)
            except InputError as error:
                raise placed_under(f"jobs[{index}]", error) from None
            known[key] = len(gangs), menu, present
            gangs.append(replace(gang, draws={each: modes[0].draw for each, modes in menu.items()}))
        number, menu, present = known[key]
        if present:
            power.present[index] = present
        gang_of.append(number)
        power.menus.append(menu)
    resolved = replace(resolved, gangs=gangs, gang_of=gang_of, power=power)
    room = max(MAX_WARNINGS - len(resolved.warnings), 0)
    resolved.warnings.extend(islice(chain(_overdrawn(resolved, power), writer.warnings.values()), room))
    return resolved


def energy_weight(options: Options) -> float:
    if options.objective != "efficiency":
        return 0.0
    return 0.5 if options.energy_weight is None else options.energy_weight


class _MenuWriter:
    def __init__(self, rated_w: dict[str, float], options: Options) -> None:
        self._rated_w, self._energy_weight = rated_w, energy_weight(options)
        self._peak_w = max(rated_w.values())
        self.warnings: dict[object, str] = {}

    def write(self, job: Job, gang: Gang, running_on: str | None) -> tuple[Menu, Mode | None]:
        """A job's menu and, if it runs on a GPU of some model, its present mode."""
        stated = job.power or _NOTHING_STATED
        _require_fitting_gang(job, gang)
        self._warn_of_unusable(job.name, stated)
        if running_on is not None:
            present = _present(modes := self._modes(stated, running_on), stated.current)
            return {"": modes if stated.adjustable else (present,)}, present
        allowed = [role.gpu_models for role in gang.roles if GPU in role.amounts]
        usable = [model for model in self._rated_w if any(not models or model in models for models in allowed)]
        menu = {model: self._modes(stated, model) for model in usable or [*self._rated_w][:1]}
        if len(set(menu.values())) == 1:
            return {"": next(iter(menu.values()))}, None
        if gang.mix_gpu_models:
            problem = "under `cluster.power`, a job cannot mix GPU models on which it draws or runs differently"
            remedy = "Leave it out, or give the job one `power.draw_w` or the same settings for every model"
            raise UnsupportedError("mix_gpu_models", problem, remedy, True)
        return menu, None

    def _modes(self, stated: JobPower, model: str) -> tuple[Mode, ...]:
        places = [place for place, setting in enumerate(stated.settings) if self._applies(setting, model)]
        settings = [stated.settings[place] for place in places]
        names = [setting.name or f"{setting.limit_w:g}W" for setting in settings]
        require_unique(names, "setting", lambda at: f"power.settings[{places[at]}].name")
        modes = [
            self._mode(name, setting.limit_w, setting.draw_w or setting.limit_w, setting.speed)
            for name, setting in zip(names, settings, strict=True)
        ]
        modes.sort(key=lambda mode: (mode.draw, -mode.speed, mode.limit_w))
        return tuple(modes or [self._mode(None, None, stated.draw_w or self._rated_w.get(model, self._peak_w), 1.0)])

    def _applies(self, setting: Setting, model: str) -> bool:
        is_meant = setting.gpu_model is None or setting.gpu_model.casefold() == model
        return is_meant and setting.limit_w <= self._rated_w.get(model, self._peak_w)

    def _mode(self, name: str | None, limit_w: float | None, draw_w: float, speed: float) -> Mode:
        gain = speed / (1 - self._energy_weight * (1 - draw_w / self._peak_w))
        return Mode(name, limit_w, round(draw_w * MILLIWATTS), speed, gain)

    def _warn_of_unusable(self, job: str, stated: JobPower) -> None:
        for setting in stated.settings:
            model = setting.gpu_model
            if model is not None and model.casefold() not in self._rated_w:
                advice = suggest(model, self._rated_w, "They are not used")
                text = f"job {show(job)} has power settings for GPU model {show(model)}, which no node has. {advice}."
                self.warnings.setdefault(model, text)
            elif not any(self._applies(setting, each) for each in self._rated_w):
                text = f"job {show(job)} has a limit of {setting.limit_w:g} W, above `gpu_w`. That setting is not used."
                self.warnings.setdefault(setting.limit_w, text)


def _present(modes: tuple[Mode, ...], current: str | float | None) -> Mode:
    found = matching(modes, current, None) if isinstance(current, str) else matching(modes, None, current)
    if len(found) == 1:
        return found[0]
    problem = f"{len(found) or 'none'} of its settings for the GPUs that it runs on match {show(current)}"
    if current is None:
        problem = "the job runs, and does not say in which of its settings"
    names = [mode.name for mode in found or modes if mode.name]
    remedy = suggest(str(current or ""), names) if names else "List it under `settings`, or state `draw_w` instead"
    raise InputError("power.current", problem, remedy, current)


def _require_fitting_gang(job: Job, gang: Gang) -> None:
    if job.power and not gang.gpus:
        raise InputError("power", "a job with `power` has no task with a GPU", "Ask for one, or leave it out")
    if job.power and job.power.settings and any(role.amounts.get(GPU, 0) % WHOLE for role in gang.roles):
        problem = "a power limit holds for a whole device, and this job's `resources` take a share of one"
        raise UnsupportedError("power.settings", problem, "Ask for whole GPUs, or state `draw_w` instead")


def _require_no_use(request: Request) -> None:
    if request.options.objective == "efficiency":
        raise InputError("options.objective", "efficiency needs `cluster.power`", _ADD_POWER, "efficiency")
    if any([job.power for job in request.jobs]):  # noqa: C419 (every request passes here, and a list is quicker)
        index = next(index for index, job in enumerate(request.jobs) if job.power)
        raise InputError(f"jobs[{index}].power", "a job's `power` needs `cluster.power`", _ADD_POWER)


def _refuse_changes(resolved: Resolved) -> None:
    def refuse(path: str, what: str) -> NoReturn:
        raise UnsupportedError(path, f"{what} is not supported together with `cluster.power`", "Leave out one of them")

    if resolved.request.vacate:
        refuse("vacate", "`vacate`")
    for index, job in enumerate(resolved.request.jobs):
        if job.preemptible or job.movable:
            name = "preemptible" if job.preemptible else "movable"
            refuse(f"jobs[{index}].{name}", f"`{name}`")
        if any(role.nvlink_unit for role in resolved.gangs[resolved.gang_of[index]].roles):
            refuse(f"jobs[{index}]", "a rule on NVLink domains that are no level")
        if resolved.gangs[resolved.gang_of[index]].counts:
            refuse(f"jobs[{index}].roles", "a role with `max_count` or `sizes`")


def _rated_w(fleet: Fleet, stated: ClusterPower) -> dict[str, float]:
    """By each GPU model of the cluster. A cluster without GPUs gets one entry, which nothing draws."""
    models = sorted({model for model, capacity in zip(fleet.models, fleet.capacity, strict=True) if GPU in capacity})
    if not isinstance(stated.gpu_w, dict):
        return dict.fromkeys(models or [""], stated.gpu_w)
    written = list(stated.gpu_w)
    require_unique([model.casefold() for model in written], "GPU model", lambda at: f"gpu_w.{written[at]}")
    rated_w = {model.casefold(): watts for model, watts in stated.gpu_w.items()}
    for model in models:
        if model not in rated_w:
            whose = f"GPU model {show(model)}" if model else "the nodes without a `gpu_model`"
            raise InputError("gpu_w", f"it has no entry for {whose}", "Add one, or give one number for all GPUs")
    return {model: rated_w[model] for model in models} or {"": 1.0}


def _budgets(fleet: Fleet, stated: ClusterPower) -> dict[int, list[int]]:
    def for_each_domain(level: int, microwatts: int) -> list[int]:
        return [microwatts] * (max(fleet.domains[level], default=-1) + 1)

    budgets = {} if stated.total_w is None else {CLUSTER: [round(stated.total_w * MICROWATTS)]}
    for name, watts in stated.budget_w.items():
        level = level_index(fleet.levels, name, f"budget_w.{name}")
        budgets[level] = for_each_domain(level, round(watts * MICROWATTS))
    by_path, seen = domains_by_path(fleet, [each.path for each in stated.domains]), set()
    for position, each in enumerate(stated.domains):
        path, level = tuple(each.path), len(each.path) - 1
        if path not in by_path or path in seen:
            problem = f"{'an earlier entry' if path in seen else 'no domain'} has the path {show(each.path)}"
            remedy = f"Name each domain once, by its labels from the widest level down ({', '.join(fleet.levels)})"
            raise InputError(f"domains[{position}].path", problem, remedy, each.path)
        seen.add(path)
        if level not in budgets:
            budgets[level] = for_each_domain(level, AMPLE)
        budgets[level][by_path[path]] = round(each.budget_w * MICROWATTS)
    return budgets


def _strangers(fleet: Fleet, rated_w: dict[str, float]) -> dict[int, int]:
    return {
        node: min(used, fleet.capacity[node][GPU]) * round(rated_w[fleet.models[node]] * MILLIWATTS)
        for node, entry in enumerate(fleet.entries)
        if entry.used and GPU in fleet.capacity[node] and (used := amounts_of(entry.used).get(GPU))
    }


def _overdrawn(resolved: Resolved, power: Power) -> Iterator[str]:
    least = drawn_on_nodes(resolved, resolved.load.hosts)
    for level, budgets in power.budgets.items():
        for domain, drawn in drawn_in_domains(resolved.fleet, level, least).items():
            if drawn > budgets[domain]:
                yield (
                    f"{show_domain(resolved.fleet, level, domain)} is over its power budget: what runs there draws at "
                    f"least {show_watts(drawn)} of {show_watts(budgets[domain])}. It gets no more GPU tasks."
                )
