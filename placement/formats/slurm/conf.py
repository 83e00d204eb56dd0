"""slurm.conf and topology.conf, whose statements `scontrol show topology` and `show partitions` also use."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from placement.formats.slurm import values
from placement.formats.slurm.records import Partition, SlurmNode, Snapshot, Switch
from placement.models.errors import InputError

Fields = defaultdict[str, str]
"""Values by key in lower case; empty where absent."""

SIGNS = re.compile(
    r"^\s*(?:NodeName|PartitionName|SwitchName|BlockName|BlockSizes|ClusterName|SelectType\w*|Include)\b",
    re.IGNORECASE | re.MULTILINE,
)
_PAIR = re.compile(r'(?<!\w)(\w+)(?:\s+=\s*|=)(?:"([^"]*)"|(\S*))')


@contextmanager
def reading(name: str, line: int) -> Iterator[None]:
    """Gives a bad value its place."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}, line {line}", error.problem, error.remedy, error.value) from None
    except ValueError as error:
        raise InputError(f"{name}, line {line}", str(error), "Give the file as Slurm has it") from None


def read_conf(name: str, text: str, snapshot: Snapshot) -> None:
    defaults: dict[str, dict[str, str]] = {"nodename": {}, "partitionname": {}}
    for number, line in _statements(text):
        if line.lower().startswith("include "):
            snapshot.notes.add("Included files are read only if they are named too", line[8:].strip())
            continue
        own = {key.lower(): quoted or bare for key, quoted, bare in _PAIR.findall(line)}
        kind = next(iter(own), "")
        if kind in defaults and own[kind].upper() == "DEFAULT":
            defaults[kind].update(own)
            continue
        fields: Fields = defaultdict(str, {**defaults.get(kind, {}), **own})
        with reading(name, number):
            if kind != "nodename":
                read_statement(fields, snapshot)
            elif "name" in own or "autodetect" in own:
                snapshot.notes.add("gres.conf is not read; GPUs come from each node's Gres")
            else:
                snapshot.nodes.update((node.name, node) for node in _nodes(fields))


def read_statement(fields: Fields, snapshot: Snapshot) -> None:
    """Anything but a node."""
    nodes = values.hosts(fields["nodes"])
    if name := fields["partitionname"]:
        snapshot.partitions[name] = Partition(
            name,
            nodes,
            up=fields["state"].upper() in ("", "UP", "DRAIN"),  # a draining partition still starts what is queued
            tier=values.whole(fields["prioritytier"] or "1"),
            max_time_s=values.seconds(fields["maxtime"]),
            max_nodes=int(fields["maxnodes"]) if fields["maxnodes"].isdecimal() else None,
            exclusive=fields["oversubscribe"].upper() == "EXCLUSIVE",
        )
    elif name := fields["switchname"]:
        children = values.hosts(fields["switches"])
        # scontrol repeats the nodes of every switch below.
        snapshot.switches[name] = Switch([] if children else nodes, children)
    elif name := fields["blockname"]:
        snapshot.blocks[name] = nodes
    elif name := fields["nodeset"]:
        snapshot.node_sets[name] = (nodes, fields["feature"])
    snapshot.down_nodes.update(values.hosts(fields["downnodes"]))
    snapshot.block_sizes.update(map(values.whole, values.words(fields["blocksizes"] or fields["blocksize"])))
    if fields["selecttype"].lower() == "select/linear":
        snapshot.whole_nodes = True
    if not fields["partitionname"] and (consumed := fields["selecttypeparameters"].upper()):
        snapshot.counts_memory = "MEMORY" in consumed
        if "CR_SOCKET" in consumed:
            snapshot.notes.add("Slurm hands out whole sockets here, but CPUs are counted by the core")


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Lines without their comments, joined where one ends in a backslash."""
    begun = ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        begun += re.split(r"(?<!\\)#", line, maxsplit=1)[0].rstrip()
        if begun.endswith("\\"):
            begun = begun[:-1]
        elif begun:
            yield number, begun.strip()
            begun = ""


def _nodes(fields: Fields) -> list[SlurmNode]:
    def count(key: str) -> int:
        return values.whole(fields[key]) or 1

    threads = count("threadspercore")
    sockets = values.whole(fields["sockets"]) or count("boards") * count("socketsperboard")
    cpus = values.whole(fields["cpus"] or fields["procs"]) or math.prod((sockets, count("corespersocket"), threads))
    gres = values.gres(fields["gres"])
    return [
        SlurmNode(
            name=name,
            cpus=cpus - threads * values.whole(fields["corespeccount"]),
            memory=count("realmemory") - values.whole(fields["memspeclimit"]),
            threads=threads,
            gres=gres,
            states=values.words(fields["state"].upper()) - {"UNKNOWN"},  # here it means "ask the node"
            features=values.words(fields["features"] or fields["feature"]),
        )
        for name in values.hosts(fields["nodename"])
    ]
