"""`listenpost backup` and `listenpost restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import StudyFolder
from .terminal import EXIT_SOME_UNREADABLE, say

if TYPE_CHECKING:
    from listenpost_server.operations.backups import Backup

_MOST_TOLD = 20


def backup(
    folder: Annotated[
        Path, typer.Argument(help="A new folder, or one with earlier backups.", file_okay=False)
    ],
    data: StudyFolder = None,
    keep: Annotated[
        int | None,
        typer.Option(min=1, help="Remove all but so many of the newest backups.", show_default="all"),
    ] = None,
) -> None:
    """Copy a study's database, files and keys, also while it is served. Only new files are copied."""
    from listenpost_server.operations.backing_up import back_up
    from listenpost_server.settings import read_settings

    faults = _Faults()
    made = back_up(read_settings(data=data), folder, faults.add, keep)
    say(f"Backed up {_contents(made)} to {made.folder}. It holds the study's keys: keep it private.")
    faults.exit_if_any()


def restore(
    folder: Annotated[Path, typer.Argument(help="A folder of backups, for its newest; or one backup in it.")],
    data: StudyFolder = None,
    replace: Annotated[bool, typer.Option("--replace", help="Set aside the study that is there.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Only verify the backup.")] = False,
) -> None:
    """Bring a study back, into the database and storage that the LISTENPOST_ variables name."""
    from listenpost_server.operations import restoring
    from listenpost_server.operations.backups import open_backup
    from listenpost_server.settings import read_settings

    found, faults = open_backup(folder), _Faults()
    what = f"the backup of {found.manifest.created:%Y-%m-%d %H:%M} UTC: {_contents(found)}"
    if check:
        restoring.check_backup(found, faults.add)
        say(f"Checked {what}.")
    else:
        restored = restoring.restore(found, read_settings(data=data), faults.add, replace=replace)
        say(f"Restored {what}.")
        if restored.set_aside:
            say(f"The study that was there is in {restored.set_aside}.")
        for note in restored.notes:
            say(note)
    faults.exit_if_any()


def _contents(backup: Backup) -> str:
    return f"{backup.manifest.rows:,} rows and {backup.manifest.files:,} files"


class _Faults:
    count = 0

    def add(self, fault: str) -> None:
        self.count += 1
        if self.count <= _MOST_TOLD:
            say(fault)

    def exit_if_any(self) -> None:
        if self.count:
            say(f"Files that are missing or damaged: {self.count:,}.")
            raise typer.Exit(EXIT_SOME_UNREADABLE)
