"""Logging in and out, accepting an invitation, and the list of people."""

import logging
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from sqlalchemy import delete, select

from listenpost_proto.errors import ListenpostError

from ..study import Study
from ..web.common import Admin, NameField, RowNumber, TheStudy, cookie_name, go_to, render
from . import logins, recent, roles
from .attempts import LoginAttempts
from .tables import Person, PersonInvitation, Role

log = logging.getLogger(__name__)
router = APIRouter()
Password = Annotated[str, Form(max_length=1000)]
Places = Annotated[int, Form(ge=1, le=500)]


@router.get("/login")
def login_page(request: Request) -> Response:
    return render(request, "login.html")


@router.post("/login")
def log_in(request: Request, study: TheStudy, name: NameField, password: Password) -> Response:
    attempts: LoginAttempts = request.app.state.login_attempts
    address = request.client.host if request.client else ""
    if refusal := attempts.refusal(address, name):
        return render(request, "login.html", 429, name=name, problem=refusal)
    if person := logins.check_password(study, name, password):
        attempts.succeeded(address, name)
        return _enter(study, person)
    # Not the name, as people type their password there.
    log.warning("A wrong name or password came from %s.", address, extra={"address": address})
    return render(request, "login.html", 401, name=name, problem="That name and password do not match.")


@router.post("/logout")
def log_out(request: Request, study: TheStudy) -> Response:
    logins.log_out(study, request.cookies.get(cookie_name(study), ""))
    response = go_to("/login")
    response.delete_cookie(cookie_name(study))
    return response


@router.get("/welcome/{token}")
def welcome_page(request: Request, study: TheStudy, token: str) -> Response:
    return _welcome(request, study, token)


@router.post("/welcome/{token}")
def accept(request: Request, study: TheStudy, token: str, name: NameField, password: Password) -> Response:
    try:
        return _enter(study, logins.accept_invitation(study, token, name, password))
    except ListenpostError as error:
        return _welcome(request, study, token, 400, name=name, problem=str(error))


@router.get("/people")
def people_page(request: Request, study: TheStudy, _: Admin) -> Response:
    return _people(request, study)


@router.post("/people")
def invite(
    request: Request, study: TheStudy, _: Admin, role: Annotated[Role, Form()], places: Places = 1
) -> Response:
    return _people(request, study, link=logins.invite(study, role, places=places), places=places)


@router.post("/people/reset")
def reset_password(request: Request, study: TheStudy, _: Admin, name: NameField) -> Response:
    query = select(Person).filter_by(login=logins.as_login(name), simulated=False, is_removed=False)
    with study.read() as session:
        person = session.scalars(query).one()
    return _people(request, study, link=logins.invite(study, person.role, person), places=1)


@router.post("/people/withdraw")
def withdraw_link(study: TheStudy, _: Admin, link: NameField) -> Response:
    with study.write() as session:
        session.execute(delete(PersonInvitation).filter_by(token_hash=link))
    return go_to("/people")


@router.post("/people/{person}/role")
def change_role(
    study: TheStudy, admin: Admin, person: RowNumber, role: Annotated[Role | Literal["removed"], Form()]
) -> Response:
    with study.write() as session:
        roles.change_role(session, admin, session.get_one(Person, person), role)
    recent.forget_all()
    return go_to("/people")


def _welcome(request: Request, study: Study, token: str, status: int = 200, **context: str) -> Response:
    with study.read() as session:
        invitation = logins.find_invitation(session, token)
        known = session.get(Person, invitation.person_id) if invitation.person_id else None
    shortest = logins.SHORTEST_PASSWORD
    return render(
        request, "welcome.html", status, role=invitation.role, known=known, shortest=shortest, **context
    )


def _people(request: Request, study: Study, **context: object) -> Response:
    with study.read() as session:
        people = session.scalars(select(Person).order_by(Person.is_removed, Person.login)).all()
        invitations = session.scalars(roles.open_invitations()).all()
    return render(request, "people.html", 200, people=people, invitations=invitations, **context)


def _enter(study: Study, person: Person) -> Response:
    response = go_to("/")
    response.set_cookie(
        cookie_name(study),
        logins.log_in(study, person),
        max_age=int(logins.LOGIN_LASTS.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=study.settings.uses_tls,
    )
    return response
