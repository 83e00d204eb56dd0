"""Runs the command in this process, on an 80-column terminal."""

from typer.testing import CliRunner, Result

from placement.cli import app
from tests.api.inputs import encoded


def run(*arguments: object, stdin: bytes | dict = b"") -> Result:
    data = stdin if isinstance(stdin, bytes) else encoded(stdin)
    words = [str(argument) for argument in arguments]
    return CliRunner().invoke(app, words, input=data, env={"COLUMNS": "80"}, catch_exceptions=False)
