"""Any plan, for people. A kind's own fields show as they are typed: a list of records is a table."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from placement.cli.tables import paragraph, table
from placement.models.plans.base import Plan

_MOST_ROWS = 20
_MOST_ITEMS = 4


def describe_plan(plan: Plan, *, full: bool) -> str:
    own = {
        name: value
        for name, value in asdict(plan).items()
        if name not in Plan.__struct_fields__ and value not in (None, [], {})
    }
    tables = {name: value for name, value in own.items() if isinstance(value, list) and isinstance(value[0], Struct)}
    figures = [f"{name}: {_cell(value, full)}" for name, value in own.items() if name not in tables]
    alternatives = [[other.name, _cell(other.value, full), other.note] for other in plan.alternatives]
    jobs = f"Jobs: {_cell([job.name for job in plan.jobs], full)}. --cluster FILE prints them as a request."
    blocks = [
        describe_standing(plan),
        *(_records(name, records, full) for name, records in tables.items()),
        [line for figure in figures for line in paragraph(figure)],
        table(["Alternative", plan.objective, "Note"], alternatives, "<><"),
        paragraph(jobs) if plan.jobs else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def describe_standing(plan: Plan) -> list[str]:
    """The value, how well it is proved, and whatever the reader must not overlook."""
    proof = "no bound" if plan.gap is None else f"bound {_cell(plan.bound)}, gap {plan.gap:.2%}"
    sentences = [
        f"{plan.objective} {_cell(plan.value)} (modelled): {plan.status}, {proof}, in {plan.elapsed_s:.2f} s",
        *(
            f"Target missed: {miss.target} is {_cell(miss.asked)}, and the nearest is {_cell(miss.achieved)}."
            for miss in plan.missed
        ),
        *(f"Warning: {warning}" for warning in plan.warnings),
    ]
    return [line for sentence in sentences for line in paragraph(sentence)]


def _records(title: str, records: list[Struct], full: bool) -> list[str]:
    shown = [asdict(record) for record in (records if full else records[:_MOST_ROWS])]
    columns = [name for name in shown[0] if any(record[name] not in (None, [], {}) for record in shown)]
    align = "".join(">" if isinstance(shown[0][name], int | float) else "<" for name in columns)
    lines = table(columns, [[_cell(record[name], full) for name in columns] for record in shown], align)
    more = [f"... and {len(records) - len(shown):,} more; --all shows them"] if len(shown) < len(records) else []
    return [f"{title}:", *lines, *more]


def _cell(value: Any, full: bool = False) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case Struct():
            return _cell(asdict(value), full=True)
        case dict():
            return _cell([f"{key} {_cell(item, full)}" for key, item in value.items()], full)
        case [list(), *_]:
            return _cell([f"[{_cell(item, full=True)}]" for item in value], full)
        case list() | tuple() if full or len(value) <= _MOST_ITEMS:
            return ", ".join(_cell(item, full) for item in value)
        case list() | tuple():
            return f"{_cell(value[0])} ... {_cell(value[-1])} ({len(value):,})"
    return str(value)
