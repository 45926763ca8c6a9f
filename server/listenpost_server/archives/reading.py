"""The job that scans an archive. Whatever it has stored stays, so running it again resumes."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from listenpost_edge.recorders.deployments import FieldNotes, read_field_notes
from listenpost_edge.recorders.find import no_recordings_error
from listenpost_edge.scan.pools import Failure, open_pool, spread
from listenpost_proto.errors import ListenpostError

from ..jobs.queue import Work
from ..results.tallies.upkeep import catch_up
from ..study import Study
from .clipping import cut_all_asked, cut_winners
from .examining import Examined, JoinTask, Plan, examine, examine_join, processes_to_score
from .folders import is_folder, may_read
from .listing import file_tasks, forget_moved, join_tasks, list_files
from .sources import follow_move
from .storing import Store
from .tables import Archive, ArchiveFile

# The share of the progress bar that reading takes; cutting clips takes the rest.
_READING = 0.8
# On SQLite, annotators' answers wait for a transaction of ours.
_TRANSACTION_S = 0.05


def read_archive(work: Work, archive_id: int) -> str:
    study = work.study
    with study.read() as session:
        archive = session.get_one(Archive, archive_id, options=[joinedload(Archive.detector)])
        store = Store(session, archive)
    if not is_folder(Path(archive.folder)) and not follow_move(study, archive):
        raise ListenpostError(f"{archive.folder} is not there. Plug its disk in, or say where it is now.")
    if not may_read(study.settings, archive, Path(archive.folder)):
        raise ListenpostError(f"{archive.folder} is no longer within the folders that archives may lie in.")
    outside = list_files(study, archive)
    unjoined = _read_files(work, archive, store)
    forget_moved(study, archive)
    uncut = cut_winners(study, archive, lambda share: _report(work, _READING + (1 - _READING) * share))
    cut_all_asked(study, archive)
    catch_up(study)
    remarks = {
        "Left out {:,} file(s) that lie outside the allowed folders.": outside,
        "The frames across {:,} join(s) of two files could not be scored.": unjoined,
        "{:,} clip(s) could not be cut; scan again to try once more.": uncut,
    }
    return " ".join(text.format(count) for text, count in remarks.items() if count)


def field_notes(timezone: str | None, table_name: str | None, table: bytes | None) -> FieldNotes:
    """Raises ListenpostError for anything that would have to be guessed."""
    if table is None:
        return read_field_notes(timezone, None)
    with tempfile.TemporaryDirectory() as folder:
        # Under its own name, which messages give.
        path = Path(folder, "".join(one for one in table_name or "" if one.isalnum() or one in "-_. ")[-60:])
        path = path if path.suffix else Path(folder, "deployments.csv")
        path.write_bytes(table)
        try:
            return read_field_notes(timezone, path)
        except ListenpostError as error:
            raise ListenpostError(str(error).replace(str(path), path.name)) from None


def _read_files(work: Work, archive: Archive, store: Store) -> int:
    """Says how many joins could not be scored."""
    study, done, unjoined = work.study, 0, 0
    with study.read() as session:
        totals = select(func.count(), func.sum(ArchiveFile.size)).filter_by(archive_id=archive.id)
        count, size = session.execute(totals).one()
    if not count:
        raise no_recordings_error([Path(archive.folder)])
    table = study.storage.read(archive.table_sha256) if archive.table_sha256 else None
    notes = field_notes(archive.timezone, archive.table_name, table)
    model = study.storage.path(archive.detector.sha256) if archive.detector else None
    plan, size = Plan(Path(archive.folder), model, notes, archive.budget), int(size)
    joins = join_tasks(study, archive) if model else ()
    with open_pool(None, None, processes_to_score(count, size)) as pool:
        for files in spread(pool, partial(examine, plan), file_tasks(study, archive), size):
            _commit(study, store, store.file, [pair for pair in files if pair[1] != Examined()])
            done += sum(task.size for task, _ in files)
            _report(work, _READING * min(1, done / max(1, size)))
        for batch in spread(pool, partial(examine_join, plan), joins, count * JoinTask.size):
            scored = [(task, found) for task, found in batch if not isinstance(found, Failure)]
            _commit(study, store, store.join, scored)
            unjoined += len(batch) - len(scored)
            work.give_way()
    return unjoined


def _report(work: Work, share: float) -> None:
    work.progress(share)
    work.give_way()


def _commit[Task, Found](
    study: Study, store: Store, keep: Callable[[Session, Task, Found], None], pairs: list[tuple[Task, Found]]
) -> None:
    waiting = deque(pairs)
    while waiting:
        with study.write() as session:
            deadline = time.monotonic() + _TRANSACTION_S
            keep(session, *waiting.popleft())
            while waiting and time.monotonic() < deadline:
                keep(session, *waiting.popleft())
            store.settle(session)
