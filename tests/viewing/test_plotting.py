"""The matplotlib helpers."""

import io

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from placement import plotting
from placement.viewing.view import COLOURS
from tests.support.builders import answer, job, node, request, role, tasks
from tests.viewing.samples import CROSSED, CROSSING, IN_TURN, TURNS, results


@pytest.fixture(autouse=True)
def _without_a_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def test_the_cluster_has_a_row_for_each_rack():
    ax = plotting.plot_cluster(CROSSING, CROSSED)
    image = ax.images[0].get_array()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]
    assert [to_hex(image[cell].tolist()) for cell in ((0, 0), (0, 1), (1, 8))] == [COLOURS[0], COLOURS[1], COLOURS[1]]


def test_a_name_is_no_formula():
    name = r"$\nonsense{$"
    ax = plotting.plot_cluster(request([node("n")], job(name, role(1, 8))), answer(**{name: tasks("n")}))
    ax.figure.savefig(io.BytesIO(), format="png", dpi=20)


def test_a_schedule_on_given_axes():
    _, (timeline, busy, queue) = pyplot.subplots(3)
    plotting.plot_timeline(IN_TURN, TURNS, timeline)
    assert [(bar.get_x(), bar.get_width()) for bar in timeline.patches] == [(5, 5), (0, 10), (10, 30)]
    assert list(plotting.plot_utilisation(IN_TURN, TURNS, busy).lines[0].get_ydata()) == [50, 50, 100, 0]
    assert list(plotting.plot_queue_length(IN_TURN, TURNS, queue).lines[0].get_ydata()) == [0, 1, 0, 0]


def test_each_solver_has_a_marker_of_its_own():
    for plot in plotting.plot_quality, plotting.plot_latency:
        assert len({line.get_marker() for line in plot(results()).lines}) == 3
