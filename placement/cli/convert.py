"""`placement convert`, and the same formats for `placement solve`."""

import shlex
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
import typer

from placement.cli.streams import printable, read_document, write_bytes, write_json
from placement.formats.outputs import Placed, answer_csv, hostfile, pod_patches, sbatch_flags
from placement.models.answer import Answer, Proposal
from placement.models.errors import InputError
from placement.models.wording import show, suggest

Format = Literal["hostfile", "sbatch", "pods", "csv"]
FORMAT = typer.Option("--format", metavar="NAME", help="Print the answer as hostfile, sbatch, pods or csv.")
OnlyJob = Annotated[str | None, typer.Option("--job", metavar="NAME", help="With --format: only this job.")]


def convert(
    file: Annotated[str, typer.Argument(metavar="ANSWER", help="A saved answer; - is standard input.")],
    format: Annotated[Format, FORMAT],
    job: OnlyJob = None,
) -> None:
    """Turn an answer into a hostfile, sbatch flags, pod patches or CSV."""
    write_answer(read_document(file, Proposal), format, job)


def write_answer(answer: Answer | Proposal, format: Format, job: str | None) -> None:
    """What the format cannot say goes to standard error."""
    if job is not None:
        answer = _only(answer, job)
    placed: list[Placed] = list(answer.allocations)
    for note in [*answer.warnings, *(() if format == "csv" else _left_unsaid(answer))]:
        typer.echo(printable(f"Note: {note}"), err=True)
    if format == "csv":
        write_bytes(answer_csv(answer))
    elif format == "pods":
        write_json([patch for allocation in placed for patch in pod_patches(allocation)])
    elif not placed and (job is not None or format == "hostfile"):
        # A launcher that is given nothing would choose its own nodes.
        raise InputError("--format", "no job is placed", "Ask again when there is room")
    elif format == "sbatch":
        write_bytes("".join(map(_sbatch_line, placed)).encode())
    elif len(placed) > 1:
        raise InputError("--format", f"a hostfile is for one job, and {len(placed)} are placed", "Choose with --job")
    else:
        write_bytes(hostfile(placed[0]).encode())


def _only(answer: Answer | Proposal, job: str) -> Answer | Proposal:
    names = [each.job for each in answer.allocations] + [each.job for each in answer.unplaced or []]
    if job not in names:
        raise InputError("--job", f"the answer has no job {show(job)}", suggest(job, names), job)
    return msgspec.structs.replace(
        answer,
        allocations=[each for each in answer.allocations if each.job == job],
        unplaced=[each for each in answer.unplaced or [] if each.job == job],
        preempted=[each for each in answer.preempted if each.get("for") == job],
    )


def _left_unsaid(answer: Answer | Proposal) -> Iterator[str]:
    for allocation in answer.allocations:
        if allocation.after:
            yield f"{allocation.job} must wait until these have left their place: {', '.join(allocation.after)}."
        if allocation.start_s:
            yield f"{allocation.job} is to start only after {allocation.start_s:g} s."
        if allocation.phases:
            yield f"{allocation.job} later pauses, moves or changes size; only its start is given."
    for waiting in answer.unplaced or []:
        yield f"{waiting.job} is not placed: {waiting.message or waiting.reason}"


def _sbatch_line(allocation: Placed) -> str:
    # Quotes would keep a line break from the shell, but not from whatever reads these lines one by one.
    if not allocation.job.isprintable():
        raise InputError(f"job {show(allocation.job)}", "has a control character in its name", "Rename it")
    return shlex.join(sbatch_flags(allocation)) + "\n"
