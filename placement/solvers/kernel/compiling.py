"""How kernels are compiled and cached."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types

_Function = TypeVar("_Function", bound=Callable[..., Any])
_log = logging.getLogger("placement")

# Without numba's runtime there are no reference counts, which otherwise cost more than a move. Nothing may allocate.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> Path:
    """Named by a hash of the sources: numba does not notice when a function or constant in another file changes."""
    here = Path(__file__).parent
    digest = hashlib.sha256()
    for source in sorted([*here.rglob("*.py"), *(here.parents[1] / "problem").glob("*.py")]):
        digest.update(source.read_bytes())
    home = os.environ.get("PLACEMENT_CACHE_DIR") or os.path.expanduser("~/.cache/placement")
    return Path(home) / digest.hexdigest()[:16]


CACHE_FOLDER = _cache_folder()


def entry(function: _Function) -> _Function:
    """A kernel that Python calls. It releases the interpreter lock."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    # The setting is global and read only here, so the host program's own kernels keep their folder.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _log.debug("No folder is writable, so %s is compiled by every process.", function.__name__)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """A kernel that only other kernels call."""
    return cast(_Function, _Unspecialised(function, no_cpython_wrapper=True, **_OPTIONS))


def leaf(function: _Function) -> _Function:
    """A small kernel that is always inlined."""
    return cast(_Function, _Unspecialised(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


class _Unspecialised(numba.core.registry.CPUDispatcher):  # type: ignore[misc]
    """Compiles one signature. By default numba compiles a function again for each constant passed to it."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        super().__init__(function, targetoptions={"nopython": True, "boundscheck": None, **options})

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        return super().get_call_template(tuple(types.unliteral(arg) for arg in args), kws)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Logs one line if anything has to be compiled inside the block."""

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                _log.warning("Compiling the search for this machine: about half a minute, kept in %s.", CACHE_FOLDER)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def interpreted(function: _Function) -> _Function:
    """A kernel's own source, for Python to run on the same state."""
    return cast(_Function, cast(Any, function).py_func)
