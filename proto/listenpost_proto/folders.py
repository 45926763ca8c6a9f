"""Walking through folders as users arrange them: with links, which may lead in circles."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

# Deleted files, and what operating systems leave on cards.
_SKIPPED = (".", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")


def walk(
    top: Path, visited: set[str], on_error: Callable[[OSError], None]
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but in order of name, past hidden folders, and into each folder only once."""
    for folder, subfolders, names in os.walk(top, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(_SKIPPED))
        yield Path(folder), subfolders, sorted(names)
