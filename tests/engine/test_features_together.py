"""Fabrics, shared devices, wiring and power beside each other, through all that reads an answer."""

import os

import msgspec
import pytest

import placement
from placement.distributed.dealing import deal
from placement.formats.outputs import answer_csv
from placement.models import Proposal, Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.viewing.answers import answer_view
from tests.support.builders import job, node, request, role
from tests.support.mixed import carried_out, mixed_request

SEEDS = range(int(os.environ.get("MIXED_SEEDS", "32")))
LIMITS = {"time_limit_s": 600, "max_iterations": 200}


@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_can_be_checked_drawn_resumed_and_carried_out(seed):
    asked = mixed_request(seed)
    asked["options"] |= LIMITS | {"solver": "search"}
    answer = placement.solve(asked)
    stored = msgspec.json.encode(answer)
    verdict = placement.check(asked, stored)
    assert verdict.valid
    for each in answer.allocations:
        assert each.step_s == pytest.approx(verdict.step_s.get(each.job))
    assert answer_view("", read(asked, Request), read(stored, Proposal)).placement
    placement.solve(asked | {"warm_start": answer})
    later = placement.solve(carried_out(asked, answer))
    assert {each for each in later.warnings if "over capacity" in each} <= set(answer.warnings)


def test_a_warm_start_may_resize_a_running_job():
    elastic = job("elastic", role(1, max_count=2), training={"compute_s": 1, "bytes_per_step": 1})
    asked = request([node("n")], elastic | {"running": [{"rank": 0, "node": "n"}]}, job("new", within="node"))
    first = placement.solve(asked | {"options": LIMITS})
    assert {each.job: len(each.tasks) for each in first.allocations} == {"elastic": 2, "new": 1}
    assert placement.solve(asked | {"options": LIMITS, "warm_start": first}).score == first.score


def test_the_parts_of_a_split_solve_know_the_slowdowns():
    slowdowns = [{"workload": "a", "beside": "a", "factor": 2}]
    asked = read(request([node("m"), node("n")], job("x"), job("y")) | {"slowdowns": slowdowns}, Request)
    assert [part.slowdowns for part in deal(resolve(asked), 2)] == [asked.slowdowns] * 2


def test_the_csv_has_the_power_settings_where_there_are_any():
    placed = {"job": "new", "tasks": [{"rank": 0, "node": "n", "gpus": [0]}]}
    tuned = {
        "allocations": [placed | {"setting": "fast", "power_limit_w": 300}],
        "retuned": [{"job": "old", "setting": "100W", "power_limit_w": 100}],
    }
    header, *rows = answer_csv(read(tuned, Proposal)).decode("utf-8-sig").splitlines()
    assert header.endswith(",message,setting,power_limit_w")
    assert rows == ["new,placed,worker,0,n,0,,,,,,fast,300.0", "old,retuned,,,,,,,,,,100W,100.0"]
    assert b"setting" not in answer_csv(read({"allocations": [placed]}, Proposal))


def test_what_would_count_for_nothing_gets_a_warning():
    measured = [{"gpus_per_node": [1], "step_s": 2, "gpu_model": "H10"}]
    trained = job("x", training={"compute_s": 1, "bytes_per_step": 0, "measured": measured})
    asked = request([node("n", gpu_model="H100")], trained, network={"channels": 2})
    assert resolve(read(asked, Request)).warnings == [
        "cluster.network.channels: it counts only with `routing: ecmp`. Add that, or leave it out.",
        "jobs[0].training.measured: no node has the GPU model 'H10'. Write 'H100' if that is what you meant.",
    ]


def test_a_cluster_without_nodes_has_the_fields_of_power_too():
    answer = placement.solve(request([], job("x"), power={"gpu_w": 300}))
    assert (answer.retuned, answer.score.power_w) == ([], 0)
