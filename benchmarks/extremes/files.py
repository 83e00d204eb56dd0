"""Other people's files. Each entry gives the words of a command, and the texts of the files that follow them."""

import json
from collections.abc import Callable
from random import Random

import yaml

from benchmarks.extremes.cases import NODES, distinct_nodes
from tests.formats import kubernetes_objects as kube

FILES: dict[str, Callable[[Random, int], tuple[list[str], list[str]]]] = {}
PER_LEAF = 16


def files(make):
    FILES[make.__name__] = make
    return make


@files
def yaml_request(dice, scale):
    return ["solve", "--time-limit", "0"], [yaml.dump(distinct_nodes(dice, scale), Dumper=yaml.CSafeDumper)]


@files
def import_csv(dice, scale):
    nodes = [f"n{n},8,H100,{dice.randint(32, 256)},1024 GB,l{n // PER_LEAF}" for n in range(NODES * scale)]
    jobs = [f"j{n},{dice.randint(1, 8)},8,{dice.randint(1, 512)} GB,90 min" for n in range(NODES * scale)]
    headings = "Node,GPUs,GPU model,CPUs,Memory,Leaf", "Job,Workers,GPUs per worker,Memory per worker,Duration"
    return ["import", "csv"], ["\n".join([headings[0], *nodes]), "\n".join([headings[1], *jobs])]


@files
def import_kubernetes(dice, scale):
    nodes = [kube.node(f"n{n}", f"l{n // PER_LEAF}") for n in range(NODES * scale)]
    pods = [kube.pod(f"r{n}", 2, {"app": f"a{n // 4}"}, nodeName=f"n{n}") for n in range(NODES * scale)]
    for n in range(NODES * scale // 8):
        rule = dice.choice(
            [
                None,
                kube.affinity(("kubernetes.io/hostname", "NotIn", f"n{n}")),
                kube.avoiding({kube.KUEUE + "pod-group-name": f"g{n}"}, "kubernetes.io/hostname"),
                kube.avoiding({"app": f"a{n}"}, "kubernetes.io/hostname"),
            ]
        )
        pods += kube.gang(f"g{n}", 4, **({"affinity": rule} if rule else {}))
    return ["import", "kubernetes"], [json.dumps({"kind": "List", "items": nodes + pods})]


@files
def import_slurm(dice, scale):
    count = NODES * scale
    conf = [f"NodeName=n{n} CPUs=96 RealMemory={dice.randint(9**6, 10**6)} Gres=gpu:h100:8" for n in range(count)]
    tree = [f"SwitchName=l{n} Nodes=n[{n}-{n + PER_LEAF - 1}]" for n in range(0, count, PER_LEAF)]
    jobs = [
        f"JobId={n + 1} JobName=j{n}\n   Priority=5 JobState=PENDING Reason=Resources Dependency=(null) Partition=all\n"
        f"   TimeLimit=01:30:00 SubmitTime=2026-01-01T00:00:00 NumNodes=2 NumCPUs=2 NumTasks=2\n"
        f"   MinMemoryNode={dice.randint(1, 400)}G ExcNodeList={f'n{n}' if n % 10 == 0 else '(null)'}\n"
        "   TresPerNode=gres/gpu:4\n"
        for n in range(count)
    ]
    return ["import", "slurm"], ["\n".join(each) for each in ([*conf, "PartitionName=all Nodes=ALL"], tree, jobs)]


@files
def import_graph(_, scale):
    """Eight rails, under sixteen spines."""
    hosts, spines = range(NODES * scale), [f"s{n}" for n in range(16)]
    cables = [(f"n{n}", f"l{n // PER_LEAF}-{rail}") for n in hosts for rail in range(8)]
    leaves = list(dict.fromkeys(leaf for _, leaf in cables))
    cables += [(leaf, spine) for leaf in leaves for spine in spines]
    graph = {
        "nodes": [{"id": f"n{n}", "type": "host"} for n in hosts]
        + [{"id": n, "type": "switch"} for n in leaves + spines],
        "links": [{"source": one, "target": other, "gbps": 400} for one, other in cables],
    }
    return ["import", "graph", "--resources", "gpu=8"], [json.dumps(graph)]
