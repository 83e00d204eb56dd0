"""Lets one replica act at a time."""

import socket
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from placement.managers.kubernetes.api import CONFLICT, NOT_FOUND, Api, RefusedError
from placement.managers.rounds import ManagerError, log

# One fixed place, so that replicas with different kubeconfigs still exclude each other.
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
NAME = "placement"
DURATION_S = 15


class Lease:
    """A holder is presumed dead once its record has stood still for `duration_s`, so clocks need not agree."""

    def __init__(self, api: Api, duration_s: float = DURATION_S) -> None:
        self._api, self._duration_s = api, duration_s
        self._identity = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._held_until = 0.0
        self._seen = ("", 0.0)
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)
        self.holder = ""
        self.terms = 0
        """Counts the times that it was gained. In between, another replica may have acted."""

    @property
    def held(self) -> bool:
        return time.monotonic() < self._held_until

    def acquire(self) -> bool:
        """Tries once, unless it is held. From then on it is renewed in the background."""
        if not self.held:
            self._claim()
        if self.held and self._renewer.ident is None:
            self._renewer.start()
        return self.held

    def release(self) -> None:
        self._released.set()
        with self._lock, suppress(ManagerError):
            held, self._held_until = self.held, 0.0
            if held and (lease := self._read())["spec"].get("holderIdentity") == self._identity:
                self._api.call("PUT", f"{LEASES}/{NAME}", lease | {"spec": {}})

    def _keep(self) -> None:
        while not self._released.wait(self._duration_s / 5):
            try:
                self._claim()
            except ManagerError as error:
                log.warning("Could not renew the lease: %r", str(error))

    def _claim(self) -> None:
        with self._lock:
            if self._released.is_set():
                return
            began = time.monotonic()
            try:
                lease = self._read()
                if not self._is_free(lease):
                    self._held_until = 0.0
                    return
                now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
                spec = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION_S, "renewTime": now}
                self._api.call("PUT", f"{LEASES}/{NAME}", lease | {"spec": spec})
            except RefusedError as error:
                if error.status == CONFLICT:
                    return
                raise
            self.terms += not self.held
            # The holder stops well before any other may begin.
            self._held_until = began + self._duration_s * 2 / 3

    def _is_free(self, lease: dict[str, Any]) -> bool:
        self.holder, version = lease["spec"].get("holderIdentity", ""), lease["metadata"]["resourceVersion"]
        if version != self._seen[0]:
            self._seen = version, time.monotonic()
        return self.holder in ("", self._identity) or time.monotonic() - self._seen[1] > self._duration_s

    def _read(self) -> dict[str, Any]:
        try:
            reply = self._api.call("GET", f"{LEASES}/{NAME}")
        except RefusedError as error:
            if error.status != NOT_FOUND:
                raise
            reply = self._api.call("POST", LEASES, {"metadata": {"name": NAME}})
        return msgspec.json.decode(reply, type=dict[str, Any])
