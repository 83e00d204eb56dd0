from statistics import fmean

import pytest

from placement.bench.online import POLICIES, allocated_percent
from placement.formats.files import File
from placement.formats.openb import read_openb, read_published
from placement.models.decoding import read
from placement.models.errors import InputError, InternalError
from placement.models.request import Request
from tests.bench.racks import gang, racks
from tests.formats.public_data import public_file


def pods_of(gpus):
    return read({"cluster": racks(gpus=2, A=[3]), "jobs": [gang(1, gpus=gpus)]}, Request)


class Fixed:
    def __init__(self, choice):
        self.choice = choice

    def place(self, pod):
        return self.choice


@pytest.mark.parametrize("policy", POLICIES)
def test_the_list_is_topped_up_and_pods_that_do_not_fit_are_dropped(policy):
    # Ten pods of 0.6 ask for all six GPUs, each of which holds one.
    assert allocated_percent(pods_of(0.6), POLICIES[policy], seed=0) == pytest.approx(60)


@pytest.mark.parametrize(("choice", "message"), [(None, "which fits"), ((0, [0]), "fails the checker")])
def test_a_policy_that_breaks_the_protocol_is_caught(choice, message):
    with pytest.raises(InternalError, match=message):
        allocated_percent(pods_of(1), lambda trace: Fixed(choice), seed=0)


def test_pods_without_gpus_would_never_fill_the_cluster():
    request = read({"cluster": racks(A=[1]), "jobs": [{"name": "a", "roles": [{"resources": {"cpu": 1}}]}]}, Request)
    with pytest.raises(InputError, match="no GPUs"):
        allocated_percent(request, POLICIES["fgd"], seed=0)


def test_fgd_reproduces_its_published_figure():
    names = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
    request = read_openb(*(File.at(public_file("alibaba-gpu-v2023") / name) for name in names))
    published = read_published(File.at(public_file("fgd-results/analysis_allo_discrete.csv")))
    ours = fmean(allocated_percent(request, POLICIES["fgd"], seed) for seed in range(3))
    assert ours == pytest.approx(published["openb_pod_list_default", "06-fgd"], abs=0.15)
