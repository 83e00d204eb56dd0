"""The map in `placement solve`."""

import re

import pytest

import placement
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.viewing.seating import Seating
from placement.viewing.terminal import MOST_LINES, cluster_map
from tests.cli.running import run
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.viewing.samples import CROSSED, CROSSING


def drawn(asked, given=None, colour=False, encoding="utf-8"):
    seating = Seating(resolve(read(asked, placement.Request)), read(given or answer(), placement.Proposal))
    return cluster_map(seating, 80, colour=colour, encoding=encoding, printable=str)


def test_a_letter_for_each_gpu():
    assert drawn(CROSSING, CROSSED) == ["a AB...... ........", "b A....... B.......", "A left   B right   . free"]


def test_what_is_not_a_new_job_has_a_sign_of_its_own():
    asked = request([node("m", 4, used={"gpu": 1}), node("n", 2, schedulable=False)], job("half", role(1, 0.5)))
    assert drawn(asked, answer(half=tasks("m")))[0] == "=%.. xx"


@pytest.mark.parametrize(("encoding", "expected"), [("utf-8", "▇▄."), ("ascii", "#5.")])
def test_a_large_cluster_shows_how_full_it_is(encoding, expected):
    nodes = [node(f"{rack}[1-77]", used={"gpu": 8 - 4 * n}, labels={"rack": rack}) for n, rack in enumerate("abc")]
    *rows, key = drawn(request(nodes, levels=["rack"]), encoding=encoding)
    assert [row[2] for row in rows if row[0] != " "] == list(expected)
    assert [row.split()[-1] for row in rows if row[0] != " "] == ["100%", "50%", "0%"]
    assert "1 node to a character" in key


@pytest.mark.parametrize("racks_of", [(1, 1), (1, 12_500), (3, 40), (16, 9), (17, 100), (400, 2)])
@pytest.mark.parametrize("gpus", [1, 8, 100])
def test_any_cluster_fits_the_terminal(racks_of, gpus):
    count, size = racks_of
    nodes = [
        node(f"r{n}-[1-{size}]", min(gpus, 10**5 // size), labels={"rack": f"a-long-label-{n}"}) for n in range(count)
    ]
    lines = drawn(request(nodes, levels=["rack"]))
    assert 2 <= len(lines) <= MOST_LINES + 1
    assert max(map(len, lines)) <= 80


def test_colour_adds_nothing_to_the_characters():
    coloured = "\n".join(drawn(CROSSING, CROSSED, colour=True))
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == "\n".join(drawn(CROSSING, CROSSED))


@pytest.mark.parametrize(
    ("variables", "has_colour"), [([], False), (["FORCE_COLOR"], True), (["FORCE_COLOR", "NO_COLOR"], False)]
)
def test_solve_prints_the_map(monkeypatch, variables, has_colour):
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.setenv(name, "1" if name in variables else "")
    printed = run("solve", "-", stdin=racks(job("all", role(4, 8)))).stdout
    assert ("\x1b[" in printed, "b AAAAAAAA AAAAAAAA" in printed) == (has_colour, not has_colour)
