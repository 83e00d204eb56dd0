"""Reads the manual's pages: their examples, their anchors, and the commands in a shell example."""

import re
import shlex
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCED = re.compile(r"^```(\w*) ?(.*)\n((?s:.*?))^```$", re.MULTILINE)
_INDENTED = re.compile(r"(?<=\n\n)    placement .*\n(?:    .*\n)*")


@dataclass(frozen=True)
class Example:
    language: str
    mark: str
    text: str


def prose(page: Path) -> str:
    return _FENCED.sub("", page.read_text())


def examples(page: Path) -> list[Example]:
    """The fenced ones in order, and then the indented commands, which measure for minutes."""
    fenced = [Example(*found) for found in _FENCED.findall(page.read_text())]
    return fenced + [Example("sh", "not-run", textwrap.dedent(text)) for text in _INDENTED.findall(prose(page))]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    output: str | None = None
    """The file after `>`."""


def pipelines(script: str) -> list[list[Command]]:
    """Understands quotes, comments, pipes, `&&`, `>` and variables set for one command, which are dropped."""
    script = re.sub(r"[<$]\([^()]*\)", "substituted", script.replace("\\\n", ""))
    lexer = shlex.shlex(re.sub(r"(?m) +# .*|^# .*", "", script), posix=True, punctuation_chars="|&>;\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " ", True, ""
    found = [[Command()]]
    for word in lexer:
        command = found[-1][-1]
        if word == "|":
            found[-1].append(Command())
        elif word == ">":
            command.output = lexer.get_token()
        elif not word.strip("&;\n"):
            found.append([Command()])
        elif command.words or not re.match(r"[A-Z_]+=", word):
            command.words.append(word)
    return [pipeline for pipeline in found if pipeline[0].words]
