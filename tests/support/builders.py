"""Short ways to write requests and answers as plain data."""

from typing import Any

Data = dict[str, Any]


def node(name: str, gpu: Any = 8, **fields: Any) -> Data:
    return {"name": name, "resources": {"gpu": gpu}} | fields


def role(count: int = 1, gpu: Any = 1, **fields: Any) -> Data:
    return {"count": count, "resources": {"gpu": gpu}} | fields


def job(name: str, *roles: Data, **fields: Any) -> Data:
    return {"name": name, "roles": list(roles) or [role()]} | fields


def request(nodes: list[Data], *jobs: Data, options: Data | None = None, **cluster: Any) -> Data:
    return {"cluster": {"nodes": nodes} | cluster, "jobs": list(jobs), "options": options or {}}


def racks(*jobs: Data, **more: Any) -> Data:
    """A request on a1, a2 in rack a and b1, b2 in rack b, with 8 GPUs each."""
    return request([node(f"{rack}[1-2]", labels={"rack": rack}) for rack in "ab"], *jobs, levels=["rack"], **more)


def tasks(*nodes: str | tuple[str, list[int]], role: str = "worker") -> list[Data]:
    """One task on each node, in rank order. A pair also names the devices."""
    places = [(place, []) if isinstance(place, str) else place for place in nodes]
    return [{"role": role, "rank": rank, "node": name, "gpus": gpus} for rank, (name, gpus) in enumerate(places)]


def answer(**tasks_by_job: list[Data]) -> Data:
    return {"allocations": [{"job": name, "tasks": listed} for name, listed in tasks_by_job.items()]}
