"""A policy is a queue order and a placer, written as in `fifo:kueue`."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from placement.models.errors import InputError
from placement.models.timed import Timed
from placement.scheduling.floor import Floor
from placement.scheduling.methods.afs import Afs
from placement.scheduling.methods.fair_queues import Pcs
from placement.scheduling.methods.online import ONLINE
from placement.scheduling.methods.scope import refuse_outside
from placement.simulation.kueue import KueueFloor
from placement.simulation.pricing import Auto
from placement.simulation.queues import Backfill, Fifo
from placement.simulation.ranking import Srtf, Tiresias
from placement.simulation.sharing import Drf, Optimus


class Decider(Protocol):
    def decide(self) -> float | None:
        """Starts and stops jobs at this moment. It may return a time by which to be called again."""


class Order(NamedTuple):
    on: Callable[[Floor], Decider]
    elastic: bool
    """Otherwise each job runs at the size that was asked for."""
    takes: tuple[str, ...] | None
    """The fields that it heeds, as `refuse_outside` names them; `None` for all."""


# A weight changes how the result is judged, and only `auto` acts on it.
_PUBLISHED = *ONLINE, "weight", "horizon_s", "protected_s"
_RANKED = *_PUBLISHED, "priority", "queue", "reserved_gbps"
ORDERS = {
    "fifo": Order(Fifo, False, (*_RANKED, "may_preempt", "strict_order")),
    "backfill": Order(Backfill, False, (*_RANKED, "may_preempt")),
    "srtf": Order(Srtf, False, _RANKED),
    "tiresias": Order(Tiresias, False, _RANKED),
    "drf": Order(Drf, True, _RANKED),
    "optimus": Order(Optimus, True, _RANKED),
    "afs": Order(Afs, True, _PUBLISHED),
    "pcs": Order(Pcs, True, _PUBLISHED),
    "auto": Order(Auto, True, None),
}
PLACERS = {"solver": Floor, "moving": Floor, "best_fit": Floor, "kueue": KueueFloor}
"""`solver` is best fit and then the search. `moving` also searches now and then over all that may move."""


class Policy(NamedTuple):
    order: str
    placer: str = "solver"

    @classmethod
    def named(cls, text: str) -> Self:
        """Raises `InputError`."""
        policy = cls(*(part.strip() for part in text.casefold().split(":", 1)))
        for kind, name, known in ("queue order", policy.order, ORDERS), ("placer", policy.placer, PLACERS):
            if name not in known:
                raise InputError("policy", f"{name!r} is not a {kind}", f"Use one of {', '.join(known)}", text)
        if policy == ("auto", "kueue"):
            raise InputError("policy", "auto places jobs as it orders them", "Use auto, or another order", text)
        return policy

    def __str__(self) -> str:
        return self.order if self.placer == "solver" else f"{self.order}:{self.placer}"

    def refuse_unheeded(self, timed: Timed) -> None:
        if (takes := ORDERS[self.order].takes) is not None:
            refuse_outside(timed, self.order, *takes)
