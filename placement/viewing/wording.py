"""Times and scores as people read them."""

from collections.abc import Mapping, Sequence

from placement.models.answer import Answer, Proposal, Score
from placement.models.request import Request
from placement.models.wording import number
from placement.viewing.view import Figure, Table

_UNITS = (86400, "d"), (3600, "h"), (60, "min"), (1, "s")
_OBJECTIVES = {
    "goodput": ("goodput", "Goodput: the GPUs at work, each counted by its job's weight and modelled speed."),
    "fairness": ("fairness", "Fairness: goodput, counted so that a slow job gains more from it than a fast one."),
    "efficiency": ("efficiency", "Efficiency: goodput, counted higher where a job's GPUs draw less than they could."),
    "cost": ("an hour", "Cost: the hourly price of the nodes in use. Lower is better."),
    "mean_completion_s": ("", "The mean time from a job's arrival to its finish, at modelled speeds. Lower is better."),
    "makespan_s": ("", "The time until the last job finishes, at modelled speeds. Lower is better."),
    "utility": ("utility", "Utility: the sum of what each job's outcome is worth, at modelled speeds."),
}


def time_unit(seconds: float) -> tuple[int, str]:
    """The seconds in the unit that suits such a time, and its name."""
    return next((pair for pair in _UNITS if seconds >= 2 * pair[0]), _UNITS[-1])


def time_span(seconds: float) -> str:
    size, unit = time_unit(seconds)
    return f"{seconds / size:.1f} {unit}"


def score_rows(scores: Sequence[Score], priorities: Sequence[str], request: Request) -> list[list[str]]:
    """A row for each term that the first score has, with a column for each score."""
    keyed_by = "rank" if request.queues else "priority"
    terms = {f"admitted, {keyed_by} {key}": [score.admitted.get(key) for score in scores] for key in priorities}
    for key in priorities:
        terms[f"evicted, {keyed_by} {key}"] = [(score.evicted or {}).get(key) for score in scores]
    terms["nodes vacated"] = [score.vacated for score in scores]
    terms["GPUs moved"] = [score.moved for score in scores]
    terms["goodput"] = [score.goodput for score in scores]
    terms["fairness"] = [score.fairness for score in scores]
    terms["efficiency"] = [score.efficiency for score in scores]
    terms["GPU power, W"] = [score.power_w for score in scores]
    terms["cost an hour"] = [score.cost for score in scores]
    terms["utility"] = [score.utility for score in scores]
    terms["mean completion, s"] = [score.mean_completion_s for score in scores]
    terms["makespan, s"] = [score.makespan_s for score in scores]
    return [[name, *map(number, values)] for name, values in terms.items() if values[0] is not None]


def score_table(score: Score, bound: Score | None, request: Request) -> Table:
    columns: Mapping[str, Score] = {"Score": score, "Bound": bound} if bound else {"Score": score}
    rows = score_rows(list(columns.values()), sorted(score.admitted, key=int, reverse=True), request)
    return Table("Score, term by term", ["Term", *columns], rows, "<" + ">" * len(columns))


def standing(score: Score, answer: Answer | Proposal, objective: str) -> list[Figure]:
    """The score, the bound and the gap, each with its meaning. `objective` is a field of `Score`."""
    unit, meaning = _OBJECTIVES[objective]

    def shown(value: float) -> str:
        return f"{number(value, 1 if abs(value) >= 100 else 2)} {unit}" if unit else time_span(value)

    figures = [Figure("Score", shown(getattr(score, objective) or 0), meaning)]
    if (bound := getattr(answer.bound, objective, None)) is None:
        return [*figures, Figure("Bound", "None", "Nothing is proved about how good this is.")]
    figures.append(Figure("Bound", shown(bound), "Proved: no answer that serves the queue as well can score better."))
    if answer.gap is not None:
        meaning = "How far the score, or the GPUs admitted, may be from the best."
        figures.append(Figure("Gap", f"{answer.gap:.2%}", meaning))
    return figures
