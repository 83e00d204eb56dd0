"""The `placement` command."""

import gc
import sys

from placement.cli.app import app
from placement.cli.streams import printable

__all__ = ["app", "main"]


def main() -> None:
    """Run the command line, and exit with its status."""
    try:
        app(prog_name="placement")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        sys.exit(f"error: internal fault: {printable(repr(error))}. Set PYTHONDEVMODE=1 for a traceback to report.")
    finally:
        # Otherwise the interpreter's last collections walk every object that numba made.
        gc.freeze()
