"""Finding recordings under folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".mp3"}


def find_recordings(paths: Iterable[Path]) -> Iterator[Path]:
    """Each named file, and the audio files under each named folder, in order of name. Links are followed."""
    visited: set[str] = set()
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for folder, subfolders, names in os.walk(path, followlinks=True):
            real = os.path.realpath(folder)
            subfolders[:] = [] if real in visited else sorted(subfolders)
            if real not in visited:
                visited.add(real)
                for name in sorted(names):
                    if Path(name).suffix.lower() in AUDIO_SUFFIXES and not name.startswith("."):
                        yield Path(folder, name)
