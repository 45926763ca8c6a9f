"""The queue of jobs. A job is leased, not taken, so a crash loses none."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import and_, exists, or_, select, update
from sqlalchemy.orm import Session, aliased

from listenpost_proto.base import derive_id

from ..database.base import now
from ..people.tables import Person
from ..study import Study
from .kinds import KINDS
from .tables import Job

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 3
# A job that can resume lets others go first once it has run this long.
TURN_S = 300
IS_ACTIVE = Job.state.in_(["queued", "running"])
_Other = aliased(Job)
_ONE_AT_A_TIME = [name for name, kind in KINDS.items() if not kind.is_parallel]


def enqueue(session: Session, kind: str, person: Person, **arguments: Any) -> Job:
    """Asking twice for the same thing, as a double click does, gives one job."""
    key = derive_id(kind, json.dumps(arguments, sort_keys=True))
    job = session.scalar(select(Job).filter_by(key=key).where(IS_ACTIVE).limit(1))
    if job is None:
        job = Job(kind=kind, arguments=arguments, key=key, person_id=person.id)
        session.add(job)
        session.flush()
    return job


def claim(study: Study) -> Job | None:
    """Safe for any number of workers. A job waits while one that it may clash with has a process."""
    is_due = or_(Job.state == "queued", and_(Job.state == "running", Job.leased_until < now()))
    clashes = or_(_Other.key == Job.key, and_(_Other.kind == Job.kind, Job.kind.in_(_ONE_AT_A_TIME)))
    must_wait = exists().where(clashes, _Other.leased_until >= now())
    query = select(Job).where(is_due, ~must_wait).order_by(Job.gave_way.nulls_first(), Job.id).limit(1)
    with study.read() as session:
        if session.scalar(query) is None:
            return None
    with study.write() as session:
        # Workers take turns here, so that each sees what the one before it claimed.
        session.execute(select(Job.id).where(IS_ACTIVE).order_by(Job.id).with_for_update())
        job = session.scalar(query)
        if job is None:
            return None
        if job.attempts >= MAX_ATTEMPTS:
            job.state = "failed"
            job.message = f"Its process ended {job.attempts} times before it finished. Is memory short?"
            return None
        job.state, job.started, job.leased_until = "running", now(), now() + LEASE
        job.attempts, job.claims = job.attempts + 1, job.claims + 1
        return job


def is_held(study: Study, job: Job) -> bool:
    with study.read() as session:
        return bool(session.scalar(select(Job.id).filter_by(id=job.id, state="running", claims=job.claims)))


def update_running(study: Study, job: Job, **values: Any) -> bool:
    """False, and without effect, once the job has ended or another worker has taken it up."""
    running = update(Job).filter_by(id=job.id, state="running", claims=job.claims)
    if "state" in values:
        values["leased_until"] = None
    with study.write() as session:
        return session.scalar(running.values(values).returning(Job.id)) is not None


def requeue(study: Study, job: Job) -> None:
    update_running(study, job, state="queued", attempts=0, gave_way=now())


def let_go(study: Study, job: Job, *, is_to_blame: bool) -> None:
    """Its process has ended. If the job has not, it is queued again."""
    if not update_running(study, job, state="queued", attempts=job.attempts - (not is_to_blame)):
        with study.write() as session:
            session.execute(update(Job).filter_by(id=job.id, claims=job.claims).values(leased_until=None))


def stop_job(session: Session, job_id: int, message: str) -> None:
    """Its worker ends its process within a second or so."""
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

    def part(self, first: float, last: float) -> Callable[[float], None]:
        """Reports the progress of a stage that fills the bar from `first` to `last`."""
        return lambda share: self.progress(first + (last - first) * share)
