"""Making a campaign."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from .tables import Campaign

_CAUTION = (
    "Uncertain is for a call that is faint, masked or like another species'. "
    "A miss does less harm than a false mark."
)
INSTRUCTIONS = {
    "clip": f"Say yes if a call, or a good part of one, lies between the two lines. {_CAUTION}",
    "grid": f"Say yes if a call, or a good part of one, lies between the two lines. {_CAUTION}",
    "boxes": f"Mark what you are sure of, and keep each box tight in time and frequency. {_CAUTION}",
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
