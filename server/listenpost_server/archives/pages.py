"""The Archives pages."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, UploadFile
from fastapi.responses import Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Text
from listenpost_proto.errors import ListenpostError
from listenpost_proto.settings import DeviceSettings

from ..fleet.history import settings_of
from ..fleet.releases import current_release
from ..jobs.queue import enqueue
from ..people.tables import Person
from ..results.tables import RecordingRow
from ..study import Study
from ..training.detectors import all_detectors
from ..web.common import Lead, RowNumber, TheStudy, go_to, render
from .adding import QUOTAS, Choices, remove_archive, save_archive, stop_scan
from .folders import is_folder, may_name_any, roots
from .sources import subfolders
from .stretches import recordings_of
from .tables import Archive, ArchiveFile, Candidate

router = APIRouter()
_Field = Annotated[Text, Form()]
_Quota = Annotated[int | None, Form()]
_FILES_A_PAGE = 100
_SUGGESTIONS = 200


def _choices(
    folder: _Field = "",
    name: _Field = "",
    timezone: _Field = "",
    detector: _Field = "",
    table: UploadFile | None = None,
    drops_table: Annotated[bool, Form()] = False,
    uncertain_clips: _Quota = None,
    best_clips: _Quota = None,
    audit_clips: _Quota = None,
) -> Choices:
    given = (table.filename.replace("\0", ""), table.file.read()) if table and table.filename else None
    quotas = zip(QUOTAS, (uncertain_clips, best_clips, audit_clips), strict=True)
    chosen = {key: value for key, value in quotas if value is not None}
    return Choices(folder, name, timezone, detector, given, drops_table, chosen)


@router.get("/archives")
def archives_page(request: Request, study: TheStudy, person: Lead) -> Response:
    return _archives(request, study, person)


@router.post("/archives")
def add(
    request: Request, study: TheStudy, person: Lead, choices: Annotated[Choices, Depends(_choices)]
) -> Response:
    try:
        return go_to(f"/archives/{save_archive(study, person, choices).id}")
    except ListenpostError as error:
        return _archives(request, study, person, choices, str(error))


@router.get("/archives/{archive_id}")
def archive_page(
    request: Request,
    study: TheStudy,
    person: Lead,
    archive_id: RowNumber,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    return _archive(request, study, person, archive_id, page)


@router.post("/archives/{archive_id}")
def change(
    request: Request,
    study: TheStudy,
    person: Lead,
    archive_id: RowNumber,
    choices: Annotated[Choices, Depends(_choices)],
) -> Response:
    try:
        return go_to(f"/archives/{save_archive(study, person, choices, archive_id).id}")
    except ListenpostError as error:
        return _archive(request, study, person, archive_id, 1, choices, str(error))


@router.post("/archives/{archive_id}/scan")
def scan(study: TheStudy, person: Lead, archive_id: RowNumber) -> Response:
    with study.write() as session:
        archive = session.get_one(Archive, archive_id)
        archive.job_id = enqueue(session, "archive", person, archive_id=archive_id).id
    return go_to(f"/archives/{archive_id}")


@router.post("/archives/{archive_id}/stop")
def stop(study: TheStudy, _: Lead, archive_id: RowNumber) -> Response:
    with study.write() as session:
        stop_scan(session, session.get_one(Archive, archive_id))
    return go_to(f"/archives/{archive_id}")


@router.post("/archives/{archive_id}/remove")
def remove(study: TheStudy, _: Lead, archive_id: RowNumber) -> Response:
    with study.write() as session:
        remove_archive(session, session.get_one(Archive, archive_id))
    return go_to("/archives")


@router.get("/api/archives/{archive_id}")
def progress(study: TheStudy, _: Lead, archive_id: RowNumber) -> dict[str, Any]:
    with study.read() as session:
        job, files = session.get_one(Archive, archive_id).job, _by_status(session, archive_id)
    return {"state": job and job.state, "progress": job and job.progress, "files": files}


def _archives(
    request: Request, study: Study, person: Person, typed: Choices | None = None, error: str = ""
) -> Response:
    with study.read() as session:
        release = current_release(session)
        settings = DeviceSettings.model_validate(settings_of(session))
        newest = next((row.id for row in all_detectors(session)), "")
        fresh = Choices("", detector=release.detector_id if release else newest, quotas=settings.model_dump())
        archives = session.scalars(select(Archive).order_by(Archive.name)).all()
        return render(
            request,
            "archives.html",
            400 if error else 200,
            archives=[(one, _by_status(session, one.id), is_folder(Path(one.folder))) for one in archives],
            **_form(study, session, person, typed or fresh, error),
        )


def _archive(
    request: Request,
    study: Study,
    person: Person,
    archive_id: int,
    page: int,
    typed: Choices | None = None,
    error: str = "",
) -> Response:
    with study.read() as session:
        archive = session.get_one(Archive, archive_id)
        held = Choices(
            archive.folder,
            archive.name,
            archive.timezone or "",
            archive.detector_id or "",
            quotas=archive.quotas,
        )
        figures = func.count(), func.sum(RecordingRow.duration_s), func.count(RecordingRow.start)
        recordings = recordings_of(archive_id).with_only_columns(*figures).order_by(None)
        siteless = recordings.with_only_columns(func.count()).where(RecordingRow.site_id.is_(None))
        clips = select(func.count()).select_from(Candidate).filter_by(archive_id=archive_id, is_cut=True)
        is_noted = ArchiveFile.status.not_in(["ok", "waiting"]) | ArchiveFile.warning.is_not(None)
        noted = select(ArchiveFile).filter_by(archive_id=archive_id).where(is_noted)
        noted = noted.order_by(ArchiveFile.status == "ok", ArchiveFile.encoded_path)
        files = session.scalars(noted.offset((page - 1) * _FILES_A_PAGE).limit(_FILES_A_PAGE + 1)).all()
        return render(
            request,
            "archive.html",
            400 if error else 200,
            archive=archive,
            is_there=is_folder(Path(archive.folder)),
            counts=_by_status(session, archive_id),
            recordings=session.execute(recordings).one(),
            siteless=session.scalar(siteless),
            clips=session.scalar(clips),
            files=[
                (file.path.as_posix().encode(errors="replace").decode(), file)
                for file in files[:_FILES_A_PAGE]
            ],
            page=page,
            has_more=len(files) > _FILES_A_PAGE,
            **_form(study, session, person, typed or held, error),
        )


def _form(study: Study, session: Session, person: Person, choices: Choices, error: str) -> dict[str, Any]:
    allowed = roots(study.settings)
    return {
        "choices": choices,
        "error": error,
        "detectors": all_detectors(session),
        "quotas": {name: DeviceSettings.model_fields[name] for name in QUOTAS},
        "roots": None if may_name_any(study.settings, person) else allowed,
        "suggestions": list(islice((one for root in allowed for one in subfolders(root)), _SUGGESTIONS)),
    }


def _by_status(session: Session, archive_id: int) -> dict[str, int]:
    query = select(ArchiveFile.status, func.count()).filter_by(archive_id=archive_id)
    return dict(session.execute(query.group_by(ArchiveFile.status)).all())
