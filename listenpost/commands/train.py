"""`listenpost train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import AllReviewed, Reviewed, parse_band
from .terminal import EXIT_SOME_UNREADABLE, progress_bar, say

if TYPE_CHECKING:
    from ..training import Trained

_DOUBTS_SAID = 5


def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="The file to write.")],
    audio: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Recordings, or a folder of them.")
    ] = None,
    batch: Annotated[
        Path | None, typer.Option(metavar="BATCH.zip", help="A batch from a server, in place of --audio.")
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="A label file, or a folder of them.",
            show_default="each recording holds what its folder is named after",
        ),
    ] = None,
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
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="best, quick, van-osta or dubus.", show_default="best")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A paper's settings: finch, blue-whale, blue-whale-d-call."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="MODEL.onnx", help="Take the settings from this detector's card.")
    ] = None,
    all_reviewed: AllReviewed = False,
    reviewed: Reviewed = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="More audio from the same places.")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Pretrained weights, or none.", show_default="from Hugging Face"),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**32, help="The same seed gives the same weights.", show_default="0"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="How long to train.", show_default="the recipe's own")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the recipe.")
    ] = None,
) -> None:
    """Train a detector from labelled recordings.

    --audio, --labels, --target, --unlabelled and --set can be repeated.
    """
    # Before the import, which takes seconds.
    chosen_band = None if band is None else parse_band(band)
    chosen_settings = dict(map(_parse_setting, settings or ()))
    material: dict[str, object] = {
        "--audio": audio,
        "--labels": labels,
        "--target": target,
        "--frame": frame,
        "--band": band,
        "--preset": preset,
        "--like": like,
        "--all-reviewed": all_reviewed,
        "--reviewed": reviewed,
        "--unlabelled": unlabelled,
    }
    if batch and (given := [flag for flag, x in material.items() if x]):
        raise typer.BadParameter(
            f"a batch brings its own material; leave out {given[0]}", param_hint="--batch"
        )
    if not (batch or audio):
        raise typer.BadParameter("give the recordings to train on, or --batch", param_hint="--audio")
    from ..batch_training import train_on_batch
    from ..training import train

    with progress_bar("Training") as progress:
        shared: dict[str, Any] = {"recipe": recipe, "weights": weights, "settings": chosen_settings}
        shared |= {"seed": seed, "steps": steps, "progress": progress, "note": say, "warn": say}
        if batch:
            trained = train_on_batch(batch, output, **shared)
        else:
            trained = train(
                audio or [],
                labels,
                output,
                targets=target,
                frame=frame,
                band=chosen_band,
                preset=preset,
                like=like,
                all_reviewed=all_reviewed,
                reviewed=reviewed,
                unlabelled=unlabelled,
                **shared,
            )
    _say_outcome(trained)
    if trained.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _parse_setting(text: str) -> tuple[str, float | tuple[float, ...]]:
    name, _, given = text.partition("=")
    try:
        values = tuple(map(float, given.split(",")))
    except ValueError:
        raise typer.BadParameter(
            "give a name and numbers, such as epochs=10,20", param_hint="--set"
        ) from None
    return name.strip(), values if len(values) > 1 else values[0]


def _say_outcome(trained: Trained) -> None:
    from listenpost_models.training_report import summarise

    for target in trained.card.targets:
        say(f"{target.name}: {summarise(target)}")
    for note in dict.fromkeys(x.validation.note for x in trained.card.targets if x.validation):
        say(note)
    if trained.doubts:
        say(f"Labels to check ({len(trained.doubts)} in all):")
    for doubt in trained.doubts[:_DOUBTS_SAID]:
        question = f"{doubt.target} without a label?" if doubt.labelled == "no" else f"not {doubt.target}?"
        say(f"  {doubt.file}, {doubt.start:.1f}-{doubt.end:.1f} s: {question} (score {doubt.score:.2f})")
    say(f"Wrote {', '.join(str(path) for path in (trained.path, trained.verifier, trained.report) if path)}")
    say(f'Next: listenpost scan FOLDER --model "{trained.path}" -o results')
