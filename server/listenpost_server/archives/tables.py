import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.base import derive_id
from listenpost_proto.settings import DeviceSettings

from ..database.base import Base, Created, Json, Number
from ..jobs.tables import Job
from ..results.tables import RecordingRow
from ..training.tables import DetectorRow

# The statuses of a file whose audio is in the study.
READ = ("ok", "recovered")


class Archive(Base):
    """A folder of recordings that the server can read."""

    __tablename__ = "archives"

    id: Mapped[Number]
    name: Mapped[str]
    # As typed, so always valid Unicode.
    folder: Mapped[str]
    # Whether its files must lie within the folders that the operator allows.
    is_confined: Mapped[bool] = mapped_column(default=True)
    timezone: Mapped[str | None]
    # The deployment table: its name, and its place in storage.
    table_name: Mapped[str | None]
    table_sha256: Mapped[str | None]
    detector_id: Mapped[str | None] = mapped_column(ForeignKey(DetectorRow.id))
    # The fields of DeviceSettings that say how many clips a recorder-day gives.
    quotas: Mapped[Json] = mapped_column(default=dict)
    # Counts the times that clips were cut. Recordings added since then get an audit sample of their own.
    draw: Mapped[int] = mapped_column(default=0)
    job_id: Mapped[int | None] = mapped_column(ForeignKey(Job.id))
    created: Mapped[Created]

    detector: Mapped[DetectorRow | None] = relationship()
    job: Mapped[Job | None] = relationship()

    @property
    def notes_id(self) -> str:
        return derive_id(self.timezone or "", self.table_sha256 or "")

    @property
    def budget(self) -> DeviceSettings:
        return DeviceSettings.model_validate(self.quotas)


class ArchiveFile(Base):
    __tablename__ = "archive_files"
    __table_args__ = (
        UniqueConstraint("archive_id", "encoded_path"),
        Index(None, "archive_id", "id"),
        Index(None, "archive_id", "status"),
        Index(None, "archive_id", "stream", "clock_s"),
    )

    id: Mapped[Number]
    archive_id: Mapped[int] = mapped_column(ForeignKey(Archive.id))
    encoded_path: Mapped[str]
    size: Mapped[float] = mapped_column(default=0)
    # waiting, ok, recovered, empty, unreadable or missing
    status: Mapped[str] = mapped_column(default="waiting")
    # Why the status is not ok.
    note: Mapped[str | None]
    warning: Mapped[str | None]
    recording_id: Mapped[str | None] = mapped_column(ForeignKey(RecordingRow.id), index=True)
    # What the file was like when it was read, and what it was read with.
    mark: Mapped[str | None]
    signature: Mapped[str | None]
    notes_id: Mapped[str | None]
    detector_id: Mapped[str | None]
    # Whose audio it is and when it starts on that clock, by which the file that follows it is found.
    stream: Mapped[str | None]
    clock_s: Mapped[float | None]
    # Its two ends, as the frames across a join need them.
    ends: Mapped[bytes | None]
    # The recording that follows it without a gap, once the frames across that join are scored.
    next_id: Mapped[str | None]

    recording: Mapped[RecordingRow | None] = relationship()

    @property
    def path(self) -> Path:
        """Within the archive's folder."""
        return decode_path(self.encoded_path)


IS_READ = ArchiveFile.status.in_(READ)


class Candidate(Base):
    """A frame that holds a place in a quota of its recorder-day, until a better one comes or it is cut."""

    __tablename__ = "archive_candidates"
    __table_args__ = (Index(None, "slot", "rank"), Index(None, "archive_id", "is_cut", "recording_id"))

    id: Mapped[Number]
    archive_id: Mapped[int] = mapped_column(ForeignKey(Archive.id))
    slot: Mapped[str]
    rank: Mapped[float]
    is_cut: Mapped[bool] = mapped_column(default=False)
    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id))
    channel: Mapped[int]
    detector_id: Mapped[str]
    target: Mapped[str]
    reason: Mapped[str]
    frame: Mapped[int]
    score: Mapped[float]
    detection_id: Mapped[str | None]
    audit_pool: Mapped[str | None]


def encode_path(path: Path) -> str:
    """A file's name need not be valid Unicode, but what the database holds must be."""
    return quote(os.fsencode(path.as_posix()), safe="/ ")


def decode_path(text: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(text)))
