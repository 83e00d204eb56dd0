"""The cases in tests/cases, each with one right outcome."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CASES = Path(__file__).parent.parent / "cases"


@dataclass(frozen=True)
class Case:
    name: str
    about: str
    request: dict[str, Any]
    expect: dict[str, Any]

    def __str__(self) -> str:
        return self.name


def load_cases(group: str) -> list[Case]:
    """The cases of `core` or `live`. Pass `ids=str` to `parametrize`."""
    return [Case(path.stem, **json.loads(path.read_bytes())) for path in sorted((CASES / group).glob("*.json"))]


def assert_expected(case: Case, answer: dict[str, Any]) -> None:
    """Hold an answer, as plain data, to everything that the case expects."""
    allocations = {allocation["job"]: allocation for allocation in answer["allocations"]}
    whole = {
        "placed": sorted(allocations),
        "placed_count": len(allocations),
        "preempted": sorted(entry["job"] for entry in answer["preempted"]),
    }
    reasons = {entry["job"]: entry["reason"] for entry in answer["unplaced"]}
    for key, expected in case.expect.items():
        if key in whole:
            assert whole[key] == expected, f"{case}: {key} is {whole[key]}, not {expected}"
        elif key == "reasons":
            assert expected.items() <= reasons.items(), f"{case}: the reasons are {reasons}, not {expected}"
        else:
            for job, wanted in expected.items():
                assert job in allocations, f"{case}: {job} is not placed"
                assert _meets(case, allocations[job], key, wanted), f"{case}: {allocations[job]} lacks {key} {wanted}"


def _meets(case: Case, allocation: dict[str, Any], key: str, wanted: Any) -> bool:
    node_of = {str(task["rank"]): task["node"] for task in allocation["tasks"]}
    nodes = {task["node"] for task in allocation["tasks"]}
    if key == "only_on":
        return nodes <= set(wanted)
    if key == "ranks_on":
        return bool(wanted.items() <= node_of.items())
    if key == "step_s":
        return math.isclose(allocation["step_s"], wanted, rel_tol=1e-6)
    assert key == "domains", f"{case}: unknown expectation {key}"
    return all(_domains(case, nodes, level) == count for level, count in wanted.items())


def _domains(case: Case, nodes: set[str], level: str) -> int:
    cluster = case.request["cluster"]
    keys = cluster["levels"][: cluster["levels"].index(level) + 1]
    return len({tuple(node["labels"][key] for key in keys) for node in cluster["nodes"] if node["name"] in nodes})
