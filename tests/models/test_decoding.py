import json
import math
import subprocess
import sys
from collections import defaultdict
from types import MappingProxyType

import msgspec
import numpy as np
import pytest
from msgspec import inspect

import placement
from placement.models import (
    Allocation,
    Answer,
    CheckRequest,
    Cluster,
    InputError,
    Job,
    MalformedError,
    Node,
    NodeWiring,
    Proposal,
    Request,
    Role,
    Score,
    Span,
    Task,
    TooLargeError,
    Unplaced,
)
from placement.models.decoding import parse_text, read, read_text
from placement.models.plans import KINDS
from tests.support.builders import answer, job, node, request, role, tasks

TYPED = """\
cluster:
  levels: [rack]
  network: {uplink_gbps: {node: 4e2}}
  nodes:
    - &first {name: 007, resources: {gpu: 8}, gpu_model: 4090, labels: {rack: 01, spot: no, os: 22.10}}
    - {<<: *first, name: 8, schedulable: no}
jobs:
  - name: 2024-01-01
    roles: [{count: 010, resources: {gpu: 1}, selector: {rack: [01, 2], spot: on}, avoid: {os: 20.10}}]
    training: {compute_s: 1e-1, bytes_per_step: 1e9}
options: {max_iterations: 1e4, seed: 1_000}
"""
LABELS = {"rack": "01", "spot": "no", "os": "22.10"}
MEANT = request(
    [node("007", gpu_model="4090", labels=LABELS), node("8", gpu_model="4090", labels=LABELS, schedulable=False)],
    job(
        "2024-01-01",
        role(10, selector={"rack": ["01", "2"], "spot": "on"}, avoid={"os": "20.10"}),
        training={"compute_s": 0.1, "bytes_per_step": 10**9},
    ),
    levels=["rack"],
    network={"uplink_gbps": {"node": 400}},
    options={"max_iterations": 10_000, "seed": 1000},
)


@pytest.mark.parametrize("text", [TYPED, TYPED.replace("\n", "\r\n"), f"---\n{TYPED}---\n", json.dumps(MEANT)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_they_were_meant(text, encoding):
    assert parse_text(text.encode(encoding)) == MEANT
    assert read_text(text.encode(encoding), Request) == read(MEANT, Request)


def test_every_kind_of_source_gives_the_same_request():
    typed = Request(
        cluster=Cluster(nodes=[Node(name="n", resources={"gpu": 8})]),
        jobs=[Job(name="j", roles=[Role(resources={"gpu": 1})])],
    )
    plain = request([node("n")], job("j"))
    mixed = MappingProxyType({"cluster": typed.cluster, "jobs": (job("j", role(np.int64(1))),)})
    for source in (typed, plain, mixed, json.dumps(plain).encode()):
        assert read(source, Request) == typed


def test_typed_objects_are_validated():
    cluster = Cluster(nodes=[Node(name="n", resources={}, uplink_gbps=math.nan)])
    for source in (Request(cluster=cluster, jobs=[]), {"cluster": cluster, "jobs": []}):
        with pytest.raises(InputError, match=r"cluster.nodes\[0\].uplink_gbps: nan is not a finite number"):
            read(source, Request)


def test_a_full_answer_reads_as_a_proposal_and_as_a_warm_start():
    allocation = Allocation(job="j", tasks=[Task("worker", 0, "n", [3])], after=[], spans={"node": Span(1, 1)})
    full = Answer(
        status="optimal",
        stopped_by="proof",
        allocations=[allocation],
        unplaced=[Unplaced("k", "outranked", "")],
        preempted=[],
        reserved=[],
        score=Score({"0": 1}),
        bound=Score({"0": 1}),
        gap=0,
        warnings=[],
        elapsed_s=0,
    )
    proposal = read(full, Proposal)
    assert proposal.allocations[0].tasks[0].gpus == [3]
    assert read(msgspec.json.encode(full), Proposal) == proposal
    assert read(request([]) | {"warm_start": full}, Request).warm_start == proposal


def test_a_misspelt_field_of_an_answer_is_an_error():
    misspelt = answer(j=[tasks("n")[0] | {"gpu": [0]}])
    with pytest.raises(InputError, match=r"answer.allocations\[0\].tasks\[0\].gpu: unknown field.*'gpus'"):
        read({"request": request([]), "answer": misspelt}, CheckRequest)


@pytest.mark.parametrize("data", [b"", b'{"cluster": ', b'{"jobs": NaN}', b'{"cluster": "\xff"}', b"cluster: {}"])
def test_broken_json_is_malformed(data):
    with pytest.raises(MalformedError, match="not valid JSON"):
        read(data, Request)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"# nothing\n", "empty"),
        (b"jobs:\n\t- a", "line 2, column 1"),
        (b"a: {name: gpu[1-4]}", "host list in quotes"),
        (b"jobs: []\njobs: []", "line 2, column 1: duplicate key 'jobs'"),
        (b"a: 1\n---\nb: 2", "second YAML document"),
        (b"a: &loop [*loop]", "alias 'loop'"),
        (b"a: {<<: 1}", "merges only mappings"),
        (b"? [a]\n: 1", "a key is a list"),
        (b"a: caf\xe9 x", "UTF-8"),
    ],
)
def test_broken_yaml_is_malformed(data, message):
    with pytest.raises(MalformedError, match=message):
        parse_text(data)


def test_bombs_are_refused():
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
    long_text = f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]"
    for text in (aliases, long_text, "[" * 100_000, "- " * 100_000):
        with pytest.raises(TooLargeError):
            read_text(text.encode(), Request)
    loop = {}
    loop["cluster"] = loop
    with pytest.raises(TooLargeError):
        read(loop, Request)


def test_reading_json_loads_neither_numpy_nor_yaml():
    code = (
        "import sys, placement.models.decoding, placement.models.resolving; print({'numpy', 'yaml'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def _wire_fields():
    """By name, what the field holds in each type of a file that people write."""
    found, seen = defaultdict(set), set()

    def held(kind):
        match kind:
            case inspect.Metadata(type=inner) | inspect.ListType(item_type=inner):
                return held(inner)
            case inspect.UnionType(types=types):
                return set().union(*map(held, types))
            case inspect.DictType(value_type=inner):
                return {"numbers by key"} if "number" in held(inner) else {"text by key"} if held(inner) else set()
            case inspect.StructType(cls=cls, fields=fields) if cls not in seen and cls is not NodeWiring:
                seen.add(cls)
                for field in fields:
                    found[field.encode_name] |= held(field.type)
            case inspect.StrType():
                return {"text"}
            case inspect.IntType() | inspect.FloatType():
                return {"number"}
        return set()

    for kind in CheckRequest, *(kind.request_type for kind in KINDS.values()):
        held(inspect.type_info(kind))
    return found


def test_yaml_keeps_every_name_as_typed_and_takes_no_key_of_a_user_for_a_field():
    for name, holds in _wire_fields().items():
        if holds == {"text"}:
            assert parse_text(f"{name}: 01".encode()) == {name: "01"}
        if "number" in holds:
            assert parse_text(f"{name}: 01".encode()) == {name: 1}
        if "numbers by key" in holds and name != "tasks":  # also a list of objects
            assert parse_text(f"{name}: {{node: 01}}".encode()) == {name: {"node": 1}}
        if "text by key" in holds:
            assert parse_text(f"{name}: {{speed: 01}}".encode()) == {name: {"speed": "01"}}
    assert parse_text(b"model: {layers: 2}") == {"model": {"layers": 2}}


def test_every_part_of_a_request_can_be_imported_from_the_top():
    _, components = msgspec.json.schema_components([Request])
    assert set(components) - set(placement.__all__) == {
        "Booking",
        "PriceRange",
        "Stay",
    }  # a ledger is passed back whole
