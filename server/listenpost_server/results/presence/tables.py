from datetime import date

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from listenpost_proto.base import derive_id

from ...database.base import Base, Key


class PresenceCheck(Base):
    """A standing order to put each site and occasion's best detections of a target to people, one by one."""

    __tablename__ = "presence_checks"

    target: Mapped[Key]
    first_day: Mapped[date]
    # Without one, it goes on for as long as recordings come.
    last_day: Mapped[date | None]
    days: Mapped[int]
    # The most detections to review for one site and occasion.
    best: Mapped[int]

    @property
    def campaign_id(self) -> str:
        """The same for every check of the target."""
        return derive_id("presence", self.target)


class PresenceCell(Base):
    """Where a check stands for one site and occasion."""

    __tablename__ = "presence_cells"

    target: Mapped[str] = mapped_column(ForeignKey(PresenceCheck.target), primary_key=True)
    site_id: Mapped[int] = mapped_column(primary_key=True)
    occasion: Mapped[int] = mapped_column(primary_key=True)
    is_due: Mapped[bool] = mapped_column(default=True, index=True)
    # "review" or "clip" while it waits for that, "rejected" once all of its best are, "unheard" if
    # those that are left have no clip to be had, else empty.
    state: Mapped[str] = mapped_column(default="")
