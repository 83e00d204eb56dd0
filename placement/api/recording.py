"""Keeps the latest requests as files that `placement bench` replays."""

import logging
import os
import re
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from placement.api.bodies import Body, inflate
from placement.api.settings import MIB
from placement.models.errors import InputError

_OURS = re.compile(r"request-\d{8}T\d{12}-[\w-]+\.json")
_BLOCK = 4096
_MOST_PENDING = 8

_log = logging.getLogger("placement")


class Recorder:
    """Writes on a thread of its own, and skips requests if the disk falls behind. It deletes only what it named."""

    def __init__(self, folder: Path, limit_mib: int, max_body_mib: int) -> None:
        self._folder, self._limit, self._max_body_mib = folder, limit_mib * MIB, max_body_mib
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            earlier = sorted(path for path in folder.iterdir() if _OURS.fullmatch(path.name))
            self._files = deque((path, _on_disk(path.stat().st_size)) for path in earlier)
        except OSError as error:
            raise InputError("--record", f"{folder} cannot be used ({error.strerror})", "Name a folder") from None
        self._used = sum(size for _, size in self._files)
        self._writer = ThreadPoolExecutor(1, "record")
        self._slots = threading.Semaphore(_MOST_PENDING)

    def record(self, body: Body, request_id: str) -> None:
        if self._slots.acquire(blocking=False):
            label = re.sub(r"\W", "-", request_id)
            self._writer.submit(self._keep, body, f"request-{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{label}.json")

    def close(self) -> None:
        self._writer.shutdown()

    def _keep(self, body: Body, name: str) -> None:
        try:
            data = b"".join(body.chunks)
            self._write(inflate(data, self._max_body_mib) if body.gzipped else data, self._folder / name)
        except (OSError, InputError) as error:
            _log.warning("A request could not be recorded: %s", error)
        finally:
            self._slots.release()

    def _write(self, data: bytes, path: Path) -> None:
        if (size := _on_disk(len(data))) > self._limit:
            return
        while self._used + size > self._limit:
            oldest, freed = self._files.popleft()
            self._used -= freed
            oldest.unlink(missing_ok=True)
        # A replay must never meet half a file.
        partial = path.with_suffix(".partial")
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(data)
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
        self._files.append((path, size))
        self._used += size


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK
