"""Runs the service as its own process, on a free loopback port."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

Found = TypeVar("Found")

PATIENCE_S = 600
TOKEN = "open-sesame-0123456789"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Service:
    url: str
    process: subprocess.Popen
    log: Path

    def family(self) -> list[psutil.Process]:
        """The service, its fork server and its workers."""
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def memory_mib(self) -> float:
        """Proportional set sizes, so that a page which the processes share counts once. Linux only."""
        total = 0
        for process in self.family():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 2**20

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", headers=BEARER, verify=False).text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def log_lines(self) -> list[dict]:
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def worker_at(self, fault: str) -> psutil.Process:
        """Waits until a worker has met one of the faults of `faulty_service`."""
        wait_for((self.log.parent / fault).exists)
        return psutil.Process(int((self.log.parent / fault).read_text()))


@contextmanager
def started_service(log: Path, *flags: str, **environment: str) -> Iterator[Service]:
    """A service that listens, though it may not be warm."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PLACEMENT_") or name == "PLACEMENT_CACHE_DIR"
    }
    with log.open("w") as output:
        command = [sys.executable, "-m", "placement", "serve", "--host", "127.0.0.1", "--port", "0", *flags]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=inherited | environment)

    def address() -> re.Match[str] | None:
        assert process.poll() is None, log.read_text()
        return re.search(r"https?://127\.0\.0\.1:\d+", log.read_text())

    try:
        yield Service(wait_for(address)[0], process, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


@contextmanager
def running_service(log: Path, *flags: str) -> Iterator[str]:
    """The URL of a `started_service`."""
    with started_service(log, *flags) as service:
        yield service.url


def faulty_service(folder: Path, *flags: str, **environment: str):
    """A `started_service` whose workers have the faults in faults/sitecustomize.py."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).with_name("faults")), os.getenv("PYTHONPATH")]))
    return started_service(folder / "log", *flags, FAULTS=str(folder), PYTHONPATH=path, **environment)


def wait_until_ready(url: str) -> None:
    with httpx.Client(timeout=PATIENCE_S) as http:
        wait_for(lambda: "Retry-After" not in http.get(f"{url}/readyz").headers)
        reply = http.get(f"{url}/readyz")
    assert reply.status_code == 200, reply.text


def wait_for(look: Callable[[], Found | None]) -> Found:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
