"""The best score that any run has reached on each instance."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from placement.bench.instances import read_file
from placement.bench.results import Race
from placement.models import comparing
from placement.models.answer import Score


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format_version: int
    scores: dict[str, Score]


def read_best_known(path: Path) -> dict[str, Score]:
    return read_file(path, _Record).scores


def improved(known: dict[str, Score], races: Sequence[Race]) -> dict[str, Score]:
    """The known scores, with any that these races beat or add."""
    scores = dict(known)
    for race in races:
        candidates = [known.get(race.instance), *(attempt.score for attempt in race.attempts)]
        if best := comparing.best(filter(None, candidates)):
            scores[race.instance] = best
    return scores


def encode_best_known(scores: dict[str, Score]) -> bytes:
    """One line an instance, in a fixed order, so that a change reads well as a diff."""
    lines = [b"    %s: %s" % (msgspec.json.encode(name), msgspec.json.encode(scores[name])) for name in sorted(scores)]
    return b'{\n  "format_version": 1,\n  "scores": {\n%s\n  }\n}\n' % b",\n".join(lines)
