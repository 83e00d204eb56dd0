import pytest

from placement import InputError
from placement.models.plans.graphs import in_order, predecessors


def ordered(**after):
    names = list(after)
    before = predecessors(names, list(after.values()), "task", "tasks")
    return "".join(names[item] for item in in_order(names, before, "tasks"))


def test_the_order_is_as_listed_where_it_is_free():
    assert ordered(d="bc", c="a", b="aa", a="") == "acbd"


def test_a_cycle_is_named_without_what_hangs_from_it():
    with pytest.raises(InputError, match=r"tasks: there is a cycle: 'c' -> 'a' -> 'b' -> 'c'\."):
        ordered(tail="c", a="c", b="a", c="b")


def test_an_unknown_name_is_named():
    with pytest.raises(InputError, match=r"tasks\[1\].after: 'b' comes after 'x', but there is no such task"):
        ordered(a="", b="x")
