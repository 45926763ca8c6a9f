"""The HTTP API for other programs. Pages download through it too, with their login for a token."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.base import sha256

from ...people.tables import READERS, Person
from ...web.common import TheStudy, current_person
from ..clock import HOUR_S
from ..selection import Selection
from ..sites.tables import Site
from ..tallies.upkeep import catch_up
from ..totals import sums
from .files import Export, Kind, export, file_name
from .tables import ApiToken


def new_token(session: Session, person: Person, name: str) -> str:
    token = f"lp_{secrets.token_urlsafe(32)}"
    session.add(ApiToken(token_hash=sha256(token.encode()), person_id=person.id, name=name))
    return token


def _may_read(request: Request, study: TheStudy) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        owner = select(Person).join(ApiToken).filter_by(token_hash=sha256(token.strip().encode()))
        with study.read() as session:
            person = session.scalar(owner.where(~Person.is_removed))
        if person is None:
            raise HTTPException(401, "That token is unknown, or was revoked.")
    else:
        person = current_person(request, study)
    if person.role not in READERS:
        raise HTTPException(403, f"Your role, {person.role}, does not allow this.")


router = APIRouter(prefix="/api/v1", dependencies=[Depends(_may_read)])


@router.get("/sites")
def sites(study: TheStudy) -> list[dict[str, Any]]:
    with study.read() as session:
        query = select(Site.name, Site.latitude, Site.longitude, Site.timezone).order_by(Site.name)
        return [dict(row) for row in session.execute(query).mappings()]


@router.get("/targets")
def targets(study: TheStudy) -> list[dict[str, Any]]:
    catch_up(study)
    with study.read() as session:
        return [
            {"name": name, "hours": one.seconds / HOUR_S}
            | {"detections": one.detections, "confirmed": one.confirmed, "rejected": one.rejected}
            for (name,), one in sorted(sums(session, Selection(), "target").items())
        ]


@router.get("/exports/{kind}")
def download(study: TheStudy, kind: Kind, asked: Annotated[Export, Query()]) -> StreamingResponse:
    return StreamingResponse(
        export(study, kind, asked),
        media_type="application/zip" if kind == "clips" else "text/csv",
        headers={"Content-Disposition": f'attachment; filename="{file_name(kind)}"'},
    )
