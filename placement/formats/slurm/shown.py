"""The text of `scontrol show`: nodes, jobs, partitions and reservations, on many lines or with `-o` on one."""

import re
from collections import defaultdict
from collections.abc import Iterator

from placement.formats.slurm import values
from placement.formats.slurm.conf import Fields, read_statement, reading
from placement.formats.slurm.records import GRES_UNITS, Reservation, Share, SlurmJob, SlurmNode, Snapshot

SIGNS = re.compile(r"\b(?:CPUTot|JobState|TotalNodes|ReservationName)=")
_START = re.compile(r"\s*(?:NodeName|JobId|PartitionName|ReservationName|SwitchName|BlockName|AggregatedBlock)=")
_KEY = re.compile(r"(?:^|(?<=\s))([A-Z][\w/:]*)=")
_FREE_TEXT = re.compile(
    r"(?:^\s*|(?<=\d) )(JobName|Comment|AdminComment|SystemComment|Command|WorkDir|Std(?:Err|In|Out)|Extra|SubmitLine)="
)
_SHARE = re.compile(r"\bNodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES(?:_IDX)?=(\S*)")


def read_shown(name: str, text: str, snapshot: Snapshot) -> None:
    for number, lines in _records(text):
        if lines[0].lstrip().startswith("JobId="):
            _read_job(lines, snapshot)
            continue
        fields: Fields = defaultdict(str)
        for key, value in _pairs(" ".join(lines)):
            fields.setdefault(key, value)  # a reason or a comment comes after every field that is read
        with reading(name, number):
            if "cputot" in fields:
                snapshot.nodes[fields["nodename"]] = _node(fields)
            elif "reservationname" in fields:
                times = values.moment(fields["starttime"]), values.moment(fields["endtime"])
                reservation = Reservation(fields["reservationname"], values.hosts(fields["nodes"]), *times)
                snapshot.reservations[reservation.name] = reservation
            elif "nodename" in fields:
                raise ValueError("this node's record is cut short")
            else:
                read_statement(fields, snapshot)


def _records(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's lines, with the number of its first."""
    first, lines, after_gap = 0, list[str](), True
    for number, line in enumerate(text.split("\n"), 1):
        if _START.match(line) and (after_gap or not lines or not line[0].isspace()):
            if lines:
                yield first, lines
            first, lines = number, [line]
        elif lines and line.strip():
            lines.append(line)
        after_gap = not line.strip()
    if lines:
        yield first, lines


def _pairs(text: str) -> list[tuple[str, str]]:
    _, *pieces = _KEY.split(text)
    return [(key.lower(), values.stated(value.strip())) for key, value in zip(pieces[::2], pieces[1::2], strict=True)]


def _node(fields: Fields) -> SlurmNode:
    gres = values.gres(fields["gres"])
    if counted := values.whole(values.tres(fields["cfgtres"]).get("gres/gpu", "")):
        gres = gres if values.gpu_count(gres) else (*gres, *values.gres(f"gpu:{counted}"))
    gpus_in_use = max(
        values.gpu_count(values.gres(fields["gresused"])),
        values.whole(values.tres(fields["alloctres"]).get("gres/gpu", "")),
    )
    return SlurmNode(
        name=fields["nodename"],
        cpus=values.whole(fields["cpuefctv"] or fields["cputot"]),
        memory=values.whole(fields["realmemory"]) - values.whole(fields["memspeclimit"]),
        threads=values.whole(fields["threadspercore"]) or 1,
        gres=gres,
        allocated=Share(values.whole(fields["cpualloc"]), values.whole(fields["allocmem"]), gpus_in_use),
        states=frozenset(re.findall(r"[A-Z_]+", fields["state"].replace("*", "+NOT_RESPONDING"))),
        features=values.words(fields["activefeatures"]),
        partitions=values.words(fields["partitions"]),
    )


def _read_job(lines: list[str], snapshot: Snapshot) -> None:
    """Slurm does not quote what users wrote. On a line of its own that runs to the end; elsewhere it may look like a
    field, which then shows by appearing twice."""
    pairs, shares = [], []
    for line in lines:
        if len(lines) > 1 and (free := _FREE_TEXT.search(line)):
            pairs += [*_pairs(line[: free.start()]), (free[1].lower(), values.stated(line[free.end() :].strip()))]
        else:
            shares += _SHARE.findall(line)
            pairs += _pairs(_SHARE.sub("", line))
    fields: Fields = defaultdict(str, pairs)
    try:
        if len(fields) < len(pairs):
            raise ValueError("its name or comment looks like a field, so use `squeue --json`")
        if not (fields["jobstate"] and fields["numnodes"]):
            raise ValueError("its record is cut short")
        job = _job(fields, shares)
        passed = job.start + (values.seconds(fields["runtime"]) or 0) if job.holds_nodes else job.submitted
    except ValueError as error:
        snapshot.unreadable_jobs[pairs[0][1]] = str(error)
    else:
        snapshot.jobs[job.id] = job
        snapshot.now = max(snapshot.now, passed)


def _job(fields: Fields, shares: list[tuple[str, str, str, str]]) -> SlurmJob:
    least_nodes, _, most_nodes = fields["numnodes"].partition("-")
    switches, _, switch_wait = fields["switches"].partition("@")
    pending = fields["jobstate"] == "PENDING"
    return SlurmJob(
        id=values.whole(fields["jobid"]),
        states=frozenset({fields["jobstate"]}),
        reason=fields["reason"],
        held=fields["priority"] == "0",
        comment=fields["comment"],
        admin_comment=fields["admincomment"],
        partition=fields["partition"],
        qos=fields["qos"],
        reservation=fields["reservation"],
        dependency=fields["dependency"],
        constraint=fields["features"],
        required=values.hosts(fields["reqnodelist"]),
        excluded=values.hosts(fields["excnodelist"]),
        submitted=values.moment(fields["submittime"]),
        start=values.moment(fields["eligibletime" if pending else "starttime"]),
        time_limit_s=values.seconds(fields["timelimit"]),
        node_count=values.whole(least_nodes),
        tasks=values.whole(fields["numtasks"]),
        cpus=values.whole(fields["numcpus"].partition("-")[0]),
        cpus_per_node=values.whole(fields["mincpusnode"]),
        cpus_per_gpu=values.gpu_count(values.gres(fields["cpuspertres"])),
        memory_per_node=values.mebibytes(fields["minmemorynode"]),
        memory_per_cpu=values.mebibytes(fields["minmemorycpu"]),
        memory_per_gpu=values.gpu_count(values.gres(fields["mempertres"])),
        gres={unit: values.gres(fields[f"tresper{unit}"]) for unit in GRES_UNITS},
        sockets_per_node=values.whole(fields["socks/node"]),
        exclusive=fields["oversubscribe"] == "NO",
        one_switch_wait_s=values.seconds(switch_wait or "0") if switches == "1" else None,
        segment=values.whole(fields["segmentsize"]),
        nodes=values.hosts(fields["nodelist"]),
        shares={node: _share(*held) for nodes, *held in shares for node in values.hosts(nodes)},
        array_id=values.whole(fields["arrayjobid"]),
        oddities=values.oddities(
            array=bool(fields["arraytaskid"]) and not fields["arraytaskid"].isdecimal(),
            heterogeneous=bool(fields["hetjobid"]),
            node_range=most_nodes not in ("", least_nodes),
            licenses=bool(fields["licenses"]),
            contiguous=fields["contiguous"] == "1",
        ),
    )


def _share(cpu_ids: str, memory: str, gres: str) -> Share:
    held = values.gres(gres)
    devices = values.gpu_devices(held)
    return Share(len(values.hosts(f"[{cpu_ids}]")), int(memory), len(devices) or values.gpu_count(held), devices)
