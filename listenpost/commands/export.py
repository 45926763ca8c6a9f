"""`listenpost export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .options import StudyFolder
from .terminal import say


class Kind(StrEnum):
    detections = "detections"
    effort = "effort"
    histories = "histories"
    clips = "clips"
    occurrences = "occurrences"


def export(
    kind: Annotated[
        Kind, typer.Argument(help="Histories are the occupancy table; occurrences are Darwin Core.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A file, or - for standard output.")],
    data: StudyFolder = None,
    target: Annotated[str | None, typer.Option(help="Only this target.")] = None,
    site: Annotated[str | None, typer.Option(help="Only this site.")] = None,
    first_day: Annotated[str | None, typer.Option(help="In local time, as 2024-05-31.")] = None,
    last_day: Annotated[str | None, typer.Option(help="It counts too.")] = None,
    verdict: Annotated[
        str | None,
        typer.Option(
            help="all, kept (not rejected), confirmed, unreviewed or rejected.",
            show_default="confirmed for histories and occurrences, else all",
        ),
    ] = None,
    min_score: Annotated[float | None, typer.Option(help="Leave out detections that score less.")] = None,
    days: Annotated[
        int | None,
        typer.Option(
            help="Histories: the days of an occasion.", show_default="those of Confirm presence, else 7"
        ),
    ] = None,
    best: Annotated[
        int | None,
        typer.Option(
            help="Histories: 0 once people rejected this many best detections.",
            show_default="that of Confirm presence, else all",
        ),
    ] = None,
    grid: Annotated[
        float | None,
        typer.Option(help="Occurrences: coarsen to these degrees; 0 is exact.", show_default="0.1"),
    ] = None,
    scientific_name: Annotated[str | None, typer.Option(help="Occurrences: the name of --target.")] = None,
) -> None:
    """Write a study's results to a file. The server may be running or not."""
    from pydantic import ValidationError

    from listenpost_proto.errors import ListenpostError, explain
    from listenpost_proto.files import write_file
    from listenpost_server.results.exports import files
    from listenpost_server.settings import read_settings
    from listenpost_server.study import Study

    chosen = {
        "target": target,
        "site": site,
        "first_day": first_day,
        "last_day": last_day,
        "verdict": verdict,
        "min_score": min_score,
        "days": days,
        "best": best,
        "grid": grid,
        "scientific_name": scientific_name,
    }
    settings = read_settings(data=data)
    try:
        asked = files.Export.model_validate(chosen)
    except ValidationError as error:
        raise ListenpostError(explain(error)) from None
    if not (settings.data / "keys").is_dir():
        raise ListenpostError(f"{settings.data} holds no study. Name its folder with --data.")
    study = Study.prepared(settings)
    try:
        write_file(output, files.export(study, kind.value, asked))
    finally:
        study.engine.dispose()
    if output != Path("-"):
        say(f"Wrote {output}")
