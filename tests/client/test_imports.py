"""Callers pay only for what they use."""

import subprocess
import sys

import pytest

import placement
from tests.api.inputs import REQUEST, answer_on, encoded, with_job

SOLVER = {"numba", "ortools", "pulp", "placement.engine", "placement.solvers", "placement.problem"}
SERVER = {"fastapi", "uvicorn"}


def modules_after(program, stdin=b""):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    done = subprocess.run([sys.executable, "-c", f"{report}\n{program}"], input=stdin, capture_output=True)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return set(done.stdout.decode().splitlines()[-1].split())


def test_the_package_alone_is_light():
    assert not modules_after("import placement") & {*SOLVER, *SERVER, "httpx", "numpy", "yaml"}


def test_the_client_loads_no_solver(service_url):
    loaded = modules_after(f"import placement; placement.Client({service_url!r}).solve({REQUEST})")
    assert not loaded & {*SOLVER, *SERVER}


def test_a_check_loads_no_solver():
    assert not modules_after(f"import placement; placement.check({REQUEST}, {answer_on('gpu1', 'gpu2')})") & SOLVER


def test_the_command_refuses_bad_input_before_it_loads_a_solver():
    loaded = modules_after("from placement.cli import app; app(['solve', '-'])", encoded(with_job(within="rack")))
    assert "placement.models.resolving" in loaded
    assert not loaded & {*SOLVER, *SERVER, "httpx", "placement.bench"}


def test_every_exported_name_exists():
    assert all(hasattr(placement, name) for name in placement.__all__)
    assert {*placement.models.__all__, *placement.client.__all__} <= set(placement.__all__)
    with pytest.raises(AttributeError, match="Clinet"):
        _ = placement.Clinet
