"""What the results pages share."""

from typing import Annotated, Any

from fastapi import Query, Request
from fastapi.responses import Response
from pydantic import BeforeValidator
from sqlalchemy import select
from sqlalchemy.orm import Session

from ..web.common import render
from .selection import STANDINGS, Selection
from .sites.tables import Site
from .tallies.tables import DetectionTally
from .totals import targets

Selected = Annotated[Selection, Query()]
# For an optional field of a form.
BLANK_IS_NONE = BeforeValidator(lambda value: None if value == "" else value)


def render_results(
    request: Request, session: Session, template: str, selection: Selection, stale: int, **context: Any
) -> Response:
    """`stale` is how many groups are yet to be counted again."""
    names = targets(session)
    simulated = select(DetectionTally.id).filter_by(judge="simulated").where(DetectionTally.target.in_(names))
    return render(
        request,
        f"results/{template}",
        selection=selection,
        stale=stale,
        targets=names,
        has_simulated=bool(session.scalar(simulated.limit(1))),
        site_names=session.scalars(select(Site.name).order_by(Site.name)).all(),
        standings=STANDINGS,
        **context,
    )
