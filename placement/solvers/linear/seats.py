"""The rules of a shared device beside its share: memory, MIG slots and the one guaranteed task."""

import math
from typing import NamedTuple

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem.arrays import Ints
from placement.problem.seats import ALL_SLOTS, EXCESS, GUARANTEED, MARKS, SLOTS
from placement.solvers.board import Board
from placement.solvers.linear.rows import Program


class Guest(NamedTuple):
    """Tasks that no rule of a device tells apart."""

    share: int
    sharing: int


Sitting = tuple[int, Guest, int]
"""A variable, what each unit of it puts on a device, and at which slot."""


def most_seated(board: Board, guest: Guest, kind: Ints | int, devices: Ints) -> Ints:
    """By device and start: how many such tasks it could take if they came alone. `kind` is the devices'."""
    seats, (share, sharing) = board.problem.seats, guest
    left, claims = board.state.device_free[devices], board.state.device_claims[devices]
    memory, is_instance = seats.kind_memory[kind], seats.sharing_mig[sharing]
    needed = np.maximum(share * memory + seats.excess(sharing, kind), 1)
    most = np.where(memory > 0, np.clip((left * memory - claims[:, EXCESS]) // needed, 0, left // share), left // share)
    most *= (left == WHOLE) | ((claims[:, MARKS] & ALL_SLOTS > 0) == is_instance)
    start = np.arange(SLOTS if is_instance else 1)
    legal, marks = (np.reshape(table[sharing, kind], (-1, 1)) for table in (seats.seat_starts, seats.seat_marks))
    vacant = (legal >> start & 1) * (claims[:, [MARKS]] & marks << start == 0)
    return np.asarray(vacant * np.minimum(most[:, None], np.where(marks > 0, 1, WHOLE)))


def seat_rules(program: Program, board: Board, kind: int, device: int, sittings: list[Sitting]) -> None:
    """The rows of one device, on which each of `sittings` has room alone."""
    seats = board.problem.seats
    marks = [seats.seat_marks.item(guest.sharing, kind) << start for _, guest, start in sittings]

    def total(amounts: list[int]) -> dict[int, int]:
        terms: dict[int, int] = {}
        for (variable, _, _), amount in zip(sittings, amounts, strict=True):
            if amount:
                terms[variable] = terms.get(variable, 0) + amount
        return terms

    if guaranteed := total([int(each == GUARANTEED) for each in marks]):
        program.row("one_guaranteed", guaranteed, upper=1)

    others = total([0 if own & ALL_SLOTS else guest.share for own, (_, guest, _) in zip(marks, sittings, strict=True)])
    if any(each & ALL_SLOTS for each in marks):
        partitioned = program.variable("partitioned")
        for slot in range(SLOTS):
            if covering := total([each >> slot & 1 for each in marks]):
                program.row("mig_slot", covering | {partitioned: -1}, upper=0)
        if others:
            program.row("mig_or_fractions", others | {partitioned: WHOLE}, upper=WHOLE)

    memory, excess = (
        seats.kind_memory.item(kind),
        [seats.excess(guest.sharing, kind).item() for _, guest, _ in sittings],
    )
    claimed = board.state.device_claims.item(device, EXCESS)
    if memory and sittings and max(claimed, *excess) > 0:
        terms = total([guest.share * memory + more for more, (_, guest, _) in zip(excess, sittings, strict=True)])
        step, free = math.gcd(*terms.values()), board.state.device_free.item(device) * memory - claimed
        program.row("gpu_memory", {variable: each // step for variable, each in terms.items()}, upper=free // step)
