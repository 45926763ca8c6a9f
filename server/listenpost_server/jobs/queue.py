"""The queue of jobs. A job is leased, not taken, so a crash loses none."""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import and_, or_, select, update
from sqlalchemy.orm import Session

from ..database.base import now
from ..people.tables import Person
from ..study import Study
from .tables import Job

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 3
# A job that can resume lets others go first once it has run this long.
TURN_S = 300
IS_ACTIVE = Job.state.in_(["queued", "running"])


def enqueue(session: Session, kind: str, person: Person, **arguments: Any) -> Job:
    """Asking twice for the same thing, as a double click does, gives one job."""
    for job in session.scalars(select(Job).filter_by(kind=kind).where(IS_ACTIVE)):
        if job.arguments == arguments:
            return job
    job = Job(kind=kind, arguments=arguments, person_id=person.id)
    session.add(job)
    session.flush()
    return job


def claim(study: Study) -> Job | None:
    is_due = or_(Job.state == "queued", and_(Job.state == "running", Job.leased_until < now()))
    query = select(Job).where(is_due).order_by(Job.gave_way.nulls_first(), Job.id).limit(1)
    with study.read() as session:
        if session.scalar(query) is None:
            return None
    with study.write() as session:
        job = session.scalar(query.with_for_update(skip_locked=True))
        if job is None:
            return None
        if job.attempts >= MAX_ATTEMPTS:
            job.state = "failed"
            job.message = f"Its process ended {job.attempts} times before it finished. Is memory short?"
            return None
        job.state, job.leased_until, job.attempts = "running", now() + LEASE, job.attempts + 1
        return job


def update_running(study: Study, job: Job, **values: Any) -> bool:
    """False, and without effect, once the job has ended or another worker has taken it up."""
    running = update(Job).filter_by(id=job.id, state="running", attempts=job.attempts)
    with study.write() as session:
        return session.scalar(running.values(values).returning(Job.id)) is not None


def requeue(study: Study, job: Job) -> None:
    update_running(study, job, state="queued", attempts=0, gave_way=now())


def stop_job(session: Session, job_id: int, message: str) -> None:
    """Its worker ends its process within a few seconds."""
    session.execute(update(Job).filter_by(id=job_id).where(IS_ACTIVE).values(state="failed", message=message))


class GaveWay(Exception):
    """The job goes to the back of the queue."""


@dataclass
class Work:
    """What a job's function is given."""

    study: Study
    job: Job
    _reported: float = 0.0
    _began: float = field(default_factory=time.monotonic)

    def give_way(self) -> None:
        """A long job that can resume calls this now and then, so that it does not hold up the others."""
        if time.monotonic() > self._began + TURN_S:
            with self.study.read() as session:
                if session.scalar(select(Job.id).filter_by(state="queued", gave_way=None).limit(1)):
                    raise GaveWay

    def progress(self, share: float) -> None:
        if abs(share - self._reported) >= 0.02:
            self._reported = share
            update_running(self.study, self.job, progress=share)
