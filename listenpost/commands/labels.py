"""`listenpost labels`"""

from pathlib import Path
from typing import Annotated

import typer

from .options import Timezone
from .terminal import EXIT_SOME_UNREADABLE, say, say_problems

app = typer.Typer(help="Work with label files.", no_args_is_help=True)


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="A label file, or a folder or ZIP file of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The file or folder to write, or -.")
    ],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="csv, raven, audacity, aplose, birdnet or kaleidoscope.", show_default="csv"
        ),
    ] = None,
    label_column: Annotated[
        str, typer.Option(metavar="NAME", help="The column with the labels.", show_default="a guess")
    ] = "",
    label: Annotated[str, typer.Option(metavar="NAME", help="The label of rows that have none.")] = "",
    recording: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The audio of a file that names none.", show_default="its own name"
        ),
    ] = "",
    audio: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="The recordings, for their start times, lengths and sample rates."),
    ] = None,
    timezone: Timezone = None,
) -> None:
    """Convert between the label files of Raven, Audacity, APLOSE, BirdNET, Kaleidoscope and Listenpost."""
    from listenpost_proto.label_files import Hints, converting

    index = None
    if audio:
        from listenpost_edge.recorders.deployments import read_field_notes
        from listenpost_edge.recorders.find import find_recordings
        from listenpost_edge.recorders.index import index_audio

        index = index_audio(find_recordings(audio), read_field_notes(timezone, None))
    done = converting.convert(file, output, to, Hints(label_column, label, recording), index)
    say_problems(done.notes, done.problems)
    if done.written != [output]:
        say(f"Wrote {len(done.written)} file(s) in the folder {output}, one for each recording.")
    elif output != Path("-"):
        say(f"Wrote {output}")
    if done.problems:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
