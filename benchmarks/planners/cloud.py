"""Random requests for 100 tasks."""

import placement

_GPU_SPEEDS = {"T4": 1, "L4": 1.8, "V100": 2.6, "A100": 6, "H100": 13}


def _request(dice, scale, *, chain=False, slack=None, **more):
    """Five GPU models in ten regions of three clouds. `slack` puts the deadline at so many times the quickest plan."""
    offers = []
    for region in range(10):
        for model, speed in _GPU_SPEEDS.items():
            price = 0.4 * speed**1.25 * dice.uniform(0.7, 1.4)
            place = {"cloud": f"cloud{region % 3}", "region": f"region{region}", "instance": model, "gpu_model": model}
            offers.append({**place, "price_per_hour": price, "spot_price_per_hour": price * dice.uniform(0.3, 0.9)})
    tasks = []
    for at in range(round(100 * scale)):
        near, work = range(max(at - 12, 0), at), 3600 * dice.lognormvariate(2, 1)
        after = near[-1:] if chain else dice.sample(near, min(at, dice.randint(1, 2)))
        runs = [
            {"gpu_model": model, "duration_s": work / _GPU_SPEEDS[model] * dice.uniform(0.7, 1.4)}
            for model in dice.sample(list(_GPU_SPEEDS), dice.randint(3, 5))
        ]
        task = {"name": f"t{at}", "after": [f"t{each}" for each in after], "runs": runs, "spot": dice.random() < 0.5}
        tasks.append({**task, "spot_overhead": 0.2, "output_bytes": f"{dice.lognormvariate(2, 1.5):.2f}G"})
        if dice.random() < 0.2:
            store = dice.choice(offers)
            tasks[-1]["input"] = {"cloud": store["cloud"], "region": store["region"], "bytes": "200G"}
    request = {"offers": offers, "tasks": tasks, **more}
    if slack:
        request["deadline_s"] = slack * placement.plan("cloud", {**request, "objective": "time"}).value
    return request


def cases(draw):
    yield "chain, cost", draw(_request, chain=True)
    yield "graph, cost", draw(_request)
    yield "graph, cost by a deadline", draw(_request, slack=1.5)
    yield "graph, time", draw(_request, objective="time")
