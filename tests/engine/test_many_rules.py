"""Requests with more taints or priorities than the quick paths name or price one by one."""

import placement


def test_taints_past_the_first_eight_are_counted_together():
    nodes = [{"name": f"n{n}", "resources": {"gpu": 8}, "taints": [f"t{n}"]} for n in range(12)]
    nodes.append({"name": "both", "resources": {"gpu": 8}, "taints": ["t10", "t11", "t11"]})
    nodes.append({"name": "half", "resources": {"gpu": 8}, "taints": ["t9", "t11"]})
    jobs = [
        {"name": name, "roles": [{"count": count, "resources": {"gpu": 8}, "tolerations": ["t10", "t11", "unused"]}]}
        for name, count in (("fits", 3), ("too-large", 4))
    ]
    answer = placement.solve({"cluster": {"nodes": nodes}, "jobs": jobs})
    assert {task.node for task in answer.allocations[0].tasks} == {"n10", "n11", "both"}
    assert answer.unplaced[0].message.endswith("1 by the taint t6, 1 by the taint t7, 3 by other taints.")


def test_evictions_at_many_priorities_are_all_proved():
    role = {"resources": {"gpu": 8}}
    running = [
        {
            "name": f"r{n}",
            "priority": n,
            "preemptible": True,
            "roles": [role],
            "running": [{"rank": 0, "node": f"n{n}"}],
        }
        for n in range(30)
    ]
    urgent = {"name": "urgent", "priority": 99, "roles": [{"count": 20, **role}]}
    cluster = {"nodes": [{"name": "n[0-29]", "resources": {"gpu": 8}}]}
    options = {"max_iterations": 2000, "time_limit_s": 60}
    answer = placement.solve({"cluster": cluster, "jobs": [*running, urgent], "options": options})
    assert {entry["job"] for entry in answer.preempted} == {f"r{n}" for n in range(20)}
    assert answer.status == "optimal"
