"""`listenpost audit estimate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .terminal import EXIT_SOME_UNREADABLE, say_problems

app = typer.Typer(help="Weighted samples that say how right a detector is.", no_args_is_help=True)


@app.command()
def estimate(
    file: Annotated[
        Path,
        typer.Argument(
            help="A row for each frame drawn: stratum,stratum_size,flagged,in_range,label.",
            show_default=False,
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Every figure, as one JSON object.")] = False,
    precision: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Also find the threshold that gives it. Needs a column score."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the draws behind the intervals.")] = 0,
) -> None:
    """Estimate precision, in-range recall and the calls in the audit range, with 95% intervals."""
    from listenpost_models.audit import files

    read = files.read_sample(file)
    if as_json:
        print(json.dumps(files.as_json(read, precision, seed), allow_nan=False))
    else:
        print(files.as_text(read, precision, seed))
    say_problems(read.doubts, read.problems)
    if read.problems:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
