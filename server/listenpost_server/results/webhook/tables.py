from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from ...database.base import Base, Created, Key


class Webhook(Base):
    """There is at most one."""

    __tablename__ = "webhooks"

    url: Mapped[Key]
    secret: Mapped[str]
    created: Mapped[Created]


class FirstDetection(Base):
    """Kept with or without a webhook, so that one that is set later hears only of what is new."""

    __tablename__ = "first_detections"

    site_id: Mapped[int] = mapped_column(primary_key=True)
    target: Mapped[Key]
    # None once it has been sent or given up.
    due: Mapped[datetime | None] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    outcome: Mapped[str] = mapped_column(default="")
    created: Mapped[Created]
