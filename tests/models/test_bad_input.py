import copy
import math
from random import Random

import pytest

from placement.models import InputError, Request, TooLargeError, UnsupportedError
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.builders import job, node, racks, request, role, tasks
from tests.support.random_requests import random_request

TRAINING = {"compute_s": 1, "bytes_per_step": "1G"}
ROLE = "jobs[0].roles[0]"


def with_role(**fields):
    return racks(job("j", role(**fields)))


def with_job(*roles, **fields):
    return racks(job("j", *roles, **fields))


def with_links(*paths):
    return racks(network={"links": [{"path": path, "gbps": 1} for path in paths]})


WRONG = [
    ({"jobs": []}, "cluster", "missing"),
    (with_job(witin="rack"), "jobs[0].witin", "'within'"),
    (with_job(within="rak"), "jobs[0].within", "'rack'"),
    (with_job(prefer={"within": "zone"}), "jobs[0].prefer.within", "cluster.levels"),
    (with_job(priority="high"), "jobs[0].priority", "a whole number"),
    (with_job(weight=math.nan), "jobs[0].weight", "finite"),
    (with_job(roles=[]), "jobs[0].roles", "empty"),
    (with_job(role(), role()), "jobs[0].roles[1].name", "duplicate"),
    (racks(job("j"), job("k"), job("j")), "jobs[2].name", "first used at jobs[0]"),
    (racks(options={"solver": "bestfit"}), "options.solver", "'best_fit'"),
    (with_role(count=0), f"{ROLE}.count", "at least 1"),
    (with_role(count=2, max_count=1), f"{ROLE}.max_count", "below"),
    (with_role(count=2, sizes=[4, 1]), f"{ROLE}.sizes[1]", "from 2 to 4"),
    (with_job(role(max_count=2), role(name="ps", sizes=[3])), "jobs[0].roles[1].sizes", "only one"),
    (with_role(gpu=1.5), f"{ROLE}.resources.gpu", "fraction below 1"),
    (with_role(gpu=True), f"{ROLE}.resources.gpu", "a number or text"),
    (with_role(resources={"gpu": 1, "cpu": -2}), f"{ROLE}.resources.cpu", "negative"),
    (with_role(resources={"cpu": math.nan}), f"{ROLE}.resources.cpu", "not a quantity"),
    (with_role(resources={"gpu": 1, "amd.com/gpu": 1}), f"{ROLE}.resources.amd.com/gpu", "two names"),
    (with_role(max_per={"node": 1, "rack": 0}), f"{ROLE}.max_per.rack", "at least 1"),
    (with_role(max_per={"nodes": 1}), f"{ROLE}.max_per.nodes", "'node'"),
    (with_role(selector={"a": "x", "b": ["y", 1]}), f"{ROLE}.selector.b[1]", "quotes"),
    (with_role(count=6, segments=[{"size": 4, "within": "rack"}]), f"{ROLE}.segments[0].size", "count of 6"),
    (
        with_role(count=4, segments=[{"size": 2, "within": "node"}, {"size": 4, "within": "rack"}]),
        f"{ROLE}.segments[1].size",
        "largest first",
    ),
    (with_job(role(gpu=0), training=TRAINING), "jobs[0].training", "no task with a GPU"),
    (with_job(training=TRAINING | {"compute_s": 0}), "jobs[0].training.compute_s", "too small"),
    (with_job(training=TRAINING | {"bytes_per_step": "1,5G"}), "jobs[0].training.bytes_per_step", "ambiguous"),
    (with_job(training=TRAINING | {"speed": {"a": 1, "A": 2}}), "jobs[0].training.speed.A", "duplicate"),
    (
        with_job(role(name="ps"), training=TRAINING | {"pattern": "parameter_server"}),
        "jobs[0].training.pattern",
        "'ps'",
    ),
    (with_job(running=tasks("a1", role="workers")), "jobs[0].running[0].role", "'worker'"),
    (with_job(running=tasks("a1", "a2")), "jobs[0].running[1].rank", "no rank 1"),
    (with_job(role(2), running=tasks("a1") * 2), "jobs[0].running[1].rank", "duplicate"),
    (with_job(running=tasks(("a1", [8]))), "jobs[0].running[0].gpus", "0 to 7"),
    (with_job(role(gpu=2), running=tasks(("a1", [1, 1]))), "jobs[0].running[0].gpus", "once"),
    (request([node("n[1-3]"), node("n2")]), "cluster.nodes[1].name", "duplicate"),
    (request([node("n[3-1]")]), "cluster.nodes[0].name", "backwards"),
    (request([node("n"), node("m", gpu=0.5)]), "cluster.nodes[1].resources.gpu", "whole"),
    (request([node("n[1-3]"), node("m", used={"cpu": "x"})]), "cluster.nodes[1].used.cpu", "not a quantity"),
    (request([node("n", labels={1: "a"})]), "cluster.nodes[0].labels", "quotes"),
    (request([], levels=["rack", "rack"]), "cluster.levels[1]", "duplicate"),
    (request([], levels=["node", "rack"]), "cluster.levels[0]", "last"),
    (racks(network={"uplink_gbps": {"racks": 1}}), "cluster.network.uplink_gbps.racks", "'rack'"),
    (with_links(["c"]), "cluster.network.links[0].path", "no domain"),
    (with_links(["a"], ["a"]), "cluster.network.links[1].path", "duplicate"),
]
TOO_LARGE = [
    (with_role(count=10**9), f"{ROLE}.count", "2,000,000"),
    (racks(job("j", role(2_000_000)), job("k")), "jobs", "tasks"),
    (request([node("n[1-1000000000]")]), "cluster.nodes[0].name", "500,000"),
    (request([node("r[1-99999]n[1-99999]")]), "cluster.nodes[0].name", "500,000"),
    (request([node("n" * 600)]), "cluster.nodes[0].name", "512"),
    (request([node("n", gpu=10**6)]), "cluster.nodes[0].resources.gpu", "1,024"),
    (request([node("n[1-5000]", gpu=1024)]), "cluster.nodes", "GPUs"),
    (request([], levels=list("abcdefghi")), "cluster.levels", "at most 8"),
    (request([node(f"n{n}", resources={f"r{n}": 1}) for n in range(65)]), "cluster.nodes", "resource names"),
    (with_job(priority=2**63), "jobs[0].priority", "limit"),
    (with_job(weight=10**400), "jobs[0].weight", "limit"),
    (racks(options={"time_limit_s": 1e6}), "options.time_limit_s", "3600"),
    (racks(options={"threads": 65}), "options.threads", "64"),
]
UNSUPPORTED = [
    (with_job(role(gpu=0.5, max_count=2)), f"{ROLE}.max_count", "fraction"),
    (with_job(arrival_s=5), "jobs[0].arrival_s", "schedules"),
    (racks(options={"objective": "makespan"}), "options.objective", "schedules"),
    (racks(options={"solver": "sjf_bco"}), "options.solver", "schedules"),
]
BAD = [
    pytest.param(kind, data, path, words, id=f"{path}: {words}")
    for kind, rows in ((InputError, WRONG), (TooLargeError, TOO_LARGE), (UnsupportedError, UNSUPPORTED))
    for data, path, words in rows
]


@pytest.mark.parametrize(("kind", "data", "path", "words"), BAD)
def test_an_error_names_the_place_and_the_remedy(kind, data, path, words):
    with pytest.raises(InputError) as caught:
        resolve(read(data, Request))
    assert (type(caught.value), caught.value.path) == (kind, path)
    assert words in str(caught.value)
    assert caught.value.remedy


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_any_value_anywhere_is_accepted_or_is_an_input_error():
    odd = [None, True, -1, 0, 2**70, 0.5, math.inf, math.nan, "", "x", "[", [], [[]], ["x"], {}, {"x": {}}, {1: 1}]
    random = Random(0)
    errors = []
    for seed in range(1500):
        data = random_request(seed % 50)
        holder, key = random.choice(list(places(data)))
        holder[key] = copy.deepcopy(random.choice(odd))
        try:
            resolve(read(data, Request))
        except InputError as error:
            errors.append(error)
    assert len(errors) > 1000
    assert all(error.path and error.remedy for error in errors)
