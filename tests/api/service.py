"""Runs the service as its own process, on a free loopback port."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import httpx

Found = TypeVar("Found")

PATIENCE_S = 600


@contextmanager
def running_service(log: Path, *flags: str, prelude: str = "") -> Iterator[str]:
    """The URL of a service that listens, though it may not be warm. `prelude` is Python that it runs first."""
    program = f"{prelude}\nfrom placement.cli import main\nmain()"
    with log.open("w") as output:
        command = [sys.executable, "-c", program, "serve", "--port", "0", *flags]
        process = subprocess.Popen(command, stdout=output, stderr=output)

    def address() -> re.Match[str] | None:
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", log.read_text())

    try:
        yield wait_for(address)[0]
    finally:
        process.kill()
        process.wait()


def wait_until_ready(url: str) -> None:
    reply = wait_for(lambda: _settled_readiness(url))
    assert reply.status_code == 200, reply.text


def wait_for(look: Callable[[], Found | None]) -> Found:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def _settled_readiness(url: str) -> httpx.Response | None:
    reply = httpx.get(f"{url}/readyz", timeout=PATIENCE_S)
    return None if "Retry-After" in reply.headers else reply
