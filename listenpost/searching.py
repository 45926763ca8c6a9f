"""Searching recordings for the like of an example, from Python."""

from collections.abc import Callable
from pathlib import Path

from listenpost_edge.recorders.find import AUDIO_SUFFIXES
from listenpost_edge.scan.tables import cell, open_table
from listenpost_models.search.files import Match, Search, SearchResult, run_search
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import STANDARD_OUTPUT

from .paths import AnyPath, Paths, as_paths


def search(
    paths: Paths,
    like: AnyPath,
    output: AnyPath | None = None,
    *,
    at: tuple[float, float] | None = None,
    top: int = 100,
    frame: float | None = None,
    band: tuple[float, float] | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    interim: Callable[[SearchResult], None] = lambda result: None,
) -> SearchResult:
    """Do what `listenpost search` does. `interim` gets the best so far, about every ten seconds.

    Misuse raises ListenpostError. A file that cannot be read does not: see `unreadable`.
    """
    table = Path(output) if output else None
    if table and table.suffix.lower() in AUDIO_SUFFIXES:
        raise ListenpostError(f"The output is a CSV file, and would overwrite audio if it were {table}")

    def so_far(result: SearchResult) -> None:
        # What has gone down a pipe cannot be taken back.
        if table and table != STANDARD_OUTPUT and (table.is_file() or not table.exists()):
            _write(table, result.matches)
        interim(result)

    result = run_search(Search(as_paths(paths), Path(like), at, top, frame, band, jobs), progress, so_far)
    if table:
        _write(table, result.matches)
    return result


def _write(path: Path, matches: list[Match]) -> None:
    try:
        with open_table(path, Match._fields) as write:
            write(map(cell, match) for match in matches)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ListenpostError(f"Cannot write {path}: {error.strerror or error}") from None
