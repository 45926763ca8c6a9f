"""The Detectors page: upload, retrain, compare and release."""

from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, Form, HTTPException, Path, Request
from fastapi.responses import FileResponse, Response
from sqlalchemy import select

from listenpost_proto.card import MAX_DETECTOR_BYTES
from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import MAX_TABLE_BYTES

from ..fleet.releases import current_release
from ..fleet.tables import Release
from ..jobs.queue import IS_ACTIVE, enqueue
from ..jobs.tables import Job
from ..results.recordings import Side
from ..web.common import Lead, TheStudy, go_to, render
from ..web.guard import MAX_UPLOAD_BYTES
from . import gate
from .batches import freeze_batch, recipes_for
from .detectors import get_detector
from .tables import DetectorRow, VerifierRow
from .uploads import FileKind, upload_folder

router = APIRouter()
UploadId = Annotated[str, Path(pattern=r"^[0-9a-f]{32}$")]
_LIMITS = {
    "detector": MAX_DETECTOR_BYTES,
    "verifier": MAX_DETECTOR_BYTES,
    "labels": MAX_TABLE_BYTES,
    "reviewed": MAX_TABLE_BYTES,
    "audio": MAX_UPLOAD_BYTES,
}
_SHOWN = 20
_JOB_NAMES = {"upload": "Upload", "train": "Retraining", "compare": "Comparison"}


@router.get("/detectors")
def detectors_page(request: Request, study: TheStudy, _: Lead) -> Response:
    with study.read() as session:
        release = current_release(session)
        detectors = session.scalars(select(DetectorRow).order_by(DetectorRow.number.desc())).all()
        comparisons = {one.id: gate.latest_comparison(session, one, release) for one in detectors}
        own_jobs = select(Job).where(Job.kind.in_(_JOB_NAMES))
        return render(
            request,
            "detectors.html",
            release=release,
            detectors=detectors,
            comparisons=comparisons,
            figures={detector: gate.figures_of(row) for detector, row in comparisons.items()},
            passed={detector for detector, row in comparisons.items() if gate.passes(row)},
            recipes=recipes_for(release.detector.card) if release else [],
            verifiers=set(session.scalars(select(VerifierRow.id))),
            job_names=_JOB_NAMES,
            jobs=session.scalars(own_jobs.order_by(Job.id.desc()).limit(4)).all(),
            releases=session.scalars(select(Release).order_by(Release.sequence.desc()).limit(_SHOWN)).all(),
        )


@router.get("/api/jobs")
def active_jobs(study: TheStudy, _: Lead) -> dict[int, float]:
    with study.read() as session:
        return {job.id: job.progress for job in session.scalars(select(Job).where(IS_ACTIVE))}


@router.post("/detectors/retrain")
def retrain(study: TheStudy, person: Lead, recipe: Annotated[str | None, Form()] = None) -> Response:
    batch = freeze_batch(study, recipe)
    with study.write() as session:
        enqueue(session, "train", person, batch=batch)
    return go_to("/detectors")


@router.post("/detectors/{detector}/compare")
def compare(study: TheStudy, person: Lead, detector: str) -> Response:
    with study.write() as session:
        enqueue(session, "compare", person, detector=get_detector(session, detector).id)
    return go_to("/detectors")


@router.post("/detectors/{detector}/release")
def release(
    study: TheStudy, person: Lead, detector: str, overrule: Annotated[bool, Form()] = False
) -> Response:
    gate.release_detector(study, detector, person, overrule=overrule)
    return go_to("/detectors")


@router.get("/verifiers/{detector}.onnx")
def download_verifier(study: TheStudy, _: Lead, detector: str) -> Response:
    with study.read() as session:
        row = get_detector(session, detector)
        verifier = session.get_one(VerifierRow, row.card.verifier or "")
    return FileResponse(study.storage.path(verifier.sha256), filename=f"detector-{row.number}.verifier.onnx")


@router.get("/detectors/{detector}.onnx")
def download(study: TheStudy, _: Lead, detector: str) -> Response:
    with study.read() as session:
        row = get_detector(session, detector)
    return FileResponse(study.storage.path(row.sha256), filename=f"detector-{row.number}.onnx")


@router.put("/api/uploads/{upload}/{kind}/{name}", status_code=204)
async def upload_file(
    request: Request,
    study: TheStudy,
    _: Lead,
    upload: UploadId,
    kind: FileKind,
    name: str,
) -> None:
    # Windows has the stricter idea of what is more than a name.
    if PureWindowsPath(name).name != name or name == "..":
        raise ListenpostError(f'"{name}" is not a plain file name.')
    if int(request.headers.get("content-length", 0)) > _LIMITS[kind]:
        raise HTTPException(413, f"{name} is over the limit of {_LIMITS[kind] >> 20:,} MB.")
    folder = upload_folder(study, upload)
    try:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        # A file that was cut off on the way must not pass for a whole one.
        partial = folder / f"{kind}-{name}"
        with partial.open("wb") as file:
            async for piece in request.stream():
                file.write(piece)
        partial.replace(folder / kind / name)
    except OSError as error:
        raise ListenpostError(f"Cannot store {name}: {error.strerror}") from None


@router.post("/api/uploads/{upload}")
def finish_upload(
    study: TheStudy,
    person: Lead,
    upload: UploadId,
    side: Annotated[Side, Body()] = "train",
    all_reviewed: Annotated[bool, Body()] = False,
) -> dict[str, Any]:
    with study.write() as session:
        return {
            "job": enqueue(session, "upload", person, upload=upload, side=side, all_reviewed=all_reviewed).id
        }
