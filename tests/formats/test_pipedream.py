import json

import pytest

import placement
from placement.formats.files import File
from placement.formats.pipedream import complete_pipeline, complete_split, read_layers
from tests.cli.running import run
from tests.formats.public_data import public_file

PROFILE = """\
node10 -- Linear(a=1, b=2) -- forward_compute_time=4, backward_compute_time=8, activation_size=4.0, parameter_size=90
node1 -- Input -- forward_compute_time=600.0, backward_compute_time=0.0, activation_size=1000.0, parameter_size=0.0
node2 -- LSTM(8, 8) -- forward_compute_time=2.0, backward_compute_time=3, activation_size=[60.0; 4.0], parameter_size=7
\tnode2 -- node10
\tnode1 -- node2"""
TIERS = [{"name": "edge", "gbps": 0.001}, {"name": "cloud", "speed": 4}]


def file(text=PROFILE, name="graph.txt"):
    return File(name, text.encode())


@pytest.mark.parametrize("text", [PROFILE, "\ufeff" + PROFILE.replace("\n", " \r\n\r\n").replace("\t", "    ")])
def test_layers_come_in_order_in_seconds_and_bytes(text):
    assert read_layers(file(text)) == [
        {"name": "node1", "after": [], "time_s": 0, "output_bytes": 1000, "memory": 0},
        {"name": "node2", "after": ["node1"], "time_s": 0.002, "output_bytes": 64, "memory": 7},
        {"name": "node10", "after": ["node2"], "time_s": 0.004, "output_bytes": 4, "memory": 90},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROFILE + "\n\tnode2 -- node3", "line 6: the layer 'node3' has no profile"),
        (PROFILE.replace("time=2.0", "time=2,5"), "line 3: the layer 'node2' has '2,5' for forward_compute_time"),
        (PROFILE.partition("\t")[0], "no edges"),
        ("name,time\n", "line 1: 'name,time' is neither"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(placement.InputError, match=message):
        read_layers(file(text))


def test_the_request_adds_to_the_profiles():
    request = complete_pipeline([file()], {"layers": [{"name": "node2", "exit_share": 0.5}]})
    assert [layer.get("exit_share") for layer in request["layers"]] == [None, 0.5, None]
    with pytest.raises(placement.InputError, match="Write 'node2'"):
        complete_pipeline([file()], {"layers": [{"name": "nod2"}]})
    files = [file(name="x/a.graph.txt"), file(name="b.txt")]
    workloads = complete_split(files, {"workloads": [{"name": "b", "trains_from": "node10"}]})["workloads"]
    assert [(each["name"], each.get("trains_from")) for each in workloads] == [("a", None), ("b", "node10")]


def test_the_command_takes_a_profile(tmp_path):
    (profile := tmp_path / "graph.txt").write_text(PROFILE)
    plan = json.loads(run("plan", "split", "-", "--data", profile, "--json", stdin={"tiers": TIERS}).stdout)
    assert plan["value"] == pytest.approx(0.002 + 64 * 8e-6 + 0.001)


def test_the_largest_real_profile_is_split_with_proof():
    profile = File.at(public_file("pipedream/nasnetalarge.graph.txt"))
    tiers = [{"name": "edge", "gbps": 10}, {"name": "cloud"}]
    request = complete_split([profile], {"tiers": tiers, "objective": "throughput", "options": {"time_limit_s": 60}})
    plan = placement.plan("split", request)
    # Two equal tiers can at best halve its 409.087 ms.
    assert (len(request["layers"]), plan.status) == (1251, "optimal")
    assert plan.value == pytest.approx(2 / 0.409087, rel=1e-4)
