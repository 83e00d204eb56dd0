import pytest

from placement.bench.disruption import disruption_of
from placement.bench.families import generate
from placement.bench.instances import generated
from placement.bench.results import Attempt, Settings
from placement.bench.runner import run_race
from placement.models import Request, Score, comparing
from placement.models.checker import check
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.peers import CannotExpressError
from placement.peers.preempting import preempt_like_kueue
from tests.support.builders import job, racks, role, tasks


def victims(*jobs):
    return sorted(entry["job"] for entry in preempt_like_kueue(resolve(read(racks(*jobs), Request))).preempted)


def on_every_node(**running_s):
    return [job(name, role(gpu=8), running=tasks(name), preemptible=True, running_s=s) for name, s in running_s.items()]


def test_the_newest_go_until_the_job_fits_and_the_needless_come_back():
    # a1 goes first, then b1 and b2, which empty a rack.
    urgent = job("urgent", role(2, gpu=8), priority=1, within="rack")
    assert victims(*on_every_node(a1=1, b1=2, b2=3, a2=4), urgent) == ["b1", "b2"]


def test_nothing_goes_for_a_job_that_still_would_not_fit():
    assert victims(*on_every_node(a1=1, b1=2), job("urgent", role(3, gpu=8), priority=1, within="rack")) == []


def test_fractions_are_skipped():
    with pytest.raises(CannotExpressError):
        victims(job("half", role(gpu=0.5)))


@pytest.mark.parametrize("family", ["full", "giant"])
@pytest.mark.parametrize("seed", range(3))
def test_its_answers_pass_the_checker(family, seed):
    resolved = resolve(generate(family, 128, seed))
    verdict = check(resolved, preempt_like_kueue(resolved))
    assert verdict.valid
    assert verdict.score.evicted


def test_losing_less_ranks_after_higher_admission_and_before_fewer_moves():
    def score(urgent, lost, moved):
        return Score({"1": urgent, "0": 8}, evicted={"0": lost} if lost else None, moved=moved)

    assert comparing.compare(score(8, 5, None), score(4, 0, None)) == 1
    assert comparing.compare(score(8, 0, 16), score(8, 5, None)) == 1
    assert comparing.compare(score(8, 5, None), score(8, 5, 1)) == 1


def test_the_excess_is_measured_from_the_bound():
    ours, bound, peer = (Score({"1": 8, "0": 0}, evicted={"0": lost}) for lost in (12, 10, 30))
    assert disruption_of([(Attempt(solver="auto", score=ours, bound=bound), peer)]).excess_share == 2 / 20


def test_auto_loses_far_less_than_the_victim_rule():
    settings = Settings(solvers=["auto", "kueue_preempt"], max_iterations=20_000, time_limit_s=300)
    ours, peer = run_race(generated("full", 128, seed=0), settings).attempts
    assert disruption_of([(ours, peer.score)]).excess_share < 0.5
