"""What every command shares: reading a file or `-`, writing results, and turning errors into an exit status."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import typer

from placement.formats.files import File
from placement.models.decoding import Kind, read_text
from placement.models.errors import InputError, PlacementError

STANDARD_STREAM = "-"
EXIT_FAULT = 1
EXIT_BAD_INPUT = 2


def read_bytes(source: str | Path) -> bytes:
    """The content of a file, or of standard input for `-`."""
    if str(source) == STANDARD_STREAM:
        return sys.stdin.buffer.read()
    try:
        return Path(source).read_bytes()
    except OSError as error:
        remedy = "Name a readable file, or - for standard input"
        raise InputError(str(source), f"cannot be read ({error.strerror})", remedy) from None


def read_file(source: str | Path) -> File:
    """As `read_bytes`, with the name that errors give it."""
    return _named(read_bytes(source), source)


def _named(data: bytes, source: str | Path) -> File:
    return File("standard input" if str(source) == STANDARD_STREAM else str(source), data)


def read_document(source: str | Path, kind: type[Kind]) -> Kind:
    """A request or an answer from a JSON or YAML file, or from standard input for `-`. Errors name the file."""
    return parse_document(read_bytes(source), source, kind)


def parse_document(data: bytes, source: str | Path, kind: type[Kind]) -> Kind:
    """As `read_document`, for content that has been read."""
    with _named(data, source).named_in_errors():
        return read_text(data, kind)


def require_folders(targets: Sequence[str | Path | None]) -> None:
    """A slip in an output's path should show before a long run, not after it."""
    for target in filter(None, targets):
        if Path(target).is_dir() or not Path(target).parent.is_dir():
            raise InputError(str(target), "cannot be written", "Name a file in a folder that exists")


def write_bytes(data: bytes, target: str | Path = STANDARD_STREAM) -> None:
    """Write to a file, or to standard output for `-`."""
    if str(target) == STANDARD_STREAM:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        Path(target).write_bytes(data)
    except OSError as error:
        remedy = "Name a file in a writable folder, or - for standard output"
        raise InputError(str(target), f"cannot be written ({error.strerror})", remedy) from None


def write_json(value: object, target: str | Path = STANDARD_STREAM) -> None:
    """Write one line of JSON, as the service would send it."""
    write_bytes(msgspec.json.encode(value) + b"\n", target)


def write_text(text: str) -> None:
    """Write a line to standard output."""
    write_bytes(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


def shows_colour() -> bool:
    """On a terminal, unless the customary variables say otherwise."""
    if os.getenv("NO_COLOR"):
        return False
    return bool(os.getenv("FORCE_COLOR")) or (sys.stdout.isatty() and os.getenv("TERM") != "dumb")


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a name in a file cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@contextmanager
def reported_errors() -> Iterator[None]:
    """Turn an error into one line on standard error and an exit status."""
    try:
        yield
    except BrokenPipeError:
        # The reader has all it wants. What is still buffered must have somewhere to go at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except (PlacementError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAULT) from None
