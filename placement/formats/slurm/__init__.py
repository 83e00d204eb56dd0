"""Slurm's configuration and state as a request. Files are told apart by content, and may come in any order."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from placement.formats.files import File
from placement.formats.imported import Imported
from placement.formats.slurm import conf, shown, topology
from placement.formats.slurm.demands import unrepresented
from placement.formats.slurm.readiness import Readiness
from placement.formats.slurm.records import Gres, Share, SlurmNode, Snapshot
from placement.formats.slurm.rest import read_rest
from placement.formats.slurm.translating import Priorities, Translation
from placement.models.errors import InputError
from placement.models.request import Job, Request

_KINDS = "slurm.conf, topology.conf, topology.yaml, the text of `scontrol show`, or the JSON of sinfo or squeue"


def read_slurm(files: Iterable[File], priorities: Priorities | None = None) -> Imported:
    snapshot = read_snapshot(files)
    _add_undescribed_nodes(snapshot)
    translation = Translation(snapshot, priorities or {})
    jobs = _jobs(snapshot, translation)
    if not snapshot.jobs:
        snapshot.notes.add("No jobs were given; add the output of `squeue --json`")
        if any(node.allocated.cpus and node.gres and not node.allocated.gpus for node in snapshot.nodes.values()):
            snapshot.notes.add("Some busy nodes report no GPUs in use; `scontrol show nodes` does so only with -d")
    return Imported(Request(cluster=translation.cluster(), jobs=jobs), snapshot.notes.sentences())


def read_snapshot(files: Iterable[File]) -> Snapshot:
    """Where files describe the same thing, the more exact kind is read later and wins."""
    snapshot = Snapshot()
    readers = [(*_reader(file), file.content) for file in files]
    for _, read, _ in sorted(readers, key=lambda reader: (reader[0], reader[2])):
        read(snapshot)
    return snapshot


def _reader(file: File) -> tuple[int, Callable[[Snapshot], None]]:
    # One job's name in another encoding must not hide the rest. PowerShell redirects as UTF-16.
    wide = file.content.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = file.content.decode("utf-16" if wide else "utf-8-sig", "replace")
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    if text.lstrip().startswith("{"):
        try:
            reply = json.loads(text, strict=False)  # Slurm 22.05 may leave control characters as they are
        except (ValueError, RecursionError) as error:
            raise InputError(file.name, f"it is not JSON ({error})", "Save the whole output again") from None
        return 1 if "sinfo" in reply else 3, partial(read_rest, file.name, reply)
    if shown.SIGNS.search(text):
        return 2, partial(shown.read_shown, file.name, text)
    if topology.YAML_SIGNS.search(text):
        return 4, partial(topology.read_topology_yaml, file.name, text)
    if conf.SIGNS.search(text):
        return 0, partial(conf.read_conf, file.name, text)
    if text.strip() in ("No jobs in the system", "No reservations in the system"):
        return 0, lambda _: None
    raise InputError(file.name, "it is none of Slurm's files" if text.strip() else "it is empty", f"Give {_KINDS}")


def _add_undescribed_nodes(snapshot: Snapshot) -> None:
    """Nodes known only from a job, or from a topology given alone, get just the size that their jobs prove."""
    held: dict[str, list[Share]] = defaultdict(list)
    if not snapshot.nodes:
        for nodes in (*(switch.nodes for switch in snapshot.switches.values()), *snapshot.blocks.values()):
            held.update((name, []) for name in nodes)
    for job in snapshot.jobs.values():
        for name in job.nodes if job.holds_nodes else ():
            if name not in snapshot.nodes:
                held[name].append(job.shares.get(name, Share()))
    for name, shares in held.items():
        snapshot.notes.add("No file describes these nodes, so they take no jobs; add `scontrol -d show nodes`", name)
        snapshot.nodes[name] = SlurmNode(
            name=name,
            cpus=sum(share.cpus for share in shares),
            memory=sum(share.memory for share in shares),
            gres=(Gres("gpu", "", sum(share.gpus for share in shares)),),
            states=frozenset({"UNKNOWN"}),
        )


def _jobs(snapshot: Snapshot, translation: Translation) -> list[Job]:
    notes, readiness, jobs = snapshot.notes, Readiness(snapshot), []
    for name, problem in snapshot.unreadable_jobs.items():
        notes.add(f"Jobs that cannot be read ({problem}) are left out", name)
    for _, job in sorted(snapshot.jobs.items()):
        if job.holds_nodes:
            jobs.append(translation.running(job))
        elif not job.pending:
            notes.add("Jobs that have ended are left out", job.id)
        elif obstacle := readiness.obstacle(job):
            notes.add(f"Jobs that wait for {obstacle} are left out", job.id)
        else:
            try:
                jobs.append(translation.waiting(job))
            except InputError as error:
                notes.add(f"Jobs with a faulty comment ({error.problem}) are left out", job.id)
            for oddity in unrepresented(job):
                notes.add(f"Asking for {oddity} is not represented, so these count as plain jobs", job.id)
    return jobs
