import csv
import io
import json
import shlex

import pytest

from tests.cli.running import run


def answer(job="train", nodes=("n2", "n2", "n1", "n1"), **more):
    tasks = [{"rank": rank, "node": node, "gpus": [0, 1]} for rank, node in enumerate(nodes)]
    return {"allocations": [{"job": job, "tasks": tasks[::-1]}], **more}


def convert(document, format, *options):
    return run("convert", "-", "--format", format, *options, stdin=document)


def test_a_hostfile_is_in_rank_order():
    assert convert(answer(), "hostfile").stdout == "n2\nn2\nn1\nn1\n"


@pytest.mark.parametrize("format", ["hostfile", "sbatch"])
@pytest.mark.parametrize("node", ["a\nb", "a\n", "a slots=9", "a,b", "a*4", "/etc/hosts", "-x", "#a"])
def test_a_node_name_cannot_add_hosts(format, node):
    result = convert(answer(nodes=[node]), format)
    assert (result.exit_code, result.stdout) == (2, "")


def test_sbatch_flags_are_quoted_and_on_one_line():
    name = "it's $(x); y"
    flags = shlex.split(convert(answer(name), "sbatch").stdout)
    assert flags == [f"--job-name={name}", "--ntasks=4", "--nodes=2", "--ntasks-per-node=2", "--nodelist=n[1-2]"]
    assert convert(answer("a\nb"), "sbatch").exit_code == 2
    assert "--distribution=arbitrary --nodelist=b,b,a" in convert(answer(nodes="bba"), "sbatch").stdout


def test_each_pod_is_pinned_to_its_node():
    last = json.loads(convert(answer(), "pods").stdout)[-1]
    (required,) = last["patch"]["spec"]["affinity"]["nodeAffinity"].values()
    assert (last["rank"], required["nodeSelectorTerms"][0]["matchFields"][0]["values"]) == (3, ["n1"])


def test_csv_has_every_job_and_no_formula():
    document = answer("=1+1", ["n1"], unplaced=[{"job": "@big", "reason": "never_fits"}])
    rows = list(csv.DictReader(io.StringIO(convert(document, "csv").stdout)))
    assert [(row["job"], row["state"], row["gpus"]) for row in rows] == [
        ("'=1+1", "placed", "0 1"),
        ("'@big", "unplaced", ""),
    ]


def test_solve_prints_the_chosen_job_or_fails():
    counts = {"a": 1, "b": 2, "c": 9}
    jobs = [{"name": name, "roles": [{"count": count, "resources": {"gpu": 1}}]} for name, count in counts.items()]
    request = {"cluster": {"nodes": [{"name": "n", "resources": {"gpu": 4}}]}, "jobs": jobs}

    def solve(*options):
        return run("solve", "-", "--time-limit", 0, "--format", "hostfile", *options, stdin=request)

    assert solve("--job", "b").stdout == "n\nn\n"
    assert "Choose with --job" in solve().stderr
    waiting = solve("--job", "c")
    assert (waiting.exit_code, waiting.stdout) == (2, "")
    assert "c is not placed" in waiting.stderr
