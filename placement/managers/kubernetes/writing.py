"""Every change that we make to pods."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from placement.formats.kubernetes.matching import NAME_FIELD
from placement.formats.kubernetes.objects import NodeTerm, Pod, Requirement
from placement.formats.kubernetes.rules import PINNED_NODE
from placement.managers.kubernetes import marks
from placement.managers.kubernetes.api import Api, RefusedError, pod_path
from placement.managers.kubernetes.lease import Lease
from placement.managers.rounds import ManagerError, log

Placement = list[tuple[Pod, str]]
"""A gang's waiting pods, each with its node."""

_IN_FLIGHT = 16
_DOUBT_S = 120.0
"""The API server gives up on a call after a minute."""
_LONGEST_PLAN = 64_000
_EVENTS_A_ROUND = 100
_REPEAT_EVENT_S = 1800.0
"""Events expire after an hour."""


class Writer:
    def __init__(self, api: Api, lease: Lease | None) -> None:
        self._api, self._lease = api, lease
        self._promises: dict[str, tuple[str, float]] = {}
        self._told: dict[tuple[str, str], float] = {}
        self._pool = ThreadPoolExecutor(_IN_FLIGHT)
        self._followers = ThreadPoolExecutor(_IN_FLIGHT)

    def promised(self, pods: dict[str, Pod]) -> dict[str, str]:
        """By uid: the node of each pod that we placed, or may have, and that the watch still shows as waiting."""
        now = time.monotonic()
        self._promises = {
            uid: (node, until)
            for uid, (node, until) in self._promises.items()
            if uid in pods and marks.awaits_us(pods[uid]) and now < until
        }
        return {uid: node for uid, (node, _) in self._promises.items()}

    def place(self, gangs: Iterable[tuple[Placement, list[str]]]) -> dict[str, str]:
        """Takes each gang with the nodes of all its ranks. Returns what went wrong, by uid."""
        return {uid: error for errors in self._pool.map(self._place_gang, gangs) for uid, error in errors.items()}

    def release(self, pods: list[Pod]) -> int:
        """Lifts our gate without choosing a node. Returns how many failed."""
        return self._each([partial(self._lift_gate, pod) for pod in pods])

    def evict(self, pod: Pod, *, dry_run: bool = False) -> None:
        options = {"preconditions": {"uid": pod.metadata.uid}, "dryRun": ["All"] * dry_run}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.metadata.name}}
        self._write("POST", f"{pod_path(pod)}/eviction", body | {"deleteOptions": options})

    def tell(self, reasons: Iterable[tuple[Pod, str, str]]) -> None:
        """Posts an Event for each pod, kind of reason and message, unless that pod was lately told that kind."""
        now = time.monotonic()
        self._told = {key: when for key, when in self._told.items() if now - when < _REPEAT_EVENT_S}
        news = [each for each in reasons if (each[0].metadata.uid, each[1]) not in self._told][:_EVENTS_A_ROUND]
        self._told.update(((pod.metadata.uid, kind), now) for pod, kind, _ in news)
        self._each([partial(self._post_event, pod, message) for pod, _, message in news])

    def _each(self, calls: list[Callable[[], None]]) -> int:
        def fails(call: Callable[[], None]) -> bool:
            try:
                call()
            except ManagerError as error:
                log.warning("A call failed: %r", str(error))
                return True
            return False

        return sum(self._pool.map(fails, calls))

    def _place_gang(self, gang: tuple[Placement, list[str]]) -> dict[str, str]:
        """The first pod carries the plan, so that whoever finds the gang half placed can finish it as meant."""
        (first, *others), nodes = gang
        plan = ",".join(nodes)
        errors = self._place(first, {marks.PLAN: plan} if others and len(plan) <= _LONGEST_PLAN else {})
        if errors or not others:
            return errors
        return {uid: error for each in self._followers.map(self._place, others) for uid, error in each.items()}

    def _place(self, choice: tuple[Pod, str], annotations: dict[str, str] | None = None) -> dict[str, str]:
        pod, node = choice
        uid = pod.metadata.uid
        try:
            (self._bind if marks.needs_binding(pod) else self._pin)(pod, node, annotations or {})
        except ManagerError as error:
            if not isinstance(error, RefusedError):
                self._promises[uid] = node, time.monotonic() + _DOUBT_S
            return {uid: str(error)}
        self._promises[uid] = node, math.inf
        return {}

    def _bind(self, pod: Pod, node: str, annotations: dict[str, str]) -> None:
        if marks.is_gated(pod):
            self._lift_gate(pod)
        metadata = {"name": pod.metadata.name, "uid": pod.metadata.uid, "annotations": annotations}
        self._write("POST", f"{pod_path(pod)}/binding", {"metadata": metadata, "target": {"name": node}})

    def _pin(self, pod: Pod, node: str, annotations: dict[str, str]) -> None:
        """A gated pod's affinity may only be narrowed. The hostname label would not do: it need not be unique."""
        required, pin = pod.spec.affinity.node_affinity.required, Requirement(NAME_FIELD, "In", [node])
        terms = required.node_selector_terms if required else [NodeTerm()]
        narrowed = [msgspec.structs.replace(term, match_fields=[*term.match_fields, pin]) for term in terms]
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": narrowed}}}
        written = annotations | {PINNED_NODE: node, marks.PINNED_AT: str(int(time.time()))}
        self._lift_gate(pod, {"annotations": written}, {"affinity": affinity})

    def _lift_gate(self, pod: Pod, metadata: dict[str, Any] | None = None, spec: dict[str, Any] | None = None) -> None:
        # The version makes sure that this is the very pod that we read, with the same gates and rules.
        unchanged = {"resourceVersion": pod.metadata.resource_version}
        gates = {"schedulingGates": [{"name": name} for name in marks.other_gates(pod)]}
        self._write("PATCH", pod_path(pod), {"metadata": unchanged | (metadata or {}), "spec": gates | (spec or {})})

    def _post_event(self, pod: Pod, message: str) -> None:
        about, now = pod.metadata, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": about.namespace, "name": about.name}
        event = {
            "metadata": {"generateName": "placement-"},
            "involvedObject": subject | {"uid": about.uid},
            "type": "Warning",
            "reason": "FailedScheduling",
            "message": message[:1000],
            "source": {"component": marks.SCHEDULER},
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        self._write("POST", f"/api/v1/namespaces/{about.namespace}/events", event)

    def _write(self, method: str, path: str, body: object) -> None:
        if self._lease and not self._lease.held:
            raise RefusedError("the lease was lost", 0)
        self._api.call(method, path, body)
