"""What all of a lead's pages on one campaign share."""

from typing import Any

from fastapi import Request
from fastapi.responses import Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ..people.roles import works_alone
from ..review.tables import Campaign
from ..web.common import render
from .tables import Question


def render_campaign(
    request: Request, session: Session, campaign: Campaign, template: str, **context: Any
) -> Response:
    """For templates that extend campaign_base.html."""
    waiting = select(func.count()).select_from(Question).filter_by(campaign_id=campaign.id, reply=None)
    is_alone = campaign.panel_size == 1 and campaign.state != "pilot" and works_alone(session)
    return render(
        request,
        template,
        campaign=campaign,
        is_alone=is_alone,
        open_questions=session.scalar(waiting),
        **context,
    )
