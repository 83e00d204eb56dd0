"""The manual is true as far as a program can tell. A page's examples run in order, in one empty folder.

| Fence | What happens |
|---|---|
| `yaml` | The request is solved or scheduled, and the answer checked |
| `yaml answer` | That answer has what is written here. A list may go on past the items shown |
| `yaml NAME`, `json NAME` | It is saved as that file, for a later command |
| `python` | It runs, and prints what the comment after each `print` says |
| `sh` | Lines of `placement` and `curl` alone run. In the others, `placement` is parsed |
| `console` | The same for what follows `$`, which prints the lines shown, spaces and `...` apart |
| `sh not-run` | It needs outside data, other machines or minutes, so `placement` is only parsed |
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import pytest
import typer
import yaml
from msgspec import inspect

import placement
from placement.cli import app
from placement.cli.streams import read_document
from placement.models.belonging import asks_for_schedule
from tests.cli.running import run
from tests.support.manual import PAGES, ROOT, Command, Example, anchors, examples, pipelines, prose

SERVICE = "http://127.0.0.1:8000"
NEVER_RUN = "serve", "slurm", "kubernetes"
"""The tests' own service stands in for the first. The others would reach whatever cluster this machine knows."""


def each_of(pages: list[Path]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_of(PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), path


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


@each_of(PAGES)
def test_every_source_file_that_is_named_exists(page):
    for name in re.findall(r"`([\w/]+\.py)`", prose(page)):
        assert (ROOT / name).exists() or any((ROOT / "placement").rglob(name)), name


def field_names(kind) -> set[str]:
    if isinstance(kind, inspect.Field):
        return {kind.encode_name} | field_names(kind.type)
    if isinstance(kind, inspect.Type):
        return field_names(msgspec.structs.astuple(kind))
    return set().union(*map(field_names, kind)) if isinstance(kind, tuple) else set()


@pytest.mark.parametrize("kind", [placement.Request, placement.Answer, placement.Verdict])
def test_the_format_has_every_field(kind):
    written = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", prose(ROOT / "docs" / "format.md")))))
    assert field_names(inspect.type_info(kind)) - written == set()


@each_of([page for page in PAGES if examples(page)])
def test_every_example_works(page, tmp_path, monkeypatch, capsys, request):
    shutil.copytree(ROOT / "instances", tmp_path / "instances")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, answer = {"__name__": "__main__"}, None
    for example in examples(page):
        text = example.text.replace(SERVICE, request.getfixturevalue("service_url") if SERVICE in example.text else "")
        match example:
            case Example("yaml", ""):
                answer = checked_answer(text)
            case Example("yaml", "answer"):
                assert_has(answer, yaml.safe_load(text))
            case Example("yaml" | "json", name) if "." in name:
                Path(name).write_text(text)
            case Example("python", ""):
                exec(text, names)
                assert_prints(capsys.readouterr().out, re.findall(r"print\(.*\)  # (.*)", text))
            case Example("sh", "" | "not-run"):
                run_script(text, for_real=not example.mark)
            case Example("console", ""):
                typed = re.compile(r"^\$ ((?:[^'\n]|'[^']*')*\n)", re.MULTILINE)
                assert_prints(run_script("".join(typed.findall(text))), typed.sub("", text).splitlines())
            case _:
                pytest.fail(f"Nothing runs this example:\n{text}")


def checked_answer(text: str) -> dict:
    Path("example.yaml").write_text(text)
    request = read_document(Path("example.yaml"), placement.Request)
    patient = msgspec.structs.replace(request.options, time_limit_s=600, max_iterations=500)
    request = msgspec.structs.replace(request, options=patient)
    answer = (placement.schedule if asks_for_schedule(patient) else placement.solve)(request)
    assert placement.check(request, answer).violations == []
    assert answer.allocations
    assert answer.warnings == []
    return msgspec.to_builtins(answer)


def assert_has(found, shown) -> None:
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_has(found[key], value)
    elif isinstance(shown, list) and shown:
        for position, value in enumerate(shown):
            assert_has(found[position], value)
    else:
        assert found == (pytest.approx(shown, rel=1e-4) if isinstance(shown, float) else shown)


def assert_prints(output: str, lines: list[str]) -> None:
    rest = "".join(output.split())
    for line in lines:
        wanted = "".join(line.removesuffix("...").split())
        assert wanted in rest, f"{line!r} is not in its place in:\n{output}"
        rest = rest[rest.index(wanted) + len(wanted) :]


def run_script(script: str, for_real: bool = True) -> str:
    """Returns what it prints."""
    printed = b""
    for pipeline in pipelines(script):
        for command in pipeline:
            if command.words[0] == "placement":
                parse(typer.main.get_command(app), command.words[1:])
        if for_real and all(map(may_run, pipeline)):
            piped = b""
            for command in pipeline:
                piped = output_of(command, piped)
            printed += piped
    return printed.decode()


def may_run(command: Command) -> bool:
    program, *words = command.words
    hosts = {urlsplit(word).hostname for word in words if "://" in word}
    if program == "curl":
        return hosts == {"127.0.0.1"}
    return program == "placement" and words[0] not in NEVER_RUN and hosts <= {"127.0.0.1"}


def output_of(command: Command, piped: bytes) -> bytes:
    if command.words[0] == "curl":
        if not shutil.which("curl"):
            pytest.skip("needs curl")
        return subprocess.run(command.words, capture_output=True, check=True, env=os.environ | {"no_proxy": "*"}).stdout
    result = run(*command.words[1:], stdin=piped)
    assert result.exit_code == 0, result.stderr
    Path(command.output or os.devnull).write_bytes(result.stdout_bytes)
    return b"" if command.output else result.stdout_bytes


def parse(command, words: list[str]) -> None:
    while hasattr(command, "get_command"):
        command, words = command.get_command(None, words[0]), words[1:]
        assert command, "no such command"
    try:
        command.make_context("placement", words)
    except typer.BadParameter as error:
        if "does not exist" not in error.message:  # outside data
            raise
