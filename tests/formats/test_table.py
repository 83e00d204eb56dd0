import pytest

from placement.formats.files import File
from placement.formats.table import read_table
from placement.models.errors import InputError


def read(content):
    rows = read_table(
        File("t.csv", content.encode() if isinstance(content, str) else content), ["name", "num_gpu"], "name"
    )
    return [(row.text("name"), row.whole("num_gpu")) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        "name,num_gpu\na,1\nb,1200",
        "name;num_gpu\r\na;1,0\r\nb;1200\r\n",
        "num_gpu\tname\r1\ta\r1.2E+03\tb\r",
        '\ufeffName, Num GPU\n"a", 1\n b ,1200.0\n',
        "Pods, by size\n\nname,num_gpu,,\na,1,,\n,,,\n\nb,1200\n",
        "sep=;\nname;num_gpu\na;1\n# a note\nname;num_gpu\nb;1200\n",
    ],
)
def test_the_way_a_file_is_saved_does_not_matter(content):
    assert read(content) == [("a", 1), ("b", 1200)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no column name, num_gpu"),
        ("name,gpus\na,1", "has no column num_gpu"),
        ("name,num_gpu,num_gpu\na,1,2", "names column num_gpu twice"),
        ("name,num_gpu\n", "has no rows"),
        ("name,num_gpu\na,1\n\nb,", "line 4, column num_gpu: is empty"),
        ("name,num_gpu\na,1.200", "'1.200' is not a whole number"),
        ("name;num_gpu\na;1,000", "'1,000' is not a whole number"),
        ("name,num_gpu\na,1,200", "line 2: has 3 cells"),
        ("name,num_gpu\na,-1", "of 0 or more"),
        ("name,num_gpu\na,1e999", "is not a whole number"),
        ("name,num_gpu\na,1\na,2", "'a' is also on line 2"),
        ("name,num_gpu\na,1\nTotal,1", "line 3: is a row of totals"),
        ("name,num_gpu\na,1".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)
