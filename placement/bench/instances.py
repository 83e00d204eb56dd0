"""Finds the instances that paths name: requests, `.vbp` files, recipes for seeded families, and folders of them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from placement.bench.families import check_arguments, generate
from placement.formats.files import File
from placement.formats.vbp import read_optima, read_vbp
from placement.models.decoding import Kind, read_text
from placement.models.errors import InputError
from placement.models.request import Request

BEST_KNOWN_FILE = "best-known.json"
_SUFFIXES = (".json", ".yaml", ".yml", ".vbp")
_RECIPE = re.compile(rb'^(\xef\xbb\xbf)?family:|\A\s*\{\s*"?family"?\s*:', re.MULTILINE)


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """One instance of the family for each size and seed."""

    family: str
    nodes: list[int]
    seeds: tuple[int, ...] = (0,)
    jobs: int | None = None


@dataclass(frozen=True)
class Instance:
    """Loaded only when its turn comes. `family` is a recipe's, or the name of a file's folder."""

    name: str
    family: str
    source: Path | Callable[[], Request]
    generated_nodes: int | None = None
    least_cost: float | None = None
    content: bytes | None = None

    def load(self) -> Request:
        if not isinstance(self.source, Path):
            return self.source()
        file = File.at(self.source) if self.content is None else File(str(self.source), self.content)
        return read_vbp(file) if self.source.suffix.lower() == ".vbp" else _parse(file, Request)

    def detached(self) -> "Instance":
        """With its file's content, for a worker that cannot see the file. If there is none, `load` says why."""
        if isinstance(self.source, Path):
            with suppress(OSError):
                return replace(self, content=self.source.read_bytes())
        return self


def find_instances(
    paths: Sequence[Path], nodes: Sequence[int] = (), seeds: Sequence[int] = (), summaries: Sequence[Path] = ()
) -> list[Instance]:
    """`nodes` and `seeds` replace every recipe's. A summary gives optima to the folder that its name starts with."""
    files = list(dict.fromkeys(file.resolve() for path in paths for file in _files(path)))
    optima = {key: bins for summary in summaries for key, bins in _optima(summary, files).items()}
    found: dict[str, Instance] = {}
    for file in files:
        for instance in _instances(file, nodes, seeds, optima):
            if found.setdefault(instance.name, instance) is not instance and instance.generated_nodes is None:
                raise InputError(str(file), f"is a second instance named {instance.name}", "Rename it or its folder")
    return list(found.values())


def read_file(path: Path, kind: type[Kind]) -> Kind:
    """A JSON or YAML file, with its name in any error."""
    return _parse(File.at(path), kind)


def _parse(file: File, kind: type[Kind]) -> Kind:
    try:
        return read_text(file.content, kind)
    except InputError as error:
        raise type(error)(
            f"{file.name}: {error.path}".removesuffix(": "), error.problem, error.remedy, error.value
        ) from None


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES and file.name != BEST_KNOWN_FILE
    )
    if not files:
        raise InputError(str(path), "holds no instance", f"Name a folder with {', '.join(_SUFFIXES)} files")
    return files


def _optima(summary: Path, files: list[Path]) -> dict[Path, int]:
    """Sets of instances reuse each other's names, so a summary must not be applied to the wrong folder."""
    covered = [file for file in files if re.match(rf"{re.escape(file.parent.name)}[_.-]", summary.name, re.IGNORECASE)]
    if not covered:
        remedy = "Start its name with the name of the folder that it describes, as in New_summary.csv for New/"
        raise InputError(str(summary), "describes none of the instances", remedy)
    known = read_optima(File.at(summary))
    return {file: known[file.stem] for file in covered if file.stem in known}


def _instances(path: Path, nodes: Sequence[int], seeds: Sequence[int], optima: dict[Path, int]) -> Iterator[Instance]:
    folder = path.parent.name
    name = f"{folder}/{path.stem}"
    if path.suffix.lower() == ".vbp":
        yield Instance(name, folder, path, least_cost=optima.get(path))
    elif _RECIPE.search(path.read_bytes()):
        recipe = read_file(path, Recipe)
        for size in nodes or recipe.nodes:
            check_arguments(recipe.family, size, recipe.jobs)
            for seed in seeds or recipe.seeds:
                yield generated(recipe.family, size, seed, recipe.jobs)
    else:
        yield Instance(name, folder, path)


def generated(family: str, nodes: int, seed: int, jobs: int | None = None) -> Instance:
    name = f"{family}-{nodes}-s{seed}" + ("" if jobs is None else f"-j{jobs}")
    return Instance(name, family, partial(generate, family, nodes, seed, jobs), generated_nodes=nodes)
