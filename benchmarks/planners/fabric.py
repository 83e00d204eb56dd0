"""Random requests for 128 servers of degree 4."""


def _request(dice, scale, *, traffic):
    servers = round(128 * scale)
    steps = [{"name": "gradients", "kind": "all_reduce", "bytes": f"{dice.uniform(1, 4):.2f}G"}]
    if traffic == "all_to_all":
        steps.append({"name": "embeddings", "kind": "all_to_all", "bytes": f"{dice.uniform(0.5, 2):.2f}G"})
    elif traffic == "sends":
        for at in range(4 * servers):
            size = f"{dice.lognormvariate(-1, 1):.3f}G"
            steps.append({"name": f"s{at}", "kind": "send", "servers": dice.sample(range(servers), 2), "bytes": size})
    else:
        steps = _pipelined(dice, servers)
    return {"servers": servers, "degree": 4, "link_gbps": 100, "steps": steps}


def _pipelined(dice, servers, stages=4):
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


def cases(draw):
    yield "all-reduce and all-to-all", draw(_request, traffic="all_to_all")
    yield "all-reduce and sends", draw(_request, traffic="sends")
    yield "ordered pipeline", draw(_request, traffic="pipelined")
