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
    # queued, running, done or failed
    state: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    # A running job whose worker stops renewing this is taken up again.
    leased_until: Mapped[datetime | None]
    gave_way: Mapped[datetime | None]
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    created: Mapped[Created]
