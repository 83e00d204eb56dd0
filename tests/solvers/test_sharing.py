"""GPUs shared by memory, by MIG, and between guaranteed and opportunistic tasks."""

import os
import random

import msgspec
import pytest

import placement
from placement.models.errors import InputError, UnsupportedError
from tests.cli.running import run
from tests.support import sharing
from tests.support.builders import job, node, request, role

SEEDS = range(int(os.environ.get("SHARING_SEEDS", "10")))
QUICK = {"time_limit_s": 600, "max_iterations": 200}


def instance(name, profile, count=1, at=None, **fields):
    running = {"running": [{"rank": 0, "node": "n", "gpus": [0], "mig_start": at}]} if at is not None else {}
    return job(name, {"count": count, "resources": {}, "mig": profile}, **running, **fields)


def on(model, *jobs, gpus=1, **fields):
    return request([node("n", gpus, gpu_model=model)], *jobs, options=QUICK) | fields


def seats(answer):
    return {each.job: [(*task.gpus, task.mig_start) for task in each.tasks] for each in answer.allocations}


def ranked(score):
    return score.admitted.get("1", 0), score.admitted.get("0", 0), score.goodput


def solved(asked, solver):
    return placement.solve(asked | {"options": asked["options"] | {"solver": solver, "max_iterations": None}})


@pytest.mark.parametrize("mig", [1, 0.4, 0])
@pytest.mark.parametrize("seed", SEEDS)
def test_answers_equal_brute_force(seed, mig):
    asked = sharing.random_request(seed, mig, tasks=5)
    best = sharing.best_score(asked)
    for solver in ("auto", "ilp"):
        answer = solved(asked, solver)
        assert ranked(answer.score) == pytest.approx(best)
        assert answer.status == "optimal"
    for solver in ("best_fit", "search", "rounding"):
        answer = placement.solve(asked | {"options": QUICK | {"solver": solver}})
        assert all(bound >= value - 1e-9 for bound, value in zip(ranked(answer.bound), best, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_slowdowns_are_optimised_and_bounded(seed):
    asked = sharing.random_request(seed, 0.1, slowdowns=True, tasks=5)
    best, answer = sharing.best_score(asked), solved(asked, "auto")
    assert ranked(answer.score) == pytest.approx(best, rel=1e-4)
    assert answer.bound.goodput >= best[-1] - 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_the_checker_agrees_with_brute_force(seed):
    asked, rng = sharing.random_request(seed, 0.4, slowdowns=True), random.Random(seed)
    options = [(each, list(sharing.candidates(asked, each))) for each in asked["jobs"] if "running" not in each]
    for _ in range(15):
        chosen = [(each, rng.choice(places)) for each, places in options if places and rng.random() < 0.4]
        placed = sharing.running_places(asked) + [task for each in chosen for task in sharing.with_job(*each)]
        allocations = [{"job": each["name"], "tasks": sharing.as_tasks(each, places)} for each, places in chosen]
        verdict = placement.check(asked, {"allocations": allocations})
        assert verdict.valid == sharing.is_lawful(asked, placed)
        assert not verdict.valid or ranked(verdict.score) == pytest.approx(sharing.score(asked, placed))


def next_round(asked, answer, rng, number):
    """Carries the answer out, ends some jobs, damages others, and adds new ones."""
    tasks = {each.job: msgspec.to_builtins(each.tasks) for each in answer.allocations}
    tasks |= {each["job"]: [] for each in answer.preempted}
    jobs = [each | {"running": tasks.get(each["name"], each.get("running", []))} for each in asked["jobs"]]
    for each in jobs:
        each["running"] = each["running"][: 1 if rng.random() < 0.15 else None]
        each["waited_s"] = 0 if each["running"] else rng.choice([0, 0, 5000])
    models = [each["gpu_model"] for each in asked["cluster"]["nodes"]]
    for at in range(4):
        new = sharing.random_job(rng, f"round{number}-{at}", models, 0.5)
        if rng.random() < 0.15:
            new["roles"].append(role(name="elastic", max_count=3, gpu_memory="20Gi"))
        jobs.append(
            new | {"preemptible": rng.random() < 0.5, "movable": rng.random() < 0.4, "priority": rng.randrange(3)}
        )
    return asked | {"jobs": [each for each in jobs if rng.random() < 0.85]}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_live_cluster_stays_lawful(seed):
    """With evictions, moves, repairs, growth, reservations and warm starts. `solve` checks each answer."""
    asked, rng = sharing.random_request(seed, 0.5, slowdowns=True), random.Random(seed)
    for each in asked["cluster"]["nodes"]:
        each["resources"]["gpu"] += 1
    for number in range(4):
        asked["options"]["solver"] = rng.choice(["auto", "search", "ilp", "best_fit", "rounding"])
        answer = placement.solve(asked)
        assert not [warning for warning in answer.warnings if "over capacity" in warning]
        if rng.random() < 0.3:
            placement.solve(asked | {"warm_start": msgspec.to_builtins(answer)})
        asked = next_round(asked, answer, rng, number)


def test_a_3g_instance_leaves_four_slices_usable():
    asked = on("H100", instance("big", "3g.40gb"), instance("small", "1g.10gb", 4))
    assert seats(solved(asked, "auto")) == {"big": [(0, 4)], "small": [(0, 0), (0, 1), (0, 2), (0, 3)]}


def test_an_instance_at_slot_0_blocks_4g_until_it_may_move():
    asked = on("H100", instance("small", "1g.10gb", at=0), instance("big", "4g.40gb"))
    assert placement.solve(asked).unplaced[0].reason == "fragmented"
    asked["jobs"][0]["movable"] = True
    answer = placement.solve(asked)
    assert seats(answer)["big"] == [(0, 0)]
    assert seats(answer)["small"][0][1] >= 4
    assert answer.allocations[1].after == ["small"]


def test_only_the_instance_in_the_way_is_evicted():
    running = [instance(f"at{at}", "1g.10gb", at=at, preemptible=True) for at in (2, 5)]
    answer = placement.solve(on("H100", *running, instance("big", "4g.40gb", priority=1)))
    assert answer.preempted == [{"job": "at2", "for": "big"}]


def test_running_instances_that_state_no_seat_get_a_legal_one():
    jobs = [
        instance(name, name, count, running=[{"rank": rank, "node": "n"} for rank in range(count)])
        for name, count in (("1g.10gb", 3), ("3g.40gb", 1))
    ]
    answer = placement.solve(on("H100", *jobs, instance("new", "1g.10gb")))
    assert (seats(answer), answer.warnings) == ({"new": [(0, 0)]}, [])


def test_the_largest_profile_takes_a_whole_device():
    answer = placement.solve(on("H100", instance("all", "nvidia.com/mig-7g.80gb"), job("half", role(gpu=0.5))))
    assert (seats(answer), answer.score.admitted) == ({"all": [(0, 0)]}, {"0": 1})


def test_a_profile_that_the_gpus_lack_is_named():
    waiting = placement.solve(on("NVIDIA-A100-SXM4-40GB", instance("j", "3g.40gb"))).unplaced[0]
    assert waiting.reason == "never_fits"
    assert "1 by lacking the MIG profile 3g.40gb" in waiting.message


def test_stated_memory_picks_the_size_of_a_model():
    asked = on("A100", instance("j", "3g.40gb"))
    assert "is taken to have 40960Mi" in placement.solve(asked).warnings[0]
    asked["cluster"]["nodes"][0]["gpu_memory"] = "80Gi"
    assert seats(placement.solve(asked)) == {"j": [(0, 4)]}


def test_memory_alone_shares_a_device():
    jobs = [job(f"j{at}", {"resources": {}, "gpu_memory": "10Gi"}) for at in range(5)]
    assert placement.solve(on("A100-40GB", *jobs)).score.admitted == {"0": 1}


def test_a_fraction_and_used_take_their_share_of_memory():
    asked = on("A100-40GB", job("j", role(gpu=0.1, gpu_memory="21Gi")))
    asked["cluster"]["nodes"][0]["used"] = {"gpu": 0.5}
    assert "0.1 GPU with 21Gi of GPU memory" in placement.solve(asked).unplaced[0].message


def test_a_resource_called_gpu_memory_is_still_pooled_by_node():
    nodes = [{"name": "n", "resources": {"gpu": 2, "gpu_memory": "32Gi"}, "gpu_model": "V100"}]
    answer = placement.solve(request(nodes, job("j", {"resources": {"gpu": 0.5, "gpu_memory": "30Gi"}}), options=QUICK))
    assert msgspec.to_builtins(answer.allocations[0].tasks) == [{"role": "worker", "rank": 0, "node": "n", "gpus": [0]}]


def test_slowdowns_add_up_in_step_time_and_goodput():
    training = {"compute_s": 2, "bytes_per_step": 0}
    pairs = [
        {"workload": "a", "beside": "b", "factor": 9},
        {"workload": "a", "beside": "b", "factor": 1.5, "gpu_model": "v100"},
        {"workload": "b", "beside": "a", "factor": 4},
    ]
    jobs = job("a", role(gpu=0.5, workload="a"), training=training), job("b", role(2, gpu=0.25, workload="b"))
    answer = placement.solve(on("V100", *jobs, slowdowns=pairs))
    assert answer.allocations[0].step_s == pytest.approx(2 * (1 + 0.5 + 0.5))
    assert answer.score.goodput == pytest.approx(0.5 / 2 + 0.5 / 4)


def test_running_tasks_that_clash_close_the_node():
    asked = on("H100", instance("a", "4g.40gb", at=0), instance("b", "1g.10gb", at=3), job("c"), gpus=2)
    answer = placement.solve(asked)
    assert not answer.allocations
    assert "device 0 has MIG instances that overlap" in answer.warnings[0]


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ({"gpus": [0], "mig_start": 1}, "mig"),
        ({"gpus": [0], "mig_start": 0}, "sharing"),
        ({"gpus": [0]}, None),
        ({}, None),
    ],
)
def test_the_checker_judges_a_start(task, rule):
    asked = on("H100", instance("a", "1g.10gb", at=0), instance("b", "2g.20gb"))
    verdict = placement.check(asked, {"allocations": [{"job": "b", "tasks": [{"rank": 0, "node": "n"} | task]}]})
    assert [each.rule for each in verdict.violations] == [rule] * bool(rule)


def test_the_checker_finds_an_instance_left_waiting():
    said = {"allocations": [], "unplaced": [{"job": "b", "reason": "fragmented"}]}
    for at, valid in ((0, True), (4, False)):
        assert (
            placement.check(on("H100", instance("a", "1g.10gb", at=at), instance("b", "4g.40gb")), said).valid == valid
        )


ROLE, PAIR = "jobs[0].roles[0]", {"workload": "a", "beside": "b", "factor": 2}


@pytest.mark.parametrize(
    ("asked", "path", "words"),
    [
        (on("H100", instance("j", "3g.41gb")), f"{ROLE}.mig", "no known GPU has the MIG profile '3g.41gb'"),
        (on("T4", instance("j", "3g.40gb", at=0)), "jobs[0].running[0].node", "no MIG profile 3g.40gb"),
        (on("H100", instance("j", "3g.40gb", at=2)), "jobs[0].running[0].mig_start", "only at 0, 4"),
        (
            on("H100", job("j", running=[{"rank": 0, "node": "n", "mig_start": 0}])),
            "jobs[0].running[0].mig_start",
            "no `mig`",
        ),
        (on("H100", job("j", role(gpu=2, mig="1g.10gb"))), f"{ROLE}.resources.gpu", "one instance"),
        (on("H100", job("j", role(mig="1g.10gb", gpu_memory="1Gi"))), f"{ROLE}.gpu_memory", "sets the memory"),
        (on("H100", job("j", role(mig="1g.10gb", max_count=2))), f"{ROLE}.max_count", "`mig`"),
        (on("H100", job("j", role(gpu_memory=20))), f"{ROLE}.gpu_memory", "Add a unit"),
        (on("H100", job("j", role(gpu=0, guaranteed=True))), f"{ROLE}.guaranteed", "no GPU"),
        (request([node("n", gpu_memory=81920)]), "cluster.nodes[0].gpu_memory", "Add a unit"),
        (on("H100", slowdowns=[PAIR, PAIR]), "slowdowns[1]", "already"),
    ],
)
def test_bad_input_is_named(asked, path, words):
    with pytest.raises(InputError) as raised:
        placement.solve(asked)
    assert raised.value.path == path
    assert words in str(raised.value)


def test_a_schedule_refuses_sharing():
    with pytest.raises(UnsupportedError, match=r"roles\[0\]\.mig"):
        placement.schedule(on("H100", instance("j", "1g.10gb", duration_s=1)))


def test_the_page_says_why_it_has_no_comparison(tmp_path):
    (tmp_path / "request.json").write_bytes(msgspec.json.encode(on("H100", instance("j", "1g.10gb"))))
    assert run("report", tmp_path / "request.json", "-o", tmp_path / "page.html").exit_code == 0
    assert "only by plain fractions" in (tmp_path / "page.html").read_text()
