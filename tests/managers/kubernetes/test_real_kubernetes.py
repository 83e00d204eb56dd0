"""The loop against a real API server, always under the role in deploy/scheduler."""

import json
import os
import signal
import socket
import sys
import threading
from collections import Counter
from contextlib import suppress
from itertools import groupby

import pytest
import yaml

import placement
from placement.client.errors import ServiceConnectionError
from placement.formats.kubernetes.objects import Pod
from placement.managers.kubernetes.api import Api, RefusedError
from placement.managers.kubernetes.lease import LEASES, Lease
from placement.managers.kubernetes.loop import Loop
from placement.managers.kubernetes.mirror import Mirror
from placement.managers.kubernetes.settings import Settings
from placement.managers.shadow import Tally
from placement.managers.solving import Solver
from tests.cli.running import run
from tests.formats.kubernetes_objects import KUEUE, RACK, affinity, avoiding, gang, node, pod, template, thing
from tests.managers.kubernetes.control_plane import PROGRAMS, ROOT, ControlPlane, eventually, process

pytestmark = pytest.mark.xdist_group("kubernetes")

PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
OURS = {"schedulerName": "placement"}
GATED = {"schedulingGates": [{"name": "placement/gate"}]}
ONE_RACK = {KUEUE + "podset-required-topology": RACK}
# Names interleave the racks, so that their order is no help.
RACK_OF = {f"n{index}": f"r{index % 3}" for index in range(12)}


class Cluster(ControlPlane):
    def bound(self):
        return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in self.get(PODS)["items"]}

    def spec(self, name):
        return self.get(f"{PODS}/{name}")["spec"]

    def told(self, name):
        return [each["message"] for each in self.get(EVENTS, fieldSelector=f"involvedObject.name={name}")["items"]]

    def remove(self, *names):
        for name in names:
            self.api.call("DELETE", f"{PODS}/{name}", gracePeriodSeconds=0)

    def free_lease(self):
        self.api.call("PATCH", f"{LEASES}/placement", {"spec": {"holderIdentity": None}})

    def command(self, *flags):
        result = run("kubernetes", "--kubeconfig", self.config, "--time-limit", "0", *flags)
        assert result.exit_code == 0, result.output
        return result.stdout

    def loop(self, solve=placement.solve, config=None, tally=None, **settings):
        settings = Settings(**{"apply": True, "time_limit_s": 0} | settings)
        loop = Loop(Api(config or self.config), Solver(solve), settings, self.said.append, tally)
        self.loops.append(loop)
        return loop

    def assert_within_capacity(self):
        taken = Counter()
        for each in self.get(PODS)["items"]:
            if host := each["spec"].get("nodeName"):
                taken[host] += int(each["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])
        assert taken.keys() <= RACK_OF.keys()
        assert max(taken.values()) <= 8


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if not (PROGRAMS / "kube-apiserver").exists():
        stop = pytest.fail if os.getenv("PLACEMENT_NEED_MANAGERS") == "1" else pytest.skip
        stop("Kubernetes is not installed: run make kubernetes-tools")
    with Cluster(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.start().create(*(node(name, rack) for name, rack in RACK_OF.items()))
        for name in ("rbac", "evictions", "deployment"):
            plane.create(*yaml.safe_load_all((ROOT / f"deploy/scheduler/{name}.yaml").read_text()))
        tokens = "/api/v1/namespaces/kube-system/serviceaccounts/placement-scheduler/token"
        plane.token = json.loads(plane.api.call("POST", tokens, {"spec": {}}))["status"]["token"]
        plane.config = plane.kubeconfig("loop", plane.token)
        eventually(lambda: Api(plane.config).call("GET", f"{LEASES}/placement"))
        yield plane


@pytest.fixture
def cluster(plane):
    plane.said, plane.loops = [], []
    yield plane
    for loop in plane.loops:
        loop.close()
    plane.free_lease()
    plane.api.call("DELETE", PODS, gracePeriodSeconds=0)
    plane.api.call("DELETE", EVENTS)


def play_until(loop, probe):
    return eventually(lambda: loop.play() or probe())


def assert_in_rank_order(bound, name, size):
    hosts = [bound[f"{name}-{rank}"] for rank in range(size)]
    for domains in (hosts, [RACK_OF[host] for host in hosts]):
        assert len(list(groupby(domains))) == len(set(domains))
    return hosts


def test_without_apply_the_plan_is_shown_and_nothing_changes(cluster):
    cluster.create(*gang("a", 2, **OURS), pod("g", **GATED), pod("huge", 9, **OURS))
    before = [cluster.get(path)["items"] for path in (PODS, EVENTS)], cluster.get(f"{LEASES}/placement")
    plan = cluster.command("--once", "--evict")
    assert "start default/podgroup/a on " in plan
    assert "wait  default/pod/huge (never_fits)" in plan
    assert "hand back default/g" in cluster.command("--release-all")
    assert before == ([cluster.get(path)["items"] for path in (PODS, EVENTS)], cluster.get(f"{LEASES}/placement"))


def test_the_role_allows_no_more_than_the_loop_needs(cluster):
    api = Api(cluster.config)
    for method, path in [("GET", "/api/v1/secrets"), ("DELETE", PODS), ("POST", PODS), ("POST", LEASES)]:
        with pytest.raises(RefusedError, match="403"):
            api.call(method, path, {})


def test_gangs_land_whole_in_their_domain_in_rank_order_and_the_rest_are_told_why(cluster, service_url):
    job = thing("batch/v1", "Job", "job", {"parallelism": 3, "template": template()})
    labels = {"batch.kubernetes.io/job-name": "job"}
    cluster.create(
        job,
        *(pod(f"job-{rank}", 8, labels, **OURS) for rank in range(2)),
        *gang("racked", 8, 4, ONE_RACK, **OURS),
        *gang("wide", 12, 2, **OURS),
        *gang("too-wide", 5, 8, ONE_RACK, **OURS),
        *gang("typo", 2, 1, {KUEUE + "podset-required-topology": "rakc"}, **OURS),
        pod("choosy", 1, affinity=avoiding({"app": "x"}, RACK), **OURS),
        pod("unadmitted", 1, schedulingGates=[{"name": KUEUE + "admission"}], **OURS),
        pod("stranger", 1),
    )
    cluster.command("--once", "--apply")
    bound = cluster.bound()
    assert {name.rsplit("-", 1)[0] for name, host in bound.items() if host} == {"racked", "wide"}
    assert len({RACK_OF[host] for host in assert_in_rank_order(bound, "racked", 8)}) == 1
    assert_in_rank_order(bound, "wide", 12)
    reasons = {"job-0": "2 of its 3", "too-wide-4": "never_fits", "typo-0": "'rakc'", "choosy": "anti-affinity"}
    for name, reason in (reasons | {"unadmitted": "admission"}).items():
        (message,) = cluster.told(name)
        assert reason in message
    assert not cluster.told("stranger")
    cluster.create(pod("job-2", 8, labels, **OURS))
    cluster.command("--once", "--apply", "--server", service_url)
    assert_in_rank_order(cluster.bound(), "job", 3)
    cluster.assert_within_capacity()


def test_a_loop_killed_halfway_through_a_gang_is_finished_in_rank_order_by_the_next(cluster, tmp_path):
    # The server refuses some ranks, which holds the gang half placed for as long as the test needs.
    admission, names = "admissionregistration.k8s.io/v1", "['big-2', 'big-3', 'big-9', 'big-12']"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": f"!(request.name in {names})"}],
    }
    policies, bindings = (f"/apis/{admission}/validatingadmissionpolic{end}" for end in ("ies", "ybindings"))
    cluster.api.call("POST", policies, {"metadata": {"name": "halt"}, "spec": policy})
    binding = {"policyName": "halt", "validationActions": ["Deny"]}
    cluster.api.call("POST", bindings, {"metadata": {"name": "halt"}, "spec": binding})
    cluster.create(*gang("big", 16, 4, **OURS))

    def refuses():
        try:
            body = {"metadata": {"name": "big-2"}, "target": {"name": "n0"}}
            cluster.api.call("POST", f"{PODS}/big-2/binding", body, dryRun="All")
        except RefusedError:
            return True

    eventually(refuses)
    command = [sys.executable, "-m", "placement", "kubernetes", "--kubeconfig", cluster.config, "--apply"]
    with process(tmp_path / "first", *command, "--time-limit", "0"):
        eventually(lambda: sum(map(bool, cluster.bound().values())) == 12)
    cluster.free_lease()
    refused = run("kubernetes", "--kubeconfig", cluster.config, "--once", "--apply")
    assert (refused.exit_code, "fail  default/podgroup/big" in refused.stdout) == (1, True)
    cluster.api.call("PATCH", f"{LEASES}/placement", {"spec": {"holderIdentity": "killed"}})
    cluster.api.call("DELETE", f"{bindings}/halt")
    eventually(lambda: not refuses())
    cluster.create(*gang("rival", 4, 8, ONE_RACK, **OURS), *gang("late", 2, 8, **OURS))
    with process(tmp_path / "second", *command, "--interval", "0.1") as second:
        eventually(lambda: "Standing by" in (tmp_path / "second").read_text())
        assert sum(map(bool, cluster.bound().values())) == 12
        cluster.free_lease()
        eventually(lambda: cluster.bound()["rival-3"])
        second.send_signal(signal.SIGTERM)
        assert second.wait(30) == 0
    bound = cluster.bound()
    assert "finish default/podgroup/big as planned" in (tmp_path / "second").read_text()
    assert_in_rank_order(bound, "big", 16)
    assert len({RACK_OF[host] for host in assert_in_rank_order(bound, "rival", 4)}) == 1
    assert bound["late-0"] is bound["late-1"] is None
    assert "holderIdentity" not in cluster.get(f"{LEASES}/placement")["spec"]
    cluster.assert_within_capacity()


def test_a_lease_passes_on_only_when_its_holder_falls_silent(cluster):
    cluster.api.call("PATCH", f"{LEASES}/placement", {"spec": {"holderIdentity": "crashed"}})
    heir, rival = Lease(Api(cluster.config), 1.5), Lease(Api(cluster.config))
    assert not heir.acquire()
    eventually(heir.acquire)
    assert not rival.acquire()
    heir.release()
    assert rival.acquire()
    rival.release()


class Relay:
    """Passes connections on to the API server, until the test cuts them."""

    def __init__(self, port):
        self.listener, self.ends = socket.create_server(("127.0.0.1", 0)), []
        threading.Thread(target=self.serve, args=(port,), daemon=True).start()

    def serve(self, port):
        with suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)

    def cut(self):
        for end in self.ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_a_lost_watch_is_survived_and_terminating_pods_keep_their_room(cluster, caplog):
    relay = Relay(cluster.port)
    loop = cluster.loop(config=cluster.kubeconfig("relayed", cluster.token, relay.listener.getsockname()[1]))
    cluster.create(*gang("old", 12, **OURS))
    play_until(loop, lambda: all(cluster.bound().values()))
    eventually(lambda: relay.cut() or "Lost the watch of /api/v1/pods" in caplog.text)
    cluster.api.call("DELETE", f"{PODS}/old-5")
    cluster.create(pod("new", **OURS))
    assert "insufficient" in play_until(loop, lambda: cluster.told("new"))[0]
    freed = cluster.bound()["old-5"]
    cluster.remove("old-5")
    assert play_until(loop, lambda: cluster.bound()["new"]) == freed
    relay.listener.close()


def test_a_watch_goes_on_past_bookmarks_and_its_own_end(cluster, monkeypatch, caplog):
    api, lines = Api(cluster.config), []
    watch = api.watch
    monkeypatch.setattr(api, "watch", lambda *at: (lines.append(line) or line for line in watch(*at[:2], 3)))
    mirror = Mirror(api, PODS, Pod, threading.Event())
    mirror.current()
    made = []

    def bookmarked():
        """The server sends a bookmark only where something has changed since the watch began."""
        made.append(cluster.create(pod(f"before{len(made)}")))
        return any("BOOKMARK" in line for line in lines)

    eventually(bookmarked, pause_s=0.5)
    cluster.create(pod("after", annotations={"odd": "a\x85b"}))
    eventually(lambda: len(mirror.current()) == len(made) + 1)
    mirror.forget()
    assert f"Lost the watch of {PODS}" not in caplog.text


def test_decisions_that_the_watch_has_not_shown_yet_keep_their_room(cluster):
    cluster.create(*gang("first", 12, **OURS), pod("second", **OURS))
    loop = cluster.loop()
    stale = loop._pods.current()
    loop._pods.current = stale.copy
    loop.play()
    loop.play()
    assert not [line for line in cluster.said if line.startswith("fail")]
    assert any(line.startswith("wait  default/pod/second (insufficient)") for line in cluster.said)
    cluster.assert_within_capacity()


def test_a_node_that_another_scheduler_fills_during_the_solve_is_not_used(cluster):
    def solve(request):
        answer = placement.solve(request)
        if "intruder" not in cluster.bound():
            cluster.create(pod("intruder", nodeName=answer.allocations[0].tasks[0].node))
            eventually(lambda: len(loop._pods.current()) == 2)
        return answer

    cluster.create(pod("ours", **OURS))
    loop = cluster.loop(solve)
    play_until(loop, lambda: cluster.bound()["ours"])
    cluster.assert_within_capacity()


def test_gated_pods_are_pinned_keep_their_room_and_are_bound_there_by_the_native_scheduler(cluster):
    cluster.create(
        *gang("pinned", 4, 8, ONE_RACK, affinity=affinity((RACK, "NotIn", "r0"), (RACK, "In", "r2")), **GATED)
    )
    cluster.command("--once", "--apply")
    cluster.create(*gang("rest", 8, **OURS, **GATED), pod("extra", **OURS))
    cluster.create(pod("choosy", 0, affinity=avoiding({"app": "x"}, RACK), **GATED))
    assert "hand back default/choosy" in cluster.command("--once", "--apply")
    with cluster.native_scheduler():
        eventually(lambda: [name for name, host in cluster.bound().items() if not host] == ["extra"])
    hosts = assert_in_rank_order(cluster.bound(), "pinned", 4)
    assert {RACK_OF[host] for host in hosts} in ({"r1"}, {"r2"})
    assert ",".join(hosts) == cluster.get(f"{PODS}/pinned-0")["metadata"]["annotations"]["placement/plan"]
    cluster.assert_within_capacity()


def test_gated_pods_go_back_when_the_solver_stays_down_or_on_release_all(cluster):
    def down(_):
        raise ServiceConnectionError("no route")

    cluster.create(pod("gated", **GATED), pod("named", **OURS))
    for patience_s, released in ((300, False), (0, True)):
        loop = cluster.loop(down, hand_back_after_s=patience_s)
        with pytest.raises(ServiceConnectionError):
            loop.play()
        loop.close()
        assert ("schedulingGates" not in cluster.spec("gated")) == released
    assert "affinity" not in cluster.spec("gated")
    assert "no answer" in cluster.told("named")[0]
    cluster.create(pod("twice", schedulingGates=[{"name": "other/gate"}, {"name": "placement/gate"}]))
    assert "stuck default/named" in cluster.command("--release-all", "--apply")
    assert cluster.spec("twice")["schedulingGates"] == [{"name": "other/gate"}]


def test_a_pinned_pod_that_does_not_start_is_replaced_by_one_for_the_native_scheduler(cluster):
    owned = pod("owned", **GATED)
    owned["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "1"}]
    cluster.create(owned, pod("bare", **GATED))
    loop = cluster.loop(evict=True, hand_back_after_s=0)
    play_until(loop, lambda: "owned" not in cluster.bound() and cluster.told("bare"))
    cluster.create(owned)
    play_until(loop, lambda: "schedulingGates" not in cluster.spec("owned"))
    assert "affinity" not in cluster.spec("owned")
    assert "A pin cannot be removed" in cluster.told("bare")[0]


def test_evictions_are_opt_in_whole_and_within_disruption_budgets(cluster):
    cluster.create(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "hi"}, "value": 9}
    )
    cluster.create(*gang("guarded", 2, **OURS), *gang("plain", 4, **OURS))
    cluster.create(*(pod(f"foreign-{index}", nodeName=f"n{index}") for index in range(6)))
    cluster.command("--once", "--apply")
    selector = {"matchLabels": {KUEUE + "pod-group-name": "guarded"}}
    cluster.create(thing("policy/v1", "PodDisruptionBudget", "one", {"maxUnavailable": 1, "selector": selector}))
    status = {"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1}
    cluster.api.call("PATCH", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/one/status", {"status": status})
    for name in cluster.bound():
        running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.api.call("PATCH", f"{PODS}/{name}/status", {"status": running})
    cluster.create(pod("urgent", priorityClassName="hi", **OURS))

    def leaving():
        return [
            each["metadata"]["name"] for each in cluster.get(PODS)["items"] if "deletionTimestamp" in each["metadata"]
        ]

    cluster.command("--once", "--apply")
    assert not leaving()
    loop = cluster.loop(evict=True, time_limit_s=0.2)
    victims = play_until(loop, leaving)
    assert any("budget one allows 1" in line for line in cluster.said)
    loop.play()
    loop.close()
    # A successor knows nothing of the spared gang, nor of the claim.
    assert "evict" not in cluster.command("--once", "--apply", "--evict")
    assert leaving() == victims == [f"plain-{rank}" for rank in range(4)]
    assert cluster.bound()["urgent"] is None
    cluster.remove(*victims)
    cluster.command("--once", "--apply", "--evict")
    assert cluster.bound()["urgent"]
    cluster.assert_within_capacity()


def test_shadow_compares_jobs_that_never_opted_in(cluster):
    tally = Tally(placement.solve)
    loop = cluster.loop(tally=tally, apply=False)
    loop.play()
    for each, host in zip(gang("theirs", 2), ("n0", "n1"), strict=True):
        each["spec"]["nodeName"] = host
        cluster.create(each)
        eventually(lambda host=host: any(pod.spec.node_name == host for pod in loop._pods.current().values()))
    loop.play()
    assert (tally.compared, tally.ours[RACK], tally.theirs[RACK]) == (1, 1, 2)


@pytest.mark.parametrize("content", [None, "", "- a", "{]", "clusters: []"])
def test_a_bad_kubeconfig_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    result = run("kubernetes", "--kubeconfig", tmp_path / "config", "--once")
    assert (result.exit_code, "config: cannot be used" in result.output) == (2, True)
