"""Node names written as host lists."""

import random

import pytest

from placement.formats.hostlist import compress
from placement.models.hostlist import HostList


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("gpu02 gpu01 gpu03 gpu07 gpu01", "gpu[01-03,07]"),
        ("n8 n9 n10", "n[8-10]"),
        ("n1 n02", "n[1,02]"),
        ("login r1-n1.lab r1-n2.lab r2-n1.lab", "r1-n[1-2].lab,r2-n1.lab,login"),
    ],
)
def test_names_are_compressed(names, expected):
    assert compress(names.split()) == expected


def test_a_host_list_expands_to_the_names_that_made_it():
    chance = random.Random(0)
    for _ in range(50):
        names = {f"{chance.choice('ab')}{chance.randrange(110):0{chance.randint(1, 3)}}" for _ in range(300)}
        assert sorted(HostList(compress(sorted(names))).names()) == sorted(names)
