import itertools
import math
import random

import pytest

from placement.models import UnsupportedError
from placement.scheduling import schedule
from tests.support.builders import node, request, role
from tests.support.slotted import assert_within_capacity, phases_by_job, trainer


def curve(name, value=1, target=1):
    return {"curve": name, "of": "progress", "value": value, "target": target}


def asking(nodes, *jobs, slots=1, **options):
    return request(
        nodes, *jobs, options={"solver": "gadget", "slot_s": 1, "horizon_s": slots, "time_limit_s": 60} | options
    )


def tiny(seed, slots):
    draw = random.Random(seed)
    nodes = [
        node(f"n{number}", resources={"gpu": draw.randint(1, 3), "cpu": draw.randint(2, 6)}, uplink_gbps=3)
        | {"gpu_model": draw.choice("aaab")}
        for number in range(3)
    ]
    jobs = [
        trainer(
            f"j{number}",
            draw.choice([3, 100]),
            curve("log", draw.uniform(1, 9), draw.uniform(0.5, 8)),
            roles=[{"resources": {"gpu": 1, "cpu": draw.randint(1, 3)}, "max_count": draw.randint(2, 4)}],
            training={"bytes_per_step": 1, "reserved_gbps": draw.randint(1, 3)},
            arrival_s=draw.randrange(slots),
        )
        for number in range(3)
    ]
    return asking(nodes, *jobs, slots=slots)


def sizes_that_fit(asked):
    """Every count of workers for each job that some placement allows."""
    nodes, jobs = asked["cluster"]["nodes"], asked["jobs"]
    states = {((), ((0, 0, 0),) * len(nodes))}
    for job in jobs:
        (workers,), grown = job["roles"], set()
        for counts in itertools.product(*(range(each["resources"]["gpu"] + 1) for each in nodes)):
            models = [node["gpu_model"] for node, count in zip(nodes, counts, strict=True) if count]
            if sum(counts) > workers["max_count"] or len(set(models)) > 1:
                continue
            gbps = job["training"]["reserved_gbps"] * (len(models) > 1)
            for sizes, loads in states:
                after = tuple(
                    (gpus + count, cpus + count * workers["resources"]["cpu"], link + gbps * (count > 0))
                    for (gpus, cpus, link), count in zip(loads, counts, strict=True)
                )
                if all(
                    gpus <= node["resources"]["gpu"] and cpus <= node["resources"]["cpu"] and link <= 3
                    for (gpus, cpus, link), node in zip(after, nodes, strict=True)
                ):
                    grown.add(((*sizes, sum(counts)), after))
        states = grown
    return {sizes for sizes, _ in states}


def optimum(asked):
    jobs, fitting = asked["jobs"], sizes_that_fit(asked)
    totals = {(0,) * len(jobs)}
    for slot in range(asked["options"]["horizon_s"]):
        totals = {
            tuple(had + size * (job["arrival_s"] <= slot) for had, size, job in zip(total, sizes, jobs, strict=True))
            for total in totals
            for sizes in fitting
        }

    def worth(job, steps):
        return job["utility"]["value"] * math.log1p(min(steps, job["steps"]) / job["utility"]["target"])

    return max(sum(map(worth, jobs, total)) for total in totals)


def test_one_slot_is_solved_exactly_where_greed_is_not_enough():
    greed_lost = 0
    for seed in range(30):
        asked = tiny(seed, 1)
        answer, best = schedule(asked), optimum(asked)
        assert answer.score.utility == pytest.approx(best, rel=1e-5), seed
        assert_within_capacity(asked, phases_by_job(answer))
        asked["options"]["max_iterations"] = 0
        greed_lost += schedule(asked).score.utility < best * 0.999
    assert greed_lost


@pytest.mark.parametrize("seed", range(10))
def test_concave_utilities_get_half_of_the_best_slotted_schedule(seed):
    asked = tiny(seed, 3)
    answer, best = schedule(asked), optimum(asked)
    assert best / 2 <= answer.score.utility <= best * (1 + 1e-5)
    assert_within_capacity(asked, phases_by_job(answer))


def test_a_late_job_takes_the_gpus_that_gain_more_with_it():
    # In the second slot, a's fifth step adds ln(6/5), and b's fourth ln(5/4).
    jobs = trainer("a", 99, curve("log"), 4), trainer("b", 99, curve("log"), 4, arrival_s=0.5)
    answer = schedule(asking([node("n", 4)], *jobs, slots=2))
    held = {job: [(*times, len(tasks)) for *times, tasks in own] for job, own in phases_by_job(answer).items()}
    assert held == {"a": [(0, 1, 4)], "b": [(1, 2, 4)]}
    assert answer.score.utility == pytest.approx(2 * math.log(5))


def test_a_job_runs_through_the_flat_start_of_its_curve():
    answer = schedule(asking([node("n", 1)], trainer("a", 5, curve("deadline", 7, 5)), slots=9))
    assert (answer.score.utility, answer.allocations[0].finish_s) == (7, 5)


def test_a_job_cut_off_a_nanosecond_from_its_end_has_finished():
    answer = schedule(asking([node("n", 1)], trainer("a", 2 + 1e-9, curve("linear")), slots=2))
    assert answer.score.mean_completion_s == 2


def test_it_needs_no_horizon_and_no_slot_and_skips_idle_time():
    jobs = trainer("a", 8, curve("linear"), 2), trainer("b", 8, curve("linear"), 2, arrival_s=1e6)
    assert schedule(request([node("n", 2)], *jobs, options={"solver": "gadget"})).score.utility == 16
    assert schedule(asking([node("n", 2)], *jobs, slots=None)).allocations[1].finish_s == 1e6 + 4


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"preemptible": False}, "jobs[0].preemptible"),
        ({"restart_s": 5}, "jobs[0].restart_s"),
        ({"within": "node"}, "jobs[0].within"),
        ({"utility": {"curve": "log", "target": 1}}, "jobs[0].utility.of"),
        ({"roles": [role(gpu=0.5)]}, "jobs[0].roles[0].resources"),
        ({"roles": [role(), role(name="other")]}, "jobs[0].roles"),
        ({"steps": 1e9}, "options.slot_s"),
    ],
)
def test_refusals_name_the_field(fields, path):
    with pytest.raises(UnsupportedError) as refusal:
        schedule(asking([node("n")], trainer("a", 5, curve("log")) | fields, slots=None))
    assert refusal.value.path == path
