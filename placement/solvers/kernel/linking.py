"""Has LLVM work on each kernel once. Numba would link, optimise and emit it again at every level of the call tree."""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _Piece(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into an entry, and leaves it to that to link what it calls."""

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)


class _Whole(codegen.JITCodeLibrary):  # type: ignore[misc]
    """An entry, with every piece that it needs."""

    def finalize(self) -> None:
        callees_first: dict[Any, None] = {}

        def visit(library: Any) -> None:
            if library not in callees_first:
                for callee in library._linking_libraries if isinstance(library, _Piece) else ():
                    visit(callee)
                callees_first[library] = None

        for library in self._linking_libraries:  # type: ignore[has-type]
            visit(library)
        # The linker takes only what is called already.
        self._linking_libraries = list(reversed(callees_first))
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba's first round is there to prune reference counts, and kernels have none."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """No kernel calls an entry, so its cached form needs only the names. Bitcode is slow to load."""
        symbols = *self._final_module.functions, *self._final_module.global_variables
        names = [symbol.name for symbol in symbols if symbol.name and not symbol.is_declaration]
        return binding.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in names))


class PieceCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing_context, target_context, _Piece(target_context.codegen(), "piece"), *rest)


class EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        library = _Whole(target_context.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *rest)
