"""The `placement` command."""

import gc

from placement.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    """Run the command line, and exit with its status."""
    try:
        app(prog_name="placement")
    finally:
        # Otherwise the interpreter's last collections walk every object that numba made.
        gc.freeze()
