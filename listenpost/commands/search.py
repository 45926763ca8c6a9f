"""`listenpost search`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Jobs, Recordings, parse_band
from .terminal import EXIT_INTERRUPTED, EXIT_SOME_UNREADABLE, progress_bar, say
from .threads import start_no_blas_threads

if TYPE_CHECKING:
    from listenpost_models.search.files import SearchResult

_TIME = r"\s*((?:\d+:){0,2}(?:\d+\.?\d*|\.\d+))\s*"


def search(
    paths: Recordings,
    like: Annotated[Path, typer.Option(metavar="FILE", help="A recording that holds the call.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A CSV file, best first; - prints it.")
    ],
    at: Annotated[
        str | None, typer.Option(metavar="START-END", help="Where the call is: 61.5-63 or 1:01.5-1:03.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many frames to give.")] = 100,
    frame: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="By default, what suits the example.")
    ] = None,
    band: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="In Hz. By default, what the recordings hold.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Find the frames most like an example. No detector is needed."""
    span, limits = None if at is None else parse_span(at), None if band is None else parse_band(band)
    start_no_blas_threads()
    from .. import searching

    try:
        with progress_bar("Searching") as show:
            result = searching.search(
                paths,
                like,
                output,
                at=span,
                top=top,
                frame=frame,
                band=limits,
                jobs=jobs,
                progress=show,
                interim=_best_teller(),
            )
    except KeyboardInterrupt:
        say("Interrupted.")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    for path, cause in result.unreadable.items():
        say(f"unreadable: {path}: {cause}")
    front_end, (start, end) = result.front_end, result.example
    say(
        f"Searched {result.files - len(result.unreadable):,} file(s) for the like of {start:g}-{end:g} s of "
        f"{like.name}, in frames of {front_end.frame_s:g} s at {front_end.low_hz:g}-{front_end.high_hz:g} Hz."
        + (" If the call is elsewhere in it, give --at." if start and not at else "")
    )
    if result.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def parse_span(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(f"{_TIME}[-\N{EN DASH}]{_TIME}", text)):
        raise typer.BadParameter("give two times, such as 61.5-63 or 1:01.5-1:03", param_hint="--at")
    start, end = (
        sum(float(part) * 60**power for power, part in enumerate(reversed(time.split(":"))))
        for time in match.groups()
    )
    return start, end


def _best_teller() -> Callable[[SearchResult], None]:
    told = set()

    def tell(result: SearchResult) -> None:
        if result.matches and (best := result.matches[0]) not in told:
            told.add(best)
            say(f"Best so far: {best.file} at {best.start:g} s")

    return tell
