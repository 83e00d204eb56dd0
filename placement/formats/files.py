"""A file's content, together with the name that error messages give it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from placement.models.errors import InputError


class File(NamedTuple):
    name: str
    content: bytes

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(str(path), path.read_bytes())

    def text(self) -> str:
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(self.name, f"byte {error.start} is not UTF-8", "Save the file as UTF-8 text") from None

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Puts the file's name before the path of an `InputError`."""
        try:
            yield
        except InputError as error:
            path = f"{self.name}: {error.path}" if error.path else self.name
            raise type(error)(path, error.problem, error.remedy, error.value) from None
