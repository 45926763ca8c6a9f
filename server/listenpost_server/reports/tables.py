from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ..database.base import Base, Created, Json, Number
from ..jobs.tables import Job


class Document(Base):
    """A detector's report or a study, as it was when it was made."""

    __tablename__ = "documents"

    id: Mapped[Number]
    # "report" or "study", as its job.
    kind: Mapped[str] = mapped_column(index=True)
    job_id: Mapped[int] = mapped_column(ForeignKey(Job.id), unique=True)
    title: Mapped[str]
    summary: Mapped[list[str]]
    # Who or what each "Annotator 1" and "Site 1" in it is. For leads only.
    aliases: Mapped[Json]
    html: Mapped[str] = mapped_column(deferred=True)
    figures: Mapped[str] = mapped_column(deferred=True)
    created: Mapped[Created]
