"""Which of a wired node's free GPUs suit a job best. A set of devices is an integer with a bit for each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.models.limits import MAX_WIRINGS
from placement.models.resolved import Wiring
from placement.problem.arrays import Ints, ints

_MOST_REMEMBERED = 1 << 14
_UNLIMITED = np.iinfo(np.int64).max


class Want(NamedTuple):
    """What one job asks of one node."""

    wiring: Wiring
    free: int
    own: int
    """The devices that the job has there and keeps."""
    gpus: int
    """How many more it takes."""


def as_set(devices: Iterable[int]) -> int:
    members = 0
    for device in devices:
        members |= 1 << device
    return members


def choose(wants: Sequence[Want], spans: bool) -> list[int]:
    """The devices that a job takes on each node. It `spans` if it has tasks on several, wired or not."""
    if len(wants) == 1:
        return [_best_sets(wants[0], spans)[0] & ~wants[0].own]
    nodes_of_size: dict[int, Counter[Want]] = {}
    for want in wants:
        nodes_of_size.setdefault(want.own.bit_count() + want.gpus, Counter())[want] += 1
    chosen, rails = dict[Want, int](), 0
    for _, nodes in sorted(nodes_of_size.items(), reverse=True):
        votes: Counter[int] = Counter()
        for want, count in nodes.items():
            for devices in _best_sets(want, spans):
                votes[devices] += count
        most = max(votes.values())
        rails = _nearest((devices for devices, count in votes.items() if count == most), rails)
        chosen |= {want: _nearest(_best_sets(want, spans), rails) & ~want.own for want in nodes}
    return [chosen[want] for want in wants]


@lru_cache(_MOST_REMEMBERED)
def share_out(wiring: Wiring, devices: int, sizes: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    """The device numbers of each of a job's tasks on a node, which have these sizes and together these devices."""
    shares: list[tuple[int, ...]] = [()] * len(sizes)
    for task in sorted(range(len(sizes)), key=lambda task: -sizes[task]):
        lowest = devices & -devices
        share = lowest if sizes[task] == 1 else _best_sets(Want(wiring, devices, 0, sizes[task]), False)[0]
        shares[task] = tuple(device for device in range(share.bit_length()) if share >> device & 1)
        devices &= ~share
    return tuple(shares)


def _nearest(sets: Iterable[int], rails: int) -> int:
    """The first of those that have most devices in common with `rails`."""
    return max(sets, key=lambda devices: (devices & rails).bit_count())


@lru_cache(_MOST_REMEMBERED)
def _best_sets(want: Want, spans: bool) -> list[int]:
    """All that serve the job equally well, with its own devices. Those that leave the best behind come first."""
    scores = _scores(want.wiring)
    sets = scores.of_size[want.gpus]
    sets = sets[sets & ~want.free == 0] | want.own
    for score in scores.links + scores.nics if spans else scores.links:
        sets = sets[score[sets] == score[sets].max()]
    left = want.free & ~sets
    # The last key decides, and equals stay in ascending order.
    worth = [-score[left] for score in reversed([scores.links[-1], *scores.nics[1:]])]
    best: list[int] = sets[np.lexsort(worth)].tolist()
    return best


class _Scores(NamedTuple):
    """Each score has an entry for every set of devices. More is better, and an earlier score decides."""

    of_size: list[Ints]
    links: list[Ints]
    """The worst link between two members, and the sum of all."""
    nics: list[Ints]
    """The worst of the members' links to their nearest adapters, their sum, and how many get an adapter each."""


@lru_cache(MAX_WIRINGS)
def _scores(wiring: Wiring) -> _Scores:
    worst, total = ints([_UNLIMITED]), ints([0])
    for gpu, links in enumerate(wiring.gpus):
        worst = np.append(worst, np.minimum(worst, _least(links[:gpu])))
        total = np.append(total, total + _sums(links[:gpu]))
    sizes = _sums([1] * len(wiring.gpus))
    of_size = [np.flatnonzero(sizes == size) for size in range(len(wiring.gpus) + 1)]
    return _Scores(of_size, [worst, total], _nic_scores(wiring) if wiring.nics else [])


def _nic_scores(wiring: Wiring) -> list[Ints]:
    by_gpu = list(zip(*wiring.nics, strict=True))
    nearest = [as_set(nic for nic, link in enumerate(links) if link == max(links)) for links in by_gpu]
    served = [np.minimum(_sums([own == nics for own in nearest]), nics.bit_count()) for nics in set(nearest)]
    best = list(map(max, by_gpu))
    return [_least(best), _sums(best), np.sum(served, axis=0)]


def _sums(values: Sequence[int]) -> Ints:
    """By set of positions in `values`."""
    table = ints([0])
    for value in values:
        table = np.append(table, table + value)
    return table


def _least(values: Sequence[int]) -> Ints:
    """By set of positions in `values`."""
    table = ints([_UNLIMITED])
    for value in values:
        table = np.append(table, np.minimum(table, value))
    return table
