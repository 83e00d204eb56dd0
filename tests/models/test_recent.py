"""A cluster that was sent before is compiled once, and no answer shows it."""

import copy
import random

import pytest
from msgspec.structs import replace

import placement
from placement.models import recent
from placement.models.decoding import read
from placement.models.request import Cluster, Node
from tests.support.random_requests import random_request

CHANGES = {
    "name": None,
    "resources": {"gpu": 3, "cpu": 5},
    "labels": {"spine": "new", "leaf": "new", "rack": "new", "zone": "new"},
    "gpu_model": "H100",
    "gpu_memory": "unreadable",
    "wiring": "new",
    "used": {"gpu": 1},
    "taints": ["new"],
    "schedulable": False,
    "uplink_gbps": 1,
    "cost_per_hour": 7,
    "available_s": 5,
}


def outcome(request):
    try:
        return replace(placement.solve(request), elapsed_s=0)
    except placement.InputError as error:
        return str(error)


def test_every_field_of_a_node_is_tried_below():
    assert CHANGES.keys() == set(Node.__struct_fields__)


@pytest.mark.parametrize("field", CHANGES)
def test_an_answer_is_the_same_whatever_was_sent_before(field):
    for seed in range(5):
        before = random_request(seed, objective="cost" if field == "cost_per_hour" else None)
        before["options"] |= {"time_limit_s": 0}
        after = copy.deepcopy(before)
        random.Random(seed).choice(after["cluster"]["nodes"])[field] = CHANGES[field] or "renamed"
        recent._kept.clear()
        fresh = outcome(after)
        recent._kept.clear()
        outcome(before)
        assert outcome(after) == outcome(after) == fresh


def test_a_change_of_load_keeps_the_compiled_cluster_and_only_a_few_are_kept():
    def fleet(name, **fields):
        return recent.recent_fleet(read({"nodes": [{"name": name, "resources": {"gpu": 8}} | fields]}, Cluster))

    first, loaded = fleet("n[1-2]"), fleet("n[1-2]", used={"gpu": 1}, schedulable=False)
    assert loaded.index is first.index
    assert [entry.used for entry in loaded.entries] == [{"gpu": 1}] * 2
    for number in range(4):
        fleet(f"other{number}")
    assert fleet("n[1-2]").index is not first.index
