"""A private Slurm on 127.0.0.1: munged, slurmctld and, if jobs are to run, a slurmd for each node."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "scontrol", "squeue")
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
SlurmdTimeout=0
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
TopologyPlugin=topology/tree
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,{scheduling}
PartitionName=gpu Nodes=ALL Default=YES
"""
# Slurm gives jobs to cloud nodes that are still booting, so they need no slurmd.
NEVER_BOOTING = """
PrivateData=cloud
SlurmctldParameters=cloud_dns
ResumeProgram=/bin/true
SuspendProgram=/bin/true
ResumeRate=0
ResumeTimeout=60000
SuspendTime=1000000
"""


def why_unavailable():
    if missing := [program for program in PROGRAMS if not shutil.which(program, path=PATH)]:
        return f"{missing[0]} is not installed; run `make slurm-tools`"
    # Slurm has no setting for the address to listen on: it takes the host name's.
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        return "this host's name does not resolve to loopback, so Slurm would listen on the network"
    return None


def wait_until(condition, what, timeout_s=40):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))}
        self.environment = inherited | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": PATH}

    def run(self, *command, check=True):
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def submit(self, *flags, script="sleep 600"):
        return int(self.run("sbatch", "--parsable", *flags, "--wrap", script))

    def jobs(self):
        return {job["job_id"]: job for job in json.loads(self.run("squeue", "--json"), strict=False)["jobs"]}

    def field(self, job, name):
        return self.run("squeue", "--noheader", f"--jobs={job}", f"--Format={name}:1000")

    def nodes_of(self, job):
        """Once it has started."""
        listed = wait_until(lambda: self.field(job, "NodeList"), f"job {job} to start")
        return self.run("scontrol", "show", "hostnames", listed).split()

    def cancel_all(self):
        self.run("scancel", f"--user={getpass.getuser()}")
        wait_until(lambda: not self.run("squeue", "--noheader"), "the jobs to end")


@contextmanager
def running_slurm(leaves, leaf_size, *, run_jobs=True, settings="", scheduling="bf_interval=1"):
    """Nodes n000, n001... of 8 GPUs, under leaves that share one spine."""
    with ExitStack() as stack:
        # munged wants every folder above its socket to be searchable by all, which pytest's are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        folder.chmod(0o755)
        slurm = Slurm(folder)
        names = [f"n{index:03}" for index in range(leaves * leaf_size)]
        _configure(folder, names, leaf_size, run_jobs, settings, scheduling)

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("a"))
            process = subprocess.Popen(command, env=slurm.environment, stdout=log, stderr=log, cwd=folder)
            stack.callback(process.wait)
            stack.callback(process.kill)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--origin=127.0.0.1", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        start("slurmctld", "-D", "-c", "-i")
        wait_until(lambda: "UP" in slurm.run("scontrol", "ping", check=False), "slurmctld")
        if run_jobs:
            for name in names:
                start("slurmd", "-D", "-N", name)
            stack.callback(slurm.cancel_all)
        else:
            slurm.run("scontrol", "update", f"NodeName={','.join(names)}", "State=POWER_UP")
        ready = {"idle" if run_jobs else "idle#"}
        wait_until(lambda: set(slurm.run("sinfo", "--noheader", "--format=%t").split()) == ready, "the nodes")
        yield slurm


def _configure(folder, names, leaf_size, run_jobs, settings, scheduling):
    port, *node_ports = _free_ports(1 + len(names))
    host = socket.gethostname().split(".")[0]
    lines = [
        f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={node_port} Sockets=1 CoresPerSocket=16 "
        f"RealMemory=16000 Gres=gpu:h100:8 State={'UNKNOWN' if run_jobs else 'CLOUD'}"
        for name, node_port in zip(names, node_ports, strict=True)
    ]
    lines.append(SETTINGS.format(host=host, port=port, user=getpass.getuser(), folder=folder, scheduling=scheduling))
    (folder / "slurm.conf").write_text("\n".join([*lines, "" if run_jobs else NEVER_BOOTING, settings, ""]))
    leaves = [names[first : first + leaf_size] for first in range(0, len(names), leaf_size)]
    switches = [f"SwitchName=leaf{index} Nodes={','.join(leaf)}\n" for index, leaf in enumerate(leaves)]
    (folder / "topology.conf").write_text("".join(switches) + f"SwitchName=top Switches=leaf[0-{len(leaves) - 1}]\n")
    (folder / "gres.conf").write_text(f"Name=gpu Type=h100 File={folder}/gpu[0-7]\n")
    for device in range(8):
        (folder / f"gpu{device}").touch()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "state").mkdir()


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
