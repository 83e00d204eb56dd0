from collections import Counter
from hashlib import sha256

import msgspec
import pytest

from placement.bench.families import FAMILIES, generate
from placement.models.errors import InputError


def demand(jobs, resource):
    return sum(role.count * role.resources.get(resource, 0) for job in jobs for role in job.roles)


# Recorded scores refer to these exact requests: a change here calls for new best-known scores.
DIGESTS = {
    "churn": "bc2cf7a1",
    "perfect": "4a836f71",
    "thin": "fb038712",
    "congested": "fa2872f6",
    "mixed": "9e3581c8",
    "easy": "f54d6c57",
    "large": "ce891ed0",
    "full": "1073ca31",
    "giant": "5e8ad5ae",
    "defrag": "7ae073ab",
    "teams": "8f231cff",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_gives_the_same_request_on_every_platform(family):
    assert sha256(msgspec.json.encode(generate(family, 32, seed=1))).hexdigest()[:8] == DIGESTS[family]


@pytest.mark.parametrize("family", FAMILIES)
def test_seeds_differ(family):
    assert generate(family, 32, seed=0) != generate(family, 32, seed=1)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("nodes", [16, 37, 200])
def test_running_tasks_never_share_a_device(family, nodes):
    request = generate(family, nodes, seed=0)
    devices = Counter((task.node, gpu) for job in request.jobs for task in job.running for gpu in task.gpus)
    assert len(request.cluster.nodes) == nodes
    assert devices.total() == len(devices) == demand([job for job in request.jobs if job.running], "gpu")


@pytest.mark.parametrize("nodes", [16, 37, 200])
def test_perfect_asks_for_every_gpu_and_cpu(nodes):
    jobs = generate("perfect", nodes, seed=0).jobs
    assert (demand(jobs, "gpu"), demand(jobs, "cpu")) == (8 * nodes, 96 * nodes)
    assert {job.within for job in jobs} == {"leaf"}


def test_churn_asks_for_more_than_there_is():
    assert demand(generate("churn", 128, seed=0).jobs, "gpu") > 1.15 * 8 * 128


def test_large_has_four_thousand_waiting_gangs():
    assert sum(not job.running for job in generate("large", 12_500, seed=0).jobs) == 4000


def test_the_queue_length_can_be_set():
    assert sum(not job.running for job in generate("thin", 16, seed=0, jobs=7).jobs) == 7


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        (("chrun", 16, 0), "family"),
        (("easy", 10**9, 0), "nodes"),
        (("easy", 16, 0, -1), "jobs"),
        (("perfect", 16, 0, 5), "jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, path):
    with pytest.raises(InputError) as caught:
        generate(*arguments)
    assert caught.value.path == path
