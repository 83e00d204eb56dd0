"""`placement slurm` against the real slurmctld, on two leaves of three nodes."""

import os
import socket
import subprocess
import sys

import pytest

from placement.managers.slurm import commands
from tests.cli.running import run
from tests.managers.slurm_cluster import running_slurm, wait_until, why_unavailable

pytestmark = pytest.mark.xdist_group("slurm")

OURS = ("--hold", "--comment=placement")
IN_A_LEAF = ("--hold", "--comment=placement within=leaf")
WHOLE = "--gres=gpu:8"
LEAVES = ({"n000", "n001", "n002"}, {"n003", "n004", "n005"})
# As docs/slurm.md has it.
SAVE_RANKS = """squeue -h -j "$SLURM_JOB_ID" -O admin_comment: | sed -n 's/.*ranks=//p' > hosts.$SLURM_JOB_ID
"""


@pytest.fixture(scope="module")
def cluster():
    if reason := why_unavailable():
        (pytest.fail if os.environ.get("PLACEMENT_NEED_MANAGERS") == "1" else pytest.skip)(reason)
    with running_slurm(2, 3, settings="PartitionName=small Nodes=n005") as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.environment["SLURM_CONF"])
    yield cluster
    cluster.cancel_all()


def play(*flags, status=0):
    result = run("slurm", "--once", "--time-limit", "0", *flags)
    assert result.exit_code == status, result.output
    return result.output


def held(slurm, job):
    return slurm.field(job, "Reason").startswith("JobHeld")


def test_gangs_land_whole_in_their_leaf_and_in_rank_order_across_a_kill(slurm):
    slurm.nodes_of(slurm.submit("--nodelist=n001", "--gres=gpu:1"))
    steps = "SLURM_HOSTFILE=hosts.$SLURM_JOB_ID srun -l -n3 -m arbitrary printenv SLURMD_NODENAME > ranks; sleep 600"
    three = slurm.submit(*IN_A_LEAF, "-N3", WHOLE, script=SAVE_RANKS + steps)
    command = [sys.executable, "-m", "placement", "slurm", "--apply", "--interval", "0.1", "--time-limit", "0"]
    with subprocess.Popen(command, env=slurm.environment, stdout=subprocess.DEVNULL) as loop:
        try:
            wait_until(lambda: loop.poll() is not None or not held(slurm, three), "the loop", timeout_s=300)
        finally:
            loop.kill()
    pairs = [slurm.submit(*IN_A_LEAF, "--gpus=16") for _ in range(2)]
    play("--apply")
    play("--apply")

    assert set(slurm.nodes_of(three)) == LEAVES[1]
    started, waiting = sorted(pairs, key=lambda job: held(slurm, job))
    assert slurm.nodes_of(started) == ["n000", "n002"]
    assert held(slurm, waiting)
    assert slurm.field(waiting, "ReqNodes") == ""
    ranks = slurm.folder / "ranks"
    wait_until(lambda: ranks.exists() and len(ranks.read_text().splitlines()) == 3, "the tasks")
    order = slurm.field(three, "admin_comment").partition("ranks=")[2].split(",")
    assert sorted(ranks.read_text().splitlines()) == [f"{rank}: {node}" for rank, node in enumerate(order)]


def test_only_apply_changes_anything_and_only_jobs_that_are_ours_and_ready(slurm):
    forged = "x\nJobId=1 Comment=placement $(touch pwned) \x1b[2J"
    ours = slurm.submit(*OURS, "--partition=small", f"--job-name={forged}")
    others = [
        slurm.submit("--hold", f"--job-name={forged}"),
        slurm.submit("--hold", "--comment=placements"),
        slurm.submit(*OURS, f"--dependency=afterok:{ours}"),
        slurm.submit(*OURS, "--begin=now+1hour"),
        slurm.submit("--hold", "--comment=placement within=laef"),
        slurm.submit(*OURS),
    ]
    slurm.run("scontrol", "hold", str(others[-1]))
    slurm.run("scontrol", "update", f"JobId={ours}", "AdminComment=the site's")

    plan = play()
    assert f"start {ours} on n005" in plan
    assert "Write 'leaf' if that is what you meant" in plan
    assert held(slurm, ours)
    assert (slurm.field(ours, "ReqNodes"), slurm.field(ours, "admin_comment")) == ("", "the site's")

    play("--apply")
    assert slurm.nodes_of(ours) == ["n005"]
    assert slurm.field(ours, "admin_comment").startswith("the site's placement:released:")
    jobs = slurm.jobs()
    assert [(jobs[job]["priority"], jobs[job]["admin_comment"]) for job in others] == [(0, "")] * len(others)


def test_a_crash_between_pin_and_release_is_decided_afresh(slurm, monkeypatch):
    job = slurm.submit(*OURS, "-N2", WHOLE)
    real = commands.run
    with monkeypatch.context() as patch:
        patch.setattr(commands, "run", lambda *words: sys.exit(9) if "release" in words else real(*words))
        play("--apply", status=9)
    taken = slurm.run("scontrol", "show", "hostnames", slurm.field(job, "ReqNodes")).split()[0]
    assert held(slurm, job)
    slurm.nodes_of(slurm.submit(f"--nodelist={taken}", WHOLE))
    play("--apply")
    assert taken not in slurm.nodes_of(job)


def test_a_pinned_job_counts_as_load_until_it_is_handed_back(slurm):
    pinned = slurm.submit(*OURS, "-N6", WHOLE)
    real_start = commands.start

    def start_late(job, nodes):
        slurm.run("scontrol", "update", f"JobId={job.id}", "StartTime=now+1hour")
        real_start(job, nodes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "start", start_late)
        play("--apply")
    later = slurm.submit(*OURS, WHOLE)
    assert f"wait  {later} (insufficient)" in play("--apply")

    slurm.run("scontrol", "uhold", str(pinned))  # its owner's hold, this time
    assert str(pinned) not in play("--hand-back-after", "0").split()
    slurm.run("scontrol", "release", str(pinned))
    assert f"hand back {pinned}" in play("--apply", "--hand-back-after", "0")
    assert slurm.field(pinned, "ReqNodes") == ""


def test_reservations_time_limits_and_higher_ranked_jobs_keep_their_room(slurm):
    for name, start, nodes in (("now", "now", "n[000-001]"), ("soon", "now+30minutes", "n002")):
        settings = (f"ReservationName={name}", f"StartTime={start}", "Duration=60", f"Nodes={nodes}", "Users=root")
        slurm.run("scontrol", "create", "reservation", *settings)
    try:
        slurm.nodes_of(slurm.submit("--nodelist=n003", WHOLE, "--time=60"))
        rival = slurm.submit("-N3", WHOLE, "--time=120")
        long = slurm.submit(*OURS, WHOLE, "--time=120")
        short = slurm.submit(*OURS, "-N3", WHOLE, "--time=10")
        booked = slurm.submit(*OURS, WHOLE, "--time=10", "--reservation=now")
        plan = play()
        assert f"leave room for {rival}" in plan
        assert f"wait  {long} " in plan
        assert f"start {short} on n002, n004, n005" in plan
        assert f"start {booked} on n000" in plan or f"start {booked} on n001" in plan
    finally:
        slurm.cancel_all()
        for name in ("now", "soon"):
            slurm.run("scontrol", "delete", f"ReservationName={name}")


def test_jobs_go_back_to_slurm_when_we_cannot_place_them(slurm):
    plain, ranged = slurm.submit(*OURS), slurm.submit(*OURS, "-N1-2")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = ("--apply", "--server", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert f"hand back {ranged}: it asks for a range of node counts" in play(*down, status=1)
        assert held(slurm, plain)
        assert f"hand back {plain}: the solver is down" in play(*down, "--hand-back-after", "0", status=1)
    assert not held(slurm, plain)
    assert not held(slurm, ranged)

    ours, theirs = slurm.submit(*OURS, "--array=1-2"), slurm.submit("--hold")
    play("--release-all")
    assert held(slurm, ours)
    play("--release-all", "--apply")
    assert "JobHeld" not in slurm.field(ours, "Reason")
    assert held(slurm, theirs)

    array = slurm.submit(*OURS, "--array=1-3")
    slurm.run("scontrol", "hold", f"{array}_1")
    assert "someone else holds a part of it" in play("--apply", status=1)
    assert slurm.field(f"{array}_1", "Reason") == "JobHeldAdmin"


def test_shadow_compares_the_jobs_that_slurm_placed(slurm):
    command = [sys.executable, "-m", "placement", "slurm", "--shadow", "--interval", "0.1", "--time-limit", "0"]
    with subprocess.Popen(command, env=slurm.environment, stdout=subprocess.PIPE, text=True) as loop:
        try:
            next(line for line in loop.stdout if line.startswith("No held job"))
            job = slurm.submit("-N2", WHOLE, "--exclude=n[001-004]")
            compared = next(line for line in loop.stdout if line.startswith("shadow"))
        finally:
            loop.terminate()
        assert compared.startswith(f"shadow {job}: leaf 2 against 2")  # we must keep to its rules too
        assert "Jobs compared: 1." in loop.stdout.read()
