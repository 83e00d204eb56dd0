import json

from tests.cli.running import run
from tests.support.builders import job, racks, role

TOO_WIDE = racks(job("x", role(3, 8), within="rack"), options={"time_limit_s": 600})


def test_it_prints_the_reason_the_rules_and_the_changes():
    result = run("explain", "-", "x", stdin=TOO_WIDE)
    assert result.exit_code == 0
    assert result.stdout.startswith("x waits (never_fits): Needs 3 tasks")
    assert "Blocked by: within\n" in result.stdout
    assert "shrink  Ask for 2 tasks, not 3.\n" in result.stdout


def test_the_service_gives_the_same_edits(service_url):
    for flags in ((), ("--server", service_url)):
        printed = json.loads(run("explain", "-", "x", "--json", *flags, stdin=TOO_WIDE).stdout)
        assert printed["changes"][0]["edits"] == [{"path": ["jobs", 0, "within"], "value": None}]


def test_it_says_when_time_ran_out():
    assert "Time ran out" in run("explain", "-", "x", "--time-limit", 0, stdin=TOO_WIDE).stdout


def test_an_unknown_job_is_bad_input(service_url):
    result = run("explain", "-", "y", "--server", service_url, stdin=TOO_WIDE)
    assert result.exit_code == 2
    assert "no job named 'y'" in result.stderr
