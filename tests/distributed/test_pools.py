import os
import socket
from dataclasses import replace
from functools import partial

import msgspec
import pytest

from placement import InputError
from placement.bench.instances import find_instances, generated
from placement.bench.results import Settings
from placement.bench.runner import run_races
from placement.distributed import Pool, open_pool
from tests.api.inputs import encoded
from tests.cli.running import run
from tests.support import builders
from tests.support.dying import die, die_once

SETTINGS = Settings(solvers=["search", "kueue_rule"], max_iterations=200, time_limit_s=600)


def rows(instances, pool, settings=SETTINGS):
    races = dict(run_races(dict(enumerate(instances)), settings, pool))
    return [
        (races[number].instance, msgspec.structs.replace(attempt, time_s=None))
        for number in range(len(instances))
        for attempt in races[number].attempts
    ]


def assert_a_lost_worker_changes_no_row(pool, marker):
    instances = [generated("churn", 16, seed) for seed in range(5)]
    expected = rows(instances, Pool())
    instances[2] = replace(instances[2], source=partial(die_once, marker, instances[2].source))
    assert rows(instances, pool) == expected
    assert marker.exists()
    assert all(attempt.score for _, attempt in expected)


def test_local_processes_that_lose_a_worker_give_the_same_rows(processes, tmp_path):
    assert_a_lost_worker_changes_no_row(processes, tmp_path / "died")


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_rows(scheduler, tmp_path):
    with open_pool(scheduler=scheduler) as pool:
        assert_a_lost_worker_changes_no_row(pool, tmp_path / "died")


def test_an_instance_that_kills_every_worker_costs_only_its_own_rows():
    instances = [replace(generated("easy", 16, 0), source=die), generated("easy", 16, 1)]
    with open_pool(workers=2) as pool:
        (_, fatal), (_, other) = rows(instances, pool, Settings(solvers=["kueue_rule"]))
    assert "died" in fatal.error
    assert other.score


def test_each_worker_gets_one_and_errors_come_back_whole(processes):
    assert len({os.getpid(), *(future.result() for future in processes.submit_to_each(os.getpid))}) == 3
    with pytest.raises(InputError, match="'odd' is not a family"):
        processes.submit(generated("odd", 16, 0).load).result()


def test_a_worker_needs_no_sight_of_the_files(tmp_path):
    (file := tmp_path / "a.json").write_bytes(encoded(builders.racks(builders.job("j"))))
    detached = find_instances([file])[0].detached()
    file.unlink()
    assert detached.load().jobs[0].name == "j"


def test_the_command_splits_a_solve_on_dask(scheduler):
    request = builders.racks(*(builders.job(name, builders.role(2, 8), within="rack") for name in "xyz"))
    result = run("solve", "-", "--scheduler", scheduler, "--split", "tree", "--json", stdin=request)
    assert msgspec.json.decode(result.stdout)["score"]["admitted"] == {"0": 32}


def test_replays_on_dask_give_the_same_figures_in_the_same_order(scheduler):
    def figures(*where):
        arguments = "generated", "thin", "--nodes", 16, "--jobs", 20, "--policies", "srtf,fifo:kueue,backfill"
        results = msgspec.json.decode(run("simulate", *arguments, *where, "--json", "-").stdout)["results"]
        return [each | {"cpu_s": 0} for each in results]

    assert figures("--scheduler", scheduler) == figures()


def test_workers_with_another_copy_of_the_program_are_refused(scheduler, monkeypatch):
    monkeypatch.setattr("placement.distributed.dask_pool.source_digest", os.getpid)
    with pytest.raises(InputError, match="does not have this copy"):
        open_pool(scheduler=scheduler)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workers", 0], "1 to 256"),
        (["--workers", 2, "--scheduler", "127.0.0.1:1"], "one of the two"),
        (["--scheduler", " "], "empty"),
        (["--split", "tree"], "Add --workers"),
        (["--workers", 2, "--server", "http://127.0.0.1:1"], "its own workers"),
    ],
)
def test_flags_that_contradict_are_refused(options, message):
    result = run("solve", "-", *options, stdin=builders.racks(builders.job("j")))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_an_address_without_a_scheduler_is_named():
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot connect to '127\.0\.0\.1:"):
            open_pool(scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
