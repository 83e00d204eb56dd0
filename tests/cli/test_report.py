"""`placement report`. tests/viewing opens its pages in a browser."""

import json
import re

import pytest

from tests.api.inputs import encoded
from tests.cli.running import run
from tests.viewing.samples import CROSSED, CROSSING, IN_TURN, results


def view_in(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["view"]


def reported(stdin, *arguments):
    result = run("report", "-", *arguments, "-o", "-", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_a_given_answer_is_drawn_without_the_plotting_library(tmp_path):
    (given := tmp_path / "answer.json").write_bytes(encoded(CROSSED))
    page = reported(CROSSING, given)
    assert len(page) < 100_000
    assert [figure["value"] for figure in view_in(page)["placement"]["outcomes"][0]["figures"]] == [
        "4 GPUs",
        "1.33 goodput",
        "None",
    ]


def test_a_request_is_scheduled_if_a_job_arrives_later_or_on_demand(service_url):
    at_once = IN_TURN | {"jobs": IN_TURN["jobs"][:1]}
    assert view_in(reported(IN_TURN))["charts"]
    assert not view_in(reported(at_once))["charts"]
    assert view_in(reported(at_once, "--schedule", "--server", service_url))["charts"]


def test_replays_with_and_without_their_course():
    stored = json.loads(run("simulate", "request", "-", "--policies", "fifo,srtf", "--json", "-", stdin=IN_TURN).stdout)
    utilisation, queue, *timelines = view_in(reported(stored))["charts"]
    assert (utilisation["series"][0]["y"], queue["series"][0]["y"], len(timelines)) == (
        [50, 50, 100, 0],
        [0, 1, 0, 0],
        2,
    )
    for figures in stored["results"]:
        del figures["history"]
    view = view_in(reported(stored))
    assert (view["charts"], len(view["summary"]["rows"]), len(view["warnings"])) == ([], 2, 1)


def test_results_as_powershell_saves_them():
    assert view_in(reported(json.dumps(results()).encode("utf-16"))) == view_in(reported(results()))


def test_a_benchmark_of_a_file_knows_its_size(tmp_path):
    (file := tmp_path / "request.json").write_bytes(encoded(CROSSING))
    stored = run("bench", file, "--solvers", "kueue_rule", "--json", "-").stdout_bytes
    assert view_in(reported(stored))["charts"][1]["series"][0]["x"] == [4]


@pytest.mark.parametrize(
    ("stdin", "arguments", "words"),
    [
        (CROSSED, [], "Name its request first"),
        (results(), ["--time-limit", 1], "nothing to solve"),
        (results(), ["answer.json"], "results need no answer"),
        ({"races": 1}, [], "races"),
        (b"[1]", [], "standard input"),
        (CROSSING, ["-o", "no/such/folder.html"], "cannot be written"),
    ],
)
def test_bad_input_is_named(stdin, arguments, words):
    result = run("report", "-", *arguments, stdin=stdin)
    assert result.exit_code == 2
    assert words in result.stderr


def test_an_input_is_never_overwritten(tmp_path):
    (file := tmp_path / "request.json").write_bytes(encoded(CROSSING))
    assert run("report", file, "-o", file).exit_code == 2
    assert file.read_bytes() == encoded(CROSSING)
