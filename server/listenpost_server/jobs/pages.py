"""One list of the jobs of every kind."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from sqlalchemy import select

from ..people.tables import Person
from ..web.common import Lead, RowNumber, TheStudy, go_to, render
from .kinds import KINDS
from .queue import IS_ACTIVE, stop_job
from .tables import Job

router = APIRouter()
_SHOWN = 100
# A path on this server, and never another site.
_OwnPage = Annotated[str, Form(pattern=r"^(/[\w-]+)+$", max_length=200)]


@router.get("/jobs")
def jobs_page(request: Request, study: TheStudy, _: Lead) -> Response:
    query = select(Job, Person.name).join(Person).order_by(IS_ACTIVE.desc(), Job.id.desc()).limit(_SHOWN)
    with study.read() as session:
        return render(request, "jobs.html", jobs=session.execute(query).all(), kinds=KINDS)


@router.get("/api/jobs")
def active_jobs(study: TheStudy, _: Lead) -> dict[int, float]:
    with study.read() as session:
        jobs = session.scalars(select(Job).where(IS_ACTIVE))
        return {job.id: job.progress for job in jobs}


@router.post("/jobs/{job_id}/cancel")
def cancel(study: TheStudy, person: Lead, job_id: RowNumber, back: _OwnPage = "/jobs") -> Response:
    with study.write() as session:
        stop_job(session, session.get_one(Job, job_id).id, f"Cancelled by {person.name}.")
    return go_to(back)
