"""Times unusual requests at two scales, through every interface: `python -m benchmarks.extremes`. Linux only."""

import argparse
import gc
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random

from benchmarks.extremes.cases import CASES
from benchmarks.extremes.files import FILES
from benchmarks.extremes.ways import WAYS, Trial, command_s, warm_up
from tests.api.service import running_service, wait_until_ready

ROOT = Path(__file__).parents[2]
SAMPLED = "tiny_jobs", "distinct_nodes", "evictions", "schedule"
"""What these ways cost beside the library follows the bytes, so by default only a few cases take them."""
SAMPLED_WAYS = "http", "client", "command"
EXAMPLE = ROOT / "instances/examples/two-racks.yaml"
START_UPS = {
    "--version": [],
    "solve": [EXAMPLE],
    "explain": [EXAMPLE, "finetune"],
    "report": [EXAMPLE, "-o", "-"],
    "schedule": [ROOT / "instances/schedules/afternoon.yaml"],
    "plan": ["pipeline", ROOT / "instances/plans/pipeline.yaml"],
}


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def cell(figures):
    return " / ".join("-" if each is None else f"{each:.2f}" if each < 10 else f"{each:.0f}" for each in figures)


def time_cases(names, ways, chosen, scratch):
    with ExitStack() as stack:
        url = None
        if not {"http", "client"}.isdisjoint(ways):
            wait_until_ready(url := stack.enter_context(running_service(scratch / "log")))
        warm_up()
        print_heading("Case", *(WAYS[way].heading for way in ways))
        for name in names:
            trials = [Trial(CASES[name](Random(chosen.seed), scale), url, scratch) for scale in chosen.scales]
            gc.freeze()  # or collections would walk the requests as they were generated
            skipped = SAMPLED_WAYS if name not in SAMPLED and not (chosen.case or chosen.way) else ()
            figures = [trial.measure([way for way in ways if way not in skipped]) for trial in trials]
            print_row(name, *("" if way in skipped else cell(each[way] for each in figures) for way in ways))


def time_files(names, chosen, scratch):
    def seconds(name, scale):
        words, texts = FILES[name](Random(chosen.seed), scale)
        paths = [scratch / f"file{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return command_s(*words, *paths)

    print_heading("Files", "Command, s")
    for name in names:
        print_row(name, cell(seconds(name, scale) for scale in chosen.scales))


def time_start_ups():
    print_heading("Command on a small file", "s")
    for command, arguments in START_UPS.items():
        print_row(command, cell([command_s(command, *arguments)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=[*CASES, *FILES, "start_up"])
    parser.add_argument("--way", nargs="+", choices=list(WAYS))
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--seed", type=int, default=11)
    chosen = parser.parse_args()
    wanted = chosen.case or [*CASES, *(() if chosen.way else (*FILES, "start_up"))]
    print("Scales:", " / ".join(map(str, chosen.scales)))
    with tempfile.TemporaryDirectory() as folder:
        if cases := [name for name in wanted if name in CASES]:
            time_cases(cases, chosen.way or list(WAYS), chosen, Path(folder))
        if files := [name for name in wanted if name in FILES]:
            time_files(files, chosen, Path(folder))
    if "start_up" in wanted:
        time_start_ups()
