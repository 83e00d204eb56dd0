"""Applying an answer and asking again, with queues, preemptible jobs and reservations."""

from functools import partial

import pytest

from tests.solvers.test_brute_force import answer_to
from tests.support.random_requests import random_request, with_queues
from tests.support.starving import applied, starving_request


def shared_request(seed):
    """Odd seeds have limits, and even ones jobs that may be evicted."""
    evicting = seed % 2 == 0
    data = with_queues(starving_request(seed, partial(random_request, changes=evicting)), seed)
    data["options"].pop("move_price", None)
    for queue in data["queues"] if evicting else ():
        del queue["limit"]
    return data


def solved(data):
    return answer_to(data, solver="search", max_iterations=300)


@pytest.mark.parametrize("seed", range(20))
def test_asking_again_starts_moves_and_evicts_nothing(seed):
    data = shared_request(seed)
    again = solved(applied(data, solved(data), send_back=True))
    assert (again.allocations, again.preempted) == ([], [])


@pytest.mark.parametrize("seed", range(0, 30, 2))
def test_evicted_jobs_that_queue_again_never_evict_back_and_forth(seed):
    data, evictions = shared_request(seed), set()
    for each in data["jobs"]:
        each["preemptible"] = not each.get("permanent")
    while (found := solved(data)).allocations:
        for each in found.preempted:
            assert evictions.isdisjoint([(each["for"], each["job"]), (each["job"], each["for"])])
            evictions.add((each["job"], each["for"]))
        gone = [each for each in data["jobs"] if each["name"] in {entry["job"] for entry in found.preempted}]
        data = applied(data, found, send_back=True)
        data["jobs"] += [each | {"running": [], "running_s": 0, "waited_s": 0} for each in gone]
