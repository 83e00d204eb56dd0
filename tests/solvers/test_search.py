import ast
import math
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import placement
from placement.bench.families import generate
from placement.engine.allocations import describe_allocations
from placement.models import Options, Request
from placement.models.checker import check_request
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.board import Board
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.kernel import annealing
from placement.solvers.kernel.moving import ADMISSION
from placement.solvers.replacing import replace_slow_jobs
from placement.solvers.run import Run
from tests.support.builders import job, node, request, role
from tests.support.random_requests import random_request


def wander(data, moves):
    """Yields the run after each move of a search so hot that it takes nearly every one."""
    run = Run(compile_problem(resolve(read(data, Request))))
    state = run.board.state
    state.stage, state.tier = ADMISSION, 0
    state.form_home[:] = run.home_levels
    annealing.begin_stage(state, run.queue)
    for move in range(moves):
        # Cold moves are mostly undone, which has to restore everything too.
        assert run.board.anneal(1, 1 << 40, 1e3 if move % 3 else 0.0, math.inf) == 1
        yield run


def assert_totals_are_right(run):
    fresh = Board(run.problem, run.prices)
    fresh.load(run.board.assignment())
    for name in ("totals", "admitted", "job_goodput", "free", "device_free", "link_busy", "domain_whole_gpus"):
        np.testing.assert_allclose(getattr(run.board.state, name), getattr(fresh.state, name), 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize("seed", range(60))
def test_every_predicted_change_equals_the_recomputed_one(seed):
    for run in wander(random_request(seed, terms=seed % 2 == 1), 40):
        assert_totals_are_right(run)


@pytest.mark.parametrize("family", ["churn", "congested", "mixed"])
def test_incremental_goodput_equals_the_checkers_after_many_moves(family):
    data, seen = generate(family, 48, seed=5), set()
    for run in wander(data, 400):
        assert_totals_are_right(run)
        seen.add(round(run.board.worth().goodput, 6))
    predicted = run.board.worth().goodput
    verdict = check_request(
        data, placement.models.Proposal(allocations=describe_allocations(run, run.board.assignment()))
    )
    assert verdict.valid
    assert predicted == pytest.approx(verdict.score.goodput, rel=1e-9)
    assert len(seen) > 10


def test_search_finds_the_packing_that_largest_first_misses():
    # 5+3+2 and 4+3+3 fill both nodes; largest first makes 5+4 and 3+3+3, and leaves the 2 out.
    jobs = [job(f"j{n}", role(gpu=size)) for n, size in enumerate([5, 4, 3, 3, 3, 2])]
    data = request([node("n[1-2]", 10)], *jobs)
    assert placement.solve(data | {"options": {"solver": "best_fit"}}).score.admitted == {"0": 18}
    assert placement.solve(data | {"options": {"solver": "search"}}).score.admitted == {"0": 20}


def test_the_talkative_job_gets_the_only_rack_with_room():
    def ring(name, bytes_per_step):
        return job(name, role(2, 8), training={"compute_s": 1, "bytes_per_step": bytes_per_step})

    nodes = [node(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1", "c1")]
    network = {"uplink_gbps": {"rack": 8}}
    data = request(nodes, ring("quiet", "1M"), ring("loud", "1G"), levels=["rack"], network=network)
    answer = placement.solve(data | {"options": {"solver": "search"}})
    assert {each.job: each.spans["rack"].domains for each in answer.allocations} == {"quiet": 2, "loud": 1}


@pytest.mark.parametrize("solver", ["search", "auto"])
def test_a_seed_and_a_move_limit_give_one_answer(solver):
    def solve(seed):
        options = Options(solver=solver, seed=seed, max_iterations=4000, time_limit_s=600)
        return replace(placement.solve(replace(generate("perfect", 128, 3), options=options)), elapsed_s=0)

    assert solve(1) == solve(1)
    assert solve(1).stopped_by == "iterations"
    assert solve(1) != solve(2)


@pytest.mark.parametrize("pause_at", range(10, 60, 10))
def test_a_pause_that_changes_the_answer_is_reported_as_time(pause_at, monkeypatch):
    data = replace(generate("perfect", 16, 0), options=Options(solver="search"))

    def solve(pause_s):
        readings = (1e-4 * reading + pause_s * (reading >= pause_at) for reading in count())
        monkeypatch.setattr(time, "monotonic", readings.__next__)
        return replace(placement.solve(data), elapsed_s=0)

    paused = solve(0.3)
    assert paused.stopped_by == "time" or paused == solve(0)


def test_two_threads_improve_on_best_fit():
    def admitted(**options):
        data = replace(generate("perfect", 64, 3), options=Options(time_limit_s=600, **options))
        return placement.solve(data).score.admitted["0"]

    assert admitted(solver="search", threads=2, max_iterations=20_000) > admitted(solver="best_fit")


@pytest.mark.parametrize("family", ["large", "churn", "mixed"])
def test_glancing_at_full_and_idle_domains_changes_no_place(family):
    run = Run(compile_problem(resolve(generate(family, 300, 7))))
    run.board.load(run.problem.start)
    for index in run.queue:  # one job at a time is counted in full
        run.board.fill(np.array([index]))
    slowly = run.board.assignment()
    placed = np.repeat(slowly.placed, np.diff(run.problem.jobs.task_start))
    assert np.array_equal(slowly.job_shape, run.best.job_shape)
    assert np.array_equal(slowly.task_node[placed], run.best.task_node[placed])


def test_no_kernel_calls_an_entry():
    """A cached entry has no code to link, so the call would crash."""
    trees = [ast.parse(path.read_text()) for path in Path(placement.__file__).parent.glob("**/kernel/*.py")]
    compiled = [node for tree in trees for node in tree.body if getattr(node, "decorator_list", None)]
    entries = {node.name for node in compiled if ast.unparse(node.decorator_list[0]) == "entry"}
    called = {ast.unparse(call.func) for node in compiled for call in ast.walk(node) if isinstance(call, ast.Call)}
    assert "act" in entries
    assert entries & called == set()


def test_a_slow_giant_gives_way_to_many_small_jobs():
    giant = job("giant", role(32, 8), training={"compute_s": 1, "bytes_per_step": "10G"})
    small = [job(f"small{number}", role(1, 8)) for number in range(32)]
    asked = request([node("n[1-32]")], giant, *small, network={"uplink_gbps": {"node": 100}})
    run = Run(compile_problem(resolve(read(asked, Request))))
    prove_pooled(run)
    assert run.worth.goodput < 100
    replace_slow_jobs(run, Budget(math.inf))
    assert run.worth.goodput == 256
