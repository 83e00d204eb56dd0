import pytest

from tests.bench.racks import by_rack, gang, placed, racks


@pytest.mark.parametrize(
    ("cluster", "job", "expected"),
    [
        (racks(A=[19, 10, 10]), gang(20), {"A0": 19, "A1": 1}),
        (racks(A=[15, 15]), gang(16), {"A0": 15, "A1": 1}),
        (racks(A=[4, 4, 4], B=[2, 2, 2, 2]), gang(8), {"B0": 2, "B1": 2, "B2": 2, "B3": 2}),
        # The remainder of 2 goes to the smallest rack that holds it.
        (racks(A=[5, 4, 2]), gang(7), {"A0": 5, "A2": 2}),
        (racks(A=[6, 3, 4]), gang(3, within="rack"), {"A1": 3}),
        (racks(A=[3, 3]), gang(4, within="rack"), {}),
        # No block holds 9. B is taken first and A owes 3, but the pooled racks then give A's 5 before B's.
        (racks(A=[5], B=[2, 2, 2]), gang(9), {"A0": 5, "B0": 2, "B1": 2}),
        # A holds one slice of 2 in each rack.
        (racks(A=[3, 3], B=[2]), gang(4, segments=[(2, "rack")]), {"A0": 2, "A1": 2}),
        (racks(A=[3, 1]), gang(4, segments=[(2, "rack")]), {}),
        # Below the slice level the smallest goes first.
        (racks(A=[4, 1, 2]), gang(4, segments=[(4, "block")]), {"A1": 1, "A2": 2, "A0": 1}),
        # A has 4 nodes but only one pair in a rack, so it holds no outer slice.
        (racks(A=[3, 1], B=[3, 3]), gang(4, segments=[(4, "block"), (2, "rack")]), {"B0": 2, "B1": 2}),
    ],
)
def test_traced_placements(cluster, job, expected):
    assert by_rack("kueue_rule", cluster, job) == expected


def led(workers, **fields):
    roles = [{"name": "leader", "resources": {"gpu": 1}}, {"count": workers, "resources": {"gpu": 1}}]
    return {"name": "job", "roles": roles, **fields}


def test_a_leader_needs_room_in_its_workers_domain():
    assert by_rack("kueue_rule", racks(A=[3, 4, 6]), led(3, within="rack")) == {"A1": 4}


def test_a_leader_goes_in_the_first_domain_taken():
    tasks = placed("kueue_rule", racks(A=[3, 2]), led(4))["job"]
    assert [task.node for task in tasks if task.role == "leader"] == ["A0-00"]
    assert len(tasks) == 5


def test_ranks_follow_the_path():
    tasks = placed("kueue_rule", racks(A=[1, 3]), gang(4))["job"]
    assert [(task.rank, task.node) for task in tasks] == [(0, "A0-00"), (1, "A1-00"), (2, "A1-01"), (3, "A1-02")]
