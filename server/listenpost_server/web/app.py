"""The web application."""

import logging
import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import NoResultFound, OperationalError
from starlette.exceptions import HTTPException

from listenpost_proto.errors import ListenpostError

from ..agreement import pages as agreement
from ..archives import pages as archives
from ..audits import pages as audits
from ..campaigns import pages as campaigns
from ..exchange import pages as exchange
from ..explore import pages as explore
from ..fleet import pages as fleet
from ..jobs import pages as jobs
from ..operations import pages as operations
from ..people import pages as people
from ..people.attempts import LoginAttempts
from ..reports import pages as reports
from ..results import pages as results
from ..review import pages as review
from ..rounds import pages as rounds
from ..storage import StorageError
from ..study import Study
from ..training import pages as training
from . import overview
from .common import go_to, render
from .guard import Guard

log = logging.getLogger(__name__)


def create_app(study: Study) -> FastAPI:
    # The generated API pages would load scripts from a CDN.
    app = FastAPI(openapi_url=None)
    app.state.study = study
    app.state.login_attempts = LoginAttempts()
    app.add_middleware(Guard)
    # Python asks the Windows registry, which may say text/plain, and browsers would then refuse the file.
    for kind, suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
        mimetypes.add_type(kind, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for feature in (
        overview,
        people,
        fleet,
        archives,
        review,
        campaigns,
        agreement,
        exchange,
        jobs,
        training,
        results,
        explore,
        rounds,
        audits,
        reports,
        operations,
    ):
        app.include_router(feature.router)
    for error in (HTTPException, RequestValidationError, ListenpostError, NoResultFound, OperationalError):
        app.add_exception_handler(error, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            problem = error.errors()[0]
            status, message = 422, f"{problem['loc'][-1]}: {problem['msg']}"
        case NoResultFound():
            status, message = 404, "There is no such thing here."
        case OperationalError() | StorageError():
            # The cause names machines, which is for the operator to know.
            log.error("Could not answer a request: %s", getattr(error, "orig", error))
            part = "storage" if isinstance(error, StorageError) else "database"
            status, message = 503, f"The server cannot use its {part} just now. Try again in a minute."
        case _:
            status, message = 400, str(error)
    if request.url.path.startswith(("/api/", "/metrics")):
        return JSONResponse({"detail": message}, status)
    return go_to("/login") if status == 401 else render(request, "error.html", status, message=message)
