import math
import random
from collections import Counter
from itertools import combinations_with_replacement, pairwise, permutations, product

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.plans.checks import plan_faults
from placement.models.plans.fabric import EXAMPLE, FabricRequest
from placement.planning.fabric.bounds import least_time
from placement.planning.fabric.traffic import traffic_of

# At 8 Gbps, a gigabyte takes a second.
LINE = {"servers": 3, "link_gbps": 8, "links": [{"source": 0, "destination": 1}, {"source": 1, "destination": 2}]}


def planned(request, **changes):
    return placement.plan("fabric", {**request, "options": {"time_limit_s": 60}, **changes})


def step(name, kind, servers, size, after=(), **more):
    amount = {"duration_s": size} if kind == "compute" else {"bytes": size * 10**9}
    return {"name": name, "kind": kind, "servers": list(servers), "after": list(after), **amount, **more}


def every_wiring(servers, degree):
    """Those to which no link can be added."""
    pairs = list(permutations(range(servers), 2))
    for counts in product(range(degree + 1), repeat=len(pairs)):
        links = +Counter(dict(zip(pairs, counts, strict=True)))
        leaving, entering = (Counter(pair[end] for pair in links.elements()) for end in (0, 1))
        is_full = all(degree in (leaving[source], entering[target]) for source, target in pairs)
        if is_full and max([*leaving.values(), *entering.values()]) <= degree:
            yield links


def every_usage(step, links, servers, degree):
    """Each way to run a step, as the seconds for which it needs each link or server."""
    members = step["servers"]
    if step["kind"] == "compute":
        return [dict.fromkeys(members, step["duration_s"])]
    size = step["bytes"] / 1e9
    if step["kind"] == "all_reduce":
        orders = [(members[0], *rest, members[0]) for rest in permutations(members[1:])]
        choices = [
            ([hop for ring in rings for hop in pairwise(ring)], 2 * size * (len(members) - 1) / len(members) / count)
            for count in range(1, degree + 1)
            for rings in combinations_with_replacement(orders, count)
        ]
    else:
        choices = [
            ([members], size) if step["kind"] == "send" else (list(permutations(members, 2)), size / len(members))
        ]

    def routes(source, target):
        others = set(range(servers)) - {source, target}
        paths = ((source, *via, target) for length in range(servers - 1) for via in permutations(others, length))
        return [list(pairwise(path)) for path in paths if all(hop in links for hop in pairwise(path))]

    usages = {
        frozenset((hop, count * each / links[hop]) for hop, count in Counter(sum(chosen, [])).items())  # noqa: RUF017
        for flows, each in choices
        for chosen in product(*(routes(*flow) for flow in flows))
    }
    return list(map(dict, usages))


def best_time(steps, usages):
    if not any(step["after"] or step["kind"] == "compute" for step in steps):
        return max(sum(map(Counter, usages), Counter()).values())
    best = math.inf
    for order in permutations(range(len(steps))):
        finish, free = {}, Counter()
        for at in order:
            start = max([*(finish.get(name, math.inf) for name in steps[at]["after"]), *(free[r] for r in usages[at])])
            finish[steps[at]["name"]] = end = start + max(usages[at].values())
            free |= dict.fromkeys(usages[at], end)
        best = min(best, max(finish.values()))
    return best


def assert_equals_brute_force(request, wirings, degree):
    best = min(
        best_time(request["steps"], usages)
        for links in wirings
        for usages in product(*(every_usage(each, links, request["servers"], degree) for each in request["steps"]))
    )
    plan, typed = planned(request), read(request, FabricRequest)
    assert (plan.value, plan.status) == (pytest.approx(best), "optimal")
    assert least_time(typed, traffic_of(typed)) <= best + 1e-9


@pytest.mark.parametrize("seed", range(24))
def test_links_rings_routes_and_order_equal_brute_force(seed):
    dice = random.Random(seed)
    servers, degree = (4, 1) if seed % 3 == 0 else (3, 2)
    steps = [step("0", dice.choice(["all_reduce", "all_to_all"]), dice.sample(range(servers), 3), dice.randint(1, 9))]
    for at in range(1, 3 + (degree == 1)):
        after = [str(dice.randrange(at))] if seed % 2 and at > 1 else []
        steps.append(step(str(at), "send", dice.sample(range(servers), 2), dice.randint(1, 9), after))
    request = {"servers": servers, "degree": degree, "link_gbps": 8, "steps": steps}
    assert_equals_brute_force(request, every_wiring(servers, degree), degree)


@pytest.mark.parametrize("seed", range(15))
def test_the_order_on_given_links_equals_brute_force(seed):
    dice = random.Random(seed)
    steps = []
    for at in range(6):
        kind = dice.choice(["send", "send", "compute"] if at else ["send"])
        after = [str(earlier) for earlier in range(at) if dice.random() < 0.3]
        steps.append(step(str(at), kind, dice.sample(range(5), 2), dice.randint(1, 9), after))
    ring = Counter(pairwise([0, 1, 2, 3, 4, 0]))
    links = [{"source": source, "destination": target} for source, target in ring]
    assert_equals_brute_force({"servers": 5, "links": links, "link_gbps": 8, "steps": steps}, [ring], 1)


def test_the_example_meets_its_bound_and_its_job_is_placed():
    # Server 0 sends 3 s of gradients and 3 s of embeddings over two ports.
    plan = planned(EXAMPLE)
    assert (plan.value, plan.bound) == pytest.approx((3, 3))
    cluster = {"nodes": [{"name": "n[1-4]", "resources": {"gpu": 8}}]}
    assert not placement.solve({"cluster": cluster, "jobs": plan.jobs}).unplaced


def test_all_to_all_beats_a_ring():
    # Each pair exchanges 1 s. On a ring each link carries 1 + 2 + ... + 11 flows over 3 ports. With 3 servers at one
    # hop and 8 at two, 19 hops over 3 ports is the bound.
    plan = planned({"servers": 12, "degree": 3, "link_gbps": 8, "steps": [step("x", "all_to_all", [], 12)]})
    assert (plan.alternatives[0].value, plan.bound) == pytest.approx((22, 19 / 3))
    assert plan.value <= 7 + 1e-9


def test_an_urgent_transfer_goes_between_the_pieces_of_another():
    def steps(pieces):
        return [
            step("bulk", "send", [0, 2], 4, pieces=pieces),
            step("first", "compute", [0], 2),
            step("urgent", "send", [0, 1], 1, ["first"]),
            step("second", "compute", [1], 2, ["urgent"]),
        ]

    # Whole, `bulk` either delays the chain to 4 + 1 + 2 or ends at 3 + 4. In halves it fills both gaps.
    assert [planned(LINE, steps=steps(pieces)).value for pieces in (1, 2)] == pytest.approx([7, 5])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": [step("a", "send", [0, 1], 1, "b"), step("b", "send", [0, 1], 1, "a")]}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"steps": [{"name": "a", "kind": "all_reduce"}]}, r"steps\[0\].bytes: 'a' has no profile"),
        ({"steps": [{"name": "a", "kind": "compute"}]}, r"steps\[0\].duration_s: 'a' has no profile"),
        ({"steps": [step("a", "send", [0, 3], 1)]}, r"steps\[0\].servers: there is no server 3"),
        ({"steps": [step("a", "send", [], 1)]}, r"Write \[from, to\]"),
        ({"steps": [step("a", "send", [2, 0], 1)]}, "no route leads from server 2 to 0, as 'a' needs"),
        ({"steps": [step("a", "send", [0, 1], 1)], "degree": 2}, "degree: is given beside `links`"),
        ({"steps": [step("a", "all_to_all", [], 1)], "links": [], "degree": 1, "servers": 512}, "hops of routes"),
    ],
)
def test_errors_name_their_cause(changes, message):
    with pytest.raises(placement.InputError, match=message):
        planned(LINE, **changes)


def test_the_check_refuses_what_is_not_so():
    steps = [step("a", "send", [0, 2], 1), step("b", "send", [1, 2], 1), step("c", "compute", [2], 1, "ab")]
    request, plan = read({**LINE, "steps": steps}, FabricRequest), planned(LINE, steps=steps)
    first, second, last = plan.order
    for changes, fault in (
        ({"links": plan.links[:1]}, "not there"),
        ({"routes": plan.routes[:1]}, "do not carry"),
        ({"order": [first, replace(second, start_s=0.5, finish_s=1.5), last]}, "at once"),
        ({"order": [first, second, replace(last, start_s=1.5, finish_s=2.5)]}, "too soon"),
        ({"order": [replace(first, finish_s=0.5), second, last]}, "a finish of"),
    ):
        assert fault in " ".join(plan_faults(request, replace(plan, **changes)))
    narrower = read({**EXAMPLE, "degree": 1}, FabricRequest)
    assert "ports" in " ".join(plan_faults(narrower, planned(EXAMPLE)))
