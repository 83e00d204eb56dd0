"""The command as a real process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import placement
from placement.cli.app import COMMANDS
from tests.api.inputs import answer_on, encoded
from tests.cli.running import run

EXAMPLE = Path(__file__).parents[2] / "instances/examples/two-racks.yaml"


def placement_process(*arguments, stdin=b"", stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "placement", *arguments]
    return subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE)


def test_an_answer_pipes_into_a_check():
    answer = placement_process("solve", EXAMPLE, "--json")
    verdict = placement_process("check", EXAMPLE, "-", stdin=answer.stdout)
    assert (answer.returncode, verdict.returncode) == (0, 0)
    assert b"The answer is valid." in verdict.stdout


def test_a_missing_file_is_one_line(tmp_path):
    done = placement_process("solve", tmp_path / "missing.yaml")
    assert done.returncode == 2
    assert done.stderr.count(b"\n") == 1
    assert b"missing.yaml" in done.stderr


@pytest.mark.parametrize(("arguments", "status"), [(["solve", EXAMPLE], 0), (["check", EXAMPLE, "-"], 1)])
def test_a_closed_pipe_is_quiet_and_leaves_the_status_alone(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = placement_process(*arguments, stdin=encoded(answer_on("gpu1")), stdout=closed)
    assert done.returncode == status
    assert b"Error" not in done.stderr


def test_a_taken_port_fails_without_a_traceback(service_url):
    done = placement_process("serve", "--port", service_url.rpartition(":")[2])
    assert done.returncode == 1
    assert b"in use" in done.stderr
    assert b"Traceback" not in done.stderr


def test_an_internal_fault_is_one_line_and_status_1():
    program = "import sys; sys.modules['numba'] = None; from placement.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "solve", EXAMPLE], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.count(b"\n") == 1
    assert b"numba" in done.stderr


def test_the_version():
    assert run("--version").stdout == f"placement {placement.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(command):
    assert command in run("--help").stdout
    assert f" {command} " in run(command, "--help").stdout


def test_a_misspelt_command_gets_a_suggestion():
    result = run("slove")
    assert result.exit_code == 2
    assert "solve" in result.stderr
