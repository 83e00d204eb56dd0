"""Every kind in the table, through every interface. Its example is `instances/plans/KIND.yaml`."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import parse_text, read
from placement.models.plans import KINDS
from placement.models.plans.checks import plan_faults
from tests.cli.running import run

EXAMPLES = Path(__file__).parents[2] / "instances" / "plans"
every_kind = pytest.mark.parametrize("kind", KINDS)


def example(kind):
    return {**parse_text((EXAMPLES / f"{kind}.yaml").read_bytes()), "options": {"time_limit_s": 60}}


@every_kind
def test_the_library_and_both_clients_agree(kind, client, service_url):
    async def ask():
        async with placement.AsyncClient(service_url) as opened:
            return await opened.plan(kind, example(kind))

    plans = [placement.plan(kind, example(kind)), client.plan(kind, example(kind)), asyncio.run(ask())]
    first, *others = [replace(plan, elapsed_s=0) for plan in plans]
    assert others == [first, first]
    assert (first.kind, first.target_met) == (kind, True)


@every_kind
def test_the_command_prints_a_summary_json_or_a_request(kind):
    file = EXAMPLES / f"{kind}.yaml"
    plan = json.loads(run("plan", kind, file, "--json", "--time-limit", 60).stdout)
    assert run("plan", kind, file).stdout.startswith(plan["objective"])
    cluster = {"nodes": [{"name": "n", "resources": {"gpu": 8}}]}
    printed = run("plan", kind, file, "--cluster", "-", "--time-limit", 60, stdin=cluster).stdout
    assert json.loads(printed) == {"cluster": cluster, "jobs": plan["jobs"]}


@every_kind
def test_a_misspelt_field_is_named(kind, client):
    misspelt = {**example(kind), "option": {}}
    for ask in placement.plan, client.plan:
        with pytest.raises(placement.InputError, match="Write 'options'"):
            ask(kind, misspelt)
    assert run("plan", kind, "-", stdin=misspelt).exit_code == 2


@every_kind
def test_the_check_refuses_another_value(kind):
    request = read(KINDS[kind].example, KINDS[kind].request_type)
    plan = placement.plan(kind, request)
    assert list(plan_faults(request, replace(plan, value=plan.value * 1.1, bound=None, alternatives=[])))


def test_an_unknown_kind_is_refused():
    with pytest.raises(placement.InputError, match="no planner 'splat'"):
        placement.plan("splat", {})


def test_planners_load_no_kernel():
    code = "import sys, placement.planning as p; p.warm_up(); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=EXAMPLES.parents[1]).returncode == 0
