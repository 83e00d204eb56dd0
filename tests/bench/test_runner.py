import pytest

from placement.bench.instances import generated
from placement.bench.results import Settings
from placement.bench.runner import run_race
from placement.models.answer import Proposal, ProposedAllocation
from placement.peers import RULES


def test_a_solver_that_fails_or_cheats_does_not_end_the_race(monkeypatch):
    monkeypatch.setitem(RULES, "crash", lambda resolved: 1 / 0)
    monkeypatch.setitem(
        RULES, "cheat", lambda resolved: Proposal(allocations=[ProposedAllocation(job="job0", tasks=[])])
    )
    crash, cheat, fgd = run_race(generated("easy", 16, 0), Settings(solvers=["crash", "cheat", "fgd"])).attempts
    assert (crash.score, crash.error) == (None, "ZeroDivisionError: division by zero")
    assert cheat.score is None
    assert cheat.error.startswith("fails the checker")
    assert fgd.score.goodput > 0


def test_the_optimum_of_a_perfect_packing_is_the_whole_cluster():
    assert run_race(generated("perfect", 20, 0), Settings(solvers=[])).optimum.admitted == {"0": 160}


@pytest.mark.parametrize("family", ["thin", "congested"])
@pytest.mark.parametrize("nodes", [16, 64])
def test_on_thin_links_the_queue_fits_and_every_rule_loses_goodput(family, nodes):
    instance = generated(family, nodes, 0)
    race = run_race(instance, Settings(solvers=list(RULES)))
    roles = [role for job in instance.load().jobs for role in job.roles]
    everything = sum(role.count * role.resources.get("gpu", 0) for role in roles)
    assert max(attempt.score.admitted["0"] for attempt in race.attempts) == everything
    assert max(attempt.score.goodput for attempt in race.attempts) < everything
