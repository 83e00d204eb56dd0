"""`placement solve`."""

import re
import socket

import httpx
import pytest

from placement import Options, engine
from tests.api.inputs import NODE, REQUEST, answer_on, each_bad_input, encoded, with_job, with_role
from tests.cli.running import run

FAST = ("--time-limit", "0")


def test_the_table_says_who_runs_where_and_who_waits_why():
    training = {"compute_s": 0.5, "bytes_per_step": 1}
    jobs = [
        {"name": "llm", "roles": [{"count": 4, "resources": {"gpu": 8}}], "training": training},
        {"name": "huge", "roles": [{"resources": {"gpu": 16}}]},
    ]
    result = run("solve", "-", stdin={**REQUEST, "jobs": jobs})
    assert result.exit_code == 0
    assert "Modelled step" in result.stdout
    assert re.search(r"^llm +4 +32 +0.5000 s +gpu\[1-4\]$", result.stdout, re.MULTILINE)
    assert re.search(r"^huge +never_fits +\w", result.stdout, re.MULTILINE)
    assert re.search(r"^goodput +32 +32$", result.stdout, re.MULTILINE)
    assert "Placed 1 of 2 waiting jobs on 32 GPUs" in result.stdout


def test_warnings_are_shown():
    assert "Warning: " in run("solve", "-", stdin=with_role(gpu_models=["H1000"])).stdout


def test_ten_thousand_jobs_make_a_short_table_unless_all_are_asked_for():
    jobs = [{"name": f"job-{number}", "roles": [{"resources": {"gpu": 1}}]} for number in range(10_000)]
    request = {"cluster": {"nodes": [{**NODE, "name": "gpu[0001-1000]"}]}, "jobs": jobs}
    brief = run("solve", "-", *FAST, stdin=request).stdout
    assert "7,980 more" in brief
    assert "2,000 outranked" in brief
    assert len(brief.splitlines()) < 150
    full = run("solve", "-", "--all", *FAST, stdin=request).stdout
    assert len(re.findall(r"^job-\d+ ", full, re.MULTILINE)) == 10_000
    assert max(map(len, (brief + full).splitlines())) <= 80


def test_long_names_and_scattered_nodes_fit_the_width():
    nodes = [{**NODE, "name": f"rack{number}-a-node-with-a-long-name-{number}"} for number in range(40)]
    jobs = [{"name": "j" * 200, "roles": [{"count": 40, "resources": {"gpu": 8}}]}]
    text = run("solve", "-", stdin={"cluster": {"nodes": nodes}, "jobs": jobs}).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "(40 nodes)" in " ".join(text.split())


def test_names_are_neither_markup_nor_escapes():
    name = "[/b]\x1b[2J\n"
    table = run("solve", "-", stdin=with_job(name=name)).stdout
    error = run("solve", "-", stdin=with_job(**{name: 1})).stderr
    for text in (table, error):
        assert r"[/b]\x1b[2J\n" in text
        assert "\x1b" not in text


@pytest.mark.parametrize("remote", [False, True])
def test_json_is_the_http_answer(service_url, remote):
    printed = run("solve", "-", "--json", *(["--server", service_url] if remote else []), stdin=REQUEST).stdout
    sent = httpx.post(f"{service_url}/v1/solve", json=REQUEST).text
    elapsed = re.compile(r'"elapsed_s":[^,}]+')
    assert elapsed.sub("", printed) == elapsed.sub("", sent) + "\n"


def test_flags_replace_only_the_options_that_they_name(tmp_path, monkeypatch):
    asked, solve = [], engine.solve
    monkeypatch.setattr(engine, "solve", lambda resolved: asked.append(resolved.request) or solve(resolved))
    earlier = tmp_path / "answer.json"
    earlier.write_bytes(encoded(answer_on("gpu3", "gpu4")))
    flags = "--solver search --objective cost --time-limit 0 --seed 0 --threads 2 --max-iterations 10 --backend cbc"
    own = {**REQUEST, "options": {"seed": 7, "tolerance": 0.25}}
    assert run("solve", "-", *flags.split(), "--warm-start", earlier, stdin=own).exit_code == 0
    assert asked[0].options == Options(
        solver="search", objective="cost", time_limit_s=0, threads=2, max_iterations=10, backend="cbc", tolerance=0.25
    )
    assert [task.node for task in asked[0].warm_start.allocations[0].tasks] == ["gpu3", "gpu4"]


@pytest.mark.parametrize(
    ("flag", "value", "named"),
    [
        ("--time-limit", "nan", "options.time_limit_s"),
        ("--threads", "0", "options.threads"),
        ("--seed", "-1", "options.seed"),
        ("--max-iterations", "-1", "options.max_iterations"),
        ("--solver", "best", "best_fit"),
        ("--warm-start", "missing.json", "missing.json"),
        ("--server", "127.0.0.1:1", "not an HTTP address"),
    ],
)
def test_bad_flags_are_bad_input(flag, value, named):
    result = run("solve", "-", flag, value, stdin=REQUEST)
    assert result.exit_code == 2
    assert named in result.stderr


@each_bad_input
def test_bad_input_is_one_line_and_status_2(bad):
    result = run("solve", "-", stdin=bad.body)
    assert (result.exit_code, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    assert bad.path in result.stderr
    assert bad.says in result.stderr


def test_broken_yaml_names_the_file_and_the_line(tmp_path):
    file = tmp_path / "request.yaml"
    file.write_text("cluster:\n  nodes: [\njobs: }\n")
    result = run("solve", file)
    assert result.exit_code == 2
    assert str(file) in result.stderr
    assert "line 3" in result.stderr


def test_a_service_that_is_down_is_no_fault_of_the_input():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = run("solve", "-", "--server", f"http://127.0.0.1:{closed.getsockname()[1]}", stdin=REQUEST)
    assert result.exit_code == 1
    assert "placement serve" in result.stderr
