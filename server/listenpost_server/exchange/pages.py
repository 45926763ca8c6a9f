"""The Labels page: imports and exports."""

import shutil
from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.base import Text
from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import FORMATS
from listenpost_proto.label_files.cells import MAX_NAME
from listenpost_proto.label_files.reading import TITLES
from listenpost_proto.tables import MAX_TABLE_BYTES

from ..archives.tables import Archive
from ..database.base import insert_new, now
from ..jobs.queue import enqueue
from ..people.tables import Person
from ..review.tables import Campaign
from ..study import Study
from ..training.pages import UploadId
from ..training.uploads import upload_folder
from ..web.common import Lead, RowNumber, TheStudy, go_to, render
from .exporting import export_labels
from .importing import MOST_TASKS_A_TARGET, Choices
from .preview import Preview, make_preview
from .tables import Import
from .understanding import Reading, label_folder

router = APIRouter()

_SHOWN = 20
# Smaller files are read while the browser waits, and not after whatever job is running.
_AT_ONCE_BYTES = 2**20
_KEPT_FOR = timedelta(days=7)
ShortText = Annotated[Text, Field(max_length=MAX_NAME)]


class ChoicesForm(BaseModel):
    # Places in the preview's list of targets, and a name for each in that list.
    take: list[RowNumber] = []
    name: list[ShortText] = []
    is_reviewed: bool = False
    annotator: ShortText = ""
    replace: bool = False
    least_score: Annotated[float, Field(allow_inf_nan=False)] = 0
    most: Annotated[int, Field(ge=1, le=MOST_TASKS_A_TARGET)] = 500


@router.get("/labels")
def labels_page(request: Request, study: TheStudy, _: Lead, campaign: str = "") -> Response:
    with study.read() as session:
        return render(
            request,
            "labels.html",
            imports=session.scalars(select(Import).order_by(Import.created.desc()).limit(_SHOWN)).all(),
            campaigns=session.scalars(select(Campaign).order_by(Campaign.created.desc())).all(),
            chosen=campaign,
            formats=FORMATS,
            limit=MAX_TABLE_BYTES,
        )


@router.get("/labels/export")
def export(
    study: TheStudy,
    _: Lead,
    campaign: str = "",
    name: Annotated[str, Query(alias="format")] = "csv",
    labels: Literal["each", "consensus"] = "each",
) -> Response:
    if name not in FORMATS:
        raise ListenpostError(f"Choose a format from {', '.join(FORMATS)}.")
    if campaign:
        with study.read() as session:
            session.get_one(Campaign, campaign)
    download = export_labels(study, name, campaign, labels == "consensus")
    stem = "consensus" if labels == "consensus" else "labels"
    headers = {"Content-Disposition": f'attachment; filename="{stem}-{name}-{now():%Y%m%d}{download.suffix}"'}
    return StreamingResponse(download.content, media_type=download.media_type, headers=headers)


@router.post("/api/imports/{key}")
def begin_import(study: TheStudy, person: Lead, key: UploadId) -> dict[str, str]:
    """The files have come one by one, as the labels of an upload."""
    files = sorted(label_folder(study, key).glob("*"))
    if not files:
        raise ListenpostError("Choose some label files first.")
    if sum(file.stat().st_size for file in files) > MAX_TABLE_BYTES:
        shutil.rmtree(upload_folder(study, key), ignore_errors=True)
        raise HTTPException(413, f"Together the files are over the limit of {MAX_TABLE_BYTES >> 20} MB.")
    name = files[0].name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    with study.write() as session:
        insert_new(session, Import, id=key, name=name, person_id=person.id)
        abandoned = select(Import.id).where(Import.created < now() - _KEPT_FOR, Import.id != key)
        for old in session.scalars(abandoned):
            shutil.rmtree(upload_folder(study, old), ignore_errors=True)
    _read(study, person, key, Reading())
    return {"page": f"/labels/imports/{key}"}


@router.get("/labels/imports/{key}")
def import_page(request: Request, study: TheStudy, _: Lead, key: UploadId) -> Response:
    with study.read() as session:
        row = session.get_one(Import, key)
        return render(
            request,
            "import.html",
            one=row,
            preview=row.preview and Preview.model_validate(row.preview),
            reading=Reading.model_validate(row.reading),
            has_files=label_folder(study, key).is_dir(),
            archives=session.scalars(select(Archive).order_by(Archive.name)).all(),
            titles=TITLES,
            most_tasks=MOST_TASKS_A_TARGET,
        )


@router.post("/labels/imports/{key}/read")
def read_again(study: TheStudy, person: Lead, key: UploadId, reading: Annotated[Reading, Form()]) -> Response:
    _read(study, person, key, reading)
    return go_to(f"/labels/imports/{key}")


@router.post("/labels/imports/{key}")
def store(study: TheStudy, person: Lead, key: UploadId, form: Annotated[ChoicesForm, Form()]) -> Response:
    with study.write() as session:
        row = session.get_one(Import, key, with_for_update=True)
        # A double click asks twice.
        if not row.is_busy:
            row.job = enqueue(session, "import", person, key=key, choices=_choices(row, form))
    return go_to(f"/labels/imports/{key}")


@router.post("/labels/imports/{key}/discard")
def discard(study: TheStudy, _: Lead, key: UploadId) -> Response:
    with study.write() as session:
        row = _idle(session, key)
        # Labels point to an import that has begun to store them.
        if not row.was_begun:
            session.delete(row)
    shutil.rmtree(upload_folder(study, key), ignore_errors=True)
    return go_to("/labels")


def _idle(session: Session, key: str) -> Import:
    row = session.get_one(Import, key, with_for_update=True)
    if row.is_busy:
        raise ListenpostError("This import is at work. Wait until it has finished.")
    return row


def _read(study: Study, person: Person, key: str, reading: Reading) -> None:
    files = list(label_folder(study, key).glob("*"))
    # A ZIP file holds about ten times its size.
    size = sum(file.stat().st_size * (10 if file.suffix.lower() == ".zip" else 1) for file in files)
    with study.write() as session:
        row = _idle(session, key)
        row.reading, row.preview = reading.model_dump(), None
        row.job = enqueue(session, "import", person, key=key) if size > _AT_ONCE_BYTES else None
    if size <= _AT_ONCE_BYTES:
        make_preview(study, key)


def _choices(row: Import, form: ChoicesForm) -> dict[str, Any]:
    listed = Preview.model_validate(row.preview).targets.rows if row.preview else []
    if not form.take or max(form.take) >= len(listed):
        raise ListenpostError("Tick at least one target to import.")
    names = [" ".join(name.split()) for name in form.name] + [""] * len(listed)
    targets = {str(listed[place][0]): names[place] or str(listed[place][0]) for place in form.take}
    row.was_begun = True
    given = form.model_dump(exclude={"take", "name"}) | {"annotator": " ".join(form.annotator.split())}
    return Choices(targets=targets, **given).model_dump()
