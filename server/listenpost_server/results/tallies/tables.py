from datetime import date

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from ...database.base import Base, Json, Key, Number

# The target of the effort in which any target was listened for.
ANY_TARGET = ""


class _OfDay:
    """What one group adds to a site's local day. Recordings may lack a site, a day, or only the hour."""

    id: Mapped[Number]
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), index=True)
    site_id: Mapped[int | None]
    day: Mapped[date | None]
    target: Mapped[str]


class DetectionTally(_OfDay, Base):
    __tablename__ = "detection_tallies"
    __table_args__ = (
        Index("ix_detection_tallies_by_kind", "target", "judge", "verdict", "site_id", "day", "count"),
        Index(None, "best"),
        Index("ix_detection_tallies_by_day", "day", "target", "site_id", "judge", "verdict", "count"),
    )

    judge: Mapped[str]
    verdict: Mapped[str]
    count: Mapped[int]
    best: Mapped[float]
    # The count in each local hour, as 24 little-endian singles.
    hours: Mapped[bytes]


class EffortTally(_OfDay, Base):
    __tablename__ = "effort_tallies"
    __table_args__ = (
        Index("ix_effort_tallies_by_site", "target", "site_id", "offset_s", "day", "detector_id", "seconds"),
    )

    detector_id: Mapped[str]
    seconds: Mapped[float]
    # The seconds in each local hour, as 24 little-endian singles.
    hours: Mapped[bytes]
    # How far local time is ahead of UTC.
    offset_s: Mapped[int | None]


class Bookmark(Base):
    """How far the tallies have followed another table."""

    __tablename__ = "tally_bookmarks"

    name: Mapped[Key]
    place: Mapped[Json]
