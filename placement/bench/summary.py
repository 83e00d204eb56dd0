"""Sums up each family: one of our solvers against the best peer on every instance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from placement.bench.disruption import Disruption, disruption_of
from placement.bench.entrants import OURS
from placement.bench.results import Attempt, Race
from placement.models import comparing
from placement.models.answer import Score


@dataclass(frozen=True)
class Losses:
    """The mean share that we lose, and that the best peer does, against some limit."""

    ours: float
    peers: float

    @property
    def won_back(self) -> float | None:
        return 1 - self.ours / self.peers if self.peers > 0 else None


@dataclass(frozen=True)
class Summary:
    group: str
    solver: str
    instances: int
    wins: int
    ties: int
    losses: int
    """A failure of ours counts as one."""
    waste: Losses | None
    disruption: Disruption | None
    objective_gain: float | None
    """Our objective over the best peer's, less 1."""
    optima_reached: int
    optima_known: int
    median_gap: float | None
    worst_gap: float | None
    median_time_s: float | None


def summarise(races: Sequence[Race]) -> list[Summary]:
    """By family, and by size too where a family has several."""
    families: dict[str, dict[int | None, list[Race]]] = defaultdict(lambda: defaultdict(list))
    for race in races:
        families[race.family][race.generated_nodes].append(race)
    groups: dict[str, list[Race]] = {}
    for family, sizes in families.items():
        groups |= {f"{family}-{nodes}": group for nodes, group in sizes.items() if nodes}
        if len(sizes) > 1 or None in sizes:
            groups[family] = [race for group in sizes.values() for race in group]
    solvers = dict.fromkeys(attempt.solver for race in races for attempt in race.attempts if attempt.solver in OURS)
    return [_summary(name, solver, group) for name, group in groups.items() for solver in solvers]


def _summary(group: str, solver: str, races: list[Race]) -> Summary:
    attempts = [next(attempt for attempt in race.attempts if attempt.solver == solver) for race in races]
    contests = [(race, attempt.score, _best_peer(race.attempts)) for race, attempt in zip(races, attempts, strict=True)]
    outcomes = Counter(comparing.compare(ours, peer) if ours else -1 for _, ours, peer in contests if peer)
    scored = [(race, ours, peer) for race, ours, peer in contests if ours and peer]
    gains = [
        comparing.objective(ours) / comparing.objective(peer) - 1
        for _, ours, peer in scored
        if comparing.objective(peer)
    ]
    reached = [bool(ours and comparing.compare(ours, race.optimum) >= 0) for race, ours, _ in contests if race.optimum]
    gaps = [attempt.gap for attempt in attempts if attempt.gap is not None]
    times = [attempt.time_s for attempt in attempts if attempt.time_s is not None]
    return Summary(
        group=group,
        solver=solver,
        instances=len(races),
        wins=outcomes[1],
        ties=outcomes[0],
        losses=outcomes[-1],
        waste=_mean([_waste(*contest) for contest in scored]),
        disruption=disruption_of([(ours, peer) for ours, (_, _, peer) in zip(attempts, contests, strict=True)]),
        objective_gain=fmean(gains) if gains else None,
        optima_reached=sum(reached),
        optima_known=len(reached),
        median_gap=median(gaps) if gaps else None,
        worst_gap=max(gaps, default=None),
        median_time_s=median(times) if times else None,
    )


def _best_peer(attempts: list[Attempt]) -> Score | None:
    return comparing.best(attempt.score for attempt in attempts if attempt.score and attempt.solver not in OURS)


def _waste(race: Race, ours: Score, peer: Score) -> Losses:
    """On the first criterion where either falls short of the tightest bound.

    A bound holds only for answers that are as good on every earlier criterion, which up to there both are.
    """
    bounds = [comparing.criteria(bound) for bound in (race.optimum, *(each.bound for each in race.attempts)) if bound]
    peers = comparing.criteria(peer)
    for criterion, value in comparing.criteria(ours).items():
        limit = min((bound[criterion] for bound in bounds if criterion in bound), default=value)
        losses = Losses(*(max(0.0, comparing.lead(criterion, limit, each)) for each in (value, peers[criterion])))
        if losses.ours or losses.peers:
            return losses
    return Losses(0.0, 0.0)


def _mean(losses: Sequence[Losses]) -> Losses | None:
    return Losses(fmean(each.ours for each in losses), fmean(each.peers for each in losses)) if losses else None
