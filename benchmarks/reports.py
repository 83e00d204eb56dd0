"""Times the making and the opening of large reports: `python -m benchmarks.reports`. Needs Chromium."""

import statistics
import tempfile
import time
from pathlib import Path

import msgspec

import placement
from benchmarks.pictures import run
from tests.viewing.browser import DRAWN, started_browser

REPEATS = 3
# From the start of navigation until the frame after the map, or the first chart, has been drawn.
OPENED_MS = f"""async () => {{
    do await new Promise(requestAnimationFrame); while (!document.querySelector("{DRAWN}"));
    await new Promise(requestAnimationFrame);
    return performance.now();
}}"""


def inputs(scratch):
    for family, nodes in ("churn", 1024), ("large", 12_500):
        request, answer = scratch / f"{family}-{nodes}.json", scratch / "answer.json"
        run("generate", family, "--nodes", nodes, "-o", request)
        answer.write_bytes(msgspec.json.encode(placement.solve(request.read_bytes())))
        yield request, answer
    run("simulate", "generated", "thin", "--jobs", 1000, "--json", scratch / "replays.json")
    yield (scratch / "replays.json",)


def opening_s(browser, report):
    """By the clock, and in CPU time of the page's main thread, which other work on the machine does not inflate."""
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    page.goto(report.as_uri(), wait_until="commit")
    opened_ms = page.evaluate(OPENED_MS)
    metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
    page.close()
    return opened_ms / 1000, metrics["ThreadTime"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, started_browser() as started:
        report = Path(folder, "report.html")
        for files in inputs(Path(folder)):
            began = time.process_time()
            run("report", *files, "-o", report)
            made_s = time.process_time() - began
            times_s, cpu_s = zip(*(opening_s(started, report) for _ in range(REPEATS)), strict=True)
            print(
                f"{files[0].stem}: made in {made_s:.1f} s of CPU, {report.stat().st_size / 1e6:.1f} MB,",
                f"opens in {statistics.median(times_s):.2f} s, at worst {max(times_s):.2f} s,",
                f"with {statistics.median(cpu_s):.2f} s of CPU",
            )
