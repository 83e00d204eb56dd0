from concurrent.futures import Future
from itertools import pairwise

import msgspec
import pytest
from msgspec.structs import replace

import placement
from placement import Answer, Request, Score
from placement.bench.families import generate
from placement.distributed import Pool, WorkerLostError, solve_split
from placement.distributed.dealing import deal
from placement.distributed.merging import best_of, with_tightest_bound
from placement.models import comparing
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.brute_force import best_score
from tests.support.builders import job, node, racks, request, role, tasks
from tests.support.random_requests import random_request

REPEATABLE = {"max_iterations": 300, "time_limit_s": 600}


class Scripted(Pool):
    """Workers that run here, one after another. Those in `silent` never answer, and those in `lost` die."""

    in_process, size = False, 3

    def __init__(self, silent=(), lost=()):
        super().__init__()
        self.silent, self.lost, self.count = silent, lost, 0

    def submit_to_each(self, task):
        return []

    def submit(self, task):
        self.count += 1
        future = Future()
        if self.count in self.lost:
            future.set_exception(WorkerLostError())
        elif self.count not in self.silent:
            future.set_result(task())
        return future


def with_options(given, **options):
    return replace(given, options=replace(given.options, **options))


def resolved(given):
    return resolve(read(given, Request))


def answer(score, bound):
    empty = {name: [] for name in ("allocations", "unplaced", "preempted", "reserved", "warnings")}
    return Answer(status="feasible", stopped_by="stall", score=score, bound=bound, gap=1, elapsed_s=0, **empty)


def test_by_seed_the_best_of_the_plain_solves_wins(processes):
    given = with_options(generate("congested", 64, 0), solver="search", **REPEATABLE)
    plain = enumerate(placement.solve(with_options(given, seed=seed)) for seed in range(20))
    seed, better = next(
        (seed, second)
        for (seed, first), (_, second) in pairwise(plain)
        if comparing.compare(second.score, first.score) > 0
    )
    assert solve_split(with_options(given, seed=seed), processes).allocations == better.allocations


def test_by_tree_the_parts_are_the_start_of_the_answer(processes):
    given = with_options(generate("congested", 64, 0), solver="search", **REPEATABLE)
    union = [each for part in deal(resolve(given), 2) for each in placement.solve(part).allocations]
    warm = placement.solve(msgspec.to_builtins(given) | {"warm_start": {"allocations": msgspec.to_builtins(union)}})
    split = solve_split(given, processes, "tree")
    assert split.allocations == warm.allocations != placement.solve(given).allocations
    assert placement.check(given, split).valid


@pytest.mark.parametrize("split", ["seed", "tree"])
def test_answers_are_valid_and_bounds_cover_the_optimum(split):
    for seed in range(10):
        given = random_request(seed, objective="goodput")
        given["options"] |= {"solver": "search", "max_iterations": 5, "time_limit_s": 600}
        found = solve_split(given, Scripted(), split)
        assert placement.check(given, found).valid
        if not found.reserved:
            best = best_score(given)
            assert all(found.bound.admitted[key] >= value - 1e-9 for key, value in best.admitted.items())
            assert found.bound.goodput >= best.goodput * (1 - 1e-9)


def test_each_figure_takes_its_tightest_bound_unless_a_job_starves():
    worse = answer(Score({"0": 8}, goodput=8), Score({"0": 10}, goodput=9.5))
    better = answer(Score({"0": 10}, goodput=7.6), Score({"0": 12}, goodput=12))
    calm = resolved(racks(job("j")))
    assert best_of(calm, [worse, better, better]) == 1
    merged = with_tightest_bound(calm, better, [worse])
    assert (merged.score, merged.bound, merged.gap) == (better.score, worse.bound, pytest.approx(0.2))
    assert with_tightest_bound(resolved(racks(job("j", waited_s=9999))), better, [worse]) == better


def test_for_cost_the_cheaper_wins_whatever_its_goodput():
    fast = answer(Score({"0": 8}, goodput=8, cost=5), Score({"0": 8}, cost=4))
    cheap = answer(Score({"0": 8}, goodput=6, cost=4), Score({"0": 8}, cost=3))
    paying = resolved(racks(job("j"), options={"objective": "cost"}))
    assert best_of(paying, [fast, cheap]) == 1
    merged = with_tightest_bound(paying, cheap, [fast])
    assert (merged.bound.cost, merged.gap, merged.status) == (4, 0, "optimal")


def test_a_part_keeps_the_jobs_that_reach_into_it_and_its_own_links():
    wide = job("wide", role(2, 4), running=tasks("a1", "b1"))
    links = [{"path": [rack], "gbps": 100} for rack in "abc"]
    nodes = [node(f"{rack}[1-2]", labels={"rack": rack}) for rack in "abc"]
    given = request(nodes, wide, *(job(name, role(1, 8)) for name in "xyz"), levels=["rack"], network={"links": links})
    parts = {
        tuple(each.name for each in part.cluster.nodes if each.schedulable): part for part in deal(resolved(given), 8)
    }
    assert parts.keys() == {("a1", "a2"), ("b1", "b2"), ("c1", "c2")}
    assert sorted(each.name for part in parts.values() for each in part.jobs) == ["wide", "wide", "x", "y", "z"]
    assert [each.name for each in parts["a1", "a2"].cluster.nodes] == ["a1", "a2", "b1"]
    assert [link.path for link in parts["c1", "c2"].cluster.network.links] == [["c"]]


def test_a_job_goes_to_a_part_that_has_its_model():
    nodes = [node("v", gpu_model="V100"), node("h", gpu_model="H100")]
    given = request(nodes, *(job(f"h{n}", role(gpu_models=["h100"])) for n in range(2)), job("any"))
    found = {part.cluster.nodes[0].name: [each.name for each in part.jobs] for part in deal(resolved(given), 2)}
    assert found == {"v": ["any"], "h": ["h0", "h1"]}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (job("k", role(3, 8)), "too large for any part"),
        (job("k", waited_s=9999), "starving"),
        (job("k", apart={"group": "g", "level": "rack"}), "together or apart"),
        (job("k", running=tasks("a1"), preemptible=True), "may be evicted"),
        (job("k", running=tasks("a1")), "two waiting jobs"),
    ],
)
def test_what_parts_cannot_add_up_to_is_split_by_seed(other, reason):
    found = solve_split(racks(job("j"), other, options=REPEATABLE), Scripted(), "tree")
    assert not found.unplaced
    assert reason in found.warnings[-1]


@pytest.mark.parametrize("split", ["seed", "tree"])
def test_workers_that_are_late_or_lost_are_not_waited_for(split):
    given = racks(job("j"), job("k"), options={"time_limit_s": 0.05})
    found = solve_split(given, Scripted(silent=[1], lost=[2]), split)
    assert (len(found.allocations), found.stopped_by) == (2, "time")


def test_with_every_worker_lost_there_is_an_error():
    with pytest.raises(WorkerLostError):
        solve_split(racks(job("j")), Scripted(lost=[1, 2, 3]))
