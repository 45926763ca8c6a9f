"""`listenpost evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import AllReviewed, Reviewed
from .terminal import EXIT_SOME_UNREADABLE, progress_bar, say

if TYPE_CHECKING:
    from listenpost_models.evaluation.records import Findings


def evaluate(
    audio: Annotated[list[Path], typer.Option(metavar="PATH", help="Test recordings, or a folder of them.")],
    model: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The detector to report on.")],
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="A label file, or a folder of them.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="REPORT.html", help="The file to write, or -.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as one JSON object.")] = False,
    annotator: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="One person's own labels. They are named after the file or folder."
        ),
    ] = None,
    expert: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose labels are the truth.", show_default="the majority's"),
    ] = None,
    trainer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An annotator who labelled its training audio.")
    ] = None,
    no_trainers: Annotated[
        bool, typer.Option("--no-trainers", help="None of the annotators labelled its training audio.")
    ] = False,
    earlier: Annotated[
        list[Path] | None,
        typer.Option(metavar="MODEL.onnx", help="An earlier round's detector, oldest first."),
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A target to report on.", show_default="all")
    ] = None,
    all_reviewed: AllReviewed = False,
    reviewed: Reviewed = None,
    subgroups: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table file,subgroup. The report shows these names.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the resampling behind the intervals.")] = 0,
) -> None:
    """Test a detector on labelled audio, and write a report on whether it is as good as your people."""
    if not (output or as_json):
        raise typer.BadParameter("name the report to write, or ask for --json", param_hint="-o")
    if as_json and str(output) == "-":
        raise typer.BadParameter("--json already prints to standard output", param_hint="-o")
    if trainer and no_trainers:
        raise typer.BadParameter("give either --trainer or --no-trainers", param_hint="--trainer")
    from listenpost_models.documents import pages

    from ..evaluating import evaluate

    with progress_bar("Testing") as progress:
        done = evaluate(
            audio,
            labels,
            model,
            output,
            earlier=earlier,
            annotators=annotator,
            targets=target,
            all_reviewed=all_reviewed,
            reviewed=reviewed,
            expert=expert,
            trainers=[] if no_trainers else trainer or None,
            subgroups=subgroups,
            seed=seed,
            progress=progress,
            warn=say,
        )
    if as_json:
        print(pages.as_json(done.report))
    for findings in done.report.targets:
        say(_summary(findings))
    if done.aliases:
        say(f"In the report, {', '.join(f'{alias} is {name}' for alias, name in done.aliases.items())}.")
    if output and str(output) != "-":
        say(f"Wrote {output}")
    if done.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _summary(findings: Findings) -> str:
    accuracy, answer = findings.accuracy, findings.answer
    ranked = accuracy.average_precision.value
    return (
        f"{findings.target}: {findings.sample.calls} call(s) in {findings.sample.hours:.3g} hours, "
        + ("" if ranked is None else f"average precision {ranked:.2f}, ")
        + f"{accuracy.false_alarms_per_hour.value:.3g} false alarms per hour.\n"
        f"Is it as good as our people? {answer.verdict.capitalize()}. {answer.why}"
    )
