"""Each file's result, on disk as soon as it is known. That lets a scan resume, and keeps its memory flat."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from listenpost_proto.errors import ListenpostError

from ..recorders.describe import Description
from ..recorders.find import absolute
from .copies import Candidate, Pair, likely_pairs
from .worker import Described, Outcome, Result, Task

FILE_NAME = "scan-journal.sqlite"

# Paths are stored as bytes, because they need not be valid Unicode. Only `results` outlives the scan.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (
    path BLOB PRIMARY KEY, version, length, opening, digest, result, scores
);
CREATE TEMP TABLE found (number INTEGER PRIMARY KEY, path BLOB UNIQUE, as_found, size, stem, folded UNIQUE);
CREATE TEMP TABLE seen (number INTEGER PRIMARY KEY, described, resumed, original, is_copy);
"""


@dataclass(frozen=True)
class Scanned:
    """`stem` is a relative path that is this file's alone, after which its outputs are named."""

    path: Path
    stem: str
    size: int
    description: Description
    result: Result
    scores: bytes | None
    resumed: bool
    copy_of: Path | None


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, path: Path, stems: Iterable[str]) -> None:
        """Enter a file under the first of `stems` that is free, unless its path was entered before."""
        try:
            size = path.stat().st_size
        except OSError:
            size = 0
        where = os.fsencode(absolute(path)), os.fsencode(path), size
        for stem in stems:
            try:
                self._database.execute(
                    "INSERT INTO found VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (path) DO NOTHING",
                    # Folded, because some file systems ignore case.
                    (*where, os.fsencode(stem), os.fsencode(stem.casefold())),
                )
                return
            except sqlite3.IntegrityError:
                continue

    def totals(self) -> tuple[int, int]:
        """The files entered, and their bytes."""
        files, size = self._database.execute("SELECT count(*), total(size) FROM found").fetchone()
        return files, int(size)

    def tasks(self, need_scores: bool) -> Iterator[Task]:
        query = """SELECT number, path, size, CASE WHEN scores IS NOT NULL OR NOT ? THEN version END
            FROM found LEFT JOIN results USING (path) ORDER BY number"""
        for number, path, size, version in self._database.execute(query, [need_scores]):
            yield Task(number, _path(path), size, version)

    def record(self, outcomes: Iterable[tuple[Task, Outcome]]) -> None:
        with self._database as database:
            for task, new in outcomes:
                seen = task.number, new.described, new.result is None
                database.execute("INSERT INTO seen VALUES (?, ?, ?, NULL, NULL)", seen)
                if new.result:
                    kept = new.version, new.length, new.opening, new.digest, new.result, new.scores
                    database.execute(
                        "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", (os.fsencode(task.path), *kept)
                    )

    def likely_copies(self) -> Iterator[Pair]:
        """Of equal copies, the original is the one whose start is best known, else the first found."""
        query = """SELECT opening, number, path, size, length, digest, described
            FROM found JOIN results USING (path) JOIN seen USING (number)
            WHERE opening IN (SELECT opening FROM results GROUP BY opening HAVING count(*) > 1)
            ORDER BY opening, length DESC, json_extract(described, '$.description.start') IS NULL,
                json_extract(described, '$.description.clock') IS NULL, number"""
        for _, rows in groupby(self._database.execute(query), key=lambda row: row[0]):
            yield from likely_pairs(
                Candidate(number, _path(path), size, length, digest, _description(described))
                for _, number, path, size, length, digest, described in rows
            )

    def mark_copy(self, pair: Pair) -> None:
        values = pair.original.number, pair.times_agree, pair.copy.number
        self._database.execute("UPDATE seen SET original = ?, is_copy = ? WHERE number = ?", values)

    def scanned(self) -> Iterator[Scanned]:
        """In the order in which the files were found, however the work was spread."""
        query = """SELECT found.as_found, found.stem, found.size, described, result, scores, resumed,
                original.as_found, is_copy
            FROM found CROSS JOIN results USING (path) CROSS JOIN seen USING (number)
            LEFT JOIN found AS original ON original.number = seen.original ORDER BY found.number"""
        for row in self._database.execute(query):
            path, stem, size, described, result, scores, resumed, original, is_copy = row
            description = _description(described)
            if original and not is_copy:
                warning = (
                    f"its audio is also in {_path(original)}, which gives another start; both are counted"
                )
                description = replace(description, warnings=(*description.warnings, warning))
            yield Scanned(
                path=_path(path),
                stem=os.fsdecode(stem),
                size=size,
                description=description,
                result=Result.model_validate_json(result),
                scores=scores,
                resumed=bool(resumed),
                copy_of=_path(original) if is_copy else None,
            )


@contextmanager
def open_journal(folder: Path | None) -> Iterator[Journal]:
    """Without a folder, the journal is temporary."""
    path = folder / FILE_NAME if folder else ""
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(_SCHEMA)
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise ListenpostError(f"Another scan is writing to {folder}") from None
        advice = (
            "Make room or check access, and run the same scan again to resume"
            if isinstance(error, sqlite3.OperationalError)
            else "Delete it to scan everything again"
        )
        raise ListenpostError(f"Cannot use the journal {path}: {error}. {advice}.") from None


def _description(stored: str) -> Description:
    return Described.model_validate_json(stored).description


def _path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))
