from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ..database.base import Base, Created, Json, Number
from ..people.tables import Person


class Job(Base):
    __tablename__ = "jobs"

    id: Mapped[Number]
    kind: Mapped[str]
    arguments: Mapped[Json]
    # The same for jobs with the same kind and arguments, which never run side by side.
    key: Mapped[str] = mapped_column(index=True)
    # queued, running, done or failed. One that was cancelled has failed, and its message says by whom.
    state: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    # Only ever rises, so it tells the worker that holds the job from those that held it before.
    claims: Mapped[int] = mapped_column(default=0)
    # Until then its process may be alive. A running job whose worker stops renewing this is taken up again.
    leased_until: Mapped[datetime | None]
    started: Mapped[datetime | None]
    gave_way: Mapped[datetime | None]
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    created: Mapped[Created]

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")
