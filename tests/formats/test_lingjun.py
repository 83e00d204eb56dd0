import pytest

from placement.formats.files import File
from placement.formats.lingjun import read_lingjun
from placement.models.errors import InputError
from placement.models.resolving import resolve
from tests.formats.public_data import public_file
from tests.formats.samples import SIZES, TOPOLOGY

FILES = File("topo.csv", TOPOLOGY.encode()), File("sizes.csv", SIZES.encode())


def test_racks_of_one_name_under_two_switches_are_two_racks():
    assert resolve(read_lingjun(*FILES)).fleet.domains[2] == [0, 0, 1]


def test_gangs_are_drawn_until_they_ask_for_the_load():
    jobs = read_lingjun(*FILES, load=1.5, min_gpus=2).jobs
    assert [(job.roles[0].count, job.roles[0].resources) for job in jobs] == [(2, {"gpu": 6})] * 3


def test_the_files_may_come_in_either_order():
    assert read_lingjun(*reversed(FILES)) == read_lingjun(*FILES)


def test_a_size_that_no_job_has_is_refused():
    with pytest.raises(InputError, match="has no job of 64 GPUs"):
        read_lingjun(*FILES, min_gpus=64)


def test_the_real_fabric_has_847_hosts():
    request = read_lingjun(File.at(public_file("lingjun-2023/topo.csv")), File.at(public_file("philly/philly.csv")))
    assert len(resolve(request).fleet.names) == 847
