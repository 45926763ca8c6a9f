"""A worker runs one job at a time, in a process of its own, which keeps pages quick and frees its memory."""

import logging
import os
import threading
import time
from collections.abc import Callable
from pkgutil import resolve_name

from sqlalchemy.exc import SQLAlchemyError

from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..processes import start_child, stop_child
from ..settings import Settings
from ..storage import StorageError
from ..study import Study
from .kinds import KINDS
from .queue import LEASE, MAX_ATTEMPTS, GaveWay, Work, claim, is_held, let_go, requeue, update_running
from .tables import Job

log = logging.getLogger(__name__)

_POLL_S = 0.3
_STORAGE_PAUSE_S = 20


def run_worker(study: Study, stop: threading.Event) -> None:
    """Any number may run, in threads or in processes."""
    while not stop.wait(_POLL_S):
        try:
            if job := claim(study):
                _supervise(study, job, stop)
        except SQLAlchemyError as error:
            log.error("Cannot reach the database: %s", error)


def function_of(job: Job) -> Callable[..., str]:
    """Imported only now, as training needs torch."""
    function: Callable[..., str] = resolve_name(f"listenpost_server.{KINDS[job.kind].function}")
    return function


def _supervise(study: Study, job: Job, stop: threading.Event) -> None:
    process = start_child(f"job {job.id}", _run_job, study.settings, job.id, job.claims, forked=True)
    renewed = now()
    try:
        while process.is_alive() and not stop.is_set() and is_held(study, job):
            process.join(_POLL_S)
            if now() > renewed + LEASE / 4:
                renewed = now()
                update_running(study, job, leased_until=renewed + LEASE)
    finally:
        stop_child(process)
    # Stopping the server is not the job's fault, so it costs no attempt.
    let_go(study, job, is_to_blame=not stop.is_set())


def _run_job(settings: Settings, job_id: int, claims: int) -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    study = Study(settings)
    with study.read() as session:
        job = session.get_one(Job, job_id)
    if job.claims != claims:
        return
    try:
        message = function_of(job)(Work(study, job), **job.arguments)
    except GaveWay:
        requeue(study, job)
    except ListenpostError as error:
        if isinstance(error, StorageError) and job.attempts < MAX_ATTEMPTS:
            # The store may be back soon. Ending without a word has the job queued again.
            time.sleep(_STORAGE_PAUSE_S)
            return
        update_running(study, job, state="failed", message=str(error))
    except Exception as error:
        log.exception("Job %d failed", job.id)
        update_running(study, job, state="failed", message=f"{type(error).__name__}: {error}"[:1000])
    else:
        update_running(study, job, state="done", progress=1.0, message=message)
