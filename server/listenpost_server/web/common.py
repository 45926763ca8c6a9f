"""What every page needs: the study, the person, their rights, and templates."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Form, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, Response
from fastapi.templating import Jinja2Templates
from pydantic import Field

from listenpost_proto.base import Name

from ..database.base import now
from ..people.logins import logged_in_person
from ..people.recent import recall
from ..people.tables import ANNOTATORS, LEADS, READERS, Person, Role
from ..study import Study

_NAVIGATION = [
    ("/", "Overview", READERS),
    ("/review", "Review", ANNOTATORS),
    ("/rounds", "Improve", LEADS),
    ("/campaigns", "Campaigns", LEADS),
    ("/labels", "Labels", LEADS),
    ("/archives", "Archives", LEADS),
    ("/detections", "Results", READERS),
    ("/detectors", "Detectors", LEADS),
    ("/audits", "Evidence", READERS),
    ("/devices", "Devices", LEADS),
    ("/people", "People", ("admin",)),
    ("/server", "Server", ("admin",)),
]
_PART_OF = dict.fromkeys(("/activity", "/sites", "/presence", "/exports"), "/detections")
_PART_OF |= {"/explore": "/rounds", "/jobs": "/rounds", "/reports": "/audits", "/studies": "/audits"}


# This and the check of a role are async only to spare each request two trips to another thread.
async def _study(request: Request) -> Study:
    study: Study = request.app.state.study
    return study


TheStudy = Annotated[Study, Depends(_study)]
NameField = Annotated[Name, Form()]
# A larger number would overflow the database's.
RowNumber = Annotated[int, Field(ge=0, lt=2**31)]


def cookie_name(study: Study) -> str:
    # Cookies ignore ports, and one laptop may run several studies.
    return f"listenpost-{study.keys.study_id[:8]}"


def current_person(request: Request, study: TheStudy) -> Person:
    token = request.cookies.get(cookie_name(study))
    person = logged_in_person(study, token) if token else None
    if person is None:
        raise HTTPException(401, "Log in first.")
    request.state.person = person
    return person


def _with_role(*roles: Role) -> Callable[[Request], Awaitable[Person]]:
    async def check(request: Request) -> Person:
        study = await _study(request)
        known = recall(request.cookies.get(cookie_name(study), ""))
        person: Person = known or await run_in_threadpool(current_person, request, study)
        request.state.person = person
        if person.role not in roles:
            raise HTTPException(403, f"Your role, {person.role}, does not allow this.")
        return person

    return check


Anyone = Annotated[Person, Depends(current_person)]
Admin = Annotated[Person, Depends(_with_role("admin"))]
Lead = Annotated[Person, Depends(_with_role(*LEADS))]
Annotator = Annotated[Person, Depends(_with_role(*ANNOTATORS))]
Reader = Annotated[Person, Depends(_with_role(*READERS))]


def _ago(time: datetime) -> str:
    seconds = (now() - time).total_seconds()
    return f"{_duration(seconds)} ago" if seconds >= 60 else "just now"


def _duration(seconds: float) -> str:
    for unit, size, from_s in (("days", 86400, 100 * 3600), ("h", 3600, 7200), ("min", 60, 60)):
        if seconds >= from_s:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


_TEMPLATES = Jinja2Templates(Path(__file__).with_name("templates"))
_TEMPLATES.env.filters |= {
    "ago": _ago,
    "duration": _duration,
    "thousands": "{:,}".format,
    "plain": "{:.10g}".format,
}
_TEMPLATES.env.trim_blocks = _TEMPLATES.env.lstrip_blocks = True


def render(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    person = getattr(request.state, "person", None)
    links = [(path, title) for path, title, roles in _NAVIGATION if person and person.role in roles]
    section = "/" + request.url.path.split("/")[1]
    context["section"] = _PART_OF.get(section, section)
    context |= {"me": person, "links": links, "is_lead": bool(person and person.role in LEADS)}
    return _TEMPLATES.TemplateResponse(request, template, context, status)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)
