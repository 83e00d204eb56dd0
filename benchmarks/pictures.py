"""Draws the README's picture and plot: `python -m benchmarks.pictures`. Needs Chromium and matplotlib."""

import tempfile
from pathlib import Path

from matplotlib import pyplot

from placement import plotting
from placement.cli import app
from tests.viewing.browser import DRAWN, started_browser

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "docs" / "pictures"


def run(*arguments):
    if app(list(map(str, arguments)), standalone_mode=False):
        raise SystemExit(1)


def draw_cluster(scratch):
    run("report", ROOT / "instances/examples/making-room.yaml", "-o", scratch / "report.html")
    with started_browser() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 880})
        page.goto((scratch / "report.html").as_uri())
        page.wait_for_selector(DRAWN)
        page.screenshot(path=PICTURES / "cluster.png")


def draw_benchmark(scratch):
    results = scratch / "results.json"
    run(
        "bench", ROOT / "instances/families/thin.yaml", "--solvers", "auto,best_fit,rules", "--brief", "--json", results
    )
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 3.8), layout="constrained")
    plotting.plot_quality(results, left).get_legend().remove()
    plotting.plot_latency(results, right)
    figure.savefig(PICTURES / "benchmark.png", dpi=110)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        draw_cluster(Path(folder))
        draw_benchmark(Path(folder))
