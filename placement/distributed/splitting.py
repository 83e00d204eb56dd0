"""One solve on several workers, by seed or by part of the tree."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from placement.distributed.dealing import InseparableError, deal
from placement.distributed.merging import best_of, with_tightest_bound
from placement.distributed.pool import Pool, WorkerLostError
from placement.models.answer import Answer, Proposal
from placement.models.checker import check
from placement.models.decoding import Source, read
from placement.models.errors import InputError
from placement.models.limits import MAX_INTEGER
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.resolving import resolve

Split = Literal["seed", "tree"]

_PARTS_SHARE = 0.6
"""Of the time that is left once they are dealt. The rest is the last solve's."""
_TRAVEL_SHARE = 0.1
"""Of the workers' time, kept for their answers to come back."""


class _Reply(NamedTuple):
    """Most answers lose, so only their figures are unpacked."""

    figures: Answer
    whole: bytes


def solve_split(request: Source, pool: Pool, split: Split = "seed") -> Answer:
    """As `placement.solve`, on all the workers of a pool. Loading their kernels does not count against the limit.

    A request that cannot be split by `tree` is split by `seed`, and a warning says why.
    """
    from placement import engine

    if split not in get_args(Split):
        raise InputError("split", f"{split!r} is not a way to split", "Use seed or tree", split)
    began = time.monotonic()
    resolved = resolve(read(request, Request))
    reading_s = time.monotonic() - began
    pool.warm(engine.warm_up)
    if split == "tree":
        engine.warm_up()
    started = time.monotonic() - reading_s
    if pool.in_process:
        return engine.solve(resolved, started=started)
    size, notes = pool.size, []
    if split == "tree":
        try:
            return _by_tree(resolved, deal(resolved, size), pool, started)
        except InseparableError as reason:
            notes.append(f"The solve was split by seed and not by tree, because {reason}.")
    # Checking an answer takes about twice as long as reading its request.
    answer = _by_seed(resolved, size, pool, started + resolved.request.options.time_limit_s - 2 * reading_s)
    answer = replace(answer, warnings=answer.warnings + notes)
    return engine.release(answer, check(resolved, answer), resolved.request.options.solver, started)


def _by_seed(resolved: Resolved, count: int, pool: Pool, deadline: float) -> Answer:
    """The first seed is the request's own, so one of the answers is that of a plain solve."""
    body, seed = msgspec.json.encode(resolved.written), resolved.request.options.seed
    futures = _start([(body, (seed + offset) % (MAX_INTEGER + 1)) for offset in range(count)], pool, deadline)
    # However late it is, the first valid answer is always completed.
    unfinished = set(futures)
    while not (replies := _replies(futures)):
        if not unfinished:
            raise WorkerLostError
        unfinished = wait(unfinished, return_when=FIRST_COMPLETED).not_done
    figures = [reply.figures for reply in replies]
    best = msgspec.json.decode(replies[best_of(resolved, figures)].whole, type=Answer)
    return _noting_time(with_tightest_bound(resolved, best, figures), replies, count)


def _by_tree(resolved: Resolved, parts: list[Request], pool: Pool, started: float) -> Answer:
    """The jobs of a part that comes too late are placed by the last solve, which is of the whole request."""
    from placement import engine

    options, now = resolved.request.options, time.monotonic()
    deadline = now + _PARTS_SHARE * (started + options.time_limit_s - now)
    replies = _replies(_start([(msgspec.json.encode(part), options.seed) for part in parts], pool, deadline))
    union = Proposal(allocations=[each for reply in replies for each in read(reply.whole, Proposal).allocations])
    answer = engine.solve(replace(resolved, request=replace(resolved.request, warm_start=union)), started=started)
    return _noting_time(answer, replies, len(parts))


def _start(requests: Sequence[tuple[bytes, int]], pool: Pool, deadline: float) -> list[Future[_Reply]]:
    """Solves each request with its seed. Returns when all have finished, or at the deadline."""
    limit_s = (1 - _TRAVEL_SHARE) * max(deadline - time.monotonic(), 0.0)
    due = time.time() + limit_s
    futures = [pool.submit(partial(_solve, body, seed, limit_s, due)) for body, seed in requests]
    wait(futures, max(deadline - time.monotonic(), 0.0))
    return futures


def _replies(futures: Sequence[Future[_Reply]]) -> list[_Reply]:
    """Those that have come. An error other than the loss of workers is raised."""
    return [each.result() for each in futures if each.done() and not isinstance(each.exception(), WorkerLostError)]


def _noting_time(answer: Answer, replies: Sequence[_Reply], expected: int) -> Answer:
    """An answer is repeatable only if the clock touched none of the solves behind it."""
    hurried = len(replies) < expected or any(reply.figures.stopped_by == "time" for reply in replies)
    return replace(answer, stopped_by="time") if hurried else answer


def _solve(body: bytes, seed: int, limit_s: float, due: float) -> _Reply:
    """On a worker. `due` is on the wall clock, which machines share: a task that starts late gets less time."""
    from placement import engine

    engine.warm_up()
    started, limit_s = time.monotonic(), min(limit_s, max(due - time.time(), 0.0))
    request = read(body, Request)
    request = replace(request, options=replace(request.options, seed=seed, time_limit_s=limit_s))
    answer = engine.solve(resolve(request), started=started)
    return _Reply(replace(answer, allocations=[], unplaced=[], preempted=[]), msgspec.json.encode(answer))
