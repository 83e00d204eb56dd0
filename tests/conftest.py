"""Fixtures for every part of the tests."""

from collections.abc import Iterator

import pytest

import placement
from tests.api.service import running_service, wait_until_ready


@pytest.fixture(scope="session")
def service_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A real `placement serve` process, warm, that takes bodies of up to 1 MiB."""
    with running_service(tmp_path_factory.mktemp("service") / "log", "--max-body-mib", "1") as url:
        wait_until_ready(url)
        yield url


@pytest.fixture
def client(service_url: str) -> Iterator["placement.Client"]:
    with placement.Client(service_url) as opened:
        yield opened
