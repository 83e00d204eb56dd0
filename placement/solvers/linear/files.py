"""Writes a program of whole, bounded variables in the two formats that every integer programming solver reads."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from placement.solvers.linear.rows import Program

_TERMS_PER_LINE = 4
_CONSTANT = "constant"
"""A variable fixed at 1. It carries the objective's offset, on whose sign and place readers disagree."""


def lp_lines(program: Program, comments: Iterable[str]) -> Iterator[str]:
    """CPLEX's LP format. `comments` must be single lines."""
    names = _unique(program.variable_names)
    yield from (f"\\ {comment}" for comment in comments)
    yield "Maximize"
    yield " score:"
    yield from _sum(
        [*map(names.__getitem__, program.objective), _CONSTANT], [*program.objective.values(), program.offset]
    )
    yield "Subject To"
    yield f" unit: {_CONSTANT} = 1"
    for name, row, sense, limit in _sides(program):
        variables, coefficients = program.entries(row)
        yield f" {name}:"
        yield from _sum([names[variable] for variable in variables], coefficients)
        yield f"  {sense} {limit!r}"
    yield "Bounds"
    for name, lower, upper in zip(names, program.lower, program.upper, strict=True):
        yield f" {lower} <= {name} <= {upper}"
    yield "Generals"
    yield from (f" {name}" for name in [*names, _CONSTANT])
    yield "End"


def mps_lines(program: Program, comments: Iterable[str]) -> Iterator[str]:
    """Free MPS. Not every reader can be told to maximise, so it minimises the negated objective."""
    names, sides = _unique(program.variable_names), list(_sides(program))
    columns = [[("loss", -program.objective.get(variable, 0))] for variable in range(len(names))]
    for name, row, _, _ in sides:
        for variable, coefficient in zip(*program.entries(row), strict=True):
            columns[variable].append((name, coefficient))

    yield from (f"* {comment}" for comment in comments)
    yield from ("NAME placement FREE", "ROWS", " N loss", " E unit")
    yield from (f" {_MPS_SENSES[sense]} {name}" for name, _, sense, _ in sides)
    yield from (
        "COLUMNS",
        " MARKER 'MARKER' 'INTORG'",
        f" {_CONSTANT} loss {-program.offset!r}",
        f" {_CONSTANT} unit 1",
    )
    for name, column in zip(names, columns, strict=True):
        yield from (f" {name} {row_name} {coefficient!r}" for row_name, coefficient in column)
    yield from (" MARKER 'MARKER' 'INTEND'", "RHS", " RHS unit 1")
    yield from (f" RHS {name} {limit!r}" for name, _, _, limit in sides if limit)
    yield "BOUNDS"
    for name, lower, upper in zip(names, program.lower, program.upper, strict=True):
        if lower:
            yield f" LO BOUND {name} {lower}"
        yield f" UP BOUND {name} {upper}"
    yield "ENDATA"


_MPS_SENSES = {"=": "E", "<=": "L", ">=": "G"}


def _unique(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name}.{number}" for number, name in enumerate(names)]


def _sides(program: Program) -> Iterator[tuple[str, int, str, float]]:
    """The name, row, sense and limit of each equation or inequality. A row with two limits makes two."""
    rows = zip(_unique(program.row_names), program.row_lower, program.row_upper, strict=True)
    for row, (name, lower, upper) in enumerate(rows):
        if lower == upper:
            yield name, row, "=", upper
            continue
        if upper < math.inf:
            yield name, row, "<=", upper
        if lower > -math.inf:
            yield name if upper == math.inf else f"{name}.least", row, ">=", lower


def _sum(names: Sequence[str], coefficients: Sequence[float]) -> Iterator[str]:
    terms = [f"{'-' if each < 0 else '+'} {abs(each)!r} {name}" for name, each in zip(names, coefficients, strict=True)]
    for first in range(0, len(terms), _TERMS_PER_LINE):
        yield "  " + " ".join(terms[first : first + _TERMS_PER_LINE])
