"""`listenpost scan`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Deployments, Jobs, Recordings, Timezone, parse_channel
from .terminal import EXIT_INTERRUPTED, EXIT_SOME_UNREADABLE, progress_bar, say
from .threads import start_no_blas_threads


def scan(
    paths: Recordings,
    model: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="A detector from `listenpost train`.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Folder for the results; - prints the detections."
        ),
    ],
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME", help="Also write raven or audacity files. Repeats."),
    ] = None,
    scores: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every frame's score.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Score the highest frames again with the detector's verifier.")
    ] = False,
    clips: Annotated[bool, typer.Option("--clips", help="Cut each detection's audio.")] = False,
    channel: Annotated[str, typer.Option(metavar="N", help="1, 2 and so on, left, right or all.")] = "all",
    timezone: Timezone = None,
    deployments: Deployments = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster: tcp://host:8786.")
    ] = None,
) -> None:
    """Find a detector's targets in recordings. Run it again to resume, or to add new recordings."""
    start_no_blas_threads()
    from listenpost_edge.recorders.deployments import read_field_notes
    from listenpost_edge.scan.scanner import Scan, run_scan

    request = Scan(
        paths=paths,
        model=model,
        output=output,
        scores=scores,
        formats=formats or (),
        verify=verify,
        clips=clips,
        channel=parse_channel(channel),
        notes=read_field_notes(timezone, deployments),
        jobs=jobs,
        scheduler=scheduler,
    )
    try:
        with progress_bar("Scanning") as show:
            summary = run_scan(request, show)
    except KeyboardInterrupt:
        say("Interrupted." + (" Run the same command again to resume." if request.folder else ""))
        raise typer.Exit(EXIT_INTERRUPTED) from None
    say(str(summary))
    if summary.problems:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
