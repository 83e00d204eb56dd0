"""The JSON of sinfo, squeue, scontrol and slurmrestd, in the schemas v0.0.38 (Slurm 22.05) to v0.0.44 (25.11)."""

from typing import Any

from placement.formats.slurm import values
from placement.formats.slurm.records import (
    GRES_UNITS,
    Gres,
    Partition,
    Reservation,
    Share,
    SlurmJob,
    SlurmNode,
    Snapshot,
)
from placement.models.errors import InputError
from placement.models.wording import show

Record = dict[str, Any]
WRONG_SHAPE = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError)
_LISTS = ("nodes", "sinfo", "jobs", "partitions", "reservations")
_NO_VALUE = 0xFFFFFFFE
_NO_VALUE_16 = 0xFFFE


def read_rest(name: str, reply: Record, snapshot: Snapshot) -> None:
    if errors := reply.get("errors"):
        raise InputError(name, f"Slurm reported {show(errors)}", "Save its answer again")
    if not any(isinstance(reply.get(key), list) for key in _LISTS):
        raise InputError(name, f"it lists none of {', '.join(_LISTS)}", "Give the JSON of sinfo, squeue or slurmrestd")
    for key in _LISTS:
        for index, record in enumerate(reply.get(key) or []):
            try:
                _read_record(key, record, snapshot)
                snapshot.now = max(snapshot.now, _number(reply.get("last_update")))
            except WRONG_SHAPE as error:
                problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
                if key != "jobs" or not isinstance(record, dict) or "job_id" not in record:
                    raise InputError(f"{name}: {key}[{index}]", problem, "Give the JSON as Slurm wrote it") from None
                snapshot.unreadable_jobs[str(record["job_id"])] = problem


def _read_record(key: str, record: Record, snapshot: Snapshot) -> None:
    if key == "nodes":
        node = _node(record)
        snapshot.nodes[node.name] = node
    elif key == "sinfo":
        _read_group(record, snapshot)
    elif key == "jobs":
        job = _job(record)
        snapshot.jobs[job.id] = job
        snapshot.now = max(snapshot.now, job.submitted, 0 if job.pending else job.start)
    elif key == "partitions":
        snapshot.partitions[record["name"]] = _partition(record)
    else:
        times = _number(record["start_time"]), _number(record["end_time"])
        snapshot.reservations[record["name"]] = Reservation(record["name"], _hosts(record.get("node_list")), *times)


def _number(value: Any) -> int:
    """0 where it is unset or infinite. Later schemas wrap numbers as {set, infinite, number}."""
    if isinstance(value, dict):
        value = value["number"] if value["set"] and not value["infinite"] else 0
    return max(0, int(value or 0))


def _limit(value: Any) -> int | None:
    return number if 0 < (number := _number(value)) < _NO_VALUE else None


def _text(value: Any) -> str:
    """Later schemas have lists where earlier ones have commas."""
    return ",".join(value) if isinstance(value, list) else str(value or "")


def _hosts(value: Any) -> list[str]:
    return values.hosts(_text(value))


def _states(*lists: Any) -> frozenset[str]:
    return values.words(",".join(map(_text, lists)).upper())


def _gres(value: Any) -> tuple[Gres, ...]:
    return values.gres(_text(value))


def _node(record: Record) -> SlurmNode:
    gpus_in_use = values.gpu_count(_gres(record.get("gres_used")))
    return SlurmNode(
        name=_text(record["name"]),
        cpus=_number(record.get("effective_cpus")) or _number(record["cpus"]),
        memory=_number(record["real_memory"]) - _number(record.get("specialized_memory")),
        threads=_number(record.get("threads")) or 1,
        gres=_gres(record.get("gres")),
        allocated=Share(_number(record.get("alloc_cpus")), _number(record.get("alloc_memory")), gpus_in_use),
        states=_states(record["state"], record.get("state_flags")),
        features=values.words(_text(record.get("active_features"))),
        partitions=values.words(_text(record.get("partitions"))),
    )


def _read_group(record: Record, snapshot: Snapshot) -> None:
    """From 23.02 on, sinfo gives one record for the like nodes of a partition."""
    names, cpus, memory = record["nodes"]["nodes"], record["cpus"], record["memory"]
    if len(names) > 1 and _number(cpus.get("allocated")):
        snapshot.notes.add("sinfo merges nodes, so their load is averaged; `scontrol --json show nodes` is exact")
    partition = record["partition"]["name"]
    if "maximums" in record["partition"]:
        snapshot.partitions[partition] = _partition(record["partition"])
    for name in names:
        known = snapshot.nodes.get(name)
        snapshot.nodes[name] = _node(
            {
                "name": name,
                "cpus": cpus.get("minimum") or cpus["total"] // len(names),
                "real_memory": memory.get("minimum") or memory["maximum"],
                "threads": record.get("threads", {}).get("maximum"),
                "alloc_cpus": -(-_number(cpus.get("allocated")) // len(names)),
                "alloc_memory": memory.get("allocated"),
                "gres": record["gres"]["total"],
                "gres_used": record["gres"].get("used"),
                "state": record["node"]["state"],
                "active_features": record.get("features", {}).get("active"),
                "partitions": [partition, *(known.partitions if known else ())],
            }
        )


def _partition(record: Record) -> Partition:
    if "maximums" not in record:
        nodes, state, tier = record["nodes"], record.get("state"), record.get("priority_tier")
        minutes, most = record.get("max_time_limit"), record.get("maximum_nodes_per_job")
    else:
        nodes, state = record["nodes"]["configured"], record.get("partition", {}).get("state")
        tier = record.get("priority", {}).get("tier")
        minutes, most = record["maximums"].get("time"), record["maximums"].get("nodes")
    up = not _states(state) & {"DOWN", "INACTIVE"}
    return Partition(_text(record["name"]), _hosts(nodes), up, _number(tier), _seconds(minutes), _limit(most))


def _seconds(minutes: Any) -> float | None:
    return 60.0 * limit if (limit := _limit(minutes)) else None


def _job(record: Record) -> SlurmJob:
    def number(key: str) -> int:
        return _number(record.get(key))

    def text(key: str) -> str:
        return _text(record.get(key))

    states = _states(record["job_state"])
    return SlurmJob(
        id=_number(record["job_id"]),
        states=states,
        reason=values.stated(text("state_reason")),
        held=_number(record["priority"]) == 0,
        comment=text("comment"),
        admin_comment=text("admin_comment"),
        partition=text("partition"),
        qos=text("qos"),
        reservation=text("resv_name"),
        dependency=text("dependency"),
        constraint=text("features"),
        required=_hosts(record.get("required_nodes")),
        excluded=_hosts(record.get("excluded_nodes")),
        submitted=number("submit_time"),
        start=number("eligible_time" if "PENDING" in states else "start_time"),
        time_limit_s=_seconds(record.get("time_limit")),
        node_count=number("node_count"),
        tasks=_limit(record.get("tasks")) or 0,
        cpus=number("cpus"),
        cpus_per_node=number("minimum_cpus_per_node"),
        cpus_per_gpu=values.gpu_count(_gres(text("cpus_per_tres"))),
        memory_per_node=number("memory_per_node"),
        memory_per_cpu=number("memory_per_cpu"),
        memory_per_gpu=values.gpu_count(_gres(text("memory_per_tres"))),
        gres={unit: _gres(text(f"tres_per_{unit}")) for unit in GRES_UNITS},
        sockets_per_node=number("sockets_per_node") % _NO_VALUE_16,
        exclusive=text("shared") == "none" or text("exclusive") == "true",
        one_switch_wait_s=number("maximum_switch_wait_time") if number("required_switches") == 1 else None,
        segment=number("segment_size"),
        nodes=_hosts(record.get("nodes")),
        shares=_shares(record),
        array_id=number("array_job_id"),
        oddities=values.oddities(
            array=bool(text("array_task_string")),
            heterogeneous=bool(number("het_job_id")),
            node_range=number("max_nodes") > number("node_count"),
            licenses=bool(text("licenses")),
            contiguous=bool(record.get("contiguous")),
        ),
    )


def _shares(record: Record) -> dict[str, Share]:
    resources = record.get("job_resources") or {}
    if isinstance(resources.get("nodes"), dict):
        held = [(at["name"], at["cpus"]["count"], at["memory"]["allocated"]) for at in resources["nodes"]["allocation"]]
    else:
        # These schemas have no reliable count by node. What an even split misses shows in the nodes' own load.
        allocated = resources.get("allocated_nodes") or []
        held = [(at["nodename"], _number(record["cpus"]) // len(allocated), at["memory_allocated"]) for at in allocated]
    details = [_gres(detail) for detail in record.get("gres_detail") or []]
    if not details and not any(record.get(f"tres_per_{unit}") for unit in GRES_UNITS):
        details = [()] * len(held)
    if len(details) != len(held):
        return {}
    return {
        name: Share(_number(cpus), _number(memory), values.gpu_count(gres), values.gpu_devices(gres))
        for (name, cpus, memory), gres in zip(held, details, strict=True)
    }
