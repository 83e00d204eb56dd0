import subprocess
from pathlib import Path
from typing import Any

import pytest

from tests.cli.running import run
from tests.solvers.programs import CBC, awkward_sizes, job, needs_cbc
from tests.support.brute_force import best_score
from tests.support.random_requests import random_request

FORMATS = pytest.mark.parametrize("suffix", [".mps", ".lp"])


def solved(request: dict[str, Any], path: Path, *flags: str) -> tuple[float, dict[str, int]]:
    """The greatest score that CBC finds in the exported file, and the variables that are not 0."""
    assert run("export", "-", "-o", path, *flags, stdin=request).exit_code == 0
    solution = path.with_suffix(".txt")
    subprocess.run([CBC, path, "-solve", "-solution", solution], check=True, capture_output=True)
    status, *lines = solution.read_text().splitlines()
    assert status.startswith("Optimal")
    values = {name: round(float(value)) for _, name, value, _ in map(str.split, lines)}
    sign = -1 if path.suffix == ".mps" else 1
    return sign * float(status.split()[-1]), {name: value for name, value in values.items() if value}


@needs_cbc
@FORMATS
@pytest.mark.parametrize("seed", range(15))
def test_the_optimum_of_the_file_is_that_of_the_request(tmp_path: Path, suffix: str, seed: int) -> None:
    request = random_request(seed)
    request["options"] |= {"solver": "ilp", "time_limit_s": 60}
    best = best_score(request)
    score, _ = solved(request, tmp_path / f"program{suffix}")
    assert score == pytest.approx(best.goodput if best.cost is None else -best.cost, rel=1e-4)


@needs_cbc
@FORMATS
def test_earlier_terms_are_held(tmp_path: Path, suffix: str) -> None:
    request = awkward_sizes(solver="best_fit")
    request["jobs"] += [job("low", fields={"priority": -1}, gpu=2), job("large", fields={"priority": -1}, gpu=9)]
    assert solved(request, tmp_path / f"top{suffix}", "--term", "admitted")[0] == 20
    # Best fit admits 18 of the higher priority, which leaves 2 GPUs.
    assert solved(request, tmp_path / f"low{suffix}", "--term", "admitted:-1")[0] == 2


@needs_cbc
@FORMATS
def test_evictions_and_moves_are_in_the_file(tmp_path: Path, suffix: str) -> None:
    def runs(name: str, gpu: int, node: str, **fields: Any) -> dict[str, Any]:
        return job(name, gpu=gpu) | {"running": [{"rank": 0, "node": node}], "queue": "team", **fields}

    jobs = [runs("cheap", 4, "a", preemptible=True, eviction_cost=1), runs("mover", 4, "b", movable=True)]
    jobs += [runs("fixed", 4, "a"), job("urgent", gpu=8) | {"priority": 1, "queue": "team"}]
    request = {
        "cluster": {"nodes": [{"name": name, "resources": {"gpu": 8}} for name in "ab"]},
        "queues": [{"name": "team", "quota": {"gpu": 16}, "limit": {"gpu": 16}}],
        "jobs": jobs,
    }
    score, values = solved(request, tmp_path / f"program{suffix}")
    assert score == pytest.approx(16)
    assert values.keys() >= {"evict_j0_for_j3", "move_j1", "tasks_j1_r0_n0", "tasks_j3_r0_n1"}
    assert solved(request, tmp_path / f"moved{suffix}", "--term", "moved")[0] == -4


@needs_cbc
@FORMATS
def test_names_stay_out_of_the_format(tmp_path: Path, suffix: str) -> None:
    request = {
        "cluster": {
            "nodes": [{"name": "small", "resources": {"gpu": 1}}, {"name": "é" * 500, "resources": {"gpu": 4}}]
        },
        "jobs": [job("x\nEnd\r\nENDATA\n", 2, gpu=2)],
    }
    score, values = solved(request, path := tmp_path / f"program{suffix}")
    assert (score, values["tasks_j0_r0_n1"]) == (4, 2)
    assert "j0 = x?End??ENDATA?\n" in path.read_text()


@needs_cbc
@FORMATS
def test_a_request_without_jobs(tmp_path: Path, suffix: str) -> None:
    assert solved(awkward_sizes() | {"jobs": []}, tmp_path / f"program{suffix}")[0] == 0


@pytest.mark.parametrize(
    ("name", "flags", "remedy"),
    [("out.json", [], ".mps or .lp"), ("out.lp", ["--term", "cost"], "admitted:0, waited, goodput")],
)
def test_bad_arguments_name_the_remedy(tmp_path: Path, name: str, flags: list[str], remedy: str) -> None:
    result = run("export", "-", "-o", tmp_path / name, *flags, stdin=awkward_sizes())
    assert result.exit_code == 2
    assert remedy in result.stderr
    assert not (tmp_path / name).exists()


def test_a_program_too_large_is_refused(tmp_path: Path) -> None:
    request = {
        "cluster": {"nodes": [{"name": "n[1-5000]", "resources": {"gpu": 8}}]},
        "jobs": [job(f"j{number}", gpu=1) for number in range(2000)],
        "options": {"time_limit_s": 0},
    }
    result = run("export", "-", "-o", tmp_path / "out.mps", stdin=request)
    assert result.exit_code == 2
    assert "Export fewer jobs or nodes" in result.stderr
