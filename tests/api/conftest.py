"""One service with tight limits, a token and faults, shared because each takes seconds to start."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import placement
from tests.api.service import BEARER, PATIENCE_S, TOKEN, faulty_service, wait_for, wait_until_ready


@pytest.fixture(scope="session")
def strict_service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    flags = "--max-queue 4 --max-queue-mib 2 --max-body-mib 2 --worker-memory-mib 768 --upload-timeout-s 1.5"
    flags += " --first-answer-s 3 --access-log --record-mib 1"
    settings = {"PLACEMENT_TOKEN": TOKEN, "PLACEMENT_CONCURRENCY": "1", "PLACEMENT_RECORD": str(folder / "recorded")}
    with faulty_service(folder, *flags.split(), **settings) as service:
        wait_until_ready(service.url)
        yield service


@pytest.fixture
def strict(strict_service):
    """Every test must leave it whole and idle."""
    yield strict_service
    gauges = "placement_workers", "placement_busy_workers", "placement_queue_depth", "placement_queue_bytes"
    wait_for(lambda: [strict_service.metric(name) for name in gauges] == [2, 0, 0, 0])


@pytest.fixture
def caller(strict):
    with placement.Client(strict.url, token=TOKEN, timeout_s=PATIENCE_S) as client:
        yield client


@pytest.fixture
def http(strict):
    with httpx.Client(base_url=strict.url, headers=BEARER, timeout=PATIENCE_S) as client:
        yield client


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit
