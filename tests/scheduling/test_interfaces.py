"""One schedule through the library, the client and the command."""

from pathlib import Path

import msgspec
import yaml

import placement
from tests.cli.running import run

EXAMPLE = Path(__file__).parents[2] / "instances" / "schedules" / "afternoon.yaml"


def test_every_interface_gives_the_same_schedule_and_checks_it(client, tmp_path):
    request = yaml.safe_load(EXAMPLE.read_text()) | {"options": {"time_limit_s": 0}}
    answer = placement.schedule(request)
    assert client.schedule(request).allocations == answer.allocations
    assert client.check(request, answer).valid

    printed = run("schedule", EXAMPLE, "--time-limit", "0", "--json").stdout
    assert msgspec.json.decode(printed, type=placement.Answer).allocations == answer.allocations
    (saved := tmp_path / "answer.json").write_text(printed)
    assert "The answer is valid" in run("check", EXAMPLE, saved).stdout


def test_the_command_lists_each_phase():
    lines = [line.split() for line in run("schedule", EXAMPLE, "--time-limit", "0").stdout.splitlines()]
    assert ["evaluation", "0.0", "s", "600.0", "s", "1", "gpu1"] in lines
    assert ["sweep", "60.0", "s", "600.0", "s", "3", "gpu[2-4]"] in lines
