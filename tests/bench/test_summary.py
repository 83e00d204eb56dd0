import pytest

from placement.bench.results import Attempt, Race, to_csv
from placement.bench.summary import summarise
from placement.models import comparing
from placement.models.answer import Score


def score(admitted, goodput=0.0):
    return Score(admitted={"0": admitted}, goodput=goodput)


def race(ours, *peers, bound=None, **fields):
    attempts = [Attempt(solver=f"peer{n}", score=peer) for n, peer in enumerate(peers)]
    return Race(
        instance="i", family="f", attempts=[Attempt(solver="auto", score=ours, bound=bound), *attempts], **fields
    )


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (Score(admitted={"9": 0, "10": 1}), Score(admitted={"9": 50, "10": 0})),
        (score(9, goodput=1), score(8, goodput=8)),
        (Score(admitted={"0": 1}, waited=2, goodput=1), Score(admitted={"0": 1}, waited=1, goodput=2)),
        (Score(admitted={"0": 1}, cost=2), Score(admitted={"0": 1}, cost=3)),
    ],
)
def test_scores_are_compared_in_order(better, worse):
    assert (comparing.compare(better, worse), comparing.compare(worse, better)) == (1, -1)


def test_a_difference_within_the_tolerance_is_a_tie():
    assert comparing.compare(score(8, goodput=100), score(8, goodput=100.001)) == 0


def test_shortfall_ignores_what_comes_after_a_gain():
    assert comparing.shortfall(score(99, goodput=80), score(100, goodput=100)) == pytest.approx(0.2)
    assert comparing.shortfall(score(101, goodput=80), score(100, goodput=100)) == 0


def test_waste_is_measured_against_the_best_peer_and_the_tightest_bound():
    [summary] = summarise([race(score(98), score(80), score(92), bound=score(110), optimum=score(100))])
    assert (summary.waste.ours, summary.waste.peers, summary.waste.won_back) == pytest.approx((0.02, 0.08, 0.75))
    assert (summary.optima_reached, summary.optima_known) == (0, 1)


def test_goodput_decides_once_everything_is_admitted():
    [summary] = summarise([race(score(8, 90), score(8, 75), bound=score(8, 100))])
    assert summary.waste.won_back == pytest.approx(15 / 25)
    assert summary.objective_gain == pytest.approx(0.2)


def test_wins_ties_and_losses_count_a_failure_as_a_loss():
    [summary] = summarise([race(ours, score(5)) for ours in (score(6), score(5), score(4), None)])
    assert (summary.wins, summary.ties, summary.losses) == (1, 1, 2)


@pytest.mark.parametrize("start", "=+-@")
def test_csv_text_never_becomes_a_formula(start):
    line = to_csv([Race(instance=f"{start}1", family="f", attempts=[Attempt(solver="auto", score=score(2))])])
    assert line.splitlines()[1].decode().startswith(f"'{start}1,f,auto,2,")
