from itertools import islice

import pytest

from placement.models import Score
from placement.models.checker import check_request
from tests.support.brute_force import all_answers, best_score
from tests.support.builders import answer, job, node, request, role, tasks
from tests.support.cases import load_cases
from tests.support.random_requests import random_request, with_neighbours, with_queues


def runs(name, place, gpu=8, **fields):
    return job(name, role(gpu=gpu), running=tasks(place), **fields)


def low(name="low", place="a", gpu=8, **fields):
    return runs(name, place, gpu, preemptible=True, **fields)


def high(gpu=8, name="high", **fields):
    return job(name, role(gpu=gpu), **{"priority": 1} | fields)


def on_nodes(names, *jobs, **options):
    return request([node(name) for name in names], *jobs, options=options)


def changed(evicted=None, after=None, **places):
    """Unless `after` says otherwise, each job waits for every victim."""
    evicted = evicted or {}
    proposed = answer(**{name: tasks(place) for name, place in places.items()})
    for allocation in proposed["allocations"]:
        allocation["after"] = list(evicted) if after is None else after.get(allocation["job"], [])
    return proposed | {"preempted": [{"job": victim, "for": name} for victim, name in evicted.items()]}


EVICT = changed({"low": "high"}, high="a")
HALVES = low("x", ("a", [0, 1, 2, 3]), 4), low("y", ("a", [4, 5, 6, 7]), 4)
MOVABLE = runs("x", "a", 4, movable=True), runs("y", "b", 4, movable=True)
TWO_HIGH = on_nodes("a", *HALVES, high(4), high(4, "next"))
EACH_ITS_OWN = {"evicted": {"x": "high", "y": "next"}, "high": ("a", [0, 1, 2, 3]), "next": ("a", [4, 5, 6, 7])}

VALID = [
    (on_nodes("a", low(), high()), EVICT),
    (on_nodes("a", low(running_s=60), high(), protected_s=60), EVICT),
    (on_nodes("a", low(), high(4), max_evicted_ratio=2), EVICT),
    (on_nodes("a", low(), high(4), job("small")), changed({"low": "high"}, high="a", small="a")),
    (TWO_HIGH, changed(after={"high": ["x"], "next": ["y"]}, **EACH_ITS_OWN)),
    (on_nodes("ab", *MOVABLE, high()), changed(after={"high": ["x"]}, x="b", high="a")),
    (on_nodes("ab", *MOVABLE, move_price=1), changed(x="b")),
]
BROKEN = [
    ("not a running job", on_nodes("a", high()), changed({"low": "high"}, {}, high="a")),
    ("has the fields", on_nodes("a", low()), answer() | {"preempted": [{"job": "low"}]}),
    ("not preemptible", on_nodes("a", runs("low", "a"), high()), EVICT),
    ("still protected", on_nodes("a", low(running_s=59), high(), protected_s=60), EVICT),
    ("not a waiting job that starts", on_nodes("a", low(), high()), changed({"low": "high"})),
    ("does not outrank", on_nodes("a", low(), high(priority=0)), EVICT),
    ("may not preempt", on_nodes("a", low(), high(may_preempt=False)), EVICT),
    ("none of its nodes", on_nodes("ab", low(), high()), changed({"low": "high"}, high="b")),
    ("size 8, and may evict 6", on_nodes("a", low(), high(4), max_evicted_ratio=1.5), EVICT),
    ("still fits beside", on_nodes("a", low(gpu=4), high(4)), EVICT),
    (
        "still fits beside",
        on_nodes("a", low(gpu=4), high(4), job("equal", role(gpu=4))),
        changed({"low": "high"}, high="a", equal="a"),
    ),
    ("on other nodes", on_nodes("ab", low(), high()), EVICT),
    (
        "fits in what remains",
        on_nodes("a", low(), high(4), job("j")),
        EVICT | {"unplaced": [{"job": "j", "reason": "insufficient"}]},
    ),
    ("still hold the room", on_nodes("a", low(), high()), changed({"low": "high"}, {}, high="a")),
    ("still hold the room", TWO_HIGH, changed(after={"high": ["y"], "next": ["x"]}, **EACH_ITS_OWN)),
    ("not another job", on_nodes("ab", low(), high()), changed(after={"high": ["low"]}, high="b")),
    ("one that may move", on_nodes("ab", low()), changed(low="b")),
    ("one that may move", on_nodes("ab", low(movable=True), high()), changed({"low": "high"}, high="a", low="b")),
    ("still fits where it was", on_nodes("ab", *MOVABLE), changed(x="b")),
    ("on the same nodes", on_nodes("ab", *MOVABLE, move_price=1), changed(x="a")),
    ("form a ring", on_nodes("ab", *MOVABLE, move_price=1), changed(x=("b", [4, 5, 6, 7]), y=("a", [4, 5, 6, 7]))),
    ("evicted at priority 0 is 8", on_nodes("a", low(), high()), EVICT | {"score": {"admitted": {"1": 8}}}),
    ("beats its bound of 1", on_nodes("a", low(), high()), EVICT | {"bound": {"admitted": {"1": 8}, "moved": 1}}),
]


@pytest.mark.parametrize(("data", "proposed"), VALID)
def test_a_lawful_change_passes(data, proposed):
    assert check_request(data, proposed).violations == []


@pytest.mark.parametrize(("words", "data", "proposed"), BROKEN)
def test_an_unlawful_change_is_named(words, data, proposed):
    assert words in check_request(data, proposed).violations[0].message


def test_losses_are_scored_by_priority():
    victims = low("x", gpu=4, weight=3, since_checkpoint_s=1800), low("y", gpu=4, priority=-1, eviction_cost=5)
    verdict = check_request(on_nodes("a", *victims, high()), changed({"x": "high", "y": "high"}, high="a"))
    # x loses 3 × 4 GPUs × half an hour.
    assert verdict.score == Score({"1": 8, "0": 0, "-1": 0}, goodput=8, evicted={"0": 6, "-1": 5})


def test_the_price_of_moves_comes_off_the_objective():
    verdict = check_request(on_nodes("ab", *MOVABLE, move_price=0.25), changed(x="b"))
    assert verdict.score == Score({"0": 8}, goodput=8 - 4 * 0.25, moved=4)


def test_every_answer_of_brute_force_passes_with_the_same_score():
    evictions = moves = 0
    for seed in range(100):
        data = random_request(seed, changes=1)
        data = [data, data, with_queues(data, seed), with_neighbours(data, seed)][seed % 4]
        changing = (pair for pair in all_answers(data) if pair[1].evicted or pair[1].moved)
        for proposed, score in islice(changing, 0, 20, 3):
            verdict = check_request(data, proposed | {"score": score})
            assert verdict.valid, (seed, verdict.violations)
            evictions, moves = evictions + bool(score.evicted), moves + bool(score.moved)
    assert min(evictions, moves) > 10


def test_brute_force_evicts_the_only_rack_that_can_be_emptied():
    (case,) = (case for case in load_cases("live") if case.name == "evict-the-right-rack")
    assert best_score(case.request) == Score({"5": 32, "0": 8}, goodput=40, evicted={"0": 32})
