"""Keeps each race on disk as it finishes, so that a run that is interrupted can go on."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from placement.bench.instances import Instance
from placement.bench.results import Race
from placement.distributed.source import source_digest
from placement.models.errors import InputError


class _Row(msgspec.Struct):
    key: str
    race: Race


class Journal:
    """A line of JSON for each race, keyed by a hash of all that went into it: the setup, our source and the instance.

    So a row from any other run is never found. Nor is it erased, until some run has its results.
    """

    def __init__(self, path: Path, setup: object) -> None:
        self.path = path
        self._setup = msgspec.json.encode([setup, source_digest()])
        self._races: dict[str, Race] = {}
        try:
            with path.open("a+b") as file:
                file.seek(0)
                for line in file:
                    with suppress(msgspec.DecodeError, UnicodeDecodeError):  # torn when its run was killed
                        row = msgspec.json.decode(line, type=_Row)
                        self._races[row.key] = row.race
                    if not line.endswith(b"\n"):
                        file.write(b"\n")
        except OSError as error:
            remedy = "Write the results to a folder where their journal can lie beside them"
            raise InputError(str(path), f"cannot be written ({error.strerror})", remedy) from None
        if not self._races:
            self.discard()  # a run that fails at its start leaves nothing behind

    @property
    def rows(self) -> int:
        """How many it was opened with."""
        return len(self._races)

    def find(self, instance: Instance) -> Race | None:
        return self._races.get(self.key(instance.detached())) if self._races else None

    def key(self, instance: Instance) -> str:
        """Of a detached instance. A generated one is fixed by its name."""
        about = repr((instance.name, instance.family, instance.least_cost)).encode()
        return hashlib.sha256(self._setup + about + (instance.content or b"")).hexdigest()

    def add(self, key: str, race: Race) -> None:
        with self.path.open("ab") as file:
            file.write(msgspec.json.encode(_Row(key, race)) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
