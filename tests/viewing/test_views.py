"""The view says what the answer does, by hand-worked values and by the checker."""

from collections import Counter

import msgspec
import numpy as np
import pytest

import placement
from placement.bench.charts import results_view
from placement.bench.results import Results
from placement.models.decoding import read, read_text
from placement.models.history import MOST_JOBS, MOST_MOMENTS, history_of
from placement.viewing.page import example_files
from placement.viewing.view import FOREIGN, FREE, SHARED
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_requests import entangled_request, random_request
from tests.support.random_sizes import crowded_elastic_request, damaged_elastic_request
from tests.viewing.samples import CROSSED, CROSSING, IN_TURN, TURNS, results, view_of


def outcome_of(asked, given=None):
    return view_of(asked, given).placement.outcomes[0]


def test_two_jobs_that_share_their_bottleneck():
    outcome = outcome_of(CROSSING, CROSSED)
    assert [(link.level, link.domain, link.load, link.jobs) for link in outcome.uplinks] == [
        (0, 0, 0.6667, [0, 1]),
        (0, 1, 0.6667, [0, 1]),
    ]
    assert [(each.step_s, each.unhindered_s, each.bottleneck) for each in outcome.jobs] == [(3, 1, 0)] * 2
    assert {gpu: holder for gpu, holder in enumerate(outcome.holders) if holder != FREE} == {0: 0, 1: 1, 16: 0, 24: 1}


def test_the_comparison_tells_when_the_rule_wins():
    # The rule keeps each job on one node, for a goodput of 4 against 4 / 3.
    comparison = view_of(CROSSING, CROSSED).placement.comparison
    assert "starts as many GPUs and has 2.67 less modelled goodput (-66.67%)" in comparison
    assert "the rule's answer is the better" in comparison


def test_the_comparison_counts_the_gpus_that_the_rule_leaves_idle():
    # In either order the rule starts with 5 GPUs, beside which neither 4 fits.
    placed = view_of(request([node("n")], *(job(f"j{n}", role(1, gpus)) for n, gpus in enumerate((5, 4, 4))))).placement
    assert "starts 3 more GPUs and has 3 more modelled goodput (+60.00%)" in placed.comparison
    assert [[each.state for each in outcome.jobs] for outcome in placed.outcomes] == [
        ["waiting", "started", "started"],
        ["started", "waiting", "waiting"],
    ]


def test_there_is_no_comparison_where_the_rule_would_break_the_request():
    placed = view_of(request([node("n")], job("a", exclusive="node"), job("b"))).placement
    assert len(placed.outcomes) == 1
    assert "`exclusive`" in placed.comparison


@pytest.mark.parametrize(
    ("tries", "states", "words"),
    [
        (100, ["evicted", "started"], "equally good."),
        (1.5, ["running", "waiting"], "would take too long."),
        (0, None, "large."),
    ],
)
def test_the_rule_evicts_too_unless_that_takes_too_long(monkeypatch, tries, states, words):
    monkeypatch.setattr("placement.viewing.comparison._MOST_WORK", tries * 10_001)
    low = job("low", role(1, 8), preemptible=True, running=[{"rank": 0, "node": "n"}])
    placed = view_of(request([node("n")], low, job("high", role(1, 8), priority=1))).placement
    assert [[each.state for each in outcome.jobs] for outcome in placed.outcomes[1:]] == ([states] if states else [])
    assert placed.comparison.endswith(words)


def test_nodes_are_in_tree_order_whatever_the_request_lists_first():
    nodes = [node(name, gpus, labels={"rack": name[0]}) for name, gpus in (("a1", 2), ("b1", 4), ("a2", 0))]
    tree = view_of(request([*nodes, node("lone", 1)], levels=["rack"])).placement.tree
    assert (tree.levels[0].labels, tree.levels[0].first_node) == (["a", "b", "lone"], [0, 2, 3, 4])
    assert (tree.levels[1].labels, tree.first_gpu) == (["a1", "a2", "b1", "lone"], [0, 2, 2, 6, 7])


def test_fractions_and_load_that_no_job_explains():
    running = job("old", running=[{"rank": 0, "node": "n", "gpus": [0]}])
    asked = request([node("n", 4, used={"gpu": 1.25})], running, job("half", role(1, 0.5)))
    outcome = outcome_of(asked, answer(half=tasks("n")))
    assert outcome.holders == [0, FOREIGN, SHARED, FREE]
    assert outcome.fractions == {2: [(FOREIGN, 0.25), (1, 0.5)]}


def test_a_gpu_that_a_node_has_lost_is_not_drawn_on_the_next():
    running = job("old", role(1, 2), running=[{"rank": 0, "node": "m", "gpus": [0, 1]}])
    outcome = outcome_of(request([node("m", 1), node("n", 1)], running))
    assert (outcome.holders, outcome.closed) == ([0, FREE], {0: "overfull"})


def test_evictions_and_moves_are_marked():
    (path,) = [each for each in example_files() if each.stem == "making-room"]
    outcome = outcome_of(read_text(path.read_bytes(), placement.Request))
    jobs = {each.name: each for each in outcome.jobs}
    assert (jobs["sweep"].state, jobs["sweep"].note, jobs["sweep"].seats) == ("evicted", "Evicted for llm.", [])
    assert [seat.node for seat in jobs["sweep"].left] == [1, 2, 3]
    assert (jobs["embeddings"].state, jobs["embeddings"].left[0].node) == ("moved", 0)
    assert (jobs["finetune"].state, jobs["finetune"].reason) == ("waiting", "outranked")
    assert outcome.closed == {15: "cordoned"}


def test_a_vacated_node_is_marked_and_its_placeholder_is_no_job():
    asked = racks(job("a", movable=True, running=[{"rank": 0, "node": "a1"}])) | {"vacate": {"nodes": ["a1"]}}
    outcome = outcome_of(asked)
    assert ([each.state for each in outcome.jobs], outcome.closed) == (["moved"], {0: "vacated"})


@pytest.mark.parametrize("draw", [random_request, entangled_request, crowded_elastic_request, damaged_elastic_request])
def test_step_times_are_the_checkers_and_every_gpu_is_drawn_once(draw):
    for seed in range(25):
        asked = draw(seed)
        asked["options"] = asked.get("options", {}) | {"time_limit_s": 0}
        given = placement.solve(asked)
        outcome = outcome_of(asked, msgspec.json.encode(given))
        assert {each.name: each.step_s for each in outcome.jobs if each.step_s} == pytest.approx(
            placement.check(asked, given).step_s
        ), seed
        drawn = Counter(outcome.holders)
        for shares in outcome.fractions.values():
            for holder, share in shares:
                drawn[holder] += share
        for index, each in enumerate(outcome.jobs):
            is_overfull = any(outcome.closed.get(seat.node) == "overfull" for seat in each.seats)
            if each.state != "waiting" and not is_overfull:
                assert drawn[index] == pytest.approx(0 if each.state == "evicted" else each.gpus), seed


def test_an_answer_that_breaks_a_rule_is_not_drawn():
    with pytest.raises(placement.InputError, match="breaks the rule `node` for job 'left'"):
        view_of(CROSSING, answer(left=tasks("a1", "nowhere")))


def test_a_schedule_over_time():
    timeline, utilisation, queue = view_of(IN_TURN, TURNS).charts
    waiting, running = timeline.series
    assert timeline.rows == ["short", "long"]
    assert (waiting.x, waiting.until, waiting.y) == ([5], [10], [1])
    assert (running.x, running.until, running.y) == ([0, 10], [10, 40], [0, 1])
    assert (utilisation.series[0].x, utilisation.series[0].y) == ([0, 5, 10, 40], [50, 50, 100, 0])
    assert queue.series[0].y == [0, 1, 0, 0]


def test_a_long_history_is_thinned_and_keeps_its_means():
    # Each job waits 3 s and then holds 2 of 10 GPUs for 1 s.
    jobs = np.arange(10_000)
    history = history_of(list(map(str, jobs)), jobs * 1.0, (jobs, jobs + 3.0, jobs + 4.0, np.full(10_000, 2.0)), 10)
    assert (len(history.moments_s), len(history.lifelines), history.jobs) == (MOST_MOMENTS, MOST_JOBS, 10_000)
    assert (set(history.utilisation[1:-1]), set(history.waiting[1:-2])) == ({0.2}, {3})


def test_quality_and_latency_by_solver():
    quality, latency = results_view("run", read(results(), Results)).charts
    assert [(each.name, *each.x, *each.y) for each in quality.series] == [
        ("auto", 0.5, 0),
        ("rule", 0.002, pytest.approx(20)),
        ("picky (1 of 2)", 5, 0),
    ]
    assert [(each.x, each.y) for each in latency.series] == [
        ([16, 128], [0.1, 0.9]),
        ([16, 128], [0.001, 0.003]),
        ([16], [5]),
    ]
