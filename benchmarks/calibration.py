"""Calibrates on a fifth of Pollux's placements, and judges on the rest: `python -m benchmarks.calibration TRACES`.

Each application and batch size is a job with a block of its own. Placements that differ only in the order of their
nodes stay on one side of the split.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from pathlib import Path
from random import Random
from statistics import median

import placement
from placement.calibration import FEWEST_PLACEMENTS
from placement.calibration.accuracy import accuracy
from placement.calibration.modelling import place_of
from placement.formats.files import File
from placement.formats.step_times import read_step_times
from placement.models.calibration import Calibration, Prediction
from placement.models.request import MeasuredStep

SEEDS = 30
NODE_GBPS = 50

Jobs = list[list[MeasuredStep]]


def splits(jobs: Jobs, seed: int) -> Iterator[tuple[list[MeasuredStep], list[MeasuredStep]]]:
    """The runs to fit and the rest, for each job that has enough of both."""
    places = sorted({place_of(run) for run in chain(*jobs)})
    seen = set(Random(seed).sample(places, round(len(places) / 5)))
    for runs in jobs:
        fitted, rest = ([run for run in runs if (place_of(run) in seen) == side] for side in (True, False))
        if len(set(map(place_of, fitted))) >= FEWEST_PLACEMENTS and rest:
            yield fitted, rest


def split_fits(jobs: Jobs, seed: int) -> list[Calibration]:
    requests = ({"measurements": fitted, "test": rest, "node_gbps": NODE_GBPS} for fitted, rest in splits(jobs, seed))
    return list(map(placement.calibrate, requests))


def constant_error(jobs: Jobs) -> float:
    """The median error of no model at all: the median of the fitted runs, wherever the job is."""
    guesses = []
    for fitted, rest in chain.from_iterable(splits(jobs, seed) for seed in range(SEEDS)):
        guess_s = median(run.step_s for run in fitted)
        guesses += [Prediction(run, guess_s) for run in rest]
    return accuracy(guesses).median_error


def predictions(fits: Iterable[Calibration]) -> list[Prediction]:
    return [each for fit in fits for each in fit.predictions]


def scatter(jobs: Jobs) -> float:
    """The median difference between two runs of a job that differ only in the order of their nodes."""
    equals = defaultdict(list)
    for job, runs in enumerate(jobs):
        for run in runs:
            equals[job, place_of(run)].append(run.step_s)
    return median(abs(a - b) / ((a + b) / 2) for times in equals.values() for a, b in combinations(times, 2))


def row(name: str, by_seed: list[list[Calibration]], jobs: Jobs) -> str:
    """Ranks are compared within a job, since batch sizes alone would make them agree."""
    fits = list(chain(*by_seed))
    pooled, medians = accuracy(predictions(fits)), [accuracy(predictions(own)).median_error for own in by_seed]
    ranking = median(fit.held_out.rank_correlation or 0 for fit in fits)
    return (
        f"| {name} | {pooled.median_error:.1%} | {min(medians):.1%} to {max(medians):.1%} | {pooled.p90_error:.1%}"
        f" | {ranking:.2f} | {constant_error(jobs):.1%} | {scatter(jobs):.1%} |"
    )


def main(traces: Path) -> None:
    jobs = {
        path.parent.name: list(read_step_times(File.at(path)).by_batch.values())
        for path in sorted(traces.glob("*/placements.csv"))
    }
    fits = {name: [split_fits(own, seed) for seed in range(SEEDS)] for name, own in jobs.items()}
    together = [list(chain(*same_seed)) for same_seed in zip(*fits.values(), strict=True)]
    everything = list(chain(*jobs.values()))
    print("| Model | Median error | By seed | 90th percentile | Rank correlation | A constant | Scatter |")
    for name in jobs:
        print(row(name, fits[name], jobs[name]))
    print(row("All", together, everything))
    for name, own in (("One and two nodes", (1, 2)), ("Three and four", (3, 4))):
        part = [each for each in predictions(chain(*together)) if len(each.run.gpus_per_node) in own]
        print(f"{name}: median error {accuracy(part).median_error:.1%} over {len(part) / SEEDS:,.0f} runs")
    used = sum(len(fit.predictions) for fit in chain(*together)) / SEEDS
    print(f"{sum(map(len, together))} of {SEEDS * len(everything)} jobs and seeds had enough placements to fit;")
    print(f"{used:,.0f} of {sum(map(len, everything)):,} runs were held out, on average.")
    print("| Median signed error | 1 node | 2 | 3 | 4 |")
    for name, by_seed in fits.items():
        held_out = predictions(chain(*by_seed))
        errors = ([each.error for each in held_out if len(each.run.gpus_per_node) == nodes] for nodes in range(1, 5))
        print(f"| {name} |", " | ".join(f"{median(own):+.0%}" for own in errors), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
