"""The tables that the benchmark commands print."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.bench.disruption import Disruption
from placement.bench.results import Attempt, Race
from placement.bench.summary import Losses, summarise
from placement.models import comparing
from placement.models.answer import Score


class Table(NamedTuple):
    """Two columns of names, then figures. A row is never wrapped, so that it can be searched for and pasted."""

    header: list[str]
    rows: list[list[str]]

    def lines(self) -> Iterator[str]:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        for row in [self.header, *self.rows]:
            yield "  ".join(cell.ljust(widths[n]) if n < 2 else cell.rjust(widths[n]) for n, cell in enumerate(row))


def attempts_table(races: Sequence[Race], best_known: Mapping[str, Score] | None) -> Table:
    header = ["instance", "solver", "admitted", "objective", "proved gap", "time"]
    rows = []
    for race in races:
        for position, attempt in enumerate(race.attempts):
            rows.append(["" if position else race.instance, attempt.solver, *_figures(attempt)])
            if best_known is not None:
                rows[-1].append(_standing(attempt.score, best_known.get(race.instance)))
    return Table(header if best_known is None else [*header, "best known"], rows)


def summary_tables(races: Sequence[Race]) -> Iterator[Table]:
    summaries = summarise(races)
    yield Table(
        ["family", "solver", "instances", "optimum reached", "median gap", "worst gap", "median time"],
        [
            [
                *(each.group, each.solver, str(each.instances)),
                f"{each.optima_reached} of {each.optima_known}" if each.optima_known else "-",
                *(_percent(each.median_gap), _percent(each.worst_gap), _seconds(each.median_time_s)),
            ]
            for each in summaries
        ],
    )
    yield Table(
        ["against the best peer", "solver", "win/tie/loss", "waste", "peer's", "won back", "objective"],
        [
            [
                *(each.group, each.solver, f"{each.wins}/{each.ties}/{each.losses}", *_losses(each.waste)),
                "-" if each.objective_gain is None else f"{each.objective_gain:+z.2%}",
            ]
            for each in summaries
            if each.wins + each.ties + each.losses
        ],
    )
    yield Table(
        ["disruption", "solver", "evicted", "bound", "peer's", "excess of peer's", "GPUs moved", "bound"],
        [[each.group, each.solver, *_disruption(each.disruption)] for each in summaries if each.disruption],
    )


def notes(races: Sequence[Race]) -> list[str]:
    """Each error, and each reason for skipping once."""
    attempts = [(race.instance, attempt) for race in races for attempt in race.attempts]
    skipped = [f"{attempt.solver} skipped: {attempt.skipped}" for _, attempt in attempts if attempt.skipped]
    failed: dict[tuple[str, str], list[str]] = {}
    for instance, attempt in attempts:
        if attempt.error:
            failed.setdefault((instance, attempt.error), []).append(attempt.solver)
    errors = [f"{', '.join(solvers)} failed on {instance}: {error}" for (instance, error), solvers in failed.items()]
    return [*dict.fromkeys(skipped), *errors]


def _figures(attempt: Attempt) -> list[str]:
    if not (score := attempt.score):
        return ["skipped" if attempt.skipped else "error", "-", "-", _seconds(attempt.time_s)]
    values = comparing.criteria(score).items()
    admitted = " > ".join(
        f"{value:.1f}".removesuffix(".0") for name, value in values if name.startswith(comparing.ADMITTED)
    )
    return [admitted, f"{comparing.objective(score):.2f}", _percent(attempt.gap), _seconds(attempt.time_s)]


def _standing(score: Score | None, known: Score | None) -> str:
    if not (score and known):
        return "-"
    return {1: "better", 0: "equal"}.get(comparing.compare(score, known)) or _percent(
        -comparing.shortfall(score, known)
    )


def _losses(losses: Losses | None) -> list[str]:
    return [_percent(losses.ours), _percent(losses.peers), _percent(losses.won_back, 0)] if losses else ["-"] * 3


def _disruption(each: Disruption) -> list[str]:
    losses = [each.evicted, each.least_evicted, each.peers_evicted]
    return [*map(_amount, losses), _percent(each.excess_share, 0), _amount(each.moved), _amount(each.least_moved)]


def _amount(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _percent(share: float | None, decimals: int = 2) -> str:
    return "-" if share is None else f"{share:z.{decimals}%}"


def _seconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.3f} s"
