"""A real etcd, API server and kube-scheduler on 127.0.0.1. There are no kubelets and no controllers."""

import json
import os
import secrets
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import trustme

from placement.formats.kubernetes.objects import Kind
from placement.managers.kubernetes.api import Api, path_of
from placement.managers.rounds import ManagerError

ROOT = Path(__file__).parents[3]
PROGRAMS = Path(os.getenv("PLACEMENT_KUBERNETES_BIN") or ROOT / ".tools/kubernetes/bin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(probe, timeout_s=90, pause_s=0.05):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(ManagerError, httpx.HTTPError):
            if found := probe():
                return found
        time.sleep(pause_s)
    raise TimeoutError(f"{probe} did not come true")


@contextmanager
def process(log, *command):
    with log.open("a") as output:
        started = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
    try:
        yield started
    finally:
        started.kill()
        started.wait()


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()

    def start(self):
        folder, token = self.folder, secrets.token_hex(16)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(folder / "tls.pem")
        certificate.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self._tls = [
            "--bind-address=127.0.0.1",
            f"--tls-cert-file={folder}/tls.pem",
            f"--tls-private-key-file={folder}/key.pem",
        ]
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.enter_context(
            self._run(
                "etcd",
                f"--data-dir={folder}/etcd",
                "--unsafe-no-fsync",
                f"--listen-client-urls={store}",
                f"--advertise-client-urls={store}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
            )
        )
        self.enter_context(
            self._run(
                "kube-apiserver",
                *self._tls,
                f"--secure-port={self.port}",
                f"--etcd-servers={store}",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--token-auth-file={folder}/tokens.csv",
                "--authorization-mode=RBAC",
                f"--service-account-key-file={folder}/key.pem",
                f"--service-account-signing-key-file={folder}/key.pem",
                f"--service-account-issuer=https://127.0.0.1:{self.port}",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            )
        )
        self.admin_config = self.kubeconfig("admin", token)
        self.api = Api(self.admin_config)
        eventually(lambda: self.api.call("GET", "/readyz") and self.get("/api/v1/namespaces/default"), pause_s=0.2)
        return self

    def kubeconfig(self, name, token, port=None):
        cluster = {"server": f"https://127.0.0.1:{port or self.port}", "certificate-authority": f"{self.folder}/ca.pem"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return str(path)

    def get(self, path, **query):
        return json.loads(self.api.call("GET", path, **query))

    def create(self, *items):
        for item in items:
            kind = Kind(item["apiVersion"], item["kind"])
            self.api.call("POST", path_of(kind, item["metadata"].get("namespace", "")), item)

    @contextmanager
    def native_scheduler(self, **settings):
        """Yields a function that reads its metrics."""
        port, path = free_port(), self.folder / "scheduler.json"
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.admin_config, "qps": 10_000, "burst": 10_000},
            "leaderElection": {"leaderElect": False},
        }
        path.write_text(json.dumps(config | settings))
        flags = [
            f"--config={path}",
            f"--secure-port={port}",
            f"--authentication-kubeconfig={self.admin_config}",
            f"--authorization-kubeconfig={self.admin_config}",
            "--authentication-skip-lookup",
            "--authorization-always-allow-paths=/metrics",
        ]
        trust = ssl.create_default_context(cafile=self.folder / "ca.pem")
        with self._run("kube-scheduler", *self._tls, *flags):
            yield lambda: httpx.get(f"https://127.0.0.1:{port}/metrics", verify=trust, trust_env=False).text

    def _run(self, program, *flags):
        return process(self.folder / f"{program}.log", PROGRAMS / program, *flags)
