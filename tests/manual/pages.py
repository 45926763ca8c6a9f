"""The manual's pages, read as a Markdown renderer reads them."""

import re
import shlex
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from listenpost import cli

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("deploy/*.md")])
COMMAND = typer.main.get_command(cli.app)


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def blocks(page):
    """The language and text of each block of code. An indented one is for the shell."""
    return [(one.info or "sh", one.content) for one in tokens(page) if one.type in ("fence", "code_block")]


def spans(page):
    """What stands between backticks."""
    return [token.content for token in inline(page) if token.type == "code_inline"]


def shell_lines(text):
    return [words for line in text.replace("\\\n", " ").splitlines() if (words := shlex.split(line, True))]


def table(page, *headings):
    """The cells of each row of the tables whose headings begin so."""
    for found in re.findall(r"(?:^\|.*\n)+", page.read_text(encoding="utf-8"), re.MULTILINE):
        head, _, *rows = ([cell.strip() for cell in row[1:-1].split("|")] for row in found.splitlines())
        if tuple(head[: len(headings)]) == headings:
            yield from rows


def commands(command=COMMAND, words=()):
    """By name, such as "edge run"."""
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    found = [commands(one, (*words, name)) for name, one in command.commands.items()]
    return {name: one for some in found for name, one in some.items()}
