"""The ways to time one request. Each runs in a process of its own, forked warm, which has not seen the cluster."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import httpx
import msgspec

import placement
from benchmarks.extremes.cases import CASES
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.models.timed import resolve_timed
from placement.viewing.answers import answer_view
from placement.viewing.page import report_page

LIMIT_IN_FIRST_ANSWERS = 1.5
LEAST_LIMIT_S = 0.2


class First(NamedTuple):
    seconds: float
    mib: float
    answer: bytes
    waiting: str | None
    """The last job that it leaves waiting."""


class Trial:
    def __init__(self, request: dict, url: str | None = None, scratch: Path | None = None) -> None:
        self.request, self.url, self.scratch = request, url, scratch
        self.verb = "schedule" if "steps" in request["jobs"][0] else "solve"
        self.call = getattr(placement, self.verb)
        self.body = self.with_limit(0)

    def with_limit(self, limit_s: float) -> bytes:
        options = self.request.get("options", {}) | {"time_limit_s": limit_s}
        return msgspec.json.encode(self.request | {"options": options})

    def measure(self, ways: list[str]) -> dict[str, float | None]:
        first = forked(self._first)
        return {way: forked(partial(WAYS[way].measure, self, first)) for way in ways}

    def _first(self) -> First:
        before, began = peak_mib(), time.perf_counter()
        answer = self.call(self.body)
        seconds, mib = time.perf_counter() - began, peak_mib() - before
        return First(seconds, mib, msgspec.json.encode(answer), answer.unplaced[-1].job if answer.unplaced else None)


def forked(work):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()  # so that a child which fails ends the wait
    result = receiver.recv()
    child.join()
    return result


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds_of(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def command_s(*arguments):
    command = [sys.executable, "-m", "placement", *map(str, arguments)]
    return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True))


def warm_up():
    """Loads the kernels, and the libraries that a search imports when it first needs them."""
    for name in "five_levels", "schedule":
        trial = Trial(CASES[name](Random(0), 1))
        trial.call(trial.with_limit(LEAST_LIMIT_S))


def parse(trial, _):
    return seconds_of(
        lambda: (resolve if trial.verb == "solve" else resolve_timed)(read(trial.body, placement.Request))
    )


def share_of_limit(call, trial, first, *arguments):
    limit_s = max(LIMIT_IN_FIRST_ANSWERS * first.seconds, LEAST_LIMIT_S)
    return seconds_of(call, trial.with_limit(limit_s), *arguments) / limit_s


def explain(trial, first):
    if first.waiting is None or trial.verb != "solve":
        return None
    return share_of_limit(placement.explain, trial, first, first.waiting)


def report(trial, first):
    def draw():
        report_page(answer_view("", read(trial.body, placement.Request), read(first.answer, placement.Proposal)))

    return seconds_of(draw)


def http(trial, _):
    with httpx.Client(base_url=trial.url, timeout=None) as connection:
        return seconds_of(lambda: connection.post(f"/v1/{trial.verb}", content=trial.body).raise_for_status())


def client(trial, _):
    request = msgspec.json.decode(trial.body)
    with placement.Client(trial.url) as connection:
        return seconds_of(getattr(connection, trial.verb), request)


def command(trial, _):
    (path := trial.scratch / "request.json").write_bytes(trial.body)
    return command_s(trial.verb, path)


class Way(NamedTuple):
    heading: str
    measure: Callable[[Trial, First], float | None]


WAYS = {
    "parse": Way("Parse, s", parse),
    "first": Way("First answer, s", lambda _, first: first.seconds),
    "memory": Way("Its memory, MiB", lambda _, first: first.mib),
    "limit": Way("Solve ÷ limit", lambda trial, first: share_of_limit(trial.call, trial, first)),
    "explain": Way("Explain ÷ limit", explain),
    "check": Way("Check, s", lambda trial, first: seconds_of(placement.check, trial.body, first.answer)),
    "report": Way("Report, s", report),
    "http": Way("HTTP, s", http),
    "client": Way("Client, s", client),
    "command": Way("Command, s", command),
}
