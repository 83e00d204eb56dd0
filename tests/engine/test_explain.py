"""Explanations, each held to a fresh solve of the request that its edits describe."""

import copy

import pytest

from placement import InputError, explain, solve
from tests.support.builders import job, node, racks, request, role, tasks
from tests.support.random_requests import random_request, with_neighbours, with_queues

PATIENT = {"time_limit_s": 600, "max_iterations": 200}


def applied(data, edits):
    """As the manual describes edits. Removals go last, from the end, so that none shifts an index."""
    data = copy.deepcopy(data)
    removals = sorted((edit for edit in edits if edit.value is None), key=lambda edit: edit.path, reverse=True)
    for edit in [edit for edit in edits if edit.value is not None] + removals:
        holder, (*parents, last) = data, edit.path
        for key in parents:
            empty = [] if key == "tolerations" else {}
            holder = holder[key] if isinstance(holder, list) else holder.setdefault(key, empty)
        if edit.value is None:
            del holder[last]
        elif isinstance(holder, list) and last >= len(holder):
            holder.append(edit.value)
        else:
            holder[last] = edit.value
    return data


def explained(data, name="x"):
    data = data | {"options": data["options"] | PATIENT}
    explanation = explain(data, name)
    assert explanation.complete
    for change in explanation.changes:
        assert name in [each.job for each in solve(applied(data, change.edits)).allocations], change
    return explanation


def messages(explanation):
    return [change.message for change in explanation.changes]


def test_a_gang_too_large_for_a_rack_may_spread_or_shrink():
    explanation = explained(racks(job("x", role(3, 8), within="rack")))
    assert (explanation.outcome, explanation.reason, explanation.blocked_by) == ("waits", "never_fits", ["within"])
    # Two nodes hold three tasks only if one holds two.
    assert messages(explanation) == [
        "Drop `within`.",
        "Ask for 2 tasks, not 3.",
        "Ask for 4 GPUs in each task, not 8 GPUs.",
    ]


def test_a_level_is_widened_no_more_than_it_must_be():
    explanation = explained(racks(job("x", role(2, 8), within="node")))
    assert messages(explanation)[0] == "Widen `within` from node to rack."


def test_only_the_rule_that_blocks_is_named():
    nodes = [node("a", labels={"zone": "a", "disk": "ssd"}, used={"gpu": 8}), node("b", labels={"disk": "ssd"})]
    explanation = explained(request(nodes, job("x", role(selector={"zone": "a", "disk": "ssd"}))))
    assert explanation.blocked_by == ["selector.zone"]
    assert [change.nodes for change in explanation.changes] == [["b"]]


def test_rules_that_block_together_are_relaxed_together():
    nodes = [node("a", gpu_model="A100", taints=["spot", "old"])]
    explanation = explained(request(nodes, job("x", role(2, gpu_models=["H100"]), within="node")))
    assert messages(explanation) == ["Allow any GPU model, and tolerate the taint spot, and tolerate the taint old."]


def test_the_least_max_per_is_found():
    explanation = explained(racks(job("x", role(10, max_per={"node": 1}))))
    assert messages(explanation) == ["Allow 3 tasks per node.", "Ask for 4 tasks, not 10."]


def test_an_outranked_job_needs_to_pass_only_the_last_winner():
    jobs = [job(name, role(1, 8), priority=priority) for name, priority in (("a", 9), ("b", 4), ("x", 0))]
    explanation = explained(request([node("n[1-2]")], *jobs))
    assert (explanation.reason, messages(explanation)) == ("outranked", ["Raise its priority to 5."])


def test_a_limit_is_raised_by_what_is_missing():
    data = racks(job("old", role(1, 4), queue="q", running=tasks("a1")), job("x", role(1, 8), queue="q"))
    explanation = explained(data | {"queues": [{"name": "q", "limit": {"gpu": 10}}]})
    assert (explanation.reason, explanation.blocked_by) == ("quota", ["limit.gpu"])
    assert "Raise queue q's limit on gpu to 12." in messages(explanation)


def test_a_job_in_the_way_is_moved_or_evicted():
    jobs = [
        job(name, role(1, 4), running=tasks(on), priority=rank) for name, on, rank in (("a", "n1", 1), ("b", "n2", 0))
    ]
    explanation = explained(request([node("n[1-2]")], *jobs, job("x", role(1, 8))))
    assert messages(explanation) == ["Move b.", "Ask for 4 GPUs in each task, not 8 GPUs.", "Evict b."]
    assert explanation.changes[0].edits[0].value == [{"rank": 0, "node": "n1", "gpus": [4, 5, 6, 7]}]


def test_only_the_victims_in_one_rack_are_named_and_permanent_jobs_are_spared():
    jobs = [job(on, role(1, 8), running=tasks(on), permanent=on == "a2") for on in ("a1", "a2", "b1", "b2")]
    assert messages(explained(racks(*jobs, job("x", role(2, 8), within="rack")))) == ["Evict b1, b2."]


def test_cleared_room_is_no_use_to_a_job_that_is_outranked_for_it():
    jobs = [job("old", role(1, 8), running=tasks("n")), job("rival", role(1, 8), priority=3), job("x", role(1, 8))]
    assert messages(explained(request([node("n")], *jobs))) == ["Evict old, and raise its priority to 4."]


def test_jobs_that_run_or_start_need_no_change():
    data = racks(job("old", running=tasks("a1")), job("x", role(2, 8)))
    assert (explained(data, "old").outcome, explained(data).message) == ("runs", "It starts on 2 nodes.")
    assert explained(data).solves == 1


def test_a_victim_is_told_for_whom():
    victim = job("old", role(1, 8), running=tasks("n"), preemptible=True)
    explanation = explained(request([node("n")], victim, job("x", role(1, 8), priority=1)), "old")
    assert (explanation.outcome, explanation.message) == ("evicted", "It is evicted for x.")


def test_without_time_there_is_still_a_reason():
    explanation = explain(racks(job("x", role(5, 8)), options={"time_limit_s": 0}), "x")
    assert (explanation.reason, explanation.changes, explanation.complete) == ("never_fits", [], False)


def test_an_unknown_job_is_named():
    with pytest.raises(InputError, match=r"no job named 'trian'\. Write 'train'"):
        explain(racks(job("train")), "trian")


def test_every_change_starts_its_job_in_random_requests():
    kinds = set()
    for seed in range(20):
        data = with_queues(with_neighbours(random_request(seed, rules=0.3), seed), seed)
        kinds |= {change.kind for change in explained(data, "j0").changes}
    assert kinds >= {"relax", "shrink", "quota", "several"}


@pytest.mark.parametrize(
    ("old", "words"),
    [
        (job("old", role(1, 4), preemptible=True, running=tasks("a")), "evicting old"),
        (job("old", role(1, 4), movable=True, running=tasks("a")), "moving old"),
        (job("old", role(1, 4, max_count=2), movable=True, running=tasks("b", "a")), "shrinking old"),
    ],
)
def test_a_job_that_starts_names_those_that_make_way(old, words):
    data = request([node("a"), node("b", 4)], old, job("x", role(1, 8), priority=1))
    assert explained(data).message == f"It starts on 1 node, after {words}."


def test_a_job_with_axes_shrinks_along_its_data_axis():
    axes = [{"name": name, "size": size, "bytes_per_step": 0} for name, size in (("pipeline", 16), ("data", 3))]
    explanation = explained(racks(job("x", role(6, 8), training={"compute_s": 1, "axes": axes})))
    assert messages(explanation) == ["Ask for 4 tasks, not 6, with a data axis of 2."]


def test_a_change_that_the_job_cannot_take_does_not_spoil_the_others():
    training = {"compute_s": 1, "axes": [{"name": "tensor", "size": 24, "bytes_per_step": 0}]}
    explanation = explained(racks(job("x", role(3, 8, gpu_models=["H100"]), within="rack", training=training)))
    assert messages(explanation) == ["Drop `within`, and allow any GPU model."]


def test_a_task_on_a_shared_device_may_give_up_its_guarantee_or_some_memory():
    first = job("first", role(1, 0.25, guaranteed=True), running=tasks("n"), permanent=True)
    nodes = [node("n", 1, gpu_memory="80Gi")]
    assert messages(explained(request(nodes, first, job("x", role(1, 0.25, guaranteed=True))))) == [
        "Drop `guaranteed`."
    ]
    assert messages(explained(request(nodes, first, job("x", role(1, 0.25, gpu_memory="64Gi"))))) == [
        "Ask for 56Gi of GPU memory in each task, not 64Gi of GPU memory."
    ]
