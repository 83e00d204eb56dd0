"""Reads requests and answers from JSON, YAML, plain data or typed objects, checking each field's type and range."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec

from placement.models.diagnosis import diagnose
from placement.models.errors import InputError, MalformedError, TooLargeError
from placement.models.limits import MAX_NESTING
from placement.models.wording import show

Kind = TypeVar("Kind", bound=msgspec.Struct)
Source = msgspec.Struct | Mapping[str, Any] | bytes

_NOT_DECODED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# With the hook, 1e999 is read as infinity and refused with its path.
_plain_json = msgspec.json.Decoder(float_hook=float)


def read(source: Source, kind: type[Kind]) -> Kind:
    """A `Request`, `Proposal` or `CheckRequest` from a typed object, a mapping or JSON. Raises `InputError`."""
    if not isinstance(source, bytes):
        # msgspec trusts the structs that it is handed, so they too go through plain data.
        return _convert(_to_plain(source), kind)
    return _decode_valid(source, kind) or _convert(_parse_json(source), kind)


def read_text(data: bytes, kind: type[Kind]) -> Kind:
    """As `read`, from a file's content in JSON or YAML."""
    return _decode_valid(data, kind) or _convert(parse_text(data), kind)


def parse_text(data: bytes) -> Any:
    """The plain data in a file's content, JSON or YAML. Raises `MalformedError` or `TooLargeError`."""
    try:
        return _parse_json(data)
    except MalformedError:
        # Imported here because it takes longer to load than a small request takes to solve.
        from placement.models.yaml_text import parse_yaml

        return parse_yaml(data)


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def _decode_valid(data: bytes, kind: type[Kind]) -> Kind | None:
    """The fast path. When it fails, the slow one finds out why."""
    try:
        decoded: Kind = _decoder(kind).decode(data.removeprefix(BOM_UTF8))
    except _NOT_DECODED:
        return None
    return decoded


def _parse_json(data: bytes) -> Any:
    try:
        return _plain_json.decode(data.removeprefix(BOM_UTF8))
    except RecursionError:
        raise _too_deep() from None
    except _NOT_DECODED as error:
        problem = f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}"
        raise MalformedError("", problem, "Send one JSON object in UTF-8, with finite numbers") from None


def _to_plain(source: object) -> Any:
    try:
        return msgspec.to_builtins(source, enc_hook=_plain_form)
    except RecursionError:
        raise _too_deep() from None


def _plain_form(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        return value.tolist()
    raise InputError("", f"{show(value)} is not plain data", "Use dicts, lists, text and numbers", show(value))


def _too_deep() -> TooLargeError:
    return TooLargeError("", "the input is nested too deeply", f"Use at most {MAX_NESTING} levels")


def _convert(data: Any, kind: type[Kind]) -> Kind:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise diagnose(error, data, kind) from None
