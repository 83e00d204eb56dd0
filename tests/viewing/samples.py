"""Requests whose answers can be worked out by hand."""

import msgspec

import placement
from placement.models.decoding import read
from placement.viewing.answers import answer_view
from tests.support.builders import answer, job, node, racks, request, role, tasks

HOSTILE = "</script><img src=x onerror=alert(1)>"

# Each ring of two GPUs sends its 1 GB, or 8 Gb, over both racks' uplinks: 1 s alone, which keeps them busy throughout.
# Sharing doubles that, so a step takes 1 + 2 s, and each job uses a third of an uplink.
_RING = {"training": {"compute_s": 1, "bytes_per_step": "1G"}}
CROSSING = racks(job("left", role(2), **_RING), job("right", role(2), **_RING), network={"uplink_gbps": {"rack": 8}})
CROSSED = answer(left=tasks("a1", "b1"), right=tasks("a1", "b2"))

# `short` runs from 0 to 10 s on half of the GPUs, while `long` waits from 5 s and then has them all until 40 s.
IN_TURN = request(
    [node("n")], job("short", role(1, 4), duration_s=10), job("long", role(1, 8), duration_s=30, arrival_s=5)
)
TURNS = {
    "allocations": [
        {"job": "short", "tasks": tasks("n"), "start_s": 0, "finish_s": 10},
        {"job": "long", "tasks": tasks("n"), "start_s": 10, "finish_s": 40},
    ]
}


def view_of(asked, given=None):
    given = given or msgspec.json.encode(placement.solve(asked))
    return answer_view("sample", read(asked, placement.Request), read(given, placement.Proposal))


def results():
    """Two instances. `rule` is 10% and 30% behind `auto`, and `picky` takes part in one."""

    def attempt(solver, time_s, goodput):
        return {"solver": solver, "time_s": time_s, "score": {"admitted": {"0": 100}, "goodput": goodput}}

    small = [attempt("auto", 0.1, 100), attempt("rule", 0.001, 90), attempt("picky", 5, 100)]
    large = [attempt("auto", 0.9, 100), attempt("rule", 0.003, 70), {"solver": "picky", "skipped": "too large"}]
    races = [
        {"instance": "small", "family": "thin", "nodes": 16, "attempts": small},
        {"instance": "large", "family": "thin", "generated_nodes": 128, "attempts": large},
    ]
    return {"machine": {"cores": 2}, "options": {"solvers": ["auto", "rule", "picky"]}, "races": races}
