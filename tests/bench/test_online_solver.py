import random

import pytest

import placement
from placement.bench.online_solver import SolverPolicy
from placement.bench.pods import Pod
from placement.models import Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.builders import job, request


@pytest.mark.parametrize("seed", range(3))
def test_the_policy_does_what_solve_does_with_each_pod(seed):
    draw = random.Random(seed)
    nodes = [
        {"name": f"n{n}", "resources": {"gpu": draw.choice([2, 4, 8]), "cpu": 50 + n}, "gpu_model": "ab"[n % 2]}
        for n in range(8)
    ]
    sizes = [(0, 8), (0.23, 2), (0.47, 6), (0.81, 9), (1, 3), (1, 12), (2, 17), (4, 31)]
    roles = [{"resources": {"gpu": gpu, "cpu": cpu}} for gpu, cpu in sizes]
    roles.append({"resources": {"gpu": 1, "cpu": 5}, "gpu_models": ["a"]})
    pods = [job(f"p{n}", draw.choice(roles)) for n in range(60)]
    trace = resolve(read(request(nodes, *pods), Request))
    policy, running = SolverPolicy(trace), []
    for pod, listed, gang in zip(pods, trace.request.jobs, trace.gang_of, strict=True):
        choice = policy.place(Pod(listed, trace.gangs[gang].roles[0], gang))
        tasks = [task for each in placement.solve(request(nodes, *running, pod)).allocations for task in each.tasks]
        assert [(task.node, task.gpus) for task in tasks] == ([(f"n{choice[0]}", choice[1])] if choice else [])
        running += [pod | {"running": [{"rank": 0, "node": task.node, "gpus": task.gpus}]} for task in tasks]
    assert 20 < len(running) < 60
