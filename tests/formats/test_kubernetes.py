import json

import pytest
import yaml

import placement
from placement.formats.files import File
from placement.formats.kubernetes.importing import read_kubernetes
from placement.models.errors import InputError
from placement.models.request import Segment
from tests.cli.running import run
from tests.formats.kubernetes_objects import (
    KUEUE,
    RACK,
    affinity,
    avoiding,
    container,
    gang,
    node,
    pod,
    template,
    thing,
)
from tests.formats.public_data import public_file

NODES = [
    node("a", "r0", {"zone": "z0", "gen": "3"}),
    node("b", "r0", {"zone": "z0", "gen": "10"}),
    node("c", "r1", {"zone": "z0"}),
    node("d", "r2", {"zone": "z1"}),
]


def imported(*items, nodes=NODES):
    return read_kubernetes([File("dump.json", json.dumps({"kind": "List", "items": [*nodes, *items]}).encode())])


def shapes(found):
    return {job.name: [(role.name, role.count) for role in job.roles] for job in found.request.jobs}


def eligible(*others, nodes=NODES, labels=None, **spec):
    """The nodes that the solver fills with such pods."""
    request = imported(*others, *(pod(f"p{i}", 8, labels, **spec) for i in range(4)), nodes=nodes).request
    return "".join(sorted(each.tasks[0].node for each in placement.solve(request).allocations))


def cpu(amount, name, **fields):
    return container(name, {"cpu": amount}, **fields)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (
            {"initContainers": [cpu(1, "s", restartPolicy="Always"), cpu(4, "i"), cpu(2, "t", restartPolicy="Always")]},
            5,
        ),
        ({"initContainers": [cpu(1, "s", restartPolicy="Always"), cpu(7, "i")], "overhead": {"cpu": "250m"}}, "8.25"),
        ({"initContainers": [cpu(7, "i"), cpu(1, "s", restartPolicy="Always")]}, 7),
        ({"initContainers": [cpu(1, "i"), cpu(3, "s", restartPolicy="Always")]}, 5),
        ({"resources": {"requests": {"cpu": 3}, "limits": {"cpu": 9}}}, 3),
        ({"containers": [{"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "4"}}}, cpu(2, "b")]}, 3),
    ],
)
def test_effective_requests(spec, expected):
    (job,) = imported(pod("p", **{"containers": [cpu(2, "main")]} | spec)).request.jobs
    assert job.roles[0].resources == {"cpu": expected, "pods": 1}


def test_a_shrinking_pod_counts_at_its_old_size():
    shrinking = pod("p", nodeName="a", containers=[cpu(2, "main")])
    shrinking["status"] = {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": "6"}}]}
    assert imported(shrinking).request.jobs[0].roles[0].resources["cpu"] == 6


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {"zone": "z0"}, "affinity": affinity((RACK, "In", "r1", "r2"))}, "c"),
        ({"affinity": affinity(("gen", "NotIn", "3"))}, "bcd"),
        ({"affinity": affinity(("gen", "Gt", "4"), ("zone", "In", "z1"))}, "bd"),
        ({"affinity": affinity(("gen", "Lt", "4"))}, "a"),
        ({"affinity": affinity(("gen", "Exists"))}, "ab"),
        ({"affinity": affinity(("gen", "DoesNotExist"))}, "cd"),
        ({"affinity": affinity()}, ""),
        ({"nodeSelector": {"nobody": "has"}}, ""),
    ],
)
def test_selectors_and_affinity(spec, expected):
    assert eligible(**spec) == expected


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"key": "other", "operator": "Exists"}, "c"),
        ({"key": "k", "value": "1"}, "ac"),
        ({"key": "k", "operator": "Exists", "effect": "NoExecute"}, "bc"),
        ({"operator": "Exists"}, "abc"),
    ],
)
def test_taints(toleration, expected):
    effects = {"a": ("1", "NoSchedule"), "b": ("2", "NoExecute"), "c": ("3", "PreferNoSchedule")}
    nodes = [node(name, taints=[{"key": "k", "value": value, "effect": how}]) for name, (value, how) in effects.items()]
    assert eligible(nodes=[*nodes, node("d", unschedulable=True)], tolerations=[toleration]) == expected


def test_vendors_and_pod_slots_are_respected():
    offers = {"a": {"amd.com/gpu": 8, "pods": 9}, "b": {"nvidia.com/gpu": 32, "pods": 2}}
    assert eligible(nodes=[node(name, offers=offer) for name, offer in offers.items()]) == "bb"


def test_a_running_pods_anti_affinity_keeps_newcomers_away():
    loner = pod("loner", 0, nodeName="a", affinity=avoiding({"app": "x"}, RACK))
    assert (eligible(loner, labels={"app": "x"}), eligible(loner, labels={"app": "y"})) == ("cd", "abcd")


def test_a_bound_volume_holds_a_pod_to_its_zone():
    claim = thing("v1", "PersistentVolumeClaim", "data", {"volumeName": "v"}) | {"status": {"phase": "Bound"}}
    (required,) = affinity(("zone", "In", "z1"))["nodeAffinity"].values()
    volume = thing("v1", "PersistentVolume", "v", {"nodeAffinity": {"required": required}})
    assert eligible(claim, volume, volumes=[{"name": "x", "persistentVolumeClaim": {"claimName": "data"}}]) == "d"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"containers": [container(ports=[{"hostPort": 80}])]}, "host port"),
        ({"containers": [container(ports=[{"containerPort": 80}])], "hostNetwork": True}, "host port"),
        ({"affinity": avoiding({}, RACK)}, "anti-affinity"),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, "spread"),
        ({"resourceClaims": [{"name": "gpu"}]}, "device claim"),
        ({"volumes": [{"name": "x", "persistentVolumeClaim": {"claimName": "data"}}]}, "'data'"),
        ({"volumes": [{"name": "x", "ephemeral": {}}]}, "ephemeral"),
        ({"containers": [container(limits={"cpu": "lots"})]}, "'lots' is not a quantity"),
        ({"containers": [container(limits={"example.com/fpga": 1})]}, "no node offers"),
        ({"affinity": affinity(("zone", "in", "z0"))}, "Write 'In'"),
    ],
)
def test_what_cannot_be_honoured_is_left_out_with_its_cause(spec, cause):
    found = imported(pod("odd", **spec), pod("fine"))
    assert list(shapes(found)) == ["default/pod/fine"]
    assert found.notes[0].startswith("default/pod/odd is left out")
    assert cause in found.notes[0]


def test_an_empty_namespace_is_the_default_one():
    assert list(shapes(imported(pod("p") | {"metadata": {"name": "p", "namespace": ""}}))) == ["default/pod/p"]


def test_load_that_is_no_job():
    leaving, daemon, done = (pod(name, 2, nodeName="a") for name in ("leaving", "daemon", "done"))
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet"}]
    done["status"] = {"phase": "Succeeded"}
    others = pod("web", 1, nodeName="a", restartPolicy="Always"), pod("batch", 1, nodeName="a")
    request = imported(leaving, daemon, done, pod("lost", nodeName="gone"), *others).request
    assert request.cluster.nodes[0].used == {"gpu": 4, "pods": 2}
    assert {job.name: job.permanent for job in request.jobs} == {"default/pod/web": True, "default/pod/batch": False}


def job_spec(count, **fields):
    return {"parallelism": count, "completions": count, "template": template(**fields)}


def test_manifests_become_gangs():
    sliced = {KUEUE + "podset-slice-required-topology": RACK, KUEUE + "podset-required-topology": "zone"}
    replicated = [
        {"name": "driver", "template": {"spec": job_spec(1, gpus=0)}},
        {"name": "train", "replicas": 3, "template": {"spec": job_spec(2, gpus=4, annotations=sliced)}},
    ]
    replicas = {"Worker": {"replicas": 3, "template": template()}, "Master": {"template": template()}}
    leader, worker = (template(gpus, restartPolicy="Always") for gpus in (1, 8))
    group = {"size": 3, "leaderTemplate": leader, "workerTemplate": worker}
    found = imported(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "hi"}, "value": 7},
        thing("batch/v1", "Job", "j", job_spec(2, priorityClassName="hi", preemptionPolicy="Never")),
        thing("batch/v1", "Job", "queue", job_spec(2) | {"completions": 9}),
        thing("batch/v1", "Job", "over", job_spec(2))
        | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}},
        thing("jobset.x-k8s.io/v1alpha2", "JobSet", "set", {"replicatedJobs": replicated}),
        thing("kubeflow.org/v1", "PyTorchJob", "torch", {"pytorchReplicaSpecs": replicas}),
        thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", {"replicas": 2, "leaderWorkerTemplate": group}),
        thing("v1", "Service", "s", {}),
    )
    assert shapes(found) == {
        "default/job/j": [("worker", 2)],
        "default/pod/queue-0": [("worker", 1)],
        "default/pod/queue-1": [("worker", 1)],
        "default/jobset/set": [("driver", 1), ("train", 6)],
        "default/pytorchjob/torch": [("worker", 4)],
        "default/leaderworkerset/lws/0": [("leader", 1), ("worker", 2)],
        "default/leaderworkerset/lws/1": [("leader", 1), ("worker", 2)],
    }
    job, _, _, job_set, torch, serving, _ = found.request.jobs
    assert (job.priority, job.may_preempt, torch.permanent, serving.permanent) == (7, False, False, True)
    assert job_set.roles[1].segments == [Segment(size=6, within="zone"), Segment(size=2, within=RACK)]
    assert found.request.cluster.levels == ["zone", RACK]
    assert found.notes == ["Objects of kind Service (v1) that are not read: 1."]
    assert placement.solve(found.request).allocations


@pytest.mark.parametrize(
    ("prefix", "shared", "ranked"),
    [
        ("batch.kubernetes.io/", {"job-name": "g"}, [{"job-completion-index": str(i)} for i in (0, 2, 10)]),
        ("jobset.sigs.k8s.io/", {"jobset-name": "g"}, [{"job-index": str(i)} for i in (0, 2, 10)]),
        ("leaderworkerset.sigs.k8s.io/", {"name": "g"}, [{"worker-index": str(i)} for i in (0, 2, 10)]),
        (
            "training.kubeflow.org/",
            {"job-name": "g", "replica-type": "worker"},
            [{"replica-type": "master", "replica-index": "0"}, {"replica-index": "0"}, {"replica-index": "1"}],
        ),
        ("", {"scheduling.k8s.io/group-name": "g"}, [{"volcano.sh/task-index": str(i)} for i in range(3)]),
        ("", {"scheduling.x-k8s.io/pod-group": "g"}, [{"apps.kubernetes.io/pod-index": str(i)} for i in range(3)]),
        (KUEUE, {"pod-group-name": "g"}, [{"pod-group-pod-index": str(i)} for i in range(3)]),
    ],
)
def test_ranks_follow_labels_and_not_names(prefix, shared, ranked):
    labels = [{prefix + key: value for key, value in (shared | own).items()} for own in ranked]
    pods = [pod(name, 8, own, nodeName=host) for name, own, host in zip("zyx", labels, "cab", strict=True)]
    (job,) = imported(*pods[::-1]).request.jobs
    assert [(task.rank, task.node) for task in job.running] == [(0, "c"), (1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("version", "key"),
    [
        ("scheduling.x-k8s.io/v1alpha1", "scheduling.x-k8s.io/pod-group"),
        ("scheduling.volcano.sh/v1beta1", "scheduling.k8s.io/group-name"),
    ],
)
def test_a_gang_waits_for_its_least_size(version, key):
    group, pods = thing(version, "PodGroup", "g", {"minMember": 2}), [pod(name, 8, {key: "g"}) for name in "pq"]
    assert imported(group, pods[0]).notes == ["default/podgroup/g is left out: only 1 of its 2 pods exist."]
    assert shapes(imported(group, *pods)) == {"default/podgroup/g": [("worker", 2)]}


def test_a_leader_does_not_wait_for_workers_that_wait_for_it():
    spec = {"startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"size": 3}}
    labels = {f"leaderworkerset.sigs.k8s.io/{key}": "0" for key in ("name", "group-index", "worker-index")}
    found = imported(thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "0", spec), pod("leader", 8, labels))
    assert shapes(found) == {"default/leaderworkerset/0/0/leader": [("leader", 1)]}


def test_topology_annotations():
    slices = json.dumps([{"topology": RACK, "size": 4}, {"topology": "kubernetes.io/hostname", "size": 2}])
    found = imported(
        *gang("hard", 2, 1, {KUEUE + "podset-required-topology": RACK}),
        *gang("soft", 2, 1, {KUEUE + "podset-preferred-topology": RACK}),
        *gang("nested", 8, 1, {KUEUE + "podset-slice-required-topology-constraints": slices}),
        *gang("odd", 3, 1, {KUEUE + "podset-slice-required-topology": RACK, KUEUE + "podset-slice-size": "2"}),
    )
    hard, soft, nested = found.request.jobs
    assert (hard.within, soft.within, soft.prefer.within) == (RACK, None, RACK)
    assert nested.roles[0].segments == [Segment(size=4, within=RACK), Segment(size=2, within="node")]
    assert "slices of 2 do not divide its 3 pods" in found.notes[0]


def test_yaml_documents_give_what_json_does_and_labels_stay_as_typed():
    items = [node("a", "01", {"spot": "no"}), pod("p", nodeSelector={"spot": "no"}, priority=3, volumes=[])]
    text = yaml.safe_dump_all(items).replace("'", "").replace("volumes: []", "volumes:").replace("\n", "\r\n")
    result = run("import", "kubernetes", "-", stdin=b"\xef\xbb\xbf" + text.encode() + b"---\n")
    assert result.stdout == run("import", "kubernetes", "-", stdin={"items": items}).stdout
    assert json.loads(result.stdout)["cluster"]["nodes"][0]["labels"] == {RACK: "01", "spot": "no"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"{]", "not valid JSON or YAML"),
        (b"NAME STATUS\nn1 Ready\n", "not a Kubernetes object"),
        (b"{apiVersion: v1, kind: Pod, metadata: {name: p}}", "no Node"),
        (b"{apiVersion: v1, kind: Pod, spec: {priority: high}}", r"object 1 \(Pod\).*spec.priority"),
    ],
)
def test_bad_files_are_named(content, cause):
    with pytest.raises(InputError, match=f"^dump.*{cause}"):
        read_kubernetes([File("dump", content)])


def test_a_real_dump():
    file = File.at(public_file("local-managers/k8s-nodes-pods.json"))
    request = read_kubernetes([file], ["example.com/block", "example.com/rack"]).request
    assert [each.name for each in request.cluster.nodes if each.taints or not each.schedulable] == ["n00128", "n00129"]
    assert sum(job.roles[0].resources["gpu"] for job in request.jobs if job.running) == 37
    answer = placement.solve(request)
    assert [(each.job, each.reason) for each in answer.unplaced] == [("default/pod/too-big", "never_fits")]
    assert len(answer.allocations) == 2
