import pytest

from placement.models.decoding import read
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.scheduling.floor import Floor
from placement.scheduling.refining import rearrange, refine
from tests.support.builders import job, node, request, role


def floor_with(*jobs):
    """Rack a is the tighter fit for one node or two, and its nodes have slow links."""
    nodes = [node("a[1-2]", labels={"rack": "a"}, uplink_gbps=8), node("b[1-3]", labels={"rack": "b"}, uplink_gbps=80)]
    return Floor(resolve_timed(read(request(nodes, *jobs, levels=["rack"]), Request)))


def ring(name, **fields):
    return job(name, role(2, 8), training={"compute_s": 1, "bytes_per_step": "1.6G"}, steps=100, **fields)


def finishes_s(floor):
    while floor.advance():
        pass
    return floor.timetable().finish_s.tolist()


@pytest.mark.parametrize(("refined", "step_s"), [(False, 4), (True, 1.3)])
def test_a_new_job_moves_to_the_faster_links(refined, step_s):
    floor = floor_with(ring("new"))
    floor.start([0])
    if refined:
        refine(floor)
    assert finishes_s(floor) == pytest.approx([100 * step_s])


def test_a_job_that_was_stopped_and_resumed_keeps_its_place():
    floor = floor_with(ring("old", weight=10), ring("new", arrival_s=10))
    floor.start([0])
    floor.advance()
    floor.stop([0])
    floor.resume([0])
    floor.start([1])
    refine(floor)
    assert finishes_s(floor) == pytest.approx([400, 140])


@pytest.mark.parametrize(
    ("fields", "finish_s"),
    [({"movable": True, "restart_s": 5}, 40 + 5 + 90 * 1.3), ({"movable": True, "restart_s": 500}, 400), ({}, 400)],
)
def test_a_running_job_moves_only_if_it_may_and_the_gain_pays_for_its_restart(fields, finish_s):
    floor = floor_with(ring("slow", **fields))
    floor.start([0])
    floor.advance(40)
    rearrange(floor, lasting_s=100)
    assert finishes_s(floor) == pytest.approx([finish_s])
