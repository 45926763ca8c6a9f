"""Putting each site and occasion's best detections to people, one at a time, until one is confirmed."""

import time
from collections.abc import Collection
from datetime import date

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from ...campaigns.filling import move_to_campaign
from ...database.base import insert_new
from ...review.campaigns import create_campaign
from ...review.tables import Campaign
from ...study import Study
from ..asking import ask_for_clip
from ..finding import clips_of, highest, load
from ..selection import PEOPLE
from ..sites.tables import Site
from ..tables import ClipRow, DetectionRow
from ..tallies.tables import DetectionTally
from ..totals import sums
from .occasions import Occasions
from .tables import PresenceCell, PresenceCheck

_OPEN_END = date(2200, 1, 1)


def start_check(session: Session, check: PresenceCheck) -> None:
    """It takes the place of the target's last one."""
    stop_check(session, check.target)
    session.add(check)
    # A campaign of its own ends when presence is settled, as that of all detectors' clips never does.
    if campaign := session.get(Campaign, check.campaign_id):
        campaign.state = "running"
    else:
        create_campaign(session, f"Presence: {check.target}", [check.target], id=check.campaign_id)
    session.flush()
    places = select(DetectionTally.target, DetectionTally.site_id, DetectionTally.day).filter_by(
        target=check.target
    )
    if cells := _cells(check, set(session.execute(places.distinct()))):
        session.execute(insert(PresenceCell), cells)


def stop_check(session: Session, target: str) -> None:
    """Tasks that it has made stay."""
    for table in (PresenceCell, PresenceCheck):
        session.execute(delete(table).filter_by(target=target))


def mark_due(session: Session, places: Collection[tuple[str, int | None, date | None]]) -> None:
    """Something has changed for these targets, sites and days."""
    for check in session.scalars(select(PresenceCheck)).all():
        for cell in _cells(check, places):
            if not insert_new(session, PresenceCell, **cell):
                session.execute(update(PresenceCell).filter_by(**cell).values(is_due=True))


def advance_checks(study: Study, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with study.read() as session:
            if (cell := session.scalar(select(PresenceCell).filter_by(is_due=True).limit(1))) is None:
                return
        this = update(PresenceCell).filter_by(
            target=cell.target, site_id=cell.site_id, occasion=cell.occasion
        )
        with study.write() as session:
            # Before the work, so that a change during it makes the cell due again.
            session.execute(this.values(is_due=False))
        state = _advance(study, cell)
        with study.write() as session:
            session.execute(this.values(state=state))


def _cells(
    check: PresenceCheck, places: Collection[tuple[str, int | None, date | None]]
) -> list[dict[str, object]]:
    occasions = _occasions(check)
    cells = {
        (site_id, occasions.number(day))
        for target, site_id, day in places
        if target == check.target and site_id and day and occasions.first_day <= day <= occasions.last_day
    }
    return [
        {"target": check.target, "site_id": site_id, "occasion": number} for site_id, number in sorted(cells)
    ]


def _occasions(check: PresenceCheck) -> Occasions:
    return Occasions(check.first_day, check.last_day or _OPEN_END, check.days)


def _advance(study: Study, cell: PresenceCell) -> str:
    with study.read() as session:
        check, site = session.get(PresenceCheck, cell.target), session.get(Site, cell.site_id)
        if check is None or site is None:
            return ""
        of_cell = _occasions(check).selection(check.target, site.name, cell.occasion)
        if sums(session, of_cell)[()].confirmed:
            return ""
        best = load(session, highest(session, of_cell, check.best))
        clips = clips_of(session, [one.id for one in best])
    unjudged = [one for one in best if one.judge not in PEOPLE]
    found = next((one for one in unjudged if _can_be_heard(one, clips.get(one.id))), None)
    if found is None:
        return "unheard" if unjudged else "rejected" if all(one.verdict == "no" for one in best) else ""
    if (clip := clips.get(found.id)) is None:
        # Once it is stored, the cell is due again.
        if not found.clip_request:
            ask_for_clip(study, found.id)
        return "clip"
    with study.write() as session:
        move_to_campaign(session, check.campaign_id, [clip.id])
    return "review"


def _can_be_heard(found: DetectionRow, clip: ClipRow | None) -> bool:
    return bool(clip.sha256) if clip else not found.withheld and found.clip_request != "gone"
