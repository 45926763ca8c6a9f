"""For those who keep the server running: health endpoints, /metrics and the admin's Server page."""

import hmac
import shutil
from importlib.metadata import version

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy import func, select

from ..metrics import exposition
from ..people.tables import READERS
from ..results.tables import ClipRow
from ..settings import LOOPBACK, without_secrets
from ..study import Study
from ..web.common import Admin, TheStudy, current_person, render
from .backups import last_backup
from .logs import blanked
from .tables import Removal

router = APIRouter()


@router.get("/health")
async def health() -> dict[str, bool]:
    """The process answers. Starting it again would not mend a database, so this asks none."""
    return {"alive": True}


@router.get("/ready")
async def ready(request: Request) -> Response:
    """Anyone may ask, so it gives no causes."""
    parts = {part: fault is None for part, fault in request.app.state.health.faults().items()}
    return JSONResponse(parts, 200 if all(parts.values()) else 503)


@router.get("/metrics")
def metrics(request: Request, study: TheStudy) -> Response:
    if not _is_prometheus(request, study) and (role := current_person(request, study).role) not in READERS:
        raise HTTPException(403, f"Your role, {role}, does not allow this.")
    return Response(exposition(study, request.app.state.health), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/server")
def server_page(request: Request, study: TheStudy, _: Admin) -> Response:
    settings, faults = study.settings, request.app.state.health.faults()
    places = {
        "database": (settings.database_url, "SQLite, in the study's folder"),
        "storage": (settings.storage_url, "In the study's folder"),
        "broker": (settings.broker_url, "Embedded"),
    }
    with study.read() as session:
        removed = session.scalar(select(func.count(ClipRow.removed)))
        pending = session.scalar(select(func.count()).select_from(Removal).where(~Removal.is_final))
    return render(
        request,
        "server.html",
        parts=[
            (part, without_secrets(url) if url else default, blanked(faults[part] or "", settings.secrets))
            for part, (url, default) in places.items()
        ],
        version=version("listenpost"),
        folder=settings.data.resolve(),
        free_gb=shutil.disk_usage(settings.data).free / 1e9,
        last_backup=last_backup(settings),
        keep_days=settings.keep_clips_days,
        removed=removed,
        pending=pending,
        archive_folders=settings.archive_folders,
    )


def _is_prometheus(request: Request, study: Study) -> bool:
    if token := study.settings.metrics_token:
        given = request.headers.get("authorization", "")
        return hmac.compare_digest(given.encode(), f"Bearer {token}".encode())
    # A proxy, or a page whose name was pointed at this machine, also connects from loopback.
    is_passed_on = study.settings.proxy or {"x-forwarded-for", "forwarded"} & set(request.headers)
    is_local = request.client is not None and request.client.host == LOOPBACK
    return is_local and not is_passed_on and request.url.hostname in (LOOPBACK, "localhost")
