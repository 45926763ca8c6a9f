"""Moving a campaign on: from draft, perhaps through a pilot, to running and finished."""

from typing import Annotated

from fastapi import APIRouter, Form
from fastapi.responses import Response
from pydantic import Field, StringConstraints
from sqlalchemy import delete

from listenpost_proto.errors import ListenpostError

from ..review.queue import give_back
from ..review.seats import lock_campaign
from ..review.tasks import DEVICES_CAMPAIGN
from ..web.common import Lead, TheStudy, go_to
from . import forms, pilot
from .report import summarise
from .tables import CampaignReport

router = APIRouter(prefix="/campaigns/{campaign}")
Month = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}$")]


class PilotStart(forms.Form):
    tasks: Annotated[int, Field(ge=1, le=2000)]
    people: Annotated[forms.PanelSize, Field(ge=2)]


class PilotEnd(forms.Form):
    panel_size: forms.PanelSize
    months: list[Month] = Field(default=[])
    # For each month. 0 leaves it with the campaign's.
    sizes: list[Annotated[int, Field(ge=0, le=forms.LARGEST_PANEL)]] = Field(default=[])


@router.post("/open")
def open_campaign(study: TheStudy, _: Lead, campaign: str) -> Response:
    """Opening a finished one again takes its report back, as that would sway further answers."""
    with study.write() as session:
        lock_campaign(session, campaign).state = "running"
        session.execute(delete(CampaignReport).filter_by(campaign_id=campaign))
    return go_to(f"/campaigns/{campaign}")


@router.post("/pilot")
def start_pilot(study: TheStudy, _: Lead, campaign: str, form: Annotated[PilotStart, Form()]) -> Response:
    with study.write() as session:
        pilot.start_pilot(session, campaign, form.tasks, form.people)
    return go_to(f"/campaigns/{campaign}")


@router.post("/pilot/end")
def end_pilot(study: TheStudy, _: Lead, campaign: str, form: Annotated[PilotEnd, Form()]) -> Response:
    if len(form.months) != len(form.sizes):
        raise ListenpostError("Give one panel size for each month.")
    by_month = {month: size for month, size in zip(form.months, form.sizes, strict=True) if size}
    with study.write() as session:
        pilot.end_pilot(session, campaign, form.panel_size, by_month)
    return go_to(f"/campaigns/{campaign}")


@router.post("/finish")
def finish(
    study: TheStudy, _: Lead, campaign: str, message: Annotated[forms.LongText, Form()] = ""
) -> Response:
    if campaign == DEVICES_CAMPAIGN:
        raise ListenpostError("New clips keep arriving in this campaign, so it cannot be finished.")
    with study.read() as session:
        summary = summarise(session, campaign).model_dump(mode="json")
    with study.write() as session:
        lock_campaign(session, campaign).state = "finished"
        give_back(session, campaign)
        session.merge(CampaignReport(campaign_id=campaign, message=message, summary=summary))
    return go_to(f"/campaigns/{campaign}")
