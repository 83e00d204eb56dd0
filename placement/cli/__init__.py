"""The `placement` command."""

import gc
import sys

from placement.cli.app import app
from placement.cli.streams import printable

__all__ = ["app", "main"]

_LASTING = {"serve", "slurm", "kubernetes"}
_OBJECTS_PER_COLLECTION = 200_000


def main() -> None:
    """Run the command line, and exit with its status."""
    if _LASTING.isdisjoint(sys.argv[1:2]):
        # Nearly all that a short command makes lives until it ends, so frequent collections would find nothing.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(prog_name="placement")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        sys.exit(f"error: internal fault: {printable(repr(error))}. Set PYTHONDEVMODE=1 for a traceback to report.")
    finally:
        # Otherwise the interpreter's last collections walk every object that numba made.
        gc.freeze()
