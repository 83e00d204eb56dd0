"""One solve beside the same solve split by seed and by tree, as if each worker had a core of its own.

Workers run here one after another, at a fixed number of iterations. So the scores are repeatable on any machine, and
the time is modelled: the processor time of the caller, plus that of the slowest worker.

    python benchmarks/splitting.py FAMILY... [--nodes 1024] [--workers 4] [--iterations 3000] [--seeds 3]
"""

import argparse
import time
from statistics import fmean

from msgspec.structs import replace

from placement import engine
from placement.bench.families import generate
from placement.distributed import Pool, solve_split
from placement.models import comparing


class InTurn(Pool):
    in_process, size = False, 0

    def __init__(self, size):
        super().__init__()
        self.size, self.spent_s = size, [0.0]

    def submit(self, task):
        began = time.process_time()
        future = super().submit(task)
        self.spent_s.append(time.process_time() - began)
        return future


def measure(request, workers, split):
    pool, began = InTurn(workers), time.process_time()
    answer = solve_split(request, pool, split)
    return answer, time.process_time() - began - sum(pool.spent_s) + max(pool.spent_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+")
    for name, default in ("nodes", 1024), ("workers", 4), ("iterations", 3000), ("seeds", 3):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    engine.warm_up()
    print("| Family | Split | Win/tie/loss | Admitted | Goodput | Time, s | Alone, s |\n|---|---|---|---|---|---|---|")
    for family in given.families:
        requests = [generate(family, given.nodes, seed) for seed in range(given.seeds)]
        limits = {"max_iterations": given.iterations, "time_limit_s": 3600}
        requests = [replace(each, options=replace(each.options, **limits)) for each in requests]
        alone = [measure(each, 1, "seed") for each in requests]
        for split in "seed", "tree":
            shared = [measure(each, given.workers, split) for each in requests]
            pairs = [(ours.score, plain.score) for (ours, _), (plain, _) in zip(shared, alone, strict=True)]
            signs = [comparing.compare(*pair) for pair in pairs]
            admitted = fmean(sum(ours.admitted.values()) / sum(plain.admitted.values()) - 1 for ours, plain in pairs)
            goodput = fmean(ours.goodput / plain.goodput - 1 for ours, plain in pairs)
            cells = [f"`{family}`", split, "/".join(str(signs.count(sign)) for sign in (1, 0, -1))]
            cells += [f"{admitted:+.2%}", f"{goodput:+.2%}"]
            cells += [f"{fmean(spent_s for _, spent_s in runs):.2f}" for runs in (shared, alone)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
