"""Changing what a person may do, and who there is to do it."""

from collections.abc import Sequence

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError

from ..database.base import now
from .tables import ANNOTATORS, Login, Person, PersonInvitation


def change_role(session: Session, admin: Person, person: Person, role: str) -> None:
    """The role "removed" ends the person's logins. Any other lets them back in."""
    if person.id == admin.id:
        raise ListenpostError("You cannot change your own role, so that a study always has an admin.")
    person.is_removed = role == "removed"
    if person.is_removed:
        session.execute(delete(Login).filter_by(person_id=person.id))
        session.execute(delete(PersonInvitation).filter_by(person_id=person.id))
    else:
        person.role = role


def open_invitations() -> Select[PersonInvitation]:
    return select(PersonInvitation).where(PersonInvitation.expires > now()).order_by(PersonInvitation.expires)


def annotators(session: Session) -> Sequence[Person]:
    """Everyone who may answer tasks."""
    query = select(Person).filter_by(is_removed=False).where(Person.role.in_(ANNOTATORS))
    return session.scalars(query.order_by(Person.login)).all()


def works_alone(session: Session) -> bool:
    """Whether only one person can answer tasks and nobody is invited to, so that panels mean nothing."""
    invited = open_invitations().filter_by(person_id=None).where(PersonInvitation.role.in_(ANNOTATORS))
    return len(annotators(session)) <= 1 and session.scalar(invited.limit(1)) is None
