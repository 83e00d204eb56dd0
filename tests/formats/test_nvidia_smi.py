import json
from pathlib import Path

import pytest

import placement
from placement.formats.files import File
from placement.formats.nvidia_smi import attach_wirings, read_matrix
from placement.models.decoding import read
from tests.cli.running import run
from tests.support.builders import node, request

EXAMPLES = Path(__file__).parents[2] / "instances" / "wiring"
CLEAN = (
    "\tGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\n"
    "GPU0\t X \tNV2\tPIX\t0-7,16-23\t0\t\tN/A\n"
    "GPU1\tNV2\t X \tSYS\t8-15,24-31\t1\t\tN/A\n"
    "NIC0\tPIX\tSYS\t X \t\t\t\t\n"
    "\nLegend:\n\n  X    = Self\n\nNIC Legend:\n\n  NIC0: mlx5_0\n"
)
PEER_ACCESS = " \tGPU0\tGPU1\t\n GPU0\tX\tOK\t\n GPU1\tOK\tX\t\n"
OTHER = CLEAN.replace("NV2", "PHB")
WIRING = placement.NodeWiring(gpus=["X NV2", "NV2 X"], nics=["PIX SYS"])


def file(text, name="topo.txt"):
    return File(name, text.encode())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace("\tGPU0", f"\t{code}4mGPU0").replace(" ID", f" ID{code}0m") for code in ("\x1b[", "^[[", "[")),
        CLEAN.expandtabs().replace("\n", "\r\n"),
        CLEAN.replace("\t", " | ").lower(),
        CLEAN.replace("NIC0", "mlx5_0").replace("\tNUMA Affinity\tGPU NUMA ID", ""),
        f"$ nvidia-smi topo -m\nGPU0 is the display\n```\n{CLEAN.strip()}\n```\n{PEER_ACCESS}",
        "".join(f"gpu07: {line}\n" for line in CLEAN.splitlines()),
        "".join(f"gpu1 | {line}\n" for line in CLEAN.splitlines()),
        PEER_ACCESS + CLEAN + CLEAN,
    ],
)
def test_the_matrix_is_read_however_it_was_saved(text):
    assert read_matrix(file(text)) == WIRING


def test_old_drivers_and_one_gpu():
    assert read_matrix(file("GPU0 GPU1 CPU Affinity\nGPU0 X SOC 0-3\nGPU1 SOC X 4-7")).gpus == ["X SOC", "SOC X"]
    assert read_matrix(file("GPU0 CPU Affinity\nGPU0 X 0-3")) == placement.NodeWiring(gpus=["X"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no matrix"),
        (PEER_ACCESS, "line 2: 'OK' under GPU1"),
        (CLEAN[: CLEAN.index("GPU1\tNV2")], "no row for GPU1"),
        (CLEAN.replace("NV2\tPIX", "NV2\nPIX"), "line 2: has no link to NIC0"),
        (CLEAN.replace("\tNIC0\tCPU", "\tCPU"), "more links than"),
        (CLEAN.replace("GPU1", "GPU2"), "in order"),
        (CLEAN.replace("NV2", "NV1", 1), "link back"),
        (CLEAN + OTHER, "line 13: starts a second matrix"),
    ],
)
def test_a_damaged_matrix_is_refused(text, words):
    with pytest.raises(placement.InputError, match=words):
        read_matrix(file(text))


def attached(files, nodes=None, more=()):
    base = read(request([node("n[1-4]", 2), node("big", 8), *more]), placement.Request)
    cluster = attach_wirings(files, base, nodes).request.cluster
    return [(entry.name, entry.wiring) for entry in cluster.nodes], list(cluster.wirings)


def test_a_file_goes_to_the_nodes_that_it_describes():
    assert attached([file(CLEAN)]) == ([("n[1-4]", "topo"), ("big", None)], ["topo"])
    assert attached([file(CLEAN)], "n[2-3]")[0] == [("n1", None), ("n[2-3]", "topo"), ("n4", None), ("big", None)]
    by_node = [file(CLEAN, "a/n1.txt"), file(CLEAN, "a/n2.txt"), file(OTHER, "a/n3.txt")]
    assert attached(by_node) == ([("n[1-2]", "n1"), ("n3", "n3"), ("n4", None), ("big", None)], ["n1", "n3"])


@pytest.mark.parametrize(
    ("files", "nodes", "words"),
    [
        ([file(CLEAN)], None, "several GPU models"),
        ([file(CLEAN)], "big", "has 2 GPUs, and node 'big' has 8"),
        ([file(CLEAN)], "n5", "no node 'n5'"),
        ([file(CLEAN, "n1"), file(CLEAN)], None, "not named after a node"),
    ],
)
def test_doubt_about_the_nodes_is_refused(files, nodes, words):
    with pytest.raises(placement.InputError, match=words):
        attached(files, nodes, [node("t4", 2, gpu_model="T4")])


def test_the_example_of_the_manual():
    result = run("import", "nvidia-smi", EXAMPLES / "bridged.txt", "--cluster", EXAMPLES / "request.yaml")
    answer = placement.solve(json.loads(result.stdout))
    found = {each.job: [task.gpus for task in each.tasks] for each in answer.allocations}
    assert found == {"spread": [[6, 7], [6, 7]], "pair": [[4, 5]]}
