"""Every case, through the library, HTTP and the command."""

import json

import msgspec
import pytest

import placement
from tests.cli.running import run
from tests.support.cases import assert_expected, load_cases

_ANSWERED = [case for case in load_cases("live") if case.name in ("replace-lost-ranks", "no-starvation")]
core_cases = pytest.mark.parametrize("case", load_cases("core") + _ANSWERED, ids=str)
live_cases = pytest.mark.parametrize("case", [case for case in load_cases("live") if case not in _ANSWERED], ids=str)


@pytest.fixture(params=["library", "http"])
def caller(request):
    """Something with `solve` and `check`."""
    return placement if request.param == "library" else request.getfixturevalue("client")


@core_cases
def test_a_core_case_from_python(case, caller):
    answer = caller.solve(case.request)
    assert_expected(case, msgspec.to_builtins(answer))
    assert caller.check(case.request, answer).violations == []


@core_cases
def test_a_core_case_from_the_command(case):
    result = run("solve", "-", "--json", stdin=case.request)
    assert result.exit_code == 0, result.stderr
    assert_expected(case, json.loads(result.stdout))


@live_cases
def test_a_live_case_is_refused_in_python(case, caller):
    with pytest.raises(placement.UnsupportedError):
        caller.solve(case.request)


@live_cases
def test_a_live_case_is_refused_by_the_command(case):
    result = run("solve", "-", stdin=case.request)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "not supported" in result.stderr
