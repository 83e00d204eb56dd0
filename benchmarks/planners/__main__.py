"""The planners beside their baselines: `python -m benchmarks.planners [KIND ...]`.

Each kind's module yields `cases(draw)`: a label and its requests. `split` and `pipeline` need `PLACEMENT_DATA`.
"""

import argparse
import math
from pkgutil import resolve_name
from random import Random
from statistics import median

import placement
from placement.models.plans import KINDS
from placement.planning import warm_up

_HEADER = "Request", "Proved", "Slowest", "Median gap", "Worst gap", "Missed", "Times better than each valid baseline"


def _times_better(value, other):
    low, high = sorted([value, other])
    return high / low if low else math.inf if high else 1


def _against_baselines(plans):
    gains = {}
    for plan in plans:
        for other in plan.alternatives:
            if other.valid and other.value is not None:
                gains.setdefault(other.name, []).append(_times_better(plan.value, other.value))
    ranges = {name: dict.fromkeys([f"{min(each):.2f}", f"{max(each):.2f}"]) for name, each in gains.items()}
    return "; ".join(f"{name}: {' to '.join(ends)}" for name, ends in ranges.items()) or "none is valid"


def _figures(plans):
    gaps = [plan.gap for plan in plans if plan.gap is not None]
    return (
        f"{sum(plan.status == 'optimal' for plan in plans)} of {len(plans)}",
        f"{max(plan.elapsed_s for plan in plans):.2f} s",
        *(f"{of(gaps):.2%}" if gaps else "none" for of in (median, max)),
        "; ".join(f"{each.target} {each.achieved:.4g} for {each.asked:.4g}" for p in plans for each in p.missed[:1]),
        _against_baselines(plans),
    )


def _print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the random requests")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"there is no planner {min(unknown)}")

    def draw(request, **settings):
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        return [request(Random(seed), arguments.scale, **settings) for seed in seeds]

    warm_up()
    _print_row(*_HEADER)
    _print_row(*["---"] * len(_HEADER))
    for kind in arguments.kinds:
        for label, requests in resolve_name(f"benchmarks.planners.{kind}:cases")(draw):
            _print_row(f"`{kind}`, {label}", *_figures([placement.plan(kind, each) for each in requests]))


if __name__ == "__main__":
    main()
