from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ..database.base import Base, Created, Key
from ..results.tables import ClipRow


class Removal(Base):
    """A clip whose audio retention has taken, while its file is still in storage."""

    __tablename__ = "removals"

    clip_id: Mapped[str] = mapped_column(ForeignKey(ClipRow.id), primary_key=True)
    digest: Mapped[str]
    # Until this is set, the clip can have its audio back.
    is_final: Mapped[bool] = mapped_column(default=False)
    created: Mapped[Created]


class BatchFile(Base):
    """A file that a batch names, or a batch's own once retention has read it."""

    __tablename__ = "batch_files"

    sha256: Mapped[Key]
