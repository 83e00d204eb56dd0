import json
from pathlib import Path

import pytest

from placement.formats.base import read_base
from placement.formats.files import File
from placement.formats.sheets import read_sheets
from placement.models.errors import InputError
from tests.cli.running import run

EXAMPLES = Path(__file__).parents[2] / "instances" / "sheets"
NODES = "node,gpu,memory,rack\na,8,512GB,r1\nb,8,1.5TB,r2\n"


def imported(*texts, **options):
    return read_sheets([File(f"{at}.csv", text.encode()) for at, text in enumerate(texts)], **options)


def test_the_examples_are_placed():
    request = run("import", "csv", EXAMPLES / "jobs.csv", EXAMPLES / "nodes.csv").stdout_bytes
    assert json.loads(request)["jobs"][0] == {
        "name": "llm",
        "roles": [{"resources": {"gpu": 8, "memory": "512GB"}, "count": 4, "gpu_models": ["H100"]}],
        "priority": 10,
        "within": "leaf",
        "duration_s": 129600,
    }
    hosts = run("solve", "-", "--format", "hostfile", "--job", "llm", stdin=request).stdout.split()
    assert sorted(hosts) == ["gpu01", "gpu02", "gpu03", "gpu04"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffOur nodes;;;\r\n\r\nHost name;GPUs;RAM;Rack\r\na;8;512 GB;r1\r\n;;;\r\nb;8,0;1,5 TB;r2\r\n",
        "Nodes\nRack\tName\t# of GPUs\tMemory (GB)\nr1\ta\t8\t512\nr2\tb\t8\t1.5 tb\n",
        "node,GPU count,mem_gb,rack,\na,8,512,r1,\nb,8,1.5TB,r2,\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(text):
    assert imported(text).request == imported(NODES).request


@pytest.mark.parametrize(
    ("text", "count", "resources"),
    [
        ("job,gpus,memory\nj,16,1Ti", 2, {"gpu": 8, "memory": "512Gi"}),
        ("job,gpus,cpus per worker\nj,12,4", 2, {"gpu": 6, "cpu": 4}),
        ("job,workers,total GPUs\nj,4,16", 4, {"gpu": 4}),
        ("job,workers,gpus\nj,4,2", 4, {"gpu": 2}),
        ("name,priority,gpus,cpu\nj,-1,0.5,500m", 1, {"gpu": 0.5, "cpu": "500m"}),
    ],
)
def test_a_jobs_size(text, count, resources):
    (role,) = imported(NODES, text).request.jobs[0].roles
    assert (role.count, role.resources) == (count, resources)


def test_a_count_of_nodes_means_different_nodes():
    assert imported(NODES, "job,nodes,GPUs/node\nj,2,4").request.jobs[0].roles[0].max_per == {"node": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,gpu,memory\nc,8,512", "line 2, column memory: '512' has no unit"),
        ('node,gpu,memory\nc,8,"1,024 GB"', "line 2, column memory: '1,024' could be read two ways"),
        ("node,gpu\nc,8\na,8", "line 3, name: duplicate"),
        ("node,gpu\nc,2.5", "line 2, gpu: 2.5 is not a whole number"),
        ("node,gpu,rack\nc,8,R1", "line 2, column rack: 'R1' may or may not be"),
        ("node,gpu,state\nc,8,mixed", "line 2, column state"),
        ("node,gpu,\nc,8,x", "line 2: has 'x' in a column without a heading"),
        ("node,gpu,gpus\nc,8,4", "gpu and gpus say the same"),
        ("rack,node,gpu\nr1,c,8\n,Total,8", "line 3: is a row of totals"),
        ("node,gpu,memory\nc,8,n/a", "such as 512 GB"),
        ("name,gpu\nc,8", "could list nodes or jobs"),
        ("job,workers,gpus\nj,2,16", "line 2, column gpus: 16 GPUs could be the whole job's"),
        ("job,workers,total_gpus\nj,3,16", "do not divide"),
        ("job,gpus,duration\nj,1,1:30", "line 2, column duration"),
        ("job,gpus,duration\nj,1,90", "no unit of time"),
        ("job,gpus,within\nj,1,\nk,1,rak", "line 3, within: unknown level 'rak'"),
    ],
)
def test_doubt_names_the_row_and_the_cause(text, message):
    with pytest.raises(InputError) as caught:
        imported(NODES, text)
    assert message in str(caught.value)


def test_unknown_columns_are_labels_or_noted():
    request, notes = imported("node,gpu,GPU memory\na,8,80 GB", "job,gpu,Owner\nj,1,kim")
    assert request.cluster.nodes[0].labels == {"gpu_memory": "80 GB"}
    assert notes == ["0.csv: these columns became labels: gpu_memory.", "1.csv: these columns are not read: owner."]


def test_levels_follow_their_values_unless_chosen():
    text = "node,gpu,leaf,rack\na,8,l1,r1\nb,8,l2,r1\nc,8,l3,r2"
    assert imported(text).request.cluster.levels == ["rack", "leaf"]
    assert imported(text, levels=["Leaf"]).request.cluster.levels == ["leaf"]


def test_jobs_are_added_to_another_files_cluster():
    base = read_base(File("base", b"cluster: {nodes: [{name: n, resources: {gpu: 4}}]}"))
    assert imported("job,gpus\nj,8", base=base).request.jobs[0].roles[0].count == 2
