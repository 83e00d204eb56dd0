import pytest

import placement
from placement.models import InputError
from tests.support.builders import answer, job, node, racks, request, role, tasks


def on(place, gpu, **fields):
    return job(f"on_{place}", role(gpu=gpu), running=tasks(place), **{"movable": True} | fields)


SCATTERED = on("a1", 1), on("a2", 6), on("b1", 2), on("b2", 3)


def solved(vacate, *jobs, **options):
    data = racks(*jobs, options={"time_limit_s": 30} | options) | {"vacate": vacate}
    found = placement.solve(data)
    assert placement.check(data, found).violations == []
    return found


@pytest.mark.parametrize(
    ("vacate", "vacated", "moved"),
    [
        ({"count": 1}, ["a1"], 1),
        ({"count": 2}, ["a1", "b1"], 3),
        ({"count": 3}, ["a1", "b1"], 3),  # 12 GPUs need two nodes
        ({"count": 2, "within": "rack"}, ["b1", "b2"], 5),
        ({"count": 1, "path": ["b"]}, ["b1"], 2),
        ({"path": ["a"]}, ["a1", "a2"], 7),
        ({"nodes": ["b[1-2]"]}, ["b1", "b2"], 5),
    ],
)
def test_nodes_are_vacated_by_the_fewest_moves(vacate, vacated, moved):
    found = solved(vacate, *SCATTERED)
    assert (found.vacated, found.score.vacated, found.score.moved) == (vacated, len(vacated), moved)
    assert (found.score.admitted, found.unplaced) == ({"0": 12}, [])


def test_nothing_is_evicted_to_vacate_a_node():
    found = solved({"nodes": ["a1"]}, on("a1", 1, movable=False, preemptible=True, priority=-5))
    assert (found.vacated, found.preempted, found.bound.vacated) == ([], [], 0)


def test_waiting_jobs_stay_off_vacated_nodes():
    found = solved({"count": 3}, job("big", role(2, gpu=8), priority=9), job("small"))
    (small,) = found.allocations
    assert (len(found.vacated), small.job) == (3, "small")
    assert small.tasks[0].node not in found.vacated


def test_a_cordoned_node_is_drained_even_of_tasks_without_gpus():
    nodes = [node("a", schedulable=False, taints=["old"]), node("b"), node("c", used={"gpu": 1})]
    found = placement.solve(request(nodes, on("a", 0)) | {"vacate": {"nodes": ["a", "c"]}})
    assert (found.vacated, found.score.moved) == (["a"], 0.1)


@pytest.mark.parametrize(
    ("vacate", "vacated", "words"),
    [
        (None, ["b1"], "not one that the request lets"),
        ({"path": ["a"]}, ["b1"], "not one that the request lets"),
        ({"count": 2}, ["a1"], "still has a task"),
        ({"count": 2}, ["b1", "b1"], "listed twice"),
        ({"count": 1}, ["b1", "b2"], "lists 2 nodes, and 1"),
        ({"count": 2, "within": "rack"}, ["a2", "b2"], "must lie in one rack"),
    ],
)
def test_the_checker_holds_vacated_to_the_request(vacate, vacated, words):
    verdict = placement.check(racks(on("a1", 1)) | {"vacate": vacate}, answer() | {"vacated": vacated})
    assert words in verdict.violations[0].message


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"vacate": {}}, "vacate"),
        ({"vacate": {"path": ["a"], "within": "rack"}}, "vacate"),
        ({"vacate": {"count": 5}}, "vacate.count"),
        ({"vacate": {"count": 1, "within": "rak"}}, "vacate.within"),
        ({"vacate": {"nodes": ["a1", "a[2-3]"]}}, "vacate.nodes[1]"),
        ({"vacate": {"path": ["c"]}}, "vacate.path"),
        ({"vacate": {"count": 1}, "options": {"objective": "cost"}}, "options.objective"),
    ],
)
def test_a_bad_vacate_is_named(fields, path):
    with pytest.raises(InputError) as caught:
        placement.solve(racks() | fields)
    assert caught.value.path == path


@pytest.mark.parametrize("options", [{"strict_order": True}, {"starvation_s": 0}])
def test_vacating_goes_before_jobs_that_are_all_owed_room(options):
    found = solved({"nodes": ["a1"]}, *SCATTERED, job("first"), job("all", role(4, 8)), job("last"), **options)
    assert (found.vacated, [each.job for each in found.reserved]) == (["a1"], ["all"])
    assert [each.job for each in found.unplaced] == ["all", "last"]
