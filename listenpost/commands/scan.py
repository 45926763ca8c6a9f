"""`listenpost scan`."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import EXIT_SOME_UNREADABLE, say


def scan(
    paths: list[Path],
    model: Annotated[Path, typer.Option()],
    output: Annotated[Path, typer.Option("--output", "-o")],
    scores: Path | None = None,
) -> None:
    """Find a detector's targets in recordings."""
    from ..scanning import scan

    problems = scan(paths, model, output, scores=scores)
    for problem in problems:
        say(problem)
    if problems:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
