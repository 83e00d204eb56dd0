"""A good request, and the bad input that every interface has to refuse."""

import json
from typing import Any, NamedTuple

import pytest

NODE = {"name": "gpu[1-4]", "resources": {"gpu": 8}}
ROLE = {"count": 2, "resources": {"gpu": 8}}
JOB = {"name": "train", "roles": [ROLE]}
REQUEST = {"cluster": {"nodes": [NODE]}, "jobs": [JOB]}


class Bad(NamedTuple):
    body: bytes
    status: int
    path: str
    says: str


def with_node(**fields: Any) -> dict[str, Any]:
    return {**REQUEST, "cluster": {"nodes": [{**NODE, **fields}]}}


def with_job(**fields: Any) -> dict[str, Any]:
    return {**REQUEST, "jobs": [{**JOB, **fields}]}


def with_role(**fields: Any) -> dict[str, Any]:
    return with_job(roles=[{**ROLE, **fields}])


def answer_on(*nodes: str) -> dict[str, Any]:
    tasks = [{"rank": rank, "node": node} for rank, node in enumerate(nodes)]
    return {"allocations": [{"job": "train", "tasks": tasks}]}


def encoded(value: Any) -> bytes:
    return json.dumps(value).encode()


_BAD = {
    "cut short": Bad(b'{"cluster": {"nodes": [', 400, "", "not valid"),
    "not UTF-8": Bad(b'{"cluster": "\xff\xfe"}', 400, "", "UTF-8"),
    "NaN": Bad(encoded(with_job(weight=float("nan"))), 400, "", ""),
    "NaN as text": Bad(encoded(with_role(resources={"cpu": "NaN"})), 422, "jobs[0].roles[0].resources.cpu", "NaN"),
    "infinite": Bad(encoded(with_job(weight=7)).replace(b"7", b"1e999"), 422, "jobs[0].weight", "inf"),
    "negative": Bad(encoded(with_node(resources={"gpu": -8})), 422, "cluster.nodes[0].resources.gpu", "-8"),
    "duplicate job": Bad(encoded({**REQUEST, "jobs": [JOB, JOB]}), 422, "jobs[1].name", "train"),
    "unknown level": Bad(encoded(with_job(within="rack")), 422, "jobs[0].within", "rack"),
    "misspelt field": Bad(encoded(with_job(withn="node")), 422, "jobs[0].withn", "'within'"),
    "a billion tasks": Bad(encoded(with_role(count=10**9)), 413, "jobs[0].roles[0].count", "2,000,000"),
    "a billion names": Bad(encoded(with_node(name="n[1-1000000000]")), 413, "cluster.nodes[0].name", "500,000"),
    "a schedule": Bad(encoded(with_job(arrival_s=5)), 422, "jobs[0].arrival_s", "call schedule"),
    "no object": Bad(b"[1]", 422, "", ""),
}

each_bad_input = pytest.mark.parametrize("bad", _BAD.values(), ids=_BAD)


def named(name: str, time_limit_s: float) -> dict[str, Any]:
    """A small request. In a faulty service, the name says what goes wrong."""
    return {**with_job(name=name), "options": {"time_limit_s": time_limit_s}}


def knapsack(name: str, time_limit_s: float) -> dict[str, Any]:
    """Best fit starts the first job and admits 5 GPUs; the best answer starts the other two and admits 8."""
    sizes = {name: 5, "second": 4, "third": 4}
    return {
        "cluster": {"nodes": [{"name": "gpu1", "resources": {"gpu": 8}}]},
        "jobs": [{"name": job, "roles": [{"resources": {"gpu": gpus}}]} for job, gpus in sizes.items()],
        "options": {"time_limit_s": time_limit_s},
    }
