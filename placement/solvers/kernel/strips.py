"""How kernels see a shared array: an address, a length and a width.

Numba's own arrays emit about five times as much code for each access, and compiling that was most of the first wait.
A strip has what the kernels use: indexing, which wraps as in Python, `len`, `shape`, and slices within its bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_builtin, lower_getattr
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import models, register_model

WORD = ir.IntType(64)
_ADDRESS, _LENGTH, _WIDTH = range(3)
_PAIR = types.UniTuple(types.intp, 2)


class Strip(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"Strip({dtype}, {ndim})")


@register_model(Strip)
class _StripModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, strip: Strip) -> None:
        super().__init__(manager, strip, ir.ArrayType(WORD, 3))


def make_strip(builder: Any, *words: Any) -> Any:
    strip = ir.Constant(ir.ArrayType(WORD, 3), ir.Undefined)
    for position, word in enumerate(words):
        strip = builder.insert_value(strip, word, position)
    return strip


class _Typing(AbstractTemplate):  # type: ignore[misc]
    metadata = {"target": "cpu"}  # noqa: RUF012 (puts it before numba's generic templates, which are slow to refuse)

    def generic(self, arguments: Any, _: Any) -> Any:
        return self.of_strip(*arguments) if arguments and isinstance(arguments[0], Strip) else None


@infer_global(operator.getitem)
class _Reading(_Typing):
    def of_strip(self, strip: Strip, index: Any) -> Any:
        if isinstance(index, types.SliceType):
            return signature(strip, strip, index) if strip.ndim == 1 else None
        if isinstance(index, types.BaseTuple):
            return signature(strip.dtype, strip, _PAIR) if strip.ndim == 2 else None
        return signature(strip.dtype if strip.ndim == 1 else Strip(strip.dtype, 1), strip, types.intp)


@infer_global(operator.setitem)
class _Writing(_Typing):
    def of_strip(self, strip: Strip, _index: Any, _value: Any) -> Any:
        return signature(types.none, strip, types.intp if strip.ndim == 1 else _PAIR, strip.dtype)


@infer_global(len)
class _Measuring(_Typing):
    def of_strip(self, strip: Strip) -> Any:
        return signature(types.intp, strip)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = Strip

    def resolve_shape(self, strip: Strip) -> Any:
        return _PAIR if strip.ndim == 2 else None


def _wrapped(builder: Any, index: Any, size: Any) -> Any:
    return builder.select(builder.icmp_signed("<", index, WORD(0)), builder.add(index, size, flags=["nsw"]), index)


def _pointer(context: Any, builder: Any, kind: Strip, strip: Any, offset: Any) -> Any:
    first = builder.inttoptr(builder.extract_value(strip, _ADDRESS), context.get_data_type(kind.dtype).as_pointer())
    return builder.gep(first, [offset], inbounds=True)


def _item(context: Any, builder: Any, kind: Strip, strip: Any, index: Any) -> Any:
    length = builder.extract_value(strip, _LENGTH)
    if kind.ndim == 1:
        return _pointer(context, builder, kind, strip, _wrapped(builder, index, length))
    width, row, column = builder.extract_value(strip, _WIDTH), *(builder.extract_value(index, axis) for axis in (0, 1))
    start = builder.mul(_wrapped(builder, row, length), width)
    return _pointer(context, builder, kind, strip, builder.add(start, _wrapped(builder, column, width)))


def _get(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    (kind, index_kind), (strip, index) = call.args, arguments
    if not isinstance(call.return_type, Strip):
        return context.unpack_value(builder, kind.dtype, _item(context, builder, kind, strip, index))
    if isinstance(index_kind, types.SliceType):
        start, stop, length = (
            *(builder.extract_value(index, end) for end in (0, 1)),
            builder.extract_value(strip, _LENGTH),
        )
        length = builder.sub(builder.select(builder.icmp_signed("<", stop, length), stop, length), start)
    else:
        length = builder.extract_value(strip, _WIDTH)
        start = builder.mul(_wrapped(builder, index, builder.extract_value(strip, _LENGTH)), length)
    return make_strip(builder, builder.ptrtoint(_pointer(context, builder, kind, strip, start), WORD), length)


def _set(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    kind, (strip, index, value) = call.args[0], arguments
    context.pack_value(builder, kind.dtype, value, _item(context, builder, kind, strip, index))
    return context.get_dummy_value()


def _length(_context: Any, builder: Any, _call: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], _LENGTH)


def _shape(context: Any, builder: Any, _kind: Strip, strip: Any) -> Any:
    return context.make_tuple(builder, _PAIR, [builder.extract_value(strip, axis) for axis in (_LENGTH, _WIDTH)])


lower_builtin(operator.getitem, Strip, types.Any)(_get)
lower_builtin(operator.setitem, Strip, types.Any, types.Any)(_set)
lower_builtin(len, Strip)(_length)
lower_getattr(Strip, "shape")(_shape)
