"""Finding recordings under folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from listenpost_proto.errors import ListenpostError
from listenpost_proto.folders import walk

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".mp3", ".opus", ".aif", ".aiff", ".w64", ".rf64"}
# What a BAR calls a recording that it never finished (FL011).
INTERRUPTED_NAME = "data"
# A folder that holds a file of this name is not searched. A scan puts one among the clips that it cuts.
SKIP_MARKER = ".listenpost-skip"


def find_recordings(paths: Iterable[Path]) -> Iterator[Path]:
    """Each named file, and the audio files under each named folder, in order of name. Links are followed.

    A folder that cannot be listed is yielded itself, so that the attempt to open it reports the cause.
    """
    visited: set[str] = set()
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield path
            continue
        errors: list[OSError] = []
        for folder, subfolders, names in walk(path, visited, errors.append):
            if SKIP_MARKER in names and folder != path:
                subfolders.clear()
                # It is still searched if it is named itself.
                visited.remove(os.path.realpath(folder))
            else:
                yield from (folder / name for name in names if _is_recording(folder, name))
        yield from (Path(error.filename) for error in errors if not isinstance(error, FileNotFoundError))


def no_recordings_error(paths: Iterable[Path]) -> ListenpostError:
    suffixes = " ".join(sorted(AUDIO_SUFFIXES))
    return ListenpostError(f"No recordings in {', '.join(map(str, paths))}. Looked for: {suffixes}")


def absolute(path: Path) -> Path:
    """Unlike `resolve`, this stays in the folder where a link was found."""
    path = path.absolute()
    return Path(os.path.normpath(path)) if ".." in path.parts else path


def _is_recording(folder: Path, name: str) -> bool:
    if name == INTERRUPTED_NAME and (folder / name).is_file():
        try:
            with (folder / name).open("rb") as file:
                return file.read(4) in (b"RIFF", b"fLaC")
        except OSError:
            return True
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES and not name.startswith(".")
