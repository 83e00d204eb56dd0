import csv
import json

import pytest

from tests.cli.running import run
from tests.formats import samples


@pytest.fixture
def recipe(tmp_path):
    path = tmp_path / "recipe.yaml"
    path.write_text("# Two small ones.\nfamily: perfect\nnodes: [16]\nseeds: [0, 1]\n")
    return path


def races(*arguments):
    return json.loads(run("bench", *arguments, "--json", "-").stdout)["races"]


def test_tables_json_and_csv_hold_the_same_run(recipe, tmp_path):
    outputs = "--json", tmp_path / "out.json", "--csv", tmp_path / "out.csv"
    result = run("bench", recipe, "--solvers", "auto,kueue_rule", "--max-iterations", 50, *outputs)
    results = json.loads((tmp_path / "out.json").read_text())
    lines = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert result.exit_code == 0
    assert (results["format_version"], results["options"]["max_iterations"]) == (1, 50)
    assert results["machine"]["cores"] >= 1
    admitted = [attempt["score"]["admitted"]["0"] for race in results["races"] for attempt in race["attempts"]]
    assert [float(line["admitted"]) for line in lines] == admitted
    assert result.stdout.splitlines()[1].split()[:3] == ["perfect-16-s0", "auto", f"{admitted[0]:.0f}"]
    assert "against the best peer" in result.stdout


def test_sizes_and_fresh_seeds_replace_a_recipes(recipe):
    found = races(recipe, "--solvers", "fgd", "--nodes", 20, "--seeds", 2, "--first-seed", 7)
    assert [race["instance"] for race in found] == ["perfect-20-s7", "perfect-20-s8"]


def test_a_summary_applies_only_to_its_own_folder(tmp_path):
    for folder in ("New", "Old"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.vbp").write_text(samples.VBP)
    summary = tmp_path / "New_summary.csv"
    summary.write_text("instance_name\tOPT\na\t2\n")
    new, old = races(tmp_path, "--solvers", "fgd", "--optima", summary)
    assert (new["optimum"]["cost"], old["optimum"]) == (2, None)
    assert run("bench", tmp_path / "Old", "--optima", summary).exit_code == 2


def test_a_broken_file_does_not_lose_the_run(recipe, tmp_path):
    (tmp_path / "broken.json").write_text('{"cluster": {}}')
    result = run("bench", tmp_path, "--solvers", "fgd")
    assert result.exit_code == 1
    assert "perfect-16-s1" in result.stdout
    assert "broken.json" in result.stderr


def test_best_known_scores_only_improve(recipe, tmp_path):
    record = tmp_path / "best-known.json"
    run("bench", recipe, "--solvers", "kueue_rule", "--update-best-known", record)
    first = record.read_text()
    result = run("bench", tmp_path, "--solvers", "kueue_rule,best_fit_rule_largest", "--best-known", record)
    assert [line.split()[-1][0] for line in result.stdout.splitlines()[1:3]] == ["e", "-"]  # equal, and a loss in %
    run("bench", recipe, "--solvers", "best_fit_rule_largest", "--update-best-known", record)
    assert record.read_text() == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--solvers", "kueue"], "kueue_rule"),
        (["--csv", "no/such/folder.csv"], "cannot be written"),
        (["--nodes", 3], "16 to"),
    ],
)
def test_a_slip_is_reported_before_anything_runs(recipe, options, message):
    result = run("bench", recipe, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_online_prints_the_published_figure_beside_ours(tmp_path):
    files = {
        "nodes.csv": samples.NODES,
        "ones.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1000,1,1,1000\n",
        "published.csv": "workload,sc_policy,100\nones,06-FGD,99.5\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    nodes, pods, published = (tmp_path / name for name in files)
    result = run("bench-online", nodes, pods, "--policies", "fgd", "--published", published)
    assert result.stdout.splitlines()[1].split() == ["ones", "fgd", "100.00", "0.00", "99.50"]
