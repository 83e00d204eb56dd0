"""A struct of arrays and numbers that Python and the kernels both use, and that kernels pass as one pointer.

Numba's own structs count references at every access and its tuples are copied at every call; either costs more than a
move. Here each field is a row of a table: a number, or an array's address and shape.
"""

import ctypes
import zlib
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from placement.solvers.kernel.strips import WORD, Strip, make_strip

_ROW = 3
_word_at = ctypes.c_int64.from_address
_DATA_OFFSET = object.__basicsize__
"""Where numpy's C interface keeps an array's address. `array.ctypes` is slow, and a solve shares hundreds."""
_NUMBERS = {
    bool: (types.boolean, ctypes.c_bool),
    int: (types.int64, ctypes.c_int64),
    float: (types.float64, ctypes.c_double),
}


class _SharedType(types.Type):  # type: ignore[misc]
    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"Shared{zlib.crc32(repr(fields).encode()):x}")


class _Shared(ctypes.Structure):
    pass


typeof_impl.register(_Shared, lambda shared, _: shared._numba_type_)


def share(values: dict[str, Any]) -> object:
    """An object with `values` as attributes. Arrays are shared, not copied; change them in place only."""
    kinds: list[object] = []
    words: list[int] = []
    arrays, numbers = {}, {}
    for name, value in values.items():
        if type(value) in _NUMBERS:
            numbers[name] = value
            kinds.append(type(value))
            words += 0, 0, 0
        elif value.flags.c_contiguous:
            arrays[name] = value
            kinds.append((value.dtype, value.ndim))
            words += _word_at(id(value) + _DATA_OFFSET).value, len(value), value.shape[-1]
        else:
            raise ValueError(f"{name} is not contiguous")
    shared = _class_for(tuple(values), tuple(kinds))()
    vars(shared).update(arrays, _address=ctypes.addressof(shared))
    np.frombuffer(memoryview(shared), np.int64)[:] = words
    for name, value in numbers.items():
        setattr(shared, name, value)
    return shared


@cache
def _class_for(names: tuple[str, ...], kinds: tuple[Any, ...]) -> type[ctypes.Structure]:
    typed, laid_out = {}, list[tuple[str, Any]]()
    for name, kind in zip(names, kinds, strict=True):
        if isinstance(kind, tuple):
            typed[name] = Strip(numba.from_dtype(kind[0]), kind[1])
            laid_out.append((f"_{name}", ctypes.c_int64 * _ROW))
        else:
            typed[name] = _NUMBERS[kind][0]
            laid_out += (name, _NUMBERS[kind][1]), (f"_{name}", ctypes.c_int64 * (_ROW - 1))
    return type("Shared", (_Shared,), {"_fields_": laid_out, "_numba_type_": _SharedType(typed)})


@register_model(_SharedType)
class _SharedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, shared_type: _SharedType) -> None:
        super().__init__(manager, shared_type, WORD.as_pointer())


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _SharedType

    def generic_resolve(self, shared_type: _SharedType, name: str) -> Any:
        return shared_type.fields.get(name)


def _unbox(_: _SharedType, shared: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(shared, "_address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(context.builder.bitcast(pointer, WORD.as_pointer()))


def _field(context: Any, builder: Any, shared_type: _SharedType, table: Any, name: str, word: int = 0) -> Any:
    pointer = builder.gep(table, [WORD(_ROW * list(shared_type.fields).index(name) + word)], inbounds=True)
    kind = shared_type.fields[name]
    if isinstance(kind, Strip):
        return pointer
    return builder.bitcast(pointer, context.get_data_type(kind).as_pointer())


def _get(context: Any, builder: Any, shared_type: _SharedType, table: Any, name: str) -> Any:
    kind = shared_type.fields[name]
    if not isinstance(kind, Strip):
        return context.unpack_value(builder, kind, _field(context, builder, shared_type, table, name))
    words = [builder.load(_field(context, builder, shared_type, table, name, word)) for word in range(1 + kind.ndim)]
    for word in words:
        # Lets LLVM keep addresses in registers across stores to the arrays.
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return make_strip(builder, *words)


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    shared_type, given = signature.args
    kind = shared_type.fields[name]
    value = context.cast(builder, arguments[1], given, kind)
    context.pack_value(builder, kind, value, _field(context, builder, shared_type, arguments[0], name))


unbox(_SharedType)(_unbox)
lower_getattr_generic(_SharedType)(_get)
lower_setattr_generic(_SharedType)(_set)
