"""Real workers. Each takes seconds to start, so the tests share them."""

import pytest

from placement.distributed import open_pool


@pytest.fixture(scope="package")
def processes():
    with open_pool(workers=2) as pool:
        yield pool


@pytest.fixture(scope="package")
def scheduler():
    distributed = pytest.importorskip("distributed")
    # With other addresses, Dask reaches past loopback.
    with distributed.LocalCluster(
        processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=2, threads_per_worker=1
    ) as cluster:
        yield cluster.scheduler_address
