"""Slurm's own commands, which find the cluster by SLURM_CONF. No shell is involved, and no user's text is passed."""

import os
import re
import subprocess
import time
from dataclasses import replace

from placement.formats.files import File
from placement.formats.slurm import read_snapshot, values
from placement.formats.slurm.records import SlurmJob, Snapshot
from placement.managers.rounds import ManagerError
from placement.managers.slurm.pins import Record, is_pinned, with_record

_TIMEOUT_S = 60
_DISPLAY_SETTINGS = ("SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS")  # these would filter or reshape what is read
_NOTHING_SHOWN = re.compile(rb"\s*(No \w+|$)")


def run(*command: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_DISPLAY_SETTINGS)}
    try:
        done = subprocess.run(
            command,
            env=environment | {"SLURM_TIME_FORMAT": "%s"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_S,
            start_new_session=True,  # Ctrl-C is for the loop, which finishes its round
        )
    except FileNotFoundError:
        raise ManagerError(f"{command[0]} was not found. Run this where Slurm's commands are on the PATH.") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ManagerError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise ManagerError(f"`{' '.join(command[:3])}` failed: {said}")
    return done.stdout


def read_cluster() -> Snapshot:
    """Jobs come as JSON, where a name or comment cannot pass for a field. They are read before the nodes, so that a
    job which starts in between still shows as load."""
    files = [File("squeue --json", run("squeue", "--all", "--json"))]
    settings = re.findall(rb"^(?:SelectType|TopologyPlugin).*", run("scontrol", "show", "config"), re.MULTILINE)
    files.append(File("scontrol show config", b"\n".join(settings)))
    flat = any(setting.endswith((b"/none", b"/default", b"/flat")) for setting in settings)
    for subject in ("nodes", "partitions", "reservations", *([] if flat else ["topology"])):
        shown = run("scontrol", "--all", "--details", "--oneliner", "show", subject)
        if not _NOTHING_SHOWN.match(shown):
            files.append(File(f"scontrol show {subject}", shown))
    snapshot = read_snapshot(files)
    snapshot.now = time.time()
    if b'"required_switches"' not in files[0].content and any(job.pending for job in snapshot.jobs.values()):
        _add_switch_limits(snapshot)
    return snapshot


def _add_switch_limits(snapshot: Snapshot) -> None:
    """Older JSON leaves out `--switches`."""
    listed = run("squeue", "--all", "--noheader", "--states=PENDING", "--Format=JobID:30,ReqSwitch:30,Wait4Switch:30")
    for number, wait in re.findall(r"^(\d+) +1 +(\S+)", listed.decode(), re.MULTILINE):
        if job := snapshot.jobs.get(int(number)):
            wait_s = float(wait) if wait.isdecimal() else values.seconds(wait)
            snapshot.jobs[job.id] = replace(job, one_switch_wait_s=wait_s)


def start(job: SlurmJob, nodes: list[str]) -> None:
    """The pin and its record are one update, so a crash leaves both or neither."""
    record = Record("pinned", int(time.time()), nodes)
    _require_unchanged(job)
    _update(job, record, nodes)
    run("scontrol", "release", str(job.id))
    _update(job, record._replace(stage="released"))


def note(job: SlurmJob, record: Record) -> None:
    _update(job, record)


def hand_back(job: SlurmJob, *, release: bool) -> None:
    """Leaves the job as it was submitted, for Slurm to place. It is marked last, or a crash would leave it held."""
    unpin: list[str] | None = [] if is_pinned(job) else None
    _require_unchanged(job)
    if release:
        if unpin is not None:
            _update(job, None, unpin)
        run("scontrol", "release", str(job.id))
    _update(job, Record("returned", int(time.time()), []), None if release else unpin)


def _require_unchanged(job: SlurmJob) -> None:
    """A solve has passed since the job was read, and to a running job ReqNodeList means "shrink"."""
    listed = run("squeue", "--all", "--noheader", f"--jobs={job.id}", "--format=%A %T %r").decode(errors="replace")
    wanted = f"{job.id} PENDING {job.reason if job.held else ''}"
    if not any(line.startswith(wanted) for line in listed.splitlines()):
        raise ManagerError("it changed while the round was being solved")
    if "JobHeldAdmin" in listed and job.reason != "JobHeldAdmin":  # releasing an array releases all its tasks
        raise ManagerError("someone else holds a part of it")


def _update(job: SlurmJob, record: Record | None, nodes: list[str] | None = None) -> None:
    pin = [] if nodes is None else [f"ReqNodeList={','.join(nodes)}"]
    run("scontrol", "update", f"JobId={job.id}", f"AdminComment={with_record(job.admin_comment, record)}", *pin)
