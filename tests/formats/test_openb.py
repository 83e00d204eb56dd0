import pytest

from placement.formats.files import File
from placement.formats.openb import read_openb, read_published
from placement.models.errors import InputError
from placement.models.resolving import resolve
from tests.formats.public_data import public_file
from tests.formats.samples import NODES, PODS


def read(first, second):
    return read_openb(File("first.csv", first.encode()), File("second.csv", second.encode()))


def test_amounts_and_models_carry_over():
    resolved = resolve(read(NODES, PODS))
    mebibyte = 2**20 * 1000
    assert resolved.fleet.capacity[0] == {"cpu": 64_000, "memory": 262_144 * mebibyte, "gpu": 4000}
    assert resolved.fleet.models == ["v100", "t4", ""]
    assert [gang.gpus for gang in resolved.gangs] == [2, 0.46, 0]
    assert resolved.gangs[1].roles[0].amounts["cpu"] == 2500
    assert resolved.request.jobs[1].roles[0].gpu_models == ["T4", "V100"]


def test_the_files_may_come_in_either_order():
    assert read(PODS, NODES) == read(NODES, PODS)


def test_five_columns_are_enough():
    [job] = read(NODES, "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1000,1,8,1000").jobs
    assert job.roles[0].resources["gpu"] == 8


def test_a_share_of_several_gpus_is_refused():
    with pytest.raises(InputError, match="line 2, column gpu_milli: 500 does not go with num_gpu 2"):
        read(NODES, PODS.replace("2,1000", "2,500"))


def test_published_figures_are_averaged_over_seeds():
    results = b"workload,sc_policy,seed,99,100\nlist,06-FGD,1,0,90.5\nlist,06-FGD,2,0,91.5\n"
    assert read_published(File("results.csv", results)) == {("list", "06-fgd"): 91.0}


def test_every_real_list_is_a_valid_request():
    folder = public_file("alibaba-gpu-v2023")
    nodes = File.at(folder / "openb_node_list_gpu_node.csv")
    lists = {path.stem: resolve(read_openb(nodes, File.at(path))) for path in folder.glob("openb_pod_list_*.csv")}
    default = lists["openb_pod_list_default"]
    assert (len(default.fleet.names), len(default.gang_of)) == (1213, 8152)
    assert sum(default.gangs[gang].gpus for gang in default.gang_of) == pytest.approx(6086.8)
    assert not any(resolved.warnings for resolved in lists.values())
