import json
import subprocess
import sys

import pytest

from placement.bench import runner
from tests.api.inputs import encoded
from tests.cli.running import run
from tests.support.builders import job, racks, role

KILLED_AT_THE_THIRD = """
from placement.bench import runner
from placement.cli import main
from tests.support.dying import die

race = runner.run_race
runner.run_race = lambda instance, settings: die() if instance.name.endswith("c") else race(instance, settings)
main()
"""


def write(path, gpus):
    path.write_bytes(encoded(racks(job("j", role(gpus)))))


@pytest.fixture
def command(tmp_path):
    (folder := tmp_path / "set").mkdir()
    for gpus, name in enumerate("abcd", start=1):
        write(folder / f"{name}.json", gpus)
    return ["bench", str(folder), "--solvers", "kueue_rule", "--json", str(tmp_path / "out.json")]


@pytest.fixture
def raced(monkeypatch):
    """The instances that were run. Ctrl-C comes at those listed in `interrupts`, once each."""

    class Raced(list):
        interrupts = ()

    names, race = Raced(), runner.run_race

    def watched(instance, settings):
        if (name := instance.name[-1]) in names.interrupts:
            names.interrupts = ()
            names.clear()
            raise KeyboardInterrupt
        names.append(name)
        return race(instance, settings)

    monkeypatch.setattr(runner, "run_race", watched)
    return names


def admitted(folder):
    races = json.loads((folder / "out.json").read_text())["races"]
    return [race["attempts"][0]["score"]["admitted"]["0"] for race in races]


def test_a_killed_run_goes_on_where_it_stopped(command, raced, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD, *command]).returncode == -9
    assert "2 of 4 instances are done" in run(*command).stderr
    assert (raced, admitted(tmp_path)) == (["c", "d"], [1, 2, 3, 4])
    assert "Resuming" not in run(*command).stderr
    assert not (tmp_path / "out.json.journal").exists()


def test_a_torn_line_costs_only_its_own_row(command, raced, tmp_path):
    raced.interrupts = "c"
    run(*command)
    journal = tmp_path / "out.json.journal"
    journal.write_bytes(journal.read_bytes()[:-20])
    raced.interrupts = "d"
    assert "1 of 4" in run(*command).stderr
    assert "3 of 4" in run(*command).stderr
    assert (raced, admitted(tmp_path)) == (["d"], [1, 2, 3, 4])


def test_a_changed_instance_is_run_again(command, raced, tmp_path):
    raced.interrupts = "c"
    run(*command)
    write(tmp_path / "set" / "a.json", 7)
    assert "Not using 1 of the rows" in run(*command).stderr
    assert (raced, admitted(tmp_path)) == (["a", "c", "d"], [7, 2, 3, 4])


def test_other_settings_neither_use_the_rows_nor_erase_them(command, raced):
    raced.interrupts = "c"
    run(*command)
    raced.interrupts = "b"
    assert "Resuming" not in run(*command, "--time-limit", 5).stderr
    assert "2 of 4" in run(*command).stderr


def test_rows_of_another_copy_of_the_program_are_not_used(command, raced, monkeypatch):
    raced.interrupts = "c"
    run(*command)
    monkeypatch.setattr("placement.bench.journal.source_digest", lambda: "edited")
    run(*command)
    assert raced == list("abcd")
