"""Quotas, limits and fair shares, worked by hand."""

from collections import Counter

import pytest

from placement.engine import solve
from placement.models import InputError, Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.builders import job, node, request, role, tasks
from tests.support.starving import applied

TWO_MODELS = [node("a", gpu_model="A100"), node("h", gpu_model="H100")]


def shared(nodes, queues, *jobs, **options):
    return request(nodes, *jobs, options={"time_limit_s": 60, "max_iterations": 20_000} | options) | {"queues": queues}


def many(queue, count, gpu=1, **fields):
    return [job(f"{queue}-{number}", role(gpu=gpu), queue=queue, **fields) for number in range(count)]


def started_by_queue(data):
    return Counter(allocation.job.split("-")[0] for allocation in solve(data).allocations)


def ranks(data):
    return resolve(read(data, Request)).rank_of


def test_a_parents_limit_counts_the_running_jobs_of_its_children():
    queues = [{"name": "org", "limit": {"gpu": 10}}, {"name": "a", "parent": "org"}, {"name": "b", "parent": "org"}]
    old = job("old", role(gpu=8), queue="a", running=tasks("n1"))
    (waiting,) = solve(shared([node("n[1-4]")], queues, old, job("new", role(gpu=4), queue="b"))).unplaced
    assert waiting.reason == "quota"
    assert waiting.message.endswith("it takes 4 GPUs, and queue org is limited to 10 GPUs, with 2 GPUs left.")


def test_a_limit_that_this_answer_uses_up_is_the_reason_too():
    answer = solve(shared([node("n")], [{"name": "a", "limit": {"gpu": 3}}], *many("a", 2, gpu=2)))
    assert [(each.job, each.reason) for each in answer.unplaced] == [("a-1", "quota")]
    assert answer.unplaced[0].message.endswith("with 1 GPU left once this answer's jobs start.")


def test_never_fits_comes_before_quota_and_quota_before_insufficient():
    jobs = job("huge", role(gpu=9), queue="a"), job("large", role(gpu=8), queue="a")
    answer = solve(shared([node("n", used={"gpu": 8})], [{"name": "a", "limit": {"gpu": 4}}], *jobs))
    assert [each.reason for each in answer.unplaced] == ["never_fits", "quota"]


def test_a_limit_on_a_model_sends_jobs_to_the_others():
    answer = solve(shared(TWO_MODELS, [{"name": "a", "limit": {"nvidia.com/gpu:h100": 4}}], *many("a", 4, gpu=4)))
    assert Counter(each.tasks[0].node for each in answer.allocations) == {"a": 2, "h": 1}
    assert "limited to 4 GPUs of model H100, with 0 GPUs left" in answer.unplaced[0].message


def test_a_limit_on_a_model_ends_mixing_with_a_warning():
    mixed = job("mixed", role(2, 8), queue="a", mix_gpu_models=True)
    answer = solve(shared(TWO_MODELS, [{"name": "a", "limit": {"gpu:H100": 8, "gpu:H200": 1}}], mixed))
    assert not answer.allocations
    assert [each.split(": ")[0] for each in answer.warnings] == ["queues[0].limit.gpu:H200", "jobs[0].mix_gpu_models"]


def test_the_search_exchanges_jobs_within_a_limit_across_the_cluster():
    # Largest first takes 5 of the 6; two jobs of 3 take them all.
    jobs = [job(f"j{number}", role(gpu=gpu), queue="a") for number, gpu in enumerate([5, 3, 3])]
    queues = [{"name": "org", "limit": {"gpu": 6}}, {"name": "a", "parent": "org", "quota": {"gpu": 11}}]
    data = shared([node("n[1-500]")], queues, *jobs, solver="search")
    assert [each.job for each in solve(data).allocations] == ["j1", "j2"]


def test_the_first_answer_is_proved_where_only_limits_bind():
    queues = [{"name": name, "limit": {"gpu": 5}} for name in "ab"]
    answer = solve(shared([node("n[1-9]")], queues, *many("a", 9), *many("b", 9), solver="best_fit"))
    assert (answer.status, answer.bound.goodput) == ("optimal", 10)


def test_a_job_within_its_quota_goes_before_a_borrower_of_any_priority():
    queues = [{"name": "a", "quota": {"gpu": 8}}, {"name": "b"}]
    assert started_by_queue(shared([node("n")], queues, *many("b", 1, 8, priority=9), *many("a", 1, 8))) == {"a": 1}


def test_idle_quota_is_lent_by_weight():
    queues = [{"name": "idle", "quota": {"gpu": 16}}, {"name": "a"}, {"name": "b", "weight": 3}]
    assert started_by_queue(shared([node("n[1-2]")], queues, *many("a", 16), *many("b", 16))) == {"a": 4, "b": 12}


def test_running_jobs_count_towards_a_share():
    old = job("old", role(gpu=6), queue="a", running=tasks("n1"))
    data = shared([node("n[1-2]")], [{"name": "a"}, {"name": "b"}], old, *many("a", 16), *many("b", 16))
    assert started_by_queue(data) == {"a": 2, "b": 8}


def test_siblings_borrow_before_outsiders():
    queues = [
        {"name": "org"},
        {"name": "idle", "parent": "org", "quota": {"gpu": 6}},
        {"name": "sibling", "parent": "org"},
        {"name": "outsider", "weight": 100},
    ]
    data = shared([node("n")], queues, *many("outsider", 8), *many("sibling", 8))
    assert started_by_queue(data) == {"sibling": 6, "outsider": 2}


def test_a_parents_share_is_split_among_its_children():
    queues = [{"name": "org"}, {"name": "a", "parent": "org"}, {"name": "b", "parent": "org"}, {"name": "c"}]
    data = shared([node("n")], queues, *many("a", 8), *many("b", 8), *many("c", 8))
    assert started_by_queue(data) == {"a": 2, "b": 2, "c": 4}


def test_a_models_quota_covers_only_jobs_sure_to_use_it():
    jobs = job("any", queue="a"), job("held", role(gpu_models=["H100"]), queue="a")
    assert ranks(shared(TWO_MODELS, [{"name": "a", "quota": {"gpu:H100": 8}}], *jobs)) == [0, 1]


def test_a_job_that_can_never_start_holds_up_no_other():
    jobs = job("huge", role(3, 8), queue="a", priority=1), job("mine", queue="a"), job("theirs", queue="b")
    assert ranks(shared(TWO_MODELS, [{"name": "a"}, {"name": "b"}], *jobs)) == [0, 1, 1]


def test_a_small_job_does_not_outrank_its_own_queues_running_borrower():
    big = job("big", role(gpu=8), queue="a", priority=1, preemptible=True, running=tasks("n"))
    assert ranks(shared([node("n")], [{"name": "a", "quota": {"gpu": 4}}], big, job("small", queue="a"))) == [1, 0]


def test_a_job_within_its_quota_reclaims_from_a_borrower_which_cannot_strike_back():
    queues = [{"name": name, "quota": {"gpu": 8}} for name in ("vision", "speech")]
    asr, tts = (job(n, role(gpu=8), queue="speech", priority=p, preemptible=True) for n, p in (("asr", 9), ("tts", 5)))
    running = asr | {"running": tasks("n1")}, tts | {"running": tasks("n2")}
    data = shared([node("n[1-2]")], queues, *running, *many("vision", 1, 8, preemptible=True))
    first = solve(data)
    assert first.preempted == [{"job": "tts", "for": "vision-0"}]
    data = applied(data, first)
    assert solve(data | {"jobs": [*data["jobs"], tts]}).allocations == []


@pytest.mark.parametrize("fields", [{}, {"running_s": 0}])
def test_jobs_that_start_together_keep_their_ranks(fields):
    late, early = (job(n, role(gpu=4), queue="a", preemptible=True, waited_s=s) for n, s in (("late", 1), ("early", 9)))
    started = [each | {"running": tasks("n")} | fields for each in (late, early)]
    for jobs in ([late, early], started):
        assert ranks(shared([node("n")], [{"name": "a", "quota": {"gpu": 4}}], *jobs)) == [0, 1]


def test_a_job_too_large_for_the_gpus_left_does_not_loosen_the_bounds():
    # The first job leaves 5 GPUs. No choice among 6, 3 and 3 uses more than 3, which leaves 2 for the last.
    sizes = {3: [11], 2: [6, 3, 3], 1: [1, 1, 1]}
    jobs = [job(f"j{p}{n}", role(gpu=gpu), queue="a", priority=p) for p in sizes for n, gpu in enumerate(sizes[p])]
    answer = solve(shared([node("n", 16)], [{"name": "a", "quota": {"gpu": 99}}], *jobs, solver="best_fit"))
    assert answer.bound.admitted == {"2": 11, "1": 3, "0": 2}


@pytest.mark.parametrize(
    ("queues", "path", "words"),
    [
        ([{"name": "vison"}], "jobs[0].queue", "unknown queue 'vision'. Write 'vison'"),
        ([], "jobs[0].queue", "Add it to `queues`"),
        ([{"name": "vision", "parent": "org"}], "queues[0].parent", "unknown queue 'org'"),
        ([{"name": "vision"}, {"name": "vision"}], "queues[1].name", "duplicate queue"),
        (
            [{"name": "vision", "parent": "a"}, {"name": "a", "parent": "b"}, {"name": "b", "parent": "a"}],
            "queues[2].parent",
            "cycle: 'a' -> 'b' -> 'a'",
        ),
        ([{"name": "vision", "quota": {"gpu": 8}, "limit": {"gpu": 4}}], "queues[0].limit.gpu", "below the quota of 8"),
        ([{"name": "vision", "limit": {"gpu": "many"}}], "queues[0].limit.gpu", "not a quantity"),
        ([{"name": "vision", "limit": {"gpu:a": 1, "gpu:A": 2}}], "queues[0].limit.gpu:A", "duplicate resource"),
        (
            [{"name": "org", "quota": {"gpu": 4}}, {"name": "vision", "parent": "org", "quota": {"gpu": 8}}],
            "queues[0].quota.gpu",
            "4 is less than the 8",
        ),
    ],
)
def test_bad_queues_are_named(queues, path, words):
    with pytest.raises(InputError) as caught:
        solve(shared([node("n")], queues, job("j", queue="vision")))
    assert caught.value.path == path
    assert words in str(caught.value)
