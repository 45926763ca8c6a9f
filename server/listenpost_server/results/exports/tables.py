from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ...database.base import Base, Created, Key
from ...people.tables import Person


class ApiToken(Base):
    """Lets a program read results for as long as its person may."""

    __tablename__ = "api_tokens"

    token_hash: Mapped[Key]
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    name: Mapped[str]
    created: Mapped[Created]
