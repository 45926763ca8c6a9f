from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.card import FrontEnd

from ..archives.tables import Archive
from ..database.base import Base, Created, Json, Key, Number
from ..jobs.tables import Job
from ..results.tables import ClipRow
from ..review.tables import Campaign


class Exploration(Base):
    """A search for one target in an archive, or in the clips that devices sent."""

    __tablename__ = "explorations"

    id: Mapped[Number]
    target: Mapped[str]
    front_end: Mapped[Json]
    # None for devices' clips. The answers given in an exploration outlast it.
    archive_id: Mapped[int | None] = mapped_column(ForeignKey(Archive.id, ondelete="CASCADE"))
    # Holds the answers, and never an open task.
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id))
    job_id: Mapped[int | None] = mapped_column(ForeignKey(Job.id))
    # The sounds that are kept, which are bounded, as the bytes of their array; and a hash of those.
    sounds: Mapped[bytes] = mapped_column(default=b"", deferred=True)
    version: Mapped[str] = mapped_column(default="")
    frames: Mapped[float] = mapped_column(default=0)
    heard_s: Mapped[float] = mapped_column(default=0)
    # How much audio there was when indexing last began, by which new audio is noticed.
    known_s: Mapped[float] = mapped_column(default=0)
    created: Mapped[Created]

    archive: Mapped[Archive | None] = relationship(lazy="joined")
    job: Mapped[Job | None] = relationship(lazy="joined")

    @property
    def view(self) -> FrontEnd:
        return FrontEnd.model_validate(self.front_end)


class IndexedPiece(Base):
    """Committed together with the sounds that it gave, so that indexing resumes exactly."""

    __tablename__ = "indexed_pieces"

    exploration_id: Mapped[int] = mapped_column(
        ForeignKey(Exploration.id, ondelete="CASCADE"), primary_key=True
    )
    recording_id: Mapped[Key]
    key: Mapped[Key]


class ShownSound(Base):
    """Keeps what is learned from an answer, also once the sound is no longer among the exploration's."""

    __tablename__ = "shown_sounds"

    exploration_id: Mapped[int] = mapped_column(
        ForeignKey(Exploration.id, ondelete="CASCADE"), primary_key=True
    )
    lot: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    # None if it holds speech.
    clip_id: Mapped[str | None] = mapped_column(ForeignKey(ClipRow.id), index=True)
    sound: Mapped[bytes]
