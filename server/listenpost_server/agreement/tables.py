from datetime import datetime

from sqlalchemy import ColumnElement, ForeignKey, Index, SQLColumnExpression, exists, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from ..database.base import Base, Created, Number
from ..people.tables import Person


class Exclusion(Base):
    """An annotator whose answers do not count in a campaign. Their labels stay, so it can be lifted."""

    __tablename__ = "exclusions"
    __table_args__ = (Index(None, "campaign_id", "person_id"),)

    id: Mapped[Number]
    campaign_id: Mapped[str] = mapped_column(ForeignKey("campaigns.id"))
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    reason: Mapped[str] = mapped_column(default="")
    author_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    created: Mapped[Created]
    lifted: Mapped[datetime | None]
    lifted_by: Mapped[int | None] = mapped_column(ForeignKey(Person.id))


def is_excluded(
    campaign_id: str | SQLColumnExpression[str] | SQLColumnExpression[str | None],
    person_id: int | SQLColumnExpression[int],
) -> ColumnElement[bool]:
    """A condition for queries; each argument is a value or a column."""
    return exists().where(
        Exclusion.campaign_id == campaign_id, Exclusion.person_id == person_id, Exclusion.lifted.is_(None)
    )


def excluded_people(session: Session, campaign_id: str) -> set[int]:
    query = select(Exclusion.person_id).filter_by(campaign_id=campaign_id, lifted=None)
    return set(session.scalars(query))
