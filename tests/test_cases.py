"""Every case, through the library, HTTP and the command."""

import json

import msgspec
import pytest

import placement
from tests.cli.running import run
from tests.support.cases import assert_expected, load_cases

every_case = pytest.mark.parametrize("case", load_cases("core") + load_cases("live"), ids=str)


@pytest.fixture(params=["library", "http"])
def caller(request):
    """Something with `solve` and `check`."""
    return placement if request.param == "library" else request.getfixturevalue("client")


@every_case
def test_a_case_from_python(case, caller):
    answer = caller.solve(case.request)
    assert_expected(case, msgspec.to_builtins(answer))
    assert caller.check(case.request, answer).violations == []


@every_case
def test_a_case_from_the_command(case):
    result = run("solve", "-", "--json", stdin=case.request)
    assert result.exit_code == 0, result.stderr
    assert_expected(case, json.loads(result.stdout))
