"""The solvers and peers that a run can name."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from placement.bench.results import Settings
from placement.models.answer import Answer, Proposal
from placement.models.errors import InputError
from placement.models.resolved import Resolved
from placement.peers import PREEMPTING_RULES, RULES
from placement.peers.errors import CannotExpressError

OURS = ("auto", "best_fit", "search", "rounding")
"""Every other entrant is a peer, the flat integer programs included."""
ALL_RULES = "rules"
REBALANCER = "rebalancer"

_ENGINE_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {"solver": name} for name in OURS},
    "ilp": {"solver": "ilp", "backend": "cp_sat"},
    "ilp_cbc": {"solver": "ilp", "backend": "cbc"},
}


def expand_names(names: Sequence[str]) -> list[str]:
    """The entrants named, each once, with `rules` standing for every peer rule that evicts nothing."""
    known = [*_ENGINE_OPTIONS, ALL_RULES, *RULES, *PREEMPTING_RULES, REBALANCER]
    for name in names:
        if name not in known:
            raise InputError("--solvers", f"{name!r} is not a solver", f"Choose from {', '.join(known)}", name)
    return list(dict.fromkeys(each for name in names for each in (RULES if name == ALL_RULES else [name])))


def warm_up(names: Sequence[str]) -> None:
    """Load and compile whatever the entrants need, so that no attempt is timed doing it."""
    if REBALANCER in names:
        from placement.bench import rebalancer

        rebalancer.load()
    if _ENGINE_OPTIONS.keys() & names:
        from placement import engine

        engine.warm_up()


def answer_of(name: str, resolved: Resolved, settings: Settings) -> Answer | Proposal:
    """Peers are handed the request already resolved. The engine starts from the request, as it does in service."""
    if resolved.power and name not in _ENGINE_OPTIONS:
        raise CannotExpressError("it does not know power")
    if rule := RULES.get(name) or PREEMPTING_RULES.get(name):
        return rule(resolved)
    if name == REBALANCER:
        from placement.bench import rebalancer

        return rebalancer.propose(resolved, settings.rebalancer_time_limit_s)
    from placement import engine

    limits = {field: getattr(settings, field) for field in ("time_limit_s", "threads", "max_iterations")}
    changes = _ENGINE_OPTIONS[name] | {field: value for field, value in limits.items() if value is not None}
    return engine.solve(replace(resolved.written, options=replace(resolved.request.options, **changes)))
