"""How much one of our solvers evicts and moves, beside its proved bound and the best peer."""

from collections.abc import Sequence
from dataclasses import dataclass

from placement.bench.results import Attempt
from placement.models.answer import Score


@dataclass(frozen=True)
class Disruption:
    """Sums over instances and priorities."""

    evicted: float
    least_evicted: float
    peers_evicted: float | None
    """None unless the best peer admits as much as we do at the highest priority, on every instance."""
    moved: float
    least_moved: float

    @property
    def excess_share(self) -> float | None:
        """Our loss beyond the bound, over the peer's."""
        if self.peers_evicted is None or self.peers_evicted <= self.least_evicted:
            return None
        return (self.evicted - self.least_evicted) / (self.peers_evicted - self.least_evicted)


def disruption_of(contests: Sequence[tuple[Attempt, Score | None]]) -> Disruption | None:
    """From our attempt and the best peer's score on each instance. None if we disturb no job."""
    solved = [(ours.score, ours.bound, peer) for ours, peer in contests if ours.score and ours.bound]
    if not any(score.evicted or score.moved for score, _, _ in solved):
        return None
    peers = [peer for score, _, peer in solved if peer and _most_urgent(peer) >= _most_urgent(score)]
    return Disruption(
        evicted=sum(evicted(score) for score, _, _ in solved),
        least_evicted=sum(evicted(bound) for _, bound, _ in solved),
        peers_evicted=sum(map(evicted, peers)) if len(peers) == len(solved) else None,
        moved=sum(score.moved or 0 for score, _, _ in solved),
        least_moved=sum(bound.moved or 0 for _, bound, _ in solved),
    )


def evicted(score: Score) -> float:
    return sum((score.evicted or {}).values())


def _most_urgent(score: Score) -> float:
    return score.admitted[max(score.admitted, key=int)]
