"""Every profile under six settings, and then all of them at once on shared tiers."""

from benchmarks.planners.profiles import profiles, total


def cases(_draw):
    models = profiles()
    cloud = {"name": "cloud"}
    for name, layers in models.items():
        device = {"name": "device", "speed": 0.2, "gbps": 1, "power_w": 5, "send_power_w": 8}
        small = {**device, "gbps": 0.1, "memory": total(layers, "memory") // 2}
        storage = {"name": "storage", "speed": 0.5, "gbps": 10}
        edge = {"name": "edge", "speed": 0.5, "gbps": 2}
        settings = {
            "latency": {"tiers": [device, cloud]},
            "energy": {"tiers": [device, cloud], "objective": "energy"},
            "latency, half fits": {"tiers": [small, cloud]},
            "throughput": {"tiers": [storage, cloud], "objective": "throughput"},
            "impossible rate": {"tiers": [device, cloud], "rate_per_s": 1000},
            "three tiers": {"tiers": [{**device, "gbps": 5}, edge, cloud], "objective": "throughput"},
        }
        for setting, request in settings.items():
            yield f"{name}: {setting}", [{"layers": layers, **request}]
    workloads = [{"name": name, "layers": layers} for name, layers in models.items()]
    yield (
        "all, sharing",
        [{"workloads": workloads, "tiers": [{**storage, "devices": 2}, cloud], "objective": "throughput"}],
    )
