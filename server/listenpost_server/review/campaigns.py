"""Making a campaign, and who may work in it."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from ..agreement.tables import is_excluded
from ..people.tables import LEADS, Person
from .tables import Campaign, KnownAnswer, Member

_CAUTION = (
    "Uncertain is for a call that is faint, masked or like another species'. "
    "A miss does less harm than a false mark."
)
_JUDGE = f"Say yes if a call, or a good part of one, lies between the two lines. {_CAUTION}"
INSTRUCTIONS = {
    "clip": _JUDGE,
    "grid": _JUDGE,
    "boxes": f"Mark what you are sure of, and keep each box tight in time and frequency. {_CAUTION}",
}
_IS_EXCLUDED = select(is_excluded(bindparam("campaign"), bindparam("person")))
BOX_HOLDS = {
    "call": "Draw one box around each whole call.",
    "part": "Draw one box around each part of a call.",
    "bout": "Draw one box around each bout of calls.",
}


def create_campaign(session: Session, name: str, targets: Sequence[str], **settings: Any) -> Campaign:
    """Running, with a panel of one, unless `settings`, which are columns of Campaign, say otherwise."""
    way = settings.get("way", "clip")
    defaults = {
        "id": secrets.token_hex(8),
        "instructions": INSTRUCTIONS[way],
        "in_time_order": way == "boxes",
    }
    campaign = Campaign(name=name, targets=list(targets), **defaults | settings)
    session.add(campaign)
    session.flush()
    return campaign


def may_see(campaign: Campaign, person: Person) -> bool:
    return campaign.state != "draft" or person.role in LEADS or person.id == campaign.reference_id


def is_open_to(session: Session, campaign: Campaign, person: Person) -> bool:
    is_running = may_see(campaign, person) and campaign.state != "finished"
    return is_running and not session.scalar(_IS_EXCLUDED, {"campaign": campaign.id, "person": person.id})


def campaigns_of(session: Session, person: Person) -> list[Campaign]:
    """Newest first."""
    campaigns = session.scalars(select(Campaign).order_by(Campaign.created.desc()))
    return [campaign for campaign in campaigns if may_see(campaign, person)]


def campaigns_waiting(session: Session, person: Person) -> list[Campaign]:
    """Those that may have a task for them, newest first."""
    query = select(Campaign).where((Campaign.open_count > 0) | (Campaign.reference_id == person.id))
    campaigns = session.scalars(query.order_by(Campaign.created.desc())).all()
    return [campaign for campaign in campaigns if is_open_to(session, campaign, person)]


def known_answers(session: Session, campaign_id: str, use: str) -> Sequence[KnownAnswer]:
    query = select(KnownAnswer).filter_by(campaign_id=campaign_id, use=use)
    return session.scalars(query.order_by(KnownAnswer.created)).all()


def member_of(session: Session, campaign_id: str, person: Person) -> Member:
    """Call with the campaign locked."""
    member = session.get(Member, (campaign_id, person.id))
    if member is None:
        member = Member(campaign_id=campaign_id, person_id=person.id, turns=0, answers=0)
        session.add(member)
    return member
