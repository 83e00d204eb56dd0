"""The requests that the OpenAPI document shows."""

from typing import Any

_SMALLEST = {
    "cluster": {"nodes": [{"name": "gpu[1-4]", "resources": {"gpu": 8}}]},
    "jobs": [{"name": "train", "roles": [{"count": 2, "resources": {"gpu": 8}}]}],
}

_NETWORK = {
    "cluster": {
        "levels": ["spine", "leaf"],
        "nodes": [
            {
                "name": names,
                "resources": {"gpu": 8, "cpu": 96, "memory": "1Ti"},
                "gpu_model": "H100",
                "labels": {"spine": "s1", "leaf": leaf},
            }
            for names, leaf in [("gpu[01-04]", "l1"), ("gpu[05-08]", "l2")]
        ],
        "network": {"gpu_gbps": 3600, "uplink_gbps": {"node": 400, "leaf": 800, "spine": 3200}},
    },
    "jobs": [
        {
            "name": "llm",
            "within": "spine",
            "roles": [
                {
                    "count": 8,
                    "resources": {"gpu": 8, "cpu": 64, "memory": "512Gi"},
                    "segments": [{"size": 4, "within": "leaf"}],
                }
            ],
            "training": {"pattern": "ring", "compute_s": 0.4, "bytes_per_step": "14G", "speed": {"H100": 2.2}},
        }
    ],
    "options": {"time_limit_s": 1},
}

_BUSY = {
    "cluster": {"nodes": [{"name": "gpu[1-2]", "resources": {"gpu": 8}, "used": {"gpu": 4}}]},
    "jobs": [
        {"name": "notebook", "roles": [{"resources": {"gpu": 0.5}}]},
        {"name": "whole-node", "roles": [{"resources": {"gpu": 8}}]},
    ],
}


def _check(*nodes: str) -> dict[str, Any]:
    tasks = [{"role": "worker", "rank": rank, "node": node, "gpus": list(range(8))} for rank, node in enumerate(nodes)]
    return {"request": _SMALLEST, "answer": {"allocations": [{"job": "train", "tasks": tasks}]}}


SOLVE_EXAMPLES: dict[str, dict[str, Any]] = {
    "smallest": {"summary": "One gang on four nodes", "value": _SMALLEST},
    "network": {"summary": "A ring job across two leaves", "value": _NETWORK},
    "busy": {"summary": "Half a GPU, and a job that has to wait", "value": _BUSY},
}

_OVER_TIME = {
    "cluster": _SMALLEST["cluster"],
    "jobs": [
        {"name": "long", "roles": [{"count": 4, "resources": {"gpu": 8}}], "duration_s": 3600},
        {"name": "short", "roles": [{"count": 2, "resources": {"gpu": 8}}], "duration_s": 600},
    ],
}

SCHEDULE_EXAMPLES: dict[str, dict[str, Any]] = {
    "turns": {"summary": "Two jobs that cannot run at once", "value": _OVER_TIME},
}

CHECK_EXAMPLES: dict[str, dict[str, Any]] = {
    "valid": {"summary": "A valid answer", "value": _check("gpu1", "gpu2")},
    "overfull": {"summary": "Two tasks on the same GPUs", "value": _check("gpu1", "gpu1")},
}

EXPLAIN_EXAMPLES: dict[str, dict[str, Any]] = {
    "busy": {"summary": "A job that finds no node free", "value": {"request": _BUSY, "job": "whole-node"}},
}
