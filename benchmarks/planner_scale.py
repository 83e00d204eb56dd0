"""The `serving`, `cloud` and `fabric` planners on random requests: time, gap to the bound, and gain over the baseline.

python -m benchmarks.planner_scale --seeds 3 --first-seed 100
"""

import argparse
import random
from functools import partial
from statistics import median

import placement
from placement import planning

GPU_SPEEDS = {"T4": 1, "L4": 1.8, "V100": 2.6, "A100": 6, "H100": 13}


def serving(dice, scale, *, cut=False, **more):
    """Skewed rates. With `cut`, every model may also run on several GPUs; otherwise only those that must."""
    models, streams = [], []
    for at in range(round(200 * scale)):
        memory = dice.choice([1, 3, 7, 14, 14, 26, 26, 40, 68, 140]) * dice.uniform(0.8, 1.15)
        rps = 2000 / memory * dice.uniform(0.5, 2)
        widths = (2, 4) if cut or memory > 80 else ()
        parallel = [{"gpus": gpus, "rps": rps * gpus**0.85} for gpus in widths]
        affinity = "small" if memory < 10 else "large"
        models.append(
            {"name": f"m{at}", "memory": f"{memory:.1f}G", "rps": rps, "parallel": parallel, "affinity": affinity}
        )
        for stream in range(dice.randint(1, 3)):
            load = min(dice.lognormvariate(-1.2, 1), 4)
            streams.append({"name": f"m{at}-{stream}", "model": f"m{at}", "rps": rps * load})
    gpus = round(600 * scale)
    return "serving", {
        "gpus": gpus,
        "gpu_memory": "80G",
        "max_group_gpus": 64,
        "models": models,
        "streams": streams,
        **more,
    }


def cloud(dice, scale, *, chain=False, slack=None, **more):
    """Five GPU models in ten regions of three clouds. `slack` puts the deadline at so many times the quickest plan."""
    offers = []
    for region in range(10):
        for model, speed in GPU_SPEEDS.items():
            price = 0.4 * speed**1.25 * dice.uniform(0.7, 1.4)
            place = {"cloud": f"cloud{region % 3}", "region": f"region{region}", "instance": model, "gpu_model": model}
            offers.append({**place, "price_per_hour": price, "spot_price_per_hour": price * dice.uniform(0.3, 0.9)})
    tasks = []
    for at in range(round(100 * scale)):
        near, work = range(max(at - 12, 0), at), 3600 * dice.lognormvariate(2, 1)
        after = near[-1:] if chain else dice.sample(near, min(at, dice.randint(1, 2)))
        runs = [
            {"gpu_model": model, "duration_s": work / GPU_SPEEDS[model] * dice.uniform(0.7, 1.4)}
            for model in dice.sample(list(GPU_SPEEDS), dice.randint(3, 5))
        ]
        task = {"name": f"t{at}", "after": [f"t{each}" for each in after], "runs": runs, "spot": dice.random() < 0.5}
        tasks.append({**task, "spot_overhead": 0.2, "output_bytes": f"{dice.lognormvariate(2, 1.5):.2f}G"})
        if dice.random() < 0.2:
            store = dice.choice(offers)
            tasks[-1]["input"] = {"cloud": store["cloud"], "region": store["region"], "bytes": "200G"}
    request = {"offers": offers, "tasks": tasks, **more}
    if slack:
        request["deadline_s"] = slack * placement.plan("cloud", {**request, "objective": "time"}).value
    return "cloud", request


def fabric(dice, scale, *, traffic):
    servers = round(128 * scale)
    steps = [{"name": "gradients", "kind": "all_reduce", "bytes": f"{dice.uniform(1, 4):.2f}G"}]
    if traffic == "all_to_all":
        steps.append({"name": "embeddings", "kind": "all_to_all", "bytes": f"{dice.uniform(0.5, 2):.2f}G"})
    elif traffic == "sends":
        for at in range(4 * servers):
            size = f"{dice.lognormvariate(-1, 1):.3f}G"
            steps.append({"name": f"s{at}", "kind": "send", "servers": dice.sample(range(servers), 2), "bytes": size})
    else:
        steps = pipelined(dice, servers)
    return "fabric", {"servers": servers, "degree": 4, "link_gbps": 100, "steps": steps}


def pipelined(dice, servers, stages=4):
    """Each replica computes and sends forwards and back through its stages, and then each stage reduces."""
    steps, replicas = [], servers // stages
    seconds = [dice.uniform(0.02, 0.05) for _ in range(stages)]
    for replica in range(replicas):
        after = []
        visits = [*range(stages), *reversed(range(stages - 1))]
        for at, stage in enumerate(visits):
            here, name = stage * replicas + replica, f"r{replica}-{at}"
            steps.append(
                {"name": name, "kind": "compute", "servers": [here], "duration_s": seconds[stage], "after": after}
            )
            if at + 1 < len(visits):
                ends, after = [here, visits[at + 1] * replicas + replica], [f"{name}-send"]
                steps.append({"name": after[0], "kind": "send", "servers": ends, "bytes": "200M", "after": [name]})
    for stage in range(stages):
        members = list(range(stage * replicas, (stage + 1) * replicas))
        after = [f"r{replica}-{2 * stages - 2 - stage}" for replica in range(replicas)]
        size = f"{dice.uniform(1, 3):.2f}G"
        steps.append(
            {"name": f"reduce{stage}", "kind": "all_reduce", "servers": members, "bytes": size, "after": after}
        )
    return steps


CASES = {
    "`serving`, large models cut": serving,
    "`serving`, any model cut": partial(serving, cut=True),
    "`serving`, fewest GPUs for 3×": partial(serving, burst_tolerance=3),
    "`cloud`, chain, cost": partial(cloud, chain=True),
    "`cloud`, graph, cost": cloud,
    "`cloud`, graph, cost by a deadline": partial(cloud, slack=1.5),
    "`cloud`, graph, time": partial(cloud, objective="time"),
    "`fabric`, all-reduce and all-to-all": partial(fabric, traffic="all_to_all"),
    "`fabric`, all-reduce and sends": partial(fabric, traffic="sends"),
    "`fabric`, ordered pipeline": partial(fabric, traffic="pipelined"),
}


def figures(plans):
    gaps, baseline = [plan.gap for plan in plans], plans[0].alternatives[0].name
    ratios = [plan.value / plan.alternatives[0].value for plan in plans if plan.alternatives[0].valid]
    gains = sorted(max(ratio, 1 / ratio) for ratio in ratios)
    gain = f"{gains[0]:.2f} to {gains[-1]:.2f}" if gains else "it has no plan"
    return f"{max(plan.elapsed_s for plan in plans):.2f} s", f"{median(gaps):.1%}", f"{max(gaps):.1%}", baseline, gain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="times 200 models, 100 tasks and 128 servers")
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    arguments = parser.parse_args()
    planning.warm_up()
    print("| Request | Slowest | Median gap | Worst gap | Baseline | Times better |\n|---|---|---|---|---|---|")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name, case in CASES.items():
        if arguments.only in name:
            plans = [placement.plan(*case(random.Random(seed), arguments.scale)) for seed in seeds]
            print(f"| {' | '.join([name, *figures(plans)])} |")


if __name__ == "__main__":
    main()
