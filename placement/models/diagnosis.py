"""Turns msgspec's complaint about plain data into an error with the whole path, the value and a remedy."""

import math
import re
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from placement.models.errors import InputError, TooLargeError
from placement.models.wording import show, suggest

_COMPLAINT = re.compile(r"(.*?)(?: - at (`key` in )?`\$([\w.\[\]]*)`)?", re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]")
_BOUND = re.compile(r"Expected `\w+` (of length )?([<>])= (\S+)")
_TYPE_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


def diagnose(error: msgspec.ValidationError, data: Any, kind: type) -> InputError:
    """What is wrong with `data`, which msgspec could not convert to `kind`."""
    parts = _COMPLAINT.fullmatch(str(error))
    assert parts, "the pattern matches any text"
    complaint, about_key, steps = parts.groups()
    path, value, annotation = _follow(steps or "", data, kind)
    if about_key:
        key = next(key for key in value if not isinstance(key, str))
        return InputError(path, f"the key {show(key)} is not text", "Put it in quotes", key)
    if complaint.startswith(("Object contains unknown", "Object missing required")):
        return _field_error(path, value, _container(annotation, dict))
    if bound := _BOUND.fullmatch(complaint):
        return _bound_error(path, value, bool(bound[1]), bound[2] == "<", bound[3])
    if complaint.endswith("out of range"):
        return TooLargeError(path, "the number is more than the limit", "Use a smaller one")
    return _type_error(path, value, _choices(annotation))


def _follow(steps: str, value: Any, annotation: Any) -> tuple[str, Any, Any]:
    """Walk msgspec's path, finding the dict keys that it leaves out."""
    path = ""
    for field, position in _STEP.findall(steps):
        if field:
            annotation = _field_types(_container(annotation, dict))[field]
            path, value = _join(path, field), value[field]
        elif position:
            annotation = get_args(_container(annotation, list))[0]
            path, value = f"{path}[{position}]", value[int(position)]
        else:
            annotation = get_args(_container(annotation, dict))[1]
            key = next(key for key, item in value.items() if not _converts(item, annotation))
            path, value = _join(path, key), value[key]
    return path, value, annotation


def _join(path: str, key: str) -> str:
    return f"{path}.{key[:100]}" if path else key[:100]


def _converts(value: Any, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        return False
    return True


def _choices(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without their constraints and without None."""
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for member in get_args(annotation) for choice in _choices(member)]
    return [] if annotation is NoneType else [annotation]


def _plain_type(choice: Any) -> type:
    """The type of the plain data that converts to `choice`."""
    if get_origin(choice) is Literal:
        return str
    origin: type = get_origin(choice) or choice
    return dict if issubclass(origin, msgspec.Struct) else origin


def _container(annotation: Any, plain: type) -> Any:
    return next(choice for choice in _choices(annotation) if _plain_type(choice) is plain)


def _field_types(struct: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(struct)}


def _field_error(path: str, value: dict[str, Any], struct: type[msgspec.Struct]) -> InputError:
    known = _field_types(struct)
    for name in map(str, value):
        if name not in known:
            return InputError(_join(path, name), f"unknown field {show(name)}", suggest(name, known), name)
    missing = next(field.name for field in msgspec.structs.fields(struct) if field.required and field.name not in value)
    return InputError(_join(path, missing), "this required field is missing", f"Add {show(missing)}")


def _bound_error(path: str, value: Any, of_length: bool, upper: bool, bound: str) -> InputError:
    if isinstance(value, float) and not math.isfinite(value):
        return InputError(path, f"{value} is not a finite number", "Write an ordinary number", str(value))
    limit = f"{int(bound):,}" if bound.lstrip("-").isdigit() else f"{float(bound):g}"
    if of_length and upper:
        return TooLargeError(
            path, f"a length of {len(value):,} is more than the limit", f"Use at most {limit}", len(value)
        )
    if of_length:
        return InputError(path, "it is empty", "Fill it in", value)
    if upper:
        return TooLargeError(path, f"{show(value)} is more than the limit", f"Use at most {limit}", value)
    return InputError(path, f"{show(value)} is too small", f"Use at least {limit}", value)


def _type_error(path: str, value: Any, choices: list[Any]) -> InputError:
    if get_origin(choices[0]) is Literal:
        return InputError(path, f"unknown value {show(value)}", suggest(str(value), get_args(choices[0])), _echo(value))
    plain = [_plain_type(choice) for choice in choices]
    wanted = " or ".join(_TYPE_WORDS.get(each, "a mapping") for each in plain if each is not int or float not in plain)
    if value is None:
        remedy = "Give it a value, or leave it out"
    elif str in plain and float not in plain and isinstance(value, int | float):
        remedy = "Put it in quotes"
    elif list in plain:
        remedy = "Put the items in [ ]"
    elif isinstance(value, str) and dict not in plain:
        remedy = f"Write {wanted}, without quotes or a unit"
    else:
        remedy = f"Write {wanted}"
    return InputError(
        path, f"expected {wanted}, found {'null' if value is None else show(value)}", remedy, _echo(value)
    )


def _echo(value: Any) -> Any:
    """A value small enough to send back."""
    return show(value) if isinstance(value, list | tuple | dict) else value
