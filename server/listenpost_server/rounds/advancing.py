"""Retraining by itself, after the number of new labels that the lead has set."""

from sqlalchemy import select

from ..jobs.queue import IS_ACTIVE, enqueue
from ..jobs.tables import Job
from ..people.tables import Person
from ..study import Study
from ..training.detectors import all_detectors
from ..training.material import count_labels
from .learning import new_labels
from .options import read_options
from .tables import Loop


def advance_rounds(study: Study) -> None:
    """It never releases. After a training that failed or was cancelled, it waits for as many labels again."""
    with study.read() as session:
        loop, after = session.get(Loop, 1), read_options(session).retrain_after
        if not (loop and after) or session.scalar(select(Job.id).filter_by(kind="learn").where(IS_ACTIVE)):
            return
        labels = count_labels(session)["train"]
        if labels - loop.retrained_at < after:
            return
        detectors = all_detectors(session)
        if not detectors or new_labels(session, detectors[0], labels) < after:
            return
    with study.write() as session:
        session.get_one(Loop, 1).retrained_at = labels
        enqueue(session, "learn", session.get_one(Person, loop.person_id))
