"""How kernels are compiled and cached."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, types

from placement.solvers.kernel.linking import EntryCompiler, PieceCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])
_log = logging.getLogger("placement")

# Without numba's runtime there are no reference counts, which otherwise cost more than a move. Nothing may allocate.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _digest(*folders: Path) -> str:
    """Caches are named by a hash of the sources: numba does not notice when a function in another file changes."""
    constants = re.findall(rb"^[A-Z][A-Z_, ]* = .*", _sources(_HERE.parents[1] / "problem"), re.MULTILINE)
    return hashlib.sha256(b"".join([*map(_sources, folders), *constants])).hexdigest()[:16]


def _sources(folder: Path) -> bytes:
    return b"".join(source.read_bytes() for source in sorted(folder.glob("*.py")))


_HERE = Path(__file__).parent
_HOME = Path(os.environ.get("PLACEMENT_CACHE_DIR") or os.path.expanduser("~/.cache/placement"))
CACHE_FOLDER = _HOME / _digest(_HERE)


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Goes by what the sources say and not by where they lie, so every copy of one version shares a cache."""

    def get_cache_path(self) -> str:
        # A kernel may call its neighbours, and those of the packages around its own.
        packages = [folder for folder in Path(self._py_file).parents if folder.is_relative_to(_HERE.parents[1])]
        return str(CACHE_FOLDER / _digest(*(package / "kernel" for package in packages)))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it needs for compiling, which takes longer than loading the kernels."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def entry(function: _Function) -> _Function:
    """A kernel that Python calls. It releases the interpreter lock."""
    compiled = numba.njit(function, nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)
    # The setting is global and read only here, so the host program's own kernels keep their folder.
    theirs, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}._Locator"
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        _log.debug("No folder is writable, so %s is compiled by every process.", function.__name__)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs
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
        super().__init__(
            function, targetoptions={"nopython": True, "boundscheck": None, **options}, pipeline_class=PieceCompiler
        )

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
                _log.warning("Compiling the search for this machine: up to a minute or so, kept in %s.", CACHE_FOLDER)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def interpreted(function: _Function) -> _Function:
    """A kernel's own source, for Python to run on the same state."""
    return cast(_Function, cast(Any, function).py_func)
