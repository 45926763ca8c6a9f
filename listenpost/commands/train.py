"""`listenpost train`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import EXIT_SOME_UNREADABLE, progress_bar, say

if TYPE_CHECKING:
    from listenpost_proto.card import Card


def train(
    audio: Annotated[list[Path], typer.Option(metavar="PATH", help="Recordings, or a folder of them.")],
    labels: Annotated[list[Path], typer.Option(metavar="PATH", help="A label file, or a folder of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="The file to write.")],
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A label to find.", show_default="every label")
    ] = None,
    frame: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="About twice the longest call.", show_default="from the labels"),
    ] = None,
    band: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="In Hz.", show_default="from the labels")
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="NAME", help="How to train.")] = "quick",
    all_reviewed: Annotated[
        bool, typer.Option("--all-reviewed", help="Recordings that the labels do not name hold no calls.")
    ] = False,
    reviewed: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of the only audio that was fully labelled.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="More audio, for recipes that can use it.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same weights.")] = 0,
    steps: Annotated[
        int | None, typer.Option(min=1, help="How long to train.", show_default="the recipe's own")
    ] = None,
) -> None:
    """Train a detector from labelled recordings. --audio, --labels and --target can be repeated."""
    from ..training import train

    with progress_bar("Training") as progress:
        trained = train(
            audio,
            labels,
            output,
            targets=target,
            frame=frame,
            band=None if band is None else _parse_band(band),
            recipe=recipe,
            all_reviewed=all_reviewed,
            reviewed=reviewed,
            unlabelled=unlabelled,
            seed=seed,
            steps=steps,
            progress=progress,
            note=say,
            warn=say,
        )
    _say_figures(trained.card)
    say(f"Wrote {trained.path}")
    if trained.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _parse_band(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*-\s*(\d+\.?\d*)\s*", text)
    if not match:
        raise typer.BadParameter("give two frequencies in Hz, such as 1500-5000", param_hint="--band")
    return float(match[1]), float(match[2])


def _say_figures(card: "Card") -> None:
    notes = []
    for target in card.targets:
        figures = target.validation
        if figures is None:
            continue
        notes.append(figures.note)
        if figures.average_precision is None:
            say(f"{target.name}: cannot tell how good it is")
            continue
        precision = "undefined" if figures.precision is None else f"{figures.precision:.2f}"
        say(
            f"{target.name}: average precision {figures.average_precision:.2f} on {figures.calls} calls; "
            f"at a score of {target.yes_from:g}, precision {precision} and recall {figures.recall:.2f}"
        )
    for note in dict.fromkeys(notes):
        say(note)
