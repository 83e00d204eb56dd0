"""Step times worked by hand, through both the plain formula and the checker."""

import pytest

from placement.models import Request
from placement.models.checker import check_request
from placement.models.decoding import read
from placement.models.reference import runs, step_times
from placement.models.resolving import resolve
from tests.support.builders import job, node, racks, request, role, tasks

GIGABYTE_A_SECOND = 8


def running(name, nodes, gpu=1, **training):
    profile = {"compute_s": 1, "bytes_per_step": "1G"} | training
    return job(name, role(len(nodes), gpu), training=profile, running=tasks(*nodes))


def on_racks(*jobs, **network):
    return racks(*jobs, network={"uplink_gbps": {"rack": GIGABYTE_A_SECOND}} | network)


SERVED = running("j", ["a1", "a1", "b1"], pattern="parameter_server")
SERVED["roles"].append(role(2, 0, name="ps"))
SERVED["running"] += tasks("b1", "b2", role="ps")
RING, OTHER = running("j", ["a1", "b1"]), running("other", ["a2", "b2"], compute_s=4)
MODELS = [node("a", gpu_model="A100"), node("h", gpu_model="H100")]

HAND_WORKED = {
    "no link is crossed": (on_racks(running("j", ["a1", "a2"])), 1),
    "ring: 2 × 3/4": (on_racks(running("j", ["a1", "a2", "b1", "b2"])), 2.5),
    "ranks that wrap round are one run": (on_racks(running("j", ["a1", "b1", "b2", "a2"])), 2.5),
    "two runs send twice": (on_racks(running("j", ["a1", "b1", "a2", "b2"])), 4),
    "a fraction counts as a GPU": (on_racks(running("j", ["a1", "b1"], gpu=0.25)), 2),
    "all to all: 2 × 4 / 6": (on_racks(running("j", ["a1", "b1", "b2"], gpu=2, pattern="all_to_all")), 1 + 4 / 3),
    "servers: 2 × max(2 × 2, 0 × 1) / 2": (on_racks(SERVED), 5),
    "the other is busy 1/4 of the time": (on_racks(RING, OTHER), 2.25),
    "the penalty scales that": (on_racks(RING, OTHER, contention_penalty=1), 2.5),
    "equal sharing counts it fully": (on_racks(RING, OTHER, sharing="equal"), 3),
    "busy is at most 1": (on_racks(RING, running("other", ["a2", "b2"], compute_s=0.1)), 3),
    "a silent job is never busy": (
        on_racks(RING, running("other", ["a2", "b2"], bytes_per_step=0), sharing="equal"),
        2,
    ),
    "one thin link": (on_racks(RING, links=[{"path": ["b"], "gbps": 2}]), 5),
    "inside a node: 2 × 7/8 at 2 GB/s": (on_racks(running("j", ["a1"], gpu=8), gpu_gbps=16), 1.875),
    "one GPU sends nothing": (on_racks(running("j", ["a1"]), gpu_gbps=16), 1),
    "the slowest model counts": (request(MODELS, running("j", ["a", "h"], speed={"h100": 4, "a100": 2})), 0.5),
    "an unstated model has speed 1": (request(MODELS, running("j", ["a", "h"], speed={"H100": 4})), 1),
    "overlap hides the shared wait": (on_racks(running("j", ["a1", "b1"], overlap=0.6), OTHER), 1 + 0.4 * 1.25),
    "hidden traffic still loads a link": (on_racks(RING, running("other", ["a2", "b2"], compute_s=4, overlap=1)), 2.25),
    "overheads leave a link idle": (on_racks(RING, running("other", ["a2", "b2"], overhead_s=3)), 2.25),
    "that of nodes does not": (on_racks(RING, running("other", ["a2", "b2"], compute_s=4, node_overhead_s=9)), 2.25),
    "no model hastens an overhead": (request(MODELS, running("j", ["h"], speed={"H100": 4}, overhead_s=2)), 2.25),
}


@pytest.mark.parametrize(("data", "step_s"), HAND_WORKED.values(), ids=HAND_WORKED)
def test_step_time(data, step_s):
    resolved = resolve(read(data, Request))
    assert step_times(resolved, resolved.load.nodes)[0] == pytest.approx(step_s)
    assert check_request(data, {"allocations": []}).step_s["j"] == pytest.approx(step_s)


@pytest.mark.parametrize(("marks", "expected"), [("...", 0), ("xxx", 1), ("x.x", 1), ("x.x.", 2), (".xx.x.x", 3)])
def test_runs_are_read_as_a_circle(marks, expected):
    assert runs([mark == "x" for mark in marks]) == expected
