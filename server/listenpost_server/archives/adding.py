"""Adding an archive, changing how it is scanned, and removing it. Its files are never touched."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.settings import DeviceSettings

from ..jobs.queue import enqueue, stop_job
from ..people.tables import Person
from ..study import Study
from ..training.detectors import get_detector
from .folders import checked_folder, may_name_any, real
from .reading import field_notes
from .sources import holds_any, sample_files
from .tables import Archive, ArchiveFile, Candidate

QUOTAS = ("uncertain_clips", "best_clips", "audit_clips")


@dataclass(frozen=True)
class Choices:
    """As a lead gave them. `table` is a name and a content; without one, the archive keeps its own."""

    folder: str
    name: str = ""
    timezone: str = ""
    detector: str = ""
    table: tuple[str, bytes] | None = None
    drops_table: bool = False
    quotas: dict[str, int] = field(default_factory=dict)


def save_archive(study: Study, person: Person, choices: Choices, archive_id: int | None = None) -> Archive:
    """Add it or change it, and start a scan. A folder that an archive has moved to is that archive."""
    with study.read() as session:
        # What is changed here is a draft, until all of it has been checked.
        session.autoflush = False
        archive = Archive() if archive_id is None else session.get_one(Archive, archive_id)
        if choices.folder != archive.folder:
            folder = checked_folder(study.settings, person, choices.folder)
            archive = _archive_in(session, folder, archive)
            archive.folder, archive.is_confined = str(folder), not may_name_any(study.settings, person)
        detector = get_detector(session, choices.detector).id if choices.detector else None
    # The form for a new archive knew nothing of the one that it turned out to be.
    kept = archive if archive.id and not archive_id else Archive()
    archive.name = choices.name.strip() or kept.name or Path(archive.folder).name or archive.folder
    archive.timezone, archive.detector_id = choices.timezone.strip() or kept.timezone, detector
    archive.quotas = _checked_quotas(choices.quotas)
    if choices.drops_table:
        archive.table_name = archive.table_sha256 = None
    held = study.storage.read(archive.table_sha256) if archive.table_sha256 else None
    field_notes(archive.timezone, *(choices.table or (archive.table_name, held)))
    if choices.table:
        archive.table_name, archive.table_sha256 = choices.table[0], study.storage.put(choices.table[1])
    fields = (
        "name",
        "folder",
        "is_confined",
        "timezone",
        "detector_id",
        "quotas",
        "table_name",
        "table_sha256",
    )
    with study.write() as session:
        row = session.get_one(Archive, archive.id) if archive.id else Archive()
        for name in fields:
            setattr(row, name, getattr(archive, name))
        session.add(row)
        session.flush()
        stop_scan(session, row)
        row.job_id = enqueue(session, "archive", person, archive_id=row.id).id
    return row


def stop_scan(session: Session, archive: Archive) -> None:
    if archive.job_id:
        stop_job(session, archive.job_id, "The scan was stopped. Scanning again carries on from there.")


def remove_archive(session: Session, archive: Archive) -> None:
    """Its recordings, results, clips and labels stay in the study."""
    stop_scan(session, archive)
    for table in (Candidate, ArchiveFile):
        session.execute(delete(table).filter_by(archive_id=archive.id))
    session.delete(archive)


def _archive_in(session: Session, folder: Path, archive: Archive) -> Archive:
    for other in session.scalars(select(Archive).where(Archive.id != (archive.id or 0))).all():
        if real(Path(other.folder)) == real(folder):
            raise ListenpostError(f'That folder is the archive "{other.name}". Open that to scan it again.')
        sample = [] if archive.id else sample_files(session, other)
        if holds_any(folder, sample) and not holds_any(Path(other.folder), sample):
            return other
    return archive


def _checked_quotas(quotas: dict[str, int]) -> dict[str, int]:
    try:
        return DeviceSettings.model_validate(quotas).model_dump(include=set(QUOTAS))
    except ValidationError as error:
        raise ListenpostError(explain(error)) from None
