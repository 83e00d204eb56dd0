import os
import signal

import pytest

import placement
from placement.client.errors import ServiceConnectionError
from placement.managers.plans import News, plan_lines
from placement.managers.rounds import ManagerError, run_rounds
from placement.managers.shadow import Tally
from placement.managers.solving import Solver
from placement.models.decoding import read
from placement.models.request import Request


def request(*jobs):
    nodes = [{"name": f"n{i}", "resources": {"gpu": 8}, "labels": {"leaf": f"l{i // 2}"}} for i in range(4)]
    cluster = {"levels": ["leaf"], "nodes": nodes}
    return read({"cluster": cluster, "jobs": list(jobs), "options": {"time_limit_s": 0}}, Request)


def job(name, count, on=(), **fields):
    running = [{"rank": rank, "node": node} for rank, node in enumerate(on)]
    return {"name": name, "roles": [{"count": count, "resources": {"gpu": 8}}], "running": running, **fields}


def test_malformed_jobs_are_dropped_and_their_nodes_stay_closed():
    jobs = job("typo", 1, within="lief"), job("runs", 1, ["n0"], within="rack"), job("good", 2), job("big", 4)
    decision = Solver(placement.solve).decide(request(*jobs))
    assert list(decision.rejected) == ["typo", "runs"]
    assert [line.split(":")[0].split(" (")[0] for line in plan_lines(decision)] == [
        "start good on n2, n3",
        "wait  big",
        "skip  typo",
        "skip  runs",
    ]


def test_downtime_runs_from_the_first_failure_to_the_next_answer():
    now = 10

    def solve(asked):
        if now < 30:
            raise ServiceConnectionError("down")
        return placement.solve(asked)

    solver = Solver(solve, lambda: now)
    for now in (10, 25):
        with pytest.raises(ServiceConnectionError):
            solver.decide(request())
        assert solver.down_s == now - 10
    now = 30
    solver.decide(request())
    assert solver.down_s == 0


def test_the_loop_survives_a_failed_round_and_finishes_the_one_that_is_signalled():
    played = []

    def play():
        played.append("began")
        if len(played) == 1:
            raise ManagerError("unreachable")
        os.kill(os.getpid(), signal.SIGTERM)
        played.append("ended")

    run_rounds(play, once=False, interval_s=0)
    assert played == ["began", "began", "ended"]


def test_news_repeats_nothing_from_the_round_before():
    said = []
    news = News(said.append)
    for lines in ("ab", "bc", "a"):
        news.tell(lines)
    assert said == list("abca")


def test_the_tally_compares_each_new_job_once_in_the_same_room():
    tally = Tally(placement.solve)
    old = job("old", 1, ["n0"])
    assert tally.observe(request(old)) == []
    later = request(old, job("split", 2, ["n1", "n2"]))
    assert tally.observe(later) == ["shadow split: leaf 1 against 2, node 2 against 2"]
    assert tally.observe(later) == []
    assert (tally.compared, tally.ours["leaf"], tally.theirs["leaf"]) == (1, 1, 2)
