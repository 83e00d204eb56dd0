import pytest

from placement.formats.files import File
from placement.formats.vbp import read_optima, read_vbp
from placement.models.errors import InputError
from placement.models.resolving import resolve
from tests.formats.public_data import public_file
from tests.formats.samples import VBP


def test_items_become_jobs_and_bins_cost_one():
    request = read_vbp(File("a.vbp", VBP.encode()))
    assert [job.roles[0].resources for job in request.jobs] == [{"d1": 6, "d2": 2}] * 2 + [{"d1": 4, "d2": 8}] * 2
    assert request.options.objective == "cost"
    # First fit decreasing needs 2, and a quarter more makes 3.
    assert [entry.cost_per_hour for entry in resolve(request).fleet.entries] == [1, 1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "ends where the number of dimensions should be"),
        ("1\n10\n2\n5 1\n", "ends where a size should be"),
        ("1\n10\n1\n11 1\n", "line 4: '11' cannot be a size"),
        ("1\n10\n1\n-1 1\n", "line 4: '-1' cannot be a size"),
        ("1\n10\n1\n5 1\n5 1\n", "line 5: is past the last item"),
        ("1\n10\n1\n5 1000000000\n", "has more than 20,000 items"),
        ("1000000000\n10\n", "ends where a capacity should be"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_vbp(File("a.vbp", content.encode()))


def test_unknown_optima_are_left_out():
    assert read_optima(File("s.csv", b"instance_name\tLB\tOPT\na\t5\t6\nb\t5\t-1\n")) == {"a": 6}


def test_real_instances_get_at_least_the_optimal_number_of_bins():
    optima = read_optima(File.at(public_file("vbp/Triplet_summary_known.csv")))
    paths = sorted(public_file("vbp/Triplet").glob("*.vbp"))
    assert paths
    for path in paths:
        assert len(resolve(read_vbp(File.at(path))).fleet.names) >= optima[path.stem]
