"""Passwords, logins and invitations. Only hashes of them are stored."""

import secrets
import threading
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..study import Study
from . import recent
from .tables import Login, Person, PersonInvitation

LOGIN_LASTS = timedelta(days=30)
INVITATION_LASTS = timedelta(days=7)
SHORTEST_PASSWORD = 10

_HASHER = PasswordHasher()
# Each hash takes 64 MB, so a crowd at the login page must take turns.
_HASHING = threading.Semaphore(2)
_LOGGED_IN = (
    select(Person)
    .join(Login)
    .where(Login.token_hash == bindparam("token_hash"), Login.expires > bindparam("now"), ~Person.is_removed)
)


def invite(study: Study, role: str, person: Person | None = None, places: int = 1) -> str:
    """A link for `places` new people, or one that gives `person` a new password."""
    if places > 1 and role != "annotator":
        raise ListenpostError(f"Only annotators can share a link. Make one for each {role}.")
    token = secrets.token_urlsafe(24)
    with study.write() as session:
        session.add(
            PersonInvitation(
                token_hash=sha256(token.encode()),
                role=role,
                person_id=person.id if person else None,
                places=places,
                expires=now() + INVITATION_LASTS,
            )
        )
    return f"{study.settings.url}/welcome/{token}"


def admin_link(study: Study, *, even_if_set_up: bool) -> str | None:
    """For whoever starts the server: sets up the first admin, or resets that admin's password."""
    with study.write() as session:
        admins = select(Person).filter_by(role="admin", is_removed=False)
        admin = session.scalar(admins.order_by(Person.id).limit(1))
        if admin is None:
            # Links from earlier starts linger in logs.
            session.execute(delete(PersonInvitation).filter_by(role="admin"))
    return invite(study, "admin", admin) if admin is None or even_if_set_up else None


def find_invitation(session: Session, token: str) -> PersonInvitation:
    invitation = session.get(PersonInvitation, sha256(token.encode()), with_for_update=True)
    if invitation is None or invitation.expires < now():
        raise ListenpostError("This link has been used or has expired. Ask for a new one.")
    return invitation


def accept_invitation(study: Study, token: str, name: str, password: str) -> Person:
    if len(password) < SHORTEST_PASSWORD:
        raise ListenpostError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    # Hashing is dear, and only for those who hold a link.
    with study.read() as session:
        find_invitation(session, token)
    with _HASHING:
        password_hash = _HASHER.hash(password)
    with study.write() as session:
        invitation = find_invitation(session, token)
        if invitation.person_id:
            person = session.get_one(Person, invitation.person_id)
            session.execute(delete(Login).filter_by(person_id=person.id))
            others = PersonInvitation.token_hash != invitation.token_hash
            session.execute(delete(PersonInvitation).filter_by(person_id=person.id).where(others))
        else:
            person = add_person(session, name, invitation.role)
        person.password_hash = password_hash
        invitation.places -= 1
        if not invitation.places:
            session.delete(invitation)
    recent.forget_all()
    return person


def add_person(session: Session, name: str, role: str, *, simulated: bool = False) -> Person:
    if not name.strip():
        raise ListenpostError("Give a name.")
    if find_person(session, name):
        raise ListenpostError(f'Someone is already called "{name}". Choose another name.')
    person = Person(name=name.strip(), login=as_login(name), role=role, simulated=simulated)
    session.add(person)
    session.flush()
    return person


def as_login(name: str) -> str:
    return name.strip().casefold()


def find_person(session: Session, name: str) -> Person | None:
    return session.scalar(select(Person).filter_by(login=as_login(name)))


def check_password(study: Study, name: str, password: str) -> Person | None:
    with study.read() as session:
        person = find_person(session, name)
    try:
        # An unknown name takes as long as a wrong password.
        with _HASHING:
            _HASHER.verify((person and person.password_hash) or _unguessable_hash(), password)
    except VerificationError:
        return None
    return None if person is None or person.is_removed else person


def log_in(study: Study, person: Person) -> str:
    token = secrets.token_urlsafe(32)
    with study.write() as session:
        session.execute(delete(Login).where(Login.expires < now()))
        session.add(
            Login(token_hash=sha256(token.encode()), person_id=person.id, expires=now() + LOGIN_LASTS)
        )
    return token


def log_out(study: Study, token: str) -> None:
    with study.write() as session:
        session.execute(delete(Login).filter_by(token_hash=sha256(token.encode())))
    recent.forget_all()


def logged_in_person(study: Study, token: str) -> Person | None:
    with study.read() as session:
        asked = {"token_hash": sha256(token.encode()), "now": now()}
        return recent.remember(token, lambda: session.scalar(_LOGGED_IN, asked))


@cache
def _unguessable_hash() -> str:
    return _HASHER.hash(secrets.token_hex())
