import json

import pytest

from tests.cli.running import run
from tests.formats import samples
from tests.support.builders import job, node, request, role

TWO_JOBS = request([node("n", 4)], job("a", role(1, 4), duration_s=100), job("b", role(1, 4), duration_s=10))


def results(*arguments, **more):
    return json.loads(run("simulate", *arguments, "--json", "-", **more).stdout)["results"]


def test_each_policy_gets_a_row():
    lines = run("simulate", "request", "-", "--policies", "FIFO:kueue, srtf", stdin=TWO_JOBS).stdout.splitlines()
    assert [line.split()[:3] for line in lines[1:]] == [["fifo:kueue", "105.0", "s"], ["srtf", "60.0", "s"]]


@pytest.mark.parametrize("site", [TWO_JOBS, TWO_JOBS["cluster"]])
def test_a_trace_runs_on_another_cluster_and_at_another_pace(tmp_path, site):
    (trace := tmp_path / "philly.csv").write_text(samples.PHILLY)
    (figures,) = results("philly", trace, "--policies", "fifo", "--cluster", "-", "--compress", 5, stdin=site)
    assert (figures["finished"], figures["unfinished"], figures["makespan_s"]) == (1, 2, 115 / 5 + 66.5)


def test_the_same_seed_gives_the_same_figures():
    arguments = (
        "generated",
        "thin",
        "--nodes",
        16,
        "--jobs",
        20,
        "--network",
        "flows",
        "--misjudge",
        2,
        "--policies",
        "auto",
    )
    first, again, other = (results(*arguments, "--seed", seed)[0] | {"cpu_s": 0} for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["philly"], "philly PHILLY.csv"),
        (["request", "-", "--policies", "lifo"], "'lifo' is not a queue order"),
        (["request", "-", "--policies", "auto:kueue"], "auto places jobs"),
        (["request", "-", "--nodes", 16], "--nodes"),
        (["request", "-", "--json", "no/such/folder"], "cannot be written"),
        (["request", "-"], "job 'a' has neither steps nor duration_s"),
    ],
)
def test_bad_input_is_named(arguments, words):
    result = run("simulate", *arguments, stdin=request([node("n")], job("a")))
    assert result.exit_code == 2
    assert words in result.stderr.replace('"', "'")
