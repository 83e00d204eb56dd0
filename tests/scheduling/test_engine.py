"""Hand-worked schedules. Every answer has also passed the checker, which integrates progress by itself."""

import itertools
import math
import random

import pytest

import placement
from tests.support.builders import job, node, racks, request, role
from tests.support.random_schedules import random_schedule_request

REPEATABLE = {"max_iterations": 2000, "time_limit_s": 300}
RING = {"compute_s": 1, "bytes_per_step": "1G"}


def schedule(data, **options):
    return placement.schedule(data | {"options": REPEATABLE | options})


def times(answer):
    return {each.job: pytest.approx((each.start_s, each.finish_s)) for each in answer.allocations}


def phases(answer, name):
    [allocation] = [each for each in answer.allocations if each.job == name]
    return [pytest.approx((each.start_s, each.finish_s, len(each.tasks))) for each in allocation.phases]


def one_node(*jobs, gpu=4, **fields):
    return request([node("n", gpu, **fields)], *jobs)


def test_the_shorter_job_goes_first_and_that_is_proved():
    answer = schedule(one_node(job("long", role(gpu=4), duration_s=30), job("short", role(gpu=4), duration_s=10)))
    assert times(answer) == {"short": (0, 10), "long": (10, 40)}
    assert (answer.score.mean_completion_s, answer.score.makespan_s) == (25, 40)
    assert (answer.status, answer.stopped_by, answer.bound.mean_completion_s) == ("optimal", "proof", 25)


@pytest.mark.parametrize("favoured", [{"weight": 4}, {"priority": 1}])
def test_weight_or_priority_puts_the_longer_job_first(favoured):
    jobs = job("long", role(gpu=4), duration_s=30, **favoured), job("short", role(gpu=4), duration_s=10)
    assert times(schedule(one_node(*jobs))) == {"long": (0, 30), "short": (30, 40)}


def test_speeds_change_when_a_job_that_shares_a_link_ends():
    # Each ring sends 1 GB a step over 8 Gb/s: 1 s alone, and 2 s beside the other. Steps take 3 s, and later 2 s.
    rings = [
        job(name, role(2, 1, max_per={"node": 1}), training=RING, steps=steps) for name, steps in [("a", 10), ("b", 30)]
    ]
    answer = schedule(request([node("n[1-2]", 2)], *rings, network={"uplink_gbps": {"node": 8}}))
    assert times(answer) == {"a": (0, 30), "b": (0, 70)}
    assert answer.allocations[1].step_s == pytest.approx(3)


def test_a_running_job_keeps_its_devices_for_the_time_that_it_has_left():
    old = job("old", role(gpu=2), running=[{"rank": 0, "node": "n", "gpus": [1, 3]}], duration_s=50, running_s=30)
    answer = schedule(one_node(old, job("half", role(gpu=2), duration_s=5), job("all", role(gpu=4), duration_s=5)))
    assert times(answer) == {"old": (0, 20), "half": (0, 5), "all": (20, 25)}
    assert [each.tasks[0].gpus for each in answer.allocations] == [[1, 3], [0, 2], [0, 1, 2, 3]]


def test_a_preemptible_job_pauses_for_a_short_one_and_pays_its_restart():
    long = job("long", role(gpu=4), duration_s=100, preemptible=True, restart_s=3)
    answer = schedule(one_node(long, job("short", role(gpu=4), duration_s=10, arrival_s=20)))
    assert phases(answer, "long") == [(0, 20, 1), (30, 113, 1)]


@pytest.mark.parametrize(("options", "short"), [({"protected_s": 500}, {}), ({}, {"may_preempt": False})])
def test_nobody_is_paused_who_is_protected_or_for_a_job_that_may_not_preempt(options, short):
    long = job("long", role(gpu=4), duration_s=100, preemptible=True)
    answer = schedule(one_node(long, job("short", role(gpu=4), duration_s=10, arrival_s=20, **short)), **options)
    assert times(answer) == {"long": (0, 100), "short": (100, 110)}


def test_an_elastic_job_grows_into_the_room_that_another_leaves():
    # 100 steps of one GPU: 20 are done on two GPUs in 10 s, and 80 on four in 20 s.
    elastic = job("elastic", role(1, 1, max_count=4), training=RING, steps=100)
    old = job("old", role(gpu=2), running=[{"rank": 0, "node": "n"}], duration_s=10)
    assert phases(schedule(one_node(elastic, old)), "elastic") == [(0, 10, 2), (10, 30, 4)]


def test_a_job_does_not_grow_where_its_restart_would_cost_more():
    elastic = job("elastic", role(1, 1, max_count=4), training=RING, steps=100, restart_s=25)
    old = job("old", role(gpu=2), running=[{"rank": 0, "node": "n"}], duration_s=10)
    assert times(schedule(one_node(elastic, old)))["elastic"] == (0, 50)


def test_a_node_that_goes_away_takes_only_jobs_that_end_in_time():
    jobs = [job(name, role(gpu=4), duration_s=10) for name in "abc"]
    answer = schedule(request([node("brief", 4, available_s=15), node("lasting", 4)], *jobs))
    assert sorted((each.start_s, each.tasks[0].node) for each in answer.allocations) == [
        *[(0, "brief"), (0, "lasting"), (10, "lasting")]
    ]


def test_a_preference_binds_until_the_job_has_waited_for_it():
    answer = schedule(
        racks(job("wide", role(3, 8), prefer={"within": "rack", "wait_s": 60}, waited_s=20, duration_s=5))
    )
    assert times(answer) == {"wide": (40, 45)}


def test_reserved_bandwidth_is_never_overbooked():
    rings = [
        job(name, role(2, 1, max_per={"node": 1}), training=RING | {"reserved_gbps": 5}, duration_s=10)
        for name in "abc"
    ]
    answer = schedule(request([node("n[1-2]", 4)], *rings, network={"uplink_gbps": {"node": 10}}))
    assert sorted(each.start_s for each in answer.allocations) == [0, 0, 10]


def test_a_queue_s_limit_holds_at_every_moment():
    data = one_node(*(job(name, role(gpu=2), duration_s=10, queue="q") for name in "ab"))
    assert schedule(data | {"queues": [{"name": "q", "limit": {"gpu": 3}}]}).score.makespan_s == 20


def test_under_strict_order_no_job_passes_another():
    jobs = (
        job("a", role(gpu=3), duration_s=30),
        job("b", role(gpu=4), duration_s=20),
        job("c", role(gpu=1), duration_s=1),
    )
    assert times(schedule(one_node(*jobs), strict_order=True)) == {"a": (0, 30), "b": (30, 50), "c": (50, 51)}


def test_for_utility_the_job_that_would_miss_its_deadline_anyway_gives_way():
    def due(name, duration_s, value):
        return job(
            name, role(gpu=4), duration_s=duration_s, utility={"curve": "deadline", "target": 12, "value": value}
        )

    answer = schedule(one_node(due("quick", 5, 2), due("rich", 10, 3)), objective="utility")
    assert (answer.score.utility, times(answer)["rich"]) == (3, (0, 10))


def test_progress_counts_at_the_horizon():
    learner = job("a", role(gpu=1), training=RING, steps=100, utility={"curve": "log", "of": "progress", "target": 10})
    answer = schedule(one_node(learner), objective="utility", horizon_s=30)
    assert (answer.score.utility, answer.status) == (pytest.approx(math.log(4)), "optimal")


def test_jobs_that_never_fit_have_reasons_and_hold_up_nobody():
    service = job("service", role(gpu=1), running=[{"rank": 0, "node": "n"}], permanent=True)
    jobs = [job(name, role(gpu=gpus), duration_s=1) for name, gpus in [("huge", 5), ("all", 4), ("small", 1)]]
    capped = job("capped", role(gpu=2), duration_s=1, max_resources={"gpu": 1})
    answer = schedule(one_node(service, *jobs, capped), strict_order=True)
    assert [each.reason for each in answer.unplaced] == ["never_fits", "insufficient", "never_fits"]
    assert (times(answer), answer.status) == ({"small": (0, 1)}, "optimal")


@pytest.mark.parametrize("data", [request([], job("a", duration_s=1)), one_node()])
def test_nothing_to_do_is_an_answer(data):
    assert schedule(data).score.makespan_s == 0


@pytest.mark.parametrize(
    ("fields", "options", "path"),
    [
        ({}, {}, "jobs[0].duration_s"),
        ({"steps": 5}, {}, "jobs[0].steps"),
        ({"duration_s": 1}, {"objective": "utility"}, "jobs[0].utility"),
        ({"duration_s": 1, "arrival_s": 1, "running": [{"rank": 0, "node": "n"}]}, {}, "jobs[0].arrival_s"),
        ({"duration_s": 1, "running": [{"rank": 0, "node": "gone"}]}, {}, "jobs[0].running"),
    ],
)
def test_a_job_that_cannot_be_scheduled_is_named(fields, options, path):
    with pytest.raises(placement.InputError, match="'odd'") as raised:
        schedule(one_node(job("odd", **fields)), **options)
    assert raised.value.path == path


@pytest.mark.parametrize("options", [{"objective": "cost"}, {"solver": "ilp"}, {"move_price": 1}, {"horizon_s": 5}])
def test_options_that_a_schedule_would_ignore_are_refused(options):
    with pytest.raises(placement.InputError) as raised:
        schedule(one_node(job("a", duration_s=1)), **options)
    assert raised.value.path == f"options.{next(iter(options))}"


def serial_ends(order, gpus):
    """Each job in turn starts as early as it can on one node. Some order gives an optimal schedule."""
    placed = []
    for need, duration_s, arrival_s in order:
        for start in sorted({arrival_s, *(end for _, _, end in placed if end > arrival_s)}):
            moments = [start, *(begin for _, begin, _ in placed if start < begin < start + duration_s)]
            if all(need + sum(n for n, begin, end in placed if begin <= t < end) <= gpus for t in moments):
                placed.append((need, start, start + duration_s))
                break
    return [end for _, _, end in placed]


@pytest.mark.parametrize("seed", range(15))
def test_the_optimum_lies_between_the_bound_and_the_score_and_is_reached_without_arrivals(seed):
    dice, late = random.Random(seed), seed % 3 == 0
    needs = [(dice.randint(1, 4), dice.randint(1, 9), dice.choice([0, 3 * late])) for _ in range(5)]
    data = one_node(*(job(f"j{n}", role(gpu=g), duration_s=d, arrival_s=a) for n, (g, d, a) in enumerate(needs)))
    ends = [serial_ends(order, 4) for order in itertools.permutations(needs)]
    least_mean = (min(map(sum, ends)) - sum(arrival_s for _, _, arrival_s in needs)) / 5
    for objective, figure, best in (
        ("makespan", "makespan_s", min(map(max, ends))),
        ("completion_time", "mean_completion_s", least_mean),
    ):
        answer = schedule(data, objective=objective)
        assert getattr(answer.bound, figure) - 1e-9 <= best <= getattr(answer.score, figure) + 1e-9
        assert late or getattr(answer.score, figure) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(90))
def test_random_schedules_pass_the_checker_and_repeat(seed):
    data = random_schedule_request(seed)
    answer = placement.schedule(data)
    assert placement.check(data, answer).valid
    assert seed % 10 or placement.schedule(data).allocations == answer.allocations


def test_a_preemptible_job_stops_once_more_progress_is_worth_nothing():
    goal = {"curve": "deadline", "of": "progress", "target": 10}
    jobs = [job(name, role(gpu=4), training=RING, steps=1000, utility=goal, preemptible=True) for name in "abc"]
    assert schedule(one_node(*jobs), objective="utility", horizon_s=31, solver="best_fit").score.utility == 3


def test_a_gang_whose_roles_fit_only_apart_never_fits():
    gang = job("gang", role(gpu=3), role(gpu=3, name="leader"), duration_s=1)
    answer = schedule(request([node("large", 4), node("small", 2)], gang))
    assert [each.reason for each in answer.unplaced] == ["never_fits"]


def test_a_job_across_models_is_refused_where_they_are_limited_one_by_one():
    running = [{"rank": rank, "node": name} for rank, name in enumerate("ab")]
    data = request(
        [node(name, gpu_model=name) for name in "ab"], job("j", role(2), running=running, duration_s=1, queue="q")
    )
    with pytest.raises(placement.UnsupportedError, match="several GPU models"):
        schedule(data | {"queues": [{"name": "q", "limit": {"gpu:a": 1}}]})
