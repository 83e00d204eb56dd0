"""Every profile under five settings. The profiles have no exits and one GPU model, so those here are made up."""

from benchmarks.planners.profiles import profiles, total
from placement.formats.pipedream import Document


def _with_exits(layers: list[Document]) -> list[Document]:
    """Two samples in five leave near each quarter of the time, at layers that no edge passes by."""
    place_of = {layer["name"]: place for place, layer in enumerate(layers)}
    passed = {
        place
        for layer in layers
        for name in layer["after"]
        for place in range(place_of[name] + 1, place_of[layer["name"]])
    }
    read = {name for layer in layers for name in layer["after"]}
    first = max(place for place, layer in enumerate(layers) if not layer["after"])
    last = min(place for place, layer in enumerate(layers) if layer["name"] not in read)
    done = {
        p: total(layers[: p + 1], "time_s") / total(layers, "time_s") for p in range(first + 1, last) if p not in passed
    }
    exits = {min(done, key=lambda place: abs(done[place] - share)) for share in (0.25, 0.5, 0.75) if done}
    return [layer | {"exit_share": 0.4 * (place in exits)} for place, layer in enumerate(layers)]


def cases(_draw):
    for name, layers in profiles().items():
        alone_s, weights = total(layers, "time_s"), total(layers, "memory")
        gpus = [
            {"model": "fast", "speed": 2.5, "cost_per_hour": 4.1},
            {"model": "middle", "cost_per_hour": 1.3},
            {"model": "slow", "speed": 0.45, "cost_per_hour": 0.5},
        ]
        few = [kind | {"count": count} for kind, count in zip(gpus, (4, 10, 30), strict=True)]
        largest = max(layer["memory"] for layer in layers)
        small = [kind | {"memory": max(weights // 3, largest)} for kind in gpus]
        common = {"layers": layers, "objective": "cost", "gbps": 100, "rate_per_s": 24.3 / alone_s}
        settings = {
            "exits": {"gpus": gpus, "layers": _with_exits(layers), "max_latency_s": 2 * alone_s},
            "latency": {"gpus": gpus, "max_latency_s": 0.8 * alone_s},
            "stock": {"gpus": few, "max_latency_s": 1.5 * alone_s},
            "a third fits": {"gpus": small, "objective": "gpus"},
            "impossible rate": {"gpus": few, "rate_per_s": 100 / alone_s},
        }
        for setting, request in settings.items():
            yield f"{name}: {setting}", [common | request]
