"""Finds the mildest steps that start a job. What it returns was seen to work, even if time cut the search short."""

from dataclasses import dataclass

from msgspec import to_builtins

from placement.engine.explaining.editing import Edits
from placement.engine.explaining.ladders import Ladder
from placement.engine.explaining.trials import Trials
from placement.models.explanation import Change, Edit


@dataclass
class Climb:
    """A step on each of some ladders, with which the job starts on `nodes`."""

    heights: list[tuple[Ladder, int]]
    nodes: list[str]

    def change(self) -> Change:
        words = [ladder.step(ladder.values[height])[0] for ladder, height in self.heights]
        sentence = ", and ".join(words)
        kinds = {ladder.kind for ladder, _ in self.heights}
        return Change(
            kind=kinds.pop() if len(kinds) == 1 else "several",
            message=f"{sentence[0].upper()}{sentence[1:]}.",
            edits=[Edit(list(path), to_builtins(value)) for path, value in _edits(self.heights).items()],
            nodes=self.nodes,
        )


def climb_to_top(trials: Trials, ladders: list[Ladder]) -> Climb | None:
    """The last step of every ladder, if that starts the job."""
    heights = [(ladder, len(ladder.values) - 1) for ladder in ladders]
    nodes = trials.nodes_with(_edits(heights))
    return Climb(heights, nodes) if nodes else None


def descend(trials: Trials, climb: Climb) -> None:
    """Leaves each ladder that is not needed, the last first, and bisects the others."""

    def accepts(heights: list[tuple[Ladder, int]]) -> bool:
        if nodes := trials.nodes_with(_edits(heights)):
            climb.heights, climb.nodes = heights, nodes
        return bool(nodes)

    for at in reversed(range(len(climb.heights))):
        if len(climb.heights) > 1:
            accepts(climb.heights[:at] + climb.heights[at + 1 :])
    for at, (ladder, _) in enumerate(climb.heights):
        too_low = -1
        while climb.heights[at][1] - too_low > 1:
            middle = (too_low + climb.heights[at][1]) // 2
            if not accepts([*climb.heights[:at], (ladder, middle), *climb.heights[at + 1 :]]):
                too_low = middle


def _edits(heights: list[tuple[Ladder, int]]) -> Edits:
    return {path: new for ladder, height in heights for path, new in ladder.step(ladder.values[height])[1].items()}
