"""`listenpost agreement` and `listenpost consensus`."""

import json
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from .terminal import EXIT_SOME_UNREADABLE, say_problems

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="A table item,annotator,label; label files that name annotators; or each person's own labels.",
        show_default=False,
    ),
]
AllReviewed = Annotated[
    bool, typer.Option("--all-reviewed", help="Everyone went through all the audio that the files name.")
]


def agreement(
    files: Files,
    as_json: Annotated[bool, typer.Option("--json", help="Every figure, as one JSON object.")] = False,
    level: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="nominal, ordinal or interval.", show_default="suits the labels"),
    ] = None,
    expert: Annotated[
        str | None, typer.Option(metavar="NAME", help="The annotator whom the others are measured against.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this target; in a table, the label that is a mark."),
    ] = None,
    unit: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Compare boxes on units this long.", show_default="suits the boxes"
        ),
    ] = None,
    all_reviewed: AllReviewed = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw each pair's precision and recall: PNG, SVG or PDF."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the resampling behind the interval.")] = 0,
) -> None:
    """Measure how well annotators agree: alpha with its interval, kappa, and each one's profile."""
    from listenpost_models.panel import files as panel
    from listenpost_models.panel.files import telling

    report = panel.agreement(
        files,
        level=cast(Any, level),
        expert=expert,
        target=target,
        unit_s=unit,
        all_reviewed=all_reviewed,
        seed=seed,
    )
    print(json.dumps(report, allow_nan=False) if as_json else telling.as_text(report))
    if plot:
        telling.save_plot(report, plot)
    _finish(report["notes"], report["problems"])


def consensus(
    files: Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The CSV file to write, or -.")
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help="majority, soft or dawid-skene.")] = "majority",
    all_reviewed: AllReviewed = False,
) -> None:
    """Merge several annotators' labels into one set."""
    from listenpost_models.panel import files as panel

    merged = panel.consensus(files, output, method=cast(Any, method.lower()), all_reviewed=all_reviewed)
    _finish(merged.notes, merged.problems)


def _finish(notes: list[str], problems: list[str]) -> None:
    say_problems(notes, problems)
    if problems:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
