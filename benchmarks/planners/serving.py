"""Random requests for 200 models on 600 GPUs."""


def _request(dice, scale, *, cut=False, **more):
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
    return {
        "gpus": gpus,
        "gpu_memory": "80G",
        "max_group_gpus": 64,
        "models": models,
        "streams": streams,
        **more,
    }


def cases(draw):
    yield "large models cut", draw(_request)
    yield "any model cut", draw(_request, cut=True)
    yield "fewest GPUs for 3×", draw(_request, burst_tolerance=3)
