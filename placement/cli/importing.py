"""`placement import`: turn other people's files into a request."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli.generate import Output
from placement.cli.parameters import Levels, SlurmPriorities
from placement.cli.streams import STANDARD_STREAM, printable, read_bytes, write_json

if TYPE_CHECKING:
    from placement.formats.files import File
    from placement.formats.imported import Imported
    from placement.models.request import Request

app = typer.Typer(no_args_is_help=True, help="Turn the files that you have into a request.")

BaseFile = Annotated[
    str | None, typer.Option("--cluster", metavar="FILE", help="A request or cluster whose nodes and jobs are kept.")
]


@app.command()
def csv(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Tables of nodes and of jobs, in any order.")],
    levels: Annotated[str | None, typer.Option(metavar="A,B", help="The columns of the tree, widest first.")] = None,
    cluster: BaseFile = None,
    output: Output = STANDARD_STREAM,
) -> None:
    """Nodes and jobs from a spreadsheet."""
    from placement.formats.sheets import read_sheets
    from placement.formats.sheets.columns import items

    chosen = None if levels is None else items(levels)
    write_imported(read_sheets(list(map(_file, files)), _base(cluster), chosen), output)


def _add_fabric(name: str, reader: str, summary: str) -> None:
    @app.command(name, help=summary)
    def fabric(
        file: Annotated[str, typer.Argument(metavar="FILE", help="- is standard input.")],
        resources: Annotated[str, typer.Option(metavar="gpu=8,cpu=96", help="What each host has.")] = "",
        cluster: BaseFile = None,
        exclude: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Hosts to leave out.")] = None,
        output: Output = STANDARD_STREAM,
    ) -> None:
        from placement.formats.fabric.building import build_request, parse_resources

        wiring = resolve_name(f"placement.formats.fabric.{reader}")(_file(file))
        write_imported(build_request(wiring, parse_resources(resources), _base(cluster), exclude or ()), output)


_add_fabric("ibnetdiscover", "ibnetdiscover:read_ibnetdiscover", "An InfiniBand fabric, reduced to a tree.")
_add_fabric("graph", "node_link:read_node_link", "A network in node-link JSON, reduced to a tree.")
_add_fabric("topograph", "topograph:read_topograph", "One of Topograph's cluster models.")


@app.command("nvidia-smi")
def nvidia_smi(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="One for all nodes, or each named after one.")],
    cluster: Annotated[str, typer.Option(metavar="FILE", help="The request or cluster that has the nodes.")],
    nodes: Annotated[str | None, typer.Option(metavar="HOSTLIST", help="The nodes that the file describes.")] = None,
    output: Output = STANDARD_STREAM,
) -> None:
    """The wiring inside nodes, from the output of `nvidia-smi topo -m`."""
    from placement.formats.base import read_base
    from placement.formats.nvidia_smi import attach_wirings

    write_imported(attach_wirings(list(map(_file, files)), read_base(_file(cluster)), nodes), output)


@app.command()
def openb(
    nodes: Annotated[str, typer.Argument(metavar="NODES.csv", help="The node list.")],
    pods: Annotated[str, typer.Argument(metavar="PODS.csv", help="A pod list.")],
    output: Output = STANDARD_STREAM,
) -> None:
    """Alibaba's GPU trace of 2023: every pod waits, and the cluster is empty."""
    from placement.formats.openb import read_openb

    write_json(read_openb(_file(nodes), _file(pods)), output)


@app.command()
def vbp(
    file: Annotated[str, typer.Argument(metavar="FILE.vbp", help="A vector bin packing instance.")],
    output: Output = STANDARD_STREAM,
) -> None:
    """Vector bin packing: each bin is a node that costs 1, and the objective is cost."""
    from placement.formats.vbp import read_vbp

    write_json(read_vbp(_file(file)), output)


@app.command()
def lingjun(
    topology: Annotated[str, typer.Argument(metavar="TOPO.csv", help="Hosts and their DSW, PSW and ASW.")],
    trace: Annotated[str, typer.Argument(metavar="PHILLY.csv", help="Jobs, with a num_gpus column.")],
    load: Annotated[float, typer.Option(min=0, max=10, help="GPUs asked for, over the cluster's.")] = 1.0,
    min_gpus: Annotated[int, typer.Option(min=1, help="Draw only from jobs of this size or more.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed draws the same jobs.")] = 0,
    output: Output = STANDARD_STREAM,
) -> None:
    """Alibaba's Lingjun fabric, with gangs sized as in the Philly trace.

    Assumes 8 GPUs a host; uplinks of 800, 3,200 and 25,600 Gb/s for a host, an ASW and a PSW; and ring jobs that
    compute for 0.5 s and exchange 2 GB a step.
    """
    from placement.formats.lingjun import read_lingjun

    write_json(read_lingjun(_file(topology), _file(trace), load, min_gpus, seed), output)


@app.command()
def slurm(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="In any order; - is standard input.")],
    priority: SlurmPriorities = None,
    output: Output = STANDARD_STREAM,
) -> None:
    """Slurm's configuration files, `scontrol show` text, and the JSON of sinfo, squeue and slurmrestd."""
    from placement.formats.slurm import read_slurm
    from placement.formats.slurm.translating import parse_priorities

    write_imported(read_slurm(map(_file, files), parse_priorities(priority or [])), output)


@app.command()
def kubernetes(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="kubectl's JSON or YAML, and manifests.")],
    level: Levels = None,
    output: Output = STANDARD_STREAM,
) -> None:
    """The output of `kubectl get nodes,pods -A -o json`; and Job, JobSet, PyTorchJob or LeaderWorkerSet manifests."""
    from placement.formats.kubernetes.importing import read_kubernetes

    write_imported(read_kubernetes([_file(file) for file in files], level or []), output)


def write_imported(imported: "Imported", output: str) -> None:
    """The notes go to standard error, so that the request can be piped on."""
    write_json(imported.request, output)
    for note in imported.notes:
        typer.echo(printable(f"Note: {note}"), err=True)


def _base(source: str | None) -> "Request | None":
    from placement.formats.base import read_base

    return None if source is None else read_base(_file(source))


def _file(source: str) -> "File":
    from placement.formats.files import File

    return File(source, read_bytes(source))
