"""`listenpost practice`."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import say


def practice(
    folder: Annotated[Path, typer.Argument(help="A new folder.", file_okay=False, show_default=False)],
) -> None:
    """Write synthesised recordings, labels and a table of sites, on which to follow the tutorial."""
    from ..demo.practice import write_practice

    write_practice(folder)
    say(f"Wrote cards/, deployments.csv, example.wav, labels.csv and truth.csv in {folder}.")
    say(f"The whole path of the recordings is {folder.resolve() / 'cards'}")
