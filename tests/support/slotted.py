"""Jobs for the slotted methods, and a count of what a schedule takes that shares no code with them."""

from collections import Counter

from tests.support.builders import job, role


def trainer(name, steps, utility, most=1, training=None, roles=None, **fields):
    """One worker does a step a second."""
    training = {"compute_s": 1, "bytes_per_step": 0} | (training or {})
    roles = roles or [role(max_count=most)]
    return job(name, *roles, steps=steps, utility=utility, training=training, preemptible=True) | fields


def phases_by_job(answer):
    return {
        each.job: [(phase.start_s, phase.finish_s, phase.tasks) for phase in each.phases or [each]]
        for each in answer.allocations
    }


def assert_within_capacity(request, phases):
    """For nodes listed one by one, with plain numbers, and limits on the nodes' own uplinks."""
    nodes = {node["name"]: node for node in request["cluster"]["nodes"]}
    jobs = {job["name"]: job for job in request["jobs"]}
    for now in {start for own in phases.values() for start, _, _ in own}:
        taken, reserved = Counter(), Counter()
        for name, own in phases.items():
            needs = {role.get("name", "worker"): role["resources"] for role in jobs[name]["roles"]}
            tasks = [task for start, finish, tasks in own if start <= now < finish for task in tasks]
            for task in tasks:
                taken.update({(task.node, key): amount for key, amount in needs[task.role].items()})
            if len(hosts := {task.node for task in tasks}) > 1:
                reserved.update(dict.fromkeys(hosts, jobs[name]["training"].get("reserved_gbps", 0)))
        assert all(amount <= nodes[node]["resources"][key] for (node, key), amount in taken.items())
        assert all(gbps <= nodes[node].get("uplink_gbps", gbps) for node, gbps in reserved.items())
