"""Keeping the local copies of files in S3 storage within their room."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from sqlalchemy import func, select

from ..database.base import now
from ..jobs.tables import Job
from ..study import Study

# Whoever was given a path may take this long to open it.
_IN_USE = timedelta(minutes=2)


def trim_copies(study: Study) -> None:
    """The least lately used go first. None goes that a running job may have fetched."""
    copies = sorted(_copies(study.settings.data / "copies"))
    excess = sum(size for _, size, _ in copies) - study.settings.cache_mb * 10**6
    if excess <= 0:
        return
    with study.read() as session:
        oldest_job = session.scalar(select(func.min(Job.started)).filter_by(state="running"))
    unused_since = ((oldest_job or now()) - _IN_USE).timestamp()
    for _, size, path in copies:
        # Windows does not remove a file that is open.
        with suppress(OSError):
            if excess > 0 and os.path.getmtime(path) < unused_since:  # noqa: PTH204
                Path(path).unlink()
                excess -= size


def _copies(folder: Path) -> Iterator[tuple[float, int, str]]:
    for part in folder.glob("??"):
        for entry in os.scandir(part):
            with suppress(FileNotFoundError):
                yield entry.stat().st_mtime, entry.stat().st_size, entry.path
