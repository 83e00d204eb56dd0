"""Device numbers on nodes that state their wiring."""

import copy
from itertools import combinations
from random import Random

import pytest
from msgspec.structs import replace

import placement
from tests.support.builders import job, node, request, role, tasks
from tests.support.random_damage import damaged_request
from tests.support.random_requests import entangled_request, random_request
from tests.support.random_schedules import random_schedule_request
from tests.support.random_sizes import crowded_elastic_request, damaged_elastic_request, elastic_request

STRENGTH = {"SYS": 1, "NODE": 2, "PHB": 3, "PXB": 4, "PIX": 5, "NV1": 10, "NV2": 20}
SEEDS = 20
QUICK = {"time_limit_s": 0}


def wiring(gpus, link, nics=()):
    rows = [["X" if a == b else link(min(a, b), max(a, b)) for b in range(gpus)] for a in range(gpus)]
    return {"gpus": [" ".join(row) for row in rows], "nics": list(nics)}


def random_wiring(random, gpus, nics=0):
    kinds = random.sample(list(STRENGTH), 3)
    links = {pair: random.choice(kinds) for pair in combinations(range(gpus), 2)}
    adapters = [" ".join(random.choices(["SYS", "NODE", "PIX"], k=gpus)) for _ in range(nics)]
    return wiring(gpus, lambda *pair: links[pair], adapters)


CROSSED = wiring(4, lambda a, b: "NV2" if a + b == 3 else "SYS")
SWITCHED = wiring(8, lambda a, b: "NV12")


def holder(name, where, gpus, **fields):
    return job(name, role(gpu=len(gpus)), running=tasks((where, gpus)), **fields)


def devices(wired, nodes, *jobs, call=placement.solve):
    listed = [node(nodes, len(wired["gpus"]), wiring="w")]
    answer = call(request(listed, *jobs, wirings={"w": wired}, options=QUICK))
    return {each.job: [task.gpus for task in each.tasks] for each in answer.allocations}


def worth(wired, chosen, spans):
    links = [STRENGTH[wired["gpus"][a].split()[b]] for a, b in combinations(chosen, 2)]
    nearest = [max(STRENGTH[row.split()[gpu]] for row in wired["nics"]) for gpu in chosen] if spans else []
    return min(links, default=0), sum(links), min(nearest, default=0), sum(nearest)


@pytest.mark.parametrize("seed", range(40))
def test_one_job_gets_what_brute_force_finds(seed):
    random = Random(seed)
    wired, count, names = random_wiring(random, 8, nics=2), random.randint(1, 5), ["a", "b", "c"][: 1 + seed % 3]
    busy = {name: random.sample(range(8), random.randint(1, 3)) for name in names}
    new = job("new", role(len(names), count, max_per={"node": 1}))
    got = devices(wired, ",".join(names), new, *(holder(name, name, gpus) for name, gpus in busy.items()))["new"]
    for name, chosen in zip(names, got, strict=True):
        free, spans = set(range(8)) - set(busy[name]), len(names) > 1

        def rank(some, free=free, spans=spans):
            return worth(wired, some, spans), spans or worth(wired, free - set(some), False)[1]

        assert rank(chosen) == max(map(rank, combinations(free, count)))


def test_a_single_gpu_breaks_no_pair():
    assert devices(CROSSED, "a", holder("old", "a", [0]), job("one")) == {"one": [[3]]}


def test_the_larger_job_chooses_first():
    found = devices(CROSSED, "a", holder("old", "a", [3]), job("one"), job("two", role(gpu=2)))
    assert found == {"one": [[0]], "two": [[1, 2]]}


def test_each_task_gets_a_well_connected_part_of_its_jobs_set():
    assert sorted(devices(CROSSED, "a", job("j", role(2, 2)))["j"]) == [[0, 3], [1, 2]]


def test_a_spanning_job_gets_the_same_rails_on_every_node():
    old = holder("x", "a", [0, 1, 6]), holder("y", "b", [2, 3]), holder("z", "c", [0, 4])
    assert devices(SWITCHED, "a,b,c", *old, job("j", role(3, 2, max_per={"node": 1}))) == {"j": [[5, 7]] * 3}


def test_adapters_go_to_the_jobs_that_span_nodes_one_for_each_gpu():
    wired = wiring(6, lambda a, b: "NV6", ["PIX PIX SYS SYS SYS SYS", "SYS SYS PIX PIX SYS SYS"])
    assert devices(wired, "a,b", job("j", role(2, 2, max_per={"node": 1}))) == {"j": [[0, 2]] * 2}
    assert devices(wired, "a", job("j", role(1, 2))) == {"j": [[4, 5]]}


def test_a_repair_follows_the_ranks_that_stay():
    across = job("j", role(2, 2, max_per={"node": 1}), running=tasks(("a", [3, 6])))
    assert devices(SWITCHED, "a,b", across) == {"j": [[3, 6]] * 2}
    assert devices(CROSSED, "a", job("j", role(2), running=tasks(("a", [1])))) == {"j": [[1], [2]]}


def test_a_job_that_waits_for_an_eviction_chooses_among_the_devices_left():
    old = holder("old", "a", [0, 1, 2], preemptible=True)
    assert devices(CROSSED, "a", old, job("j", role(gpu=2), priority=1))["j"] in ([[0, 3]], [[1, 2]])


def test_a_schedule_chooses_likewise():
    jobs = [job(name, role(gpu=2), duration_s=5) for name in "xyz"]
    assert {tuple(found[0]) for found in devices(CROSSED, "a", *jobs, call=placement.schedule).values()} == {
        (0, 3),
        (1, 2),
    }


def with_wirings(plain, seed):
    wired = copy.deepcopy(plain)
    for entry in wired["cluster"]["nodes"]:
        if gpus := entry["resources"].get("gpu"):
            entry["wiring"] = str(gpus)
            wired["cluster"].setdefault("wirings", {})[str(gpus)] = random_wiring(Random(seed), gpus, nics=1)
    return wired


def without_numbers(answer):
    def bare(holder):
        return replace(holder, tasks=[replace(task, gpus=[0] * len(task.gpus)) for task in holder.tasks])

    allocations = [replace(bare(each), phases=list(map(bare, each.phases))) for each in answer.allocations]
    return replace(answer, allocations=allocations, elapsed_s=0)


DRAWS = [
    random_request,
    entangled_request,
    damaged_request,
    elastic_request,
    crowded_elastic_request,
    damaged_elastic_request,
    random_schedule_request,
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_wiring_changes_device_numbers_and_nothing_else(draw):
    call, renumbered = placement.schedule if draw is random_schedule_request else placement.solve, 0
    for seed in range(SEEDS):
        plain = draw(seed)
        plain["options"] |= {"time_limit_s": 60, "max_iterations": 0}
        before, after = call(plain), call(with_wirings(plain, seed))
        assert without_numbers(before) == without_numbers(after), seed
        renumbered += before.allocations != after.allocations
    assert renumbered


@pytest.mark.parametrize(
    ("name", "stated", "path", "words"),
    [
        ("crosed", CROSSED, "cluster.nodes[0].wiring", "Write 'crossed'"),
        ("crossed", SWITCHED, "cluster.nodes[0].wiring", "has 4 GPUs"),
        ("crossed", {"gpus": ["X NV1", "NV2 X"]}, "cluster.wirings.crossed.gpus[1]", "link back"),
        ("crossed", {"gpus": ["X NV0", "NV0 X"]}, "cluster.wirings.crossed.gpus[0]", "'NV0' is not a link"),
        ("crossed", {"gpus": ["PIX X", "X PIX"]}, "cluster.wirings.crossed.gpus[0]", "own place"),
        ("crossed", CROSSED | {"nics": ["PIX"]}, "cluster.wirings.crossed.nics[0]", "1 links are listed for 4"),
        ("crossed", wiring(17, lambda a, b: "SYS"), "cluster.wirings.crossed.gpus", "at most 16"),
    ],
)
def test_a_bad_wiring_is_named(name, stated, path, words):
    with pytest.raises(placement.InputError, match=words) as caught:
        placement.solve(request([node("a", 4, wiring=name)], wirings={"crossed": stated}))
    assert caught.value.path == path


def test_a_changed_wiring_of_the_same_name_is_not_taken_for_the_last():
    straight = wiring(4, lambda a, b: "NV2" if (a, b) == (1, 3) else "SYS")
    assert devices(straight, "a", job("j", role(gpu=2))) == {"j": [[1, 3]]}
    assert devices(CROSSED, "a", job("j", role(gpu=2))) == {"j": [[1, 2]]}
