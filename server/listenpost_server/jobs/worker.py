"""Running jobs one at a time, each in its own process, which keeps pages quick and frees torch's memory."""

import logging
import os
import threading
from collections.abc import Callable
from pkgutil import resolve_name

from sqlalchemy.exc import SQLAlchemyError

from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..processes import start_child, stop_child
from ..results.tallies.upkeep import keep_up
from ..settings import Settings
from ..study import Study
from .kinds import FUNCTIONS
from .queue import LEASE, GaveWay, Work, claim, requeue, update_running
from .tables import Job

log = logging.getLogger(__name__)

_POLL_S = 0.3


def run_worker(study: Study, stop: threading.Event) -> None:
    upkeep = threading.Thread(target=keep_up, args=(study, stop), name="results", daemon=True)
    upkeep.start()
    while not stop.wait(_POLL_S):
        try:
            if job := claim(study):
                _supervise(study, job, stop)
        except SQLAlchemyError as error:
            log.error("Cannot reach the database: %s", error)
    upkeep.join()


def function_of(job: Job) -> Callable[..., str]:
    """Imported only now, as training needs torch."""
    function: Callable[..., str] = resolve_name(FUNCTIONS[job.kind])
    return function


def _supervise(study: Study, job: Job, stop: threading.Event) -> None:
    process = start_child(f"job {job.id}", _run_job, study.settings, job.id)
    renewed = now()
    try:
        while process.is_alive() and not stop.is_set():
            process.join(_POLL_S)
            if now() > renewed + LEASE / 4:
                renewed = now()
                if not update_running(study, job, leased_until=renewed + LEASE):
                    break
    finally:
        stop_child(process)
    # Stopping the server is not the job's fault, so it costs no attempt.
    update_running(study, job, state="queued", attempts=job.attempts - stop.is_set())


def _run_job(settings: Settings, job_id: int) -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    study = Study(settings)
    with study.read() as session:
        job = session.get_one(Job, job_id)
    try:
        message = function_of(job)(Work(study, job), **job.arguments)
    except GaveWay:
        requeue(study, job)
    except ListenpostError as error:
        update_running(study, job, state="failed", message=str(error))
    except Exception as error:
        log.exception("Job %d failed", job.id)
        update_running(study, job, state="failed", message=f"{type(error).__name__}: {error}"[:1000])
    else:
        update_running(study, job, state="done", progress=1.0, message=message)
