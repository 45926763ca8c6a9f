"""The `listenpost` command. Each subcommand imports what it needs only when it runs."""

import io
import sys
from typing import Annotated

import typer

from listenpost_proto.errors import ListenpostError

from .commands import (
    agreement,
    audit,
    backup,
    demo,
    edge,
    evaluate,
    export,
    info,
    labels,
    practice,
    scan,
    search,
    serve,
    train,
)
from .commands.terminal import say
from .extras import naming_the_missing_extra

EXIT_MISUSE = 2
# The headings of --help.
_BEGIN, _AUDIO = "To begin", "Recordings and detectors"
_LABELS, _STUDY = "Labels and audits", "A study and its devices"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for heading, commands in (
    (_BEGIN, (demo.demo, practice.practice, serve.serve)),
    (_AUDIO, (info.info, search.search, train.train, scan.scan, evaluate.evaluate)),
    (_LABELS, (agreement.agreement, agreement.consensus)),
    (_STUDY, (export.export, backup.backup, backup.restore)),
):
    for command in commands:
        app.command(rich_help_panel=heading)(command)
app.add_typer(labels.app, name="labels", rich_help_panel=_LABELS)
app.add_typer(audit.app, name="audit", rich_help_panel=_LABELS)
app.add_typer(edge.app, name="edge", rich_help_panel=_STUDY)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"listenpost {version('listenpost')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find rare animal calls in continuous recordings."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it has an encoding that lacks most of the world's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with naming_the_missing_extra():
            app(arguments)
    except ListenpostError as error:
        say(f"Error: {error}")
        sys.exit(EXIT_MISUSE)
