"""The table of commands. A command's module is imported only when it runs, which keeps start-up short."""

import logging
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from placement.cli.streams import reported_errors, write_text

COMMANDS = {
    "solve": "placement.cli.solve:solve",
    "schedule": "placement.cli.schedule:schedule",
    "check": "placement.cli.check:check",
    "explain": "placement.cli.explain:explain",
    "plan": "placement.cli.plan:plan",
    "report": "placement.cli.report:report",
    "calibrate": "placement.cli.calibrate:calibrate",
    "convert": "placement.cli.convert:convert",
    "serve": "placement.cli.serve:serve",
    "slurm": "placement.cli.slurm:slurm",
    "kubernetes": "placement.cli.kubernetes:kubernetes",
    "export": "placement.cli.export:export",
    "generate": "placement.cli.generate:generate",
    "import": "placement.cli.importing:app",
    "simulate": "placement.cli.simulate:simulate",
    "bench": "placement.cli.bench:bench",
    "bench-online": "placement.cli.bench:bench_online",
}
"""Each names a function, or a `typer.Typer` that holds subcommands."""


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        # Empty commands carry the names, for listing them and for suggesting the nearest.
        super().__init__(**{**settings, "commands": {name: TyperCommand(name) for name in COMMANDS}})

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        target = resolve_name(COMMANDS[cmd_name])
        holder = typer.Typer()
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name)
        else:
            holder.command(cmd_name)(target)
        return typer.main.get_group(holder).commands[cmd_name]

    def invoke(self, ctx: Any) -> Any:
        with reported_errors():
            return super().invoke(ctx)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from placement import __version__

        write_text(f"placement {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Decide where deep-learning jobs run on a GPU cluster."""
    logging.basicConfig(format="%(message)s")
