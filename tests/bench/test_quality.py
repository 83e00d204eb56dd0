"""Catches a loss of quality. The iteration limit makes each answer the same on every machine."""

from pathlib import Path

import pytest

from placement.bench.best_known import read_best_known
from placement.bench.entrants import expand_names
from placement.bench.instances import BEST_KNOWN_FILE, generated
from placement.bench.results import Settings
from placement.bench.runner import run_race
from placement.models import comparing

BEST_KNOWN = Path(__file__).parents[2] / "instances" / BEST_KNOWN_FILE
SETTINGS = Settings(solvers=expand_names(["auto", "rules"]), max_iterations=100_000, time_limit_s=300)
# The records come from longer runs, and a harmless change to the search also changes its luck.
MARGINS = {"churn": 0.01, "perfect": 0.02, "thin": 0.01, "congested": 0.01, "mixed": 0.01, "easy": 0.002}


@pytest.mark.parametrize("family", MARGINS)
def test_auto_stays_near_the_best_known_and_never_behind_a_rule(family):
    instance = generated(family, 128, seed=0)
    auto, *rules = run_race(instance, SETTINGS).attempts
    assert auto.error is None
    assert comparing.shortfall(auto.score, read_best_known(BEST_KNOWN)[instance.name]) <= MARGINS[family]
    assert comparing.compare(auto.score, comparing.best(rule.score for rule in rules)) >= 0
