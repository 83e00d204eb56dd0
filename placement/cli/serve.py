"""`placement serve`."""

from typing import Annotated

import typer

from placement.api.limits import DEFAULT_MAX_BODY_MIB
from placement.cli.streams import EXIT_FAULT

# Longer than clients keep an idle connection, so that none sends on one that the service is closing.
_KEEP_ALIVE_S = 120


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. The service checks no identity.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    concurrency: Annotated[
        int | None, typer.Option(min=1, show_default="one a core", help="How many solves run at once.")
    ] = None,
    max_body_mib: Annotated[int, typer.Option(min=1, help="The largest body accepted.")] = DEFAULT_MAX_BODY_MIB,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log a line for each request.")] = False,
) -> None:
    """Run the HTTP service."""
    import uvicorn

    from placement.api.app import create_app

    app = create_app(concurrency=concurrency, max_body_mib=max_body_mib)
    try:
        uvicorn.run(app, host=host, port=port, access_log=access_log, timeout_keep_alive=_KEEP_ALIVE_S)
    except SystemExit:
        # uvicorn has logged why it cannot listen, but has exit statuses of its own.
        raise typer.Exit(EXIT_FAULT) from None
