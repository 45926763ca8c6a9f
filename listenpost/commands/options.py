"""Arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

Recordings = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Recordings, or folders of them.", show_default=False)
]
Timezone = Annotated[
    str | None,
    typer.Option(
        metavar="ZONE", help="What the recorders' clocks were set to, if their files do not say: UTC+10."
    ),
]
Deployments = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A CSV table of recorder or folder, site, position, from, to and zone."
    ),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Processes; by default one a core.")]
AllReviewed = Annotated[
    bool, typer.Option("--all-reviewed", help="Recordings that the labels do not name hold no calls.")
]
Reviewed = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of the only audio that was fully labelled.")
]
StudyFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The study's folder.", show_default="listenpost-data")
]

_CHANNELS = {"all": None, "both": None, "left": 1, "right": 2}


def parse_channel(text: str) -> int | None:
    """Counted from 1; None is all of them."""
    if text in _CHANNELS:
        return _CHANNELS[text]
    if not (text.isdecimal() and int(text)):
        raise typer.BadParameter("give a number from 1, left, right or all", param_hint="--channel")
    return int(text)


def parse_band(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*-\s*(\d+\.?\d*)\s*", text)
    if not match:
        raise typer.BadParameter("give two frequencies in Hz, such as 1500-5000", param_hint="--band")
    return float(match[1]), float(match[2])
