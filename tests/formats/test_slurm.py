"""Slurm's files: ones written here and worked by hand, and the public samples."""

import json
import re

import pytest

import placement
from placement.formats.files import File
from placement.formats.slurm import read_slurm, values
from placement.models.errors import InputError
from tests.cli.running import run
from tests.formats.public_data import public_file

CONF = """# A site's file
SelectTypeParameters=CR_Core_Memory
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000 State=UNKNOWN
nodename=a[1-4] Gres=gpu:a100:4,nic:2 \\
    Features=ib,big   # Gres=gpu:9
NodeName=b[1-4] Gres=gpu:8 Features="ib"
NodeSet=bigs Feature=big
PartitionName=all Nodes=ALL MaxTime=1-12
PartitionName=big Nodes=bigs PriorityTier=5
DownNodes=b4 Reason="a fan"
"""
TREE = "SwitchName=l1 Nodes=a[1-4]\nSwitchName=l2 Nodes=b[1-2]\nSwitchName=l3 Nodes=b[3-4]\n"
UPPER = "SwitchName=s Switches=l[1-2]\nSwitchName=top Switches=s,l3\n"
BLOCKS = "".join(
    f"BlockName=k{at} Nodes={nodes}\n" for at, nodes in enumerate(["a[1-2]", "a[3-4]", "b[1-2]", "b[3-4]"])
)
SHOWN_JOB = """JobId=7 JobName={name}
   Priority=5 Nice=0 QOS=normal
   JobState=PENDING Reason=Resources Dependency=(null)
   TimeLimit=01:30:00 SubmitTime=2026-01-01T00:00:00
   Partition=all AllocNode:Sid=login:1
   NumNodes=2 NumCPUs=2 NumTasks=2 MinMemoryNode=1.5G
   Comment={comment}
   TresPerNode=gres/gpu:4
"""


def imported(*texts, priorities=None):
    return read_slurm([File(f"file{at}", text.encode()) for at, text in enumerate(texts)], priorities)


def queue(*jobs):
    plain = {"job_state": ["PENDING"], "priority": 9, "partition": "all", "node_count": 1, "memory_per_cpu": 100}
    return json.dumps({"jobs": [{"job_id": at, **plain, **job} for at, job in enumerate(jobs, 1)]})


def nodes_of(request):
    return {node.name: node for node in request.cluster.nodes}


def public(*names):
    return read_slurm([File.at(public_file(name)) for name in names])


def test_a_configuration_gives_the_same_cluster_in_any_order():
    request, notes = imported(CONF, TREE + UPPER)
    assert request == imported(TREE + UPPER, "\ufeff" + CONF.replace("\n", "\r\n")).request
    nodes = nodes_of(request)
    assert (nodes["a1"].resources, nodes["a1"].gpu_model) == ({"gpu": 4, "cpu": 32, "memory": "64000Mi"}, "a100")
    assert [name for name, node in nodes.items() if not node.schedulable] == ["b4"]
    assert request.cluster.levels == ["spine", "leaf"]
    assert (nodes["b1"].labels, nodes["b3"].labels) == ({"spine": "s", "leaf": "l2"}, {"spine": "l3", "leaf": "l3"})
    assert "GRES other than GPUs are left out: 'nic'." in notes


def test_no_job_spans_switches_that_nothing_joins():
    assert imported(CONF, TREE, queue({"node_count": 2})).request.jobs[0].within == "leaf"


def test_blocks_are_aligned_runs_that_bind_jobs_and_segments():
    jobs = queue({"node_count": 2}, {"node_count": 3}, {"node_count": 6}, {"node_count": 6, "segment_size": 2})
    request = imported(CONF, BLOCKS + "BlockSizes=2,4", jobs).request
    assert request.cluster.levels == ["blocks2", "block"]
    assert nodes_of(request)["b3"].labels.items() >= {"blocks2": "k2", "block": "k3"}.items()
    assert [job.within for job in request.jobs] == ["block", "blocks2", None, None]
    assert [(segment.size, segment.within) for segment in request.jobs[3].roles[0].segments] == [(2, "block")]


def test_the_default_of_topology_yaml_replaces_topology_conf():
    text = """---
- topology: other
  flat: true
- topology: main
  cluster_default: true
  tree:
    switches:
      - {switch: root, children: "0[1-2]"}
      - {switch: 01, nodes: "a[1-4]"}
      - {switch: 02, nodes: "b[1-4]"}
"""
    request, notes = imported(text, CONF, BLOCKS)
    assert nodes_of(request)["b1"].labels == {"leaf": "02"}
    assert "Only the topology 'main' is used, and not: 'other'." in notes


@pytest.mark.parametrize(
    ("asked", "count", "resources"),
    [
        ({"tres_per_job": "gres/gpu:16"}, 2, (8, 2, 200)),
        ({"tres_per_job": "gres:gpu:a100:16"}, 4, (4, 2, 200)),
        ({"tres_per_task": "gres/gpu=2", "tasks": 8, "cpus": 24}, 2, (8, 12, 1200)),
        ({"tres_per_socket": "gres/gpu:2", "sockets_per_node": 2, "cpus": 3}, 1, (4, 4, 400)),
        ({"tres_per_node": "gres:gpu", "cpus_per_tres": "gres:gpu:6", "memory_per_tres": "gres:gpu:50"}, 1, (1, 6, 50)),
    ],
)
def test_each_way_to_ask_for_gpus(asked, count, resources):
    role = imported(CONF, queue(asked)).request.jobs[0].roles[0]
    gpus, cpus, memory = resources
    assert (role.count, role.resources) == (count, {"gpu": gpus, "cpu": cpus, "memory": f"{memory}Mi"})


def test_jobs_keep_to_their_partition_features_and_exclusions():
    jobs = queue(
        {"partition": "big", "node_count": 3, "excluded_nodes": "a2", "qos": "high"},
        {"features": "ib&big", "node_count": 5},
        {"features": "ib|big", "node_count": 7},
    )
    request = imported(CONF, jobs, priorities={"qos:high": 100}).request
    assert [(job.priority, job.duration_s, job.permanent) for job in request.jobs[:2]] == [
        (105, None, True),
        (1, 36 * 3600, False),
    ]
    answer = placement.solve(request)
    assert {each.job: {task.node for task in each.tasks} for each in answer.allocations} == {
        "1": {"a1", "a3", "a4"},
        "3": {"a1", "a2", "a3", "a4", "b1", "b2", "b3"},
    }


def test_a_completing_job_is_load_and_a_malformed_one_is_reported():
    completing = {"job_state": ["COMPLETED", "COMPLETING"], "nodes": "b1", "tres_per_node": "gres/gpu:8"}
    request, notes = imported(CONF, queue(completing, {"node_count": "many"}))
    (job,) = request.jobs
    assert (job.running[0].node, job.roles[0].resources["gpu"]) == ("b1", 8)
    assert any(note.startswith("Jobs that cannot be read") and note.endswith("'2'.") for note in notes)


def test_names_and_comments_cannot_pass_for_fields():
    clean = imported(CONF, SHOWN_JOB.format(name="x", comment="y")).request
    assert (clean.jobs[0].duration_s, clean.jobs[0].roles[0].resources["memory"]) == (5400, "1536Mi")
    forged = SHOWN_JOB.format(name="x Partition=big Reservation=r", comment="y QOS=high TresPerJob=gres/gpu:64")
    assert imported(CONF, forged).request == clean
    for ambiguous in (forged.replace("\n", " "), SHOWN_JOB.format(name="x\n   Partition=big", comment="y")):
        request, notes = imported(CONF, ambiguous)
        assert not request.jobs
        assert any("looks like a field" in note for note in notes)


def test_newer_sinfo_lists_a_node_once_for_each_partition():
    group = {
        "node": {"state": ["MIXED"]},
        "nodes": {"nodes": ["a1"]},
        "cpus": {"allocated": 4, "total": 32, "minimum": 32},
        "memory": {"minimum": 1000, "allocated": 10},
        "gres": {"total": "gpu:4(S:0,1)", "used": "gpu:(null):2(IDX:0,3)"},
    }
    reply = json.dumps({"sinfo": [{**group, "partition": {"name": name}} for name in ("all", "big")]})
    (node,) = imported(reply, queue({}, {"partition": "big"})).request.cluster.nodes
    assert (node.used, list(node.labels)) == (
        {"gpu": 2, "cpu": 4, "memory": "10Mi"},
        ["partition:all", "partition:big"],
    )


def test_a_silent_node_takes_jobs_only_while_it_boots():
    states = ["IDLE*", "IDLE+CLOUD+NOT_RESPONDING+POWERING_UP", "IDLE+DRAIN+POWERING_UP", "MIXED+COMPLETING"]
    text = "".join(f"NodeName=n{at} CPUTot=1 State={state}\n" for at, state in enumerate(states))
    assert [node.schedulable for node in imported(text).request.cluster.nodes] == [False, True, False, True]


def test_time_limits():
    limits = ["90", "1:30", "1:30:00", "2-1", "2-1:30", "UNLIMITED"]
    assert list(map(values.seconds, limits)) == [5400, 90, 5400, 176400, 178200, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "file0: it is empty"),
        ("PARTITION AVAIL\ngpu up", "none of Slurm's files"),
        ('{"jobs": [', "it is not JSON"),
        ("\nNodeName=a CPUs=lots", "file0, line 2: 'lots' is not a whole number"),
        ("NodeName=a[1-999999999]", "names more than 500,000 nodes"),
        ("SwitchName=a Switches=b\nSwitchName=b Switches=a", "form a loop"),
        ("SwitchName=a Switches=b", "the switch 'b' is not defined"),
        ("- topology: a\n  tree: 3", "not a list of topologies"),
    ],
)
def test_bad_files_name_the_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        imported(text)


def test_the_command_prints_a_request_and_its_notes():
    result = run("import", "slurm", "-", stdin=CONF.encode())
    assert len(json.loads(result.stdout)["cluster"]["nodes"]) == 8
    assert "the network is flat" in result.stderr


def test_every_public_sample_gives_a_valid_request():
    patterns = ("slurm-json/*/*.json", "slurm-sites/*/*.conf", "slurm-sites/*/scontrol*", "local-managers/slurm-*")
    for pattern in patterns:
        paths = list(public_file("").glob(pattern))
        assert paths
        for path in paths:
            request, notes = read_slurm([File.at(path)])
            assert not any("cannot be read" in note for note in notes), path
            assert placement.check(request, {"allocations": []}).valid, path


def test_text_and_json_of_one_cluster_agree():
    def summary(nodes, jobs):
        request = public(*(f"local-managers/slurm-{name}" for name in (nodes, jobs, "topology.txt"))).request
        return request.cluster, [(job.name, job.roles, job.running) for job in request.jobs]

    cluster, jobs = summary("sinfo.json", "squeue.json")
    assert (cluster, jobs) == summary("nodes.txt", "jobs-d.txt") == summary("nodes-d-oneline.txt", "jobs-d.txt")
    assert (len(cluster.nodes), cluster.levels, sum(bool(running) for *_, running in jobs)) == (128, ["leaf"], 52)
    assert not any(node.used for node in cluster.nodes)


@pytest.mark.parametrize("version", ["24.11-v0.0.41", "25.11-v0.0.44"])
def test_public_rest_replies(version):
    (job,) = public(f"slurm-json/{version}/slurm-job-gpus-multi-nodes.json").request.jobs
    assert [task.gpus for task in job.running] == [[0, 1, 2, 3]] * 2
    (node,) = public(f"slurm-json/{version}/slurm-node-with-gpus-model-allocated.json").request.cluster.nodes
    assert (node.gpu_model, node.resources["gpu"], node.used["gpu"]) == ("h100", 4, 4)


def test_public_sites():
    nodes = public("slurm-sites/mila/scontrol_show_node.txt").request.cluster.nodes
    assert [node.gpu_model for node in nodes] == [None, "rtx8000", "v100", "not-an-existing-gpu", None]
    assert all(node.used == {"gpu": 8, "cpu": 34, "memory": "196976Mi"} for node in nodes)
    tara = nodes_of(public(*(f"slurm-sites/tara-testbed/{name}.conf" for name in ("topology", "slurm.nodes"))).request)
    assert (len(tara), tara["tara-m-002"].labels, tara["tara-m-002"].resources["cpu"]) == (10, {"leaf": "s2"}, 8)


def test_an_exclusion_labels_only_the_excluded_nodes():
    request = imported(CONF, queue({"excluded_nodes": "a2"})).request
    (label,) = request.jobs[0].roles[0].avoid
    assert [node.name for node in request.cluster.nodes if label in node.labels] == ["a2"]
