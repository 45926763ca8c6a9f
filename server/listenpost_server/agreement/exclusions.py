"""Leaving an annotator's answers out of a campaign, and taking them in again."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..people.tables import Person
from ..review.seats import lock_campaign, recount_tasks
from ..review.tables import Assignment
from .tables import Exclusion, is_excluded


def exclude(session: Session, campaign_id: str, person_id: int, lead: Person, reason: str = "") -> None:
    """Their seats go to other people, so tasks may open again."""
    if person_id == lock_campaign(session, campaign_id).reference_id:
        raise ListenpostError("That is the campaign's expert. Name another expert, or none, first.")
    if not session.scalar(select(is_excluded(campaign_id, person_id))):
        person = session.get_one(Person, person_id)
        session.add(Exclusion(campaign_id=campaign_id, person_id=person.id, author_id=lead.id, reason=reason))
        _recount(session, campaign_id, person_id)


def include(session: Session, campaign_id: str, person_id: int, lead: Person) -> None:
    lock_campaign(session, campaign_id)
    standing = update(Exclusion).filter_by(campaign_id=campaign_id, person_id=person_id, lifted=None)
    session.execute(standing.values(lifted=now(), lifted_by=lead.id))
    _recount(session, campaign_id, person_id)


def _recount(session: Session, campaign_id: str, person_id: int) -> None:
    theirs = select(Assignment.task_id).filter_by(campaign_id=campaign_id, person_id=person_id)
    recount_tasks(session, campaign_id, session.scalars(theirs).all())
