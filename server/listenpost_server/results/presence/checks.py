"""Putting each site and occasion's best detections to people, one at a time, until one is confirmed."""

import time
from collections.abc import Collection
from datetime import date

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from ...database.base import insert_new
from ...review.seats import rewind
from ...review.tables import Task
from ...review.tasks import DEVICES_CAMPAIGN, add_task
from ...study import Study
from ..asking import ask_for_clip
from ..finding import clips_of, highest, load
from ..selection import PEOPLE, Selection
from ..sites.tables import Site
from ..tables import ClipRow, DetectionRow
from ..tallies.tables import DetectionTally
from ..totals import sums
from .occasions import Occasions, are_best_rejected
from .tables import PresenceCell, PresenceCheck

_OPEN_END = date(2200, 1, 1)


def start_check(session: Session, check: PresenceCheck) -> None:
    """It takes the place of the target's last one."""
    stop_check(session, check.target)
    session.add(check)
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
        found, clip = _next_to_review(session, of_cell, check.best)
        if found is None:
            return "rejected" if are_best_rejected(session, of_cell, check.best) else ""
    if clip is None:
        # Once it is stored, the cell is due again.
        if not found.clip_request:
            ask_for_clip(study, found.id)
        return "clip"
    with study.write() as session:
        _put_first(session, session.get_one(ClipRow, clip.id))
    return "review"


def _put_first(session: Session, clip: ClipRow) -> None:
    """A day's best clip has a task already, but it may be one among thousands."""
    # Held-out audio reaches people only on request.
    if clip.reason == "best" and clip.recording.group.side == "test":
        clip.reason = "requested"
    add_task(session, clip)
    place = {"recording_id": clip.recording_id, "channel": clip.channel, "target": clip.target}
    asked = update(Task).filter_by(**place, start=clip.frame_start, campaign_id=DEVICES_CAMPAIGN)
    session.execute(asked.where(Task.priority > 0).values(priority=0))
    rewind(session, DEVICES_CAMPAIGN, 0)


def _next_to_review(
    session: Session, of_cell: Selection, best: int
) -> tuple[DetectionRow | None, ClipRow | None]:
    """Those that cannot be heard are passed over."""
    ids = highest(session, of_cell, best)
    clips = clips_of(session, ids)
    for found in load(session, ids):
        clip = clips.get(found.id)
        is_out_of_reach = not clip.sha256 if clip else found.withheld or found.clip_request == "gone"
        if found.judge not in PEOPLE and not is_out_of_reach:
            return found, clip
    return None, None
