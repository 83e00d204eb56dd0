import pytest

from tests.bench.racks import by_rack, gang, placed, racks


@pytest.mark.parametrize(
    ("cluster", "job", "expected"),
    [
        (racks(A=[19, 10, 10]), gang(20), {"A0": 19, "A1": 1}),
        # The tighter block is chosen, though that takes four racks.
        (racks(A=[2, 2, 2, 2], B=[4, 4, 4]), gang(8), {"A0": 2, "A1": 2, "A2": 2, "A3": 2}),
        # Listed the other way round, A0 holds the last four, and a nearer rack that does not cannot displace it.
        (racks(A=[4, 4, 4], B=[2, 2, 2, 2]), gang(8), {"B0": 2, "B1": 2, "A0": 4}),
        (racks(A=[6, 3], B=[4]), gang(3), {"A1": 3}),
        # After A0, the nearer rack wins over the tighter one in another block.
        (racks(A=[5, 4], B=[2]), gang(7), {"A0": 5, "A1": 2}),
        (racks(A=[3, 3]), gang(4, within="rack"), {}),
        # 3 + 1 breaks a segment, and the rule does not look for 2 + 2.
        (racks(A=[3, 3]), gang(4, segments=[(2, "rack")]), {}),
    ],
)
def test_traced_placements(cluster, job, expected):
    assert by_rack("slurm_rule", cluster, job) == expected


def test_tasks_are_split_evenly_and_as_densely_as_fits():
    tasks = placed("slurm_rule", racks(gpus=4, A=[6]), gang(6))["job"]
    assert [task.node for task in tasks] == ["A0-00"] * 3 + ["A0-01"] * 3
