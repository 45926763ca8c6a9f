"""The queue of jobs. A job is leased, not taken, so a crash loses none."""

from dataclasses import dataclass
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
    query = select(Job).where(is_due).order_by(Job.id).limit(1)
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


def update_running(study: Study, job: Job, **values: Any) -> None:
    """Has no effect once the job has ended or another worker has taken it up."""
    with study.write() as session:
        session.execute(
            update(Job).filter_by(id=job.id, state="running", attempts=job.attempts).values(values)
        )


@dataclass
class Work:
    """What a job's function is given."""

    study: Study
    job: Job
    _reported: float = 0.0

    def progress(self, share: float) -> None:
        if abs(share - self._reported) >= 0.02:
            self._reported = share
            update_running(self.study, self.job, progress=share)
