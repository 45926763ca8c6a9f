from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ..database.base import Base, Created, Key, Number

Role = Literal["admin", "lead", "annotator", "viewer"]
LEADS: tuple[Role, ...] = ("admin", "lead")
ANNOTATORS: tuple[Role, ...] = (*LEADS, "annotator")
READERS: tuple[Role, ...] = (*LEADS, "viewer")


class Person(Base):
    __tablename__ = "people"

    id: Mapped[Number]
    name: Mapped[str]
    # The name without case, which is what logs in.
    login: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str | None]
    # A program that answers from known truth. Its labels are marked so wherever they go.
    simulated: Mapped[bool] = mapped_column(default=False)
    # Someone who was removed cannot log in. Their labels stay.
    is_removed: Mapped[bool] = mapped_column(default=False)
    created: Mapped[Created]


class Login(Base):
    __tablename__ = "logins"

    token_hash: Mapped[Key]
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    expires: Mapped[datetime]


class PersonInvitation(Base):
    __tablename__ = "person_invitations"

    token_hash: Mapped[Key]
    role: Mapped[str]
    # Set when the link gives an existing person a new password.
    person_id: Mapped[int | None] = mapped_column(ForeignKey(Person.id))
    # How many more people may join by it.
    places: Mapped[int] = mapped_column(default=1)
    expires: Mapped[datetime]
