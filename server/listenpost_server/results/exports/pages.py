"""The Exports page, with API tokens and the webhook."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from sqlalchemy import delete, select

from listenpost_proto.base import Sha256, Text

from ...people.tables import Person
from ...study import Study
from ...web.common import Admin, NameField, Reader, TheStudy, go_to
from ..common import Selected, render_results
from ..selection import Selection
from ..sites.tables import Site
from ..tallies.upkeep import PAGE_S, catch_up
from ..webhook.delivery import set_webhook
from ..webhook.tables import FirstDetection, Webhook
from .api import new_token
from .tables import ApiToken

router = APIRouter()
_POSTS_SHOWN = 10


@router.get("/exports")
def exports_page(request: Request, study: TheStudy, person: Reader, selection: Selected) -> Response:
    return _page(request, study, person, selection)


@router.post("/exports/tokens")
def add_token(request: Request, study: TheStudy, person: Reader, name: NameField) -> Response:
    with study.write() as session:
        token = new_token(session, person, name)
    return _page(request, study, person, Selection(), token)


@router.post("/exports/tokens/revoke")
def revoke_token(study: TheStudy, person: Reader, token_hash: Annotated[Sha256, Form()]) -> Response:
    with study.write() as session:
        session.execute(delete(ApiToken).filter_by(token_hash=token_hash, person_id=person.id))
    return go_to("/exports")


@router.post("/exports/webhook")
def save_webhook(study: TheStudy, _: Admin, url: Annotated[Text, Form()] = "") -> Response:
    """Only the admin, since the server can reach addresses that others cannot."""
    with study.write() as session:
        set_webhook(session, url.strip())
    return go_to("/exports")


def _page(request: Request, study: Study, person: Person, selection: Selection, token: str = "") -> Response:
    stale = catch_up(study, PAGE_S)
    posts = select(FirstDetection, Site.name).join(Site, Site.id == FirstDetection.site_id)
    posts = posts.where(FirstDetection.outcome != "").order_by(FirstDetection.created.desc())
    with study.read() as session:
        return render_results(
            request,
            session,
            "exports.html",
            selection,
            stale,
            tokens=session.scalars(
                select(ApiToken).filter_by(person_id=person.id).order_by(ApiToken.created)
            ).all(),
            new_token=token,
            address=study.settings.url,
            webhook=session.scalar(select(Webhook)),
            posts=session.execute(posts.limit(_POSTS_SHOWN)).all(),
        )
