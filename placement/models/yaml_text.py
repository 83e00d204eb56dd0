"""YAML as people type it, read into plain data.

YAML's own typing loses what was meant: `rack: 01` becomes 1, `zone: no` false, and `1e9` stays text. So values are
built here from the parser's events, where the field says whether text is due, and bombs are stopped as they unfold.
"""

import re
from enum import Enum, auto
from typing import Any

import yaml

from placement.models.errors import MalformedError, TooLargeError
from placement.models.limits import MAX_NESTING
from placement.models.wording import show


class _Holds(Enum):
    FIELDS = auto()
    NAMES = auto()
    """Text, or in a mapping fields again: `model` is a preset's name or a model's size."""
    TEXT = auto()
    """Under keys of the user's choosing, which must not be taken for fields."""
    NUMBERS = auto()
    """Likewise."""


_FIELDS_HOLDING = {
    _Holds.NAMES: """
        affinity after apart beside cloud even_split exclusive gpu_model gpu_models group instance job level levels
        message mig model name node nvlink_label parent path pool queue region released role setting shared_with
        system taints tier tolerations trains_from warnings wiring within workload zone""",
    _Holds.TEXT: "avoid labels preempted selector wirings",
    _Holds.NUMBERS: """
        admitted backward_s budget_w evicted gpu_w limit max_per max_resources max_share quota resources spans speed
        time_s uplink_gbps used""",
}
_HOLDS = {field: holds for holds, fields in _FIELDS_HOLDING.items() for field in fields.split()}
_NULLS = {"", "~", "null", "Null", "NULL"}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[+-]?[0-9][0-9_]{0,40}(?<!_)")
_DECIMAL = re.compile(r"[+-]?([0-9]{1,40}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MERGE = "<<"
_STRING_TAG = "tag:yaml.org,2002:str"
# Aliases may repeat this many values, and so many more for each value that is written out. Long text counts more.
_FREE_REPEATS = 100_000
_REPEATS_PER_VALUE = 20
_CHARACTERS_PER_VALUE = 64


def parse_yaml(data: bytes) -> Any:
    """The one document in `data`. Raises `MalformedError` or `TooLargeError`."""
    try:
        return _Builder(data).document()
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, (error.problem, error.context)))
        remedy = "Check the brackets and the indentation (spaces, not tabs); inside { }, put a host list in quotes"
        raise MalformedError(_place(error.problem_mark), f"not valid JSON or YAML: {problem}", remedy) from None
    except yaml.YAMLError as error:
        problem = str(error).splitlines()[0]
        raise MalformedError("", f"not JSON or YAML text: {problem}", "Save the file as UTF-8") from None


def _place(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}"


def _scalar(event: Any, holds: _Holds) -> Any:
    text: str = event.value
    if event.style or event.tag == _STRING_TAG:
        return text
    if text in _NULLS:
        return None
    if holds in (_Holds.NAMES, _Holds.TEXT):
        return text
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _DECIMAL.fullmatch(text):
        number = float(text)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return _TRUTHS.get(text.lower(), text)


class _Builder:
    def __init__(self, data: bytes) -> None:
        self._events: Any = yaml.parse(data, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, list[Any]] = {}
        """The events of each anchored value. An alias replays them, since its own field decides their types."""
        self._seen: list[Any] = []
        self._replay: list[Any] = []
        self._recording = 0
        self._repeats_left = _FREE_REPEATS

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(self._next(), _Holds.FIELDS, 0)
                if value is not None and found is not None:
                    raise MalformedError(_place(event.start_mark), "a second YAML document", "Keep one in each file")
                found = found if value is None else value
        if found is None:
            raise MalformedError("", "the input is empty", "Give JSON or YAML")
        return found

    def _next(self) -> Any:
        if self._replay:
            event = self._replay.pop()
        else:
            event = next(self._events)
            self._repeats_left += _REPEATS_PER_VALUE
            if isinstance(event, yaml.AliasEvent):
                self._unfold(event)
                event = self._replay.pop()
        if self._recording:
            self._seen.append(event)
        return event

    def _unfold(self, alias: Any) -> None:
        place = _place(alias.start_mark)
        if alias.anchor not in self._anchors:
            problem = f"the alias {show(alias.anchor)} has no finished anchor before it"
            raise MalformedError(place, problem, "Define it first with &", alias.anchor)
        self._replay = self._anchors[alias.anchor][::-1]
        self._repeats_left -= sum(1 + len(getattr(each, "value", "")) // _CHARACTERS_PER_VALUE for each in self._replay)
        if self._repeats_left < 0:
            raise TooLargeError(place, "aliases repeat too many values", "Write them out, or use host lists")

    def _value(self, event: Any, holds: _Holds, depth: int) -> Any:
        if event.anchor is None:
            return self._build(event, holds, depth)
        # Cleared so that replaying the event does not define the anchor again.
        anchor, event.anchor = event.anchor, None
        start = len(self._seen)
        self._recording += 1
        value = self._build(event, holds, depth)
        self._recording -= 1
        self._anchors[anchor] = [event, *self._seen[start:]]
        return value

    def _build(self, event: Any, holds: _Holds, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            return _scalar(event, holds)
        if depth >= MAX_NESTING:
            raise TooLargeError(_place(event.start_mark), "nested too deeply", f"Use at most {MAX_NESTING} levels")
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(_Holds.FIELDS if holds is _Holds.NAMES else holds, depth + 1)
        items = []
        while not isinstance(item := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(item, holds, depth + 1))
        return items

    def _mapping(self, holds: _Holds, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise MalformedError(_place(event.start_mark), "a key is a list or a mapping", "Use text as the key")
            key = event.value
            if key in entries:
                raise MalformedError(_place(event.start_mark), f"duplicate key {show(key)}", "Keep one of them", key)
            value = self._value(self._next(), _HOLDS.get(key, holds) if holds is _Holds.FIELDS else holds, depth)
            if key != _MERGE or event.style:
                entries[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise MalformedError(_place(event.start_mark), "<< merges only mappings", "Point it at a mapping")
                merged = source | merged
        return merged | entries if merged else entries
