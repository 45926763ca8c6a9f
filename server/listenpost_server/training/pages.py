"""The Detectors page: upload, retrain here or elsewhere, compare and release."""

from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, Form, HTTPException, Path, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from sqlalchemy import select

from listenpost_models.learning.batch import Batch, pack
from listenpost_proto.base import Name, Text
from listenpost_proto.card import MAX_DETECTOR_BYTES
from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import MAX_TABLE_BYTES

from ..fleet.releases import current_release
from ..fleet.rollouts import open_rollouts
from ..fleet.tables import Release
from ..jobs.kinds import KINDS
from ..jobs.queue import enqueue
from ..jobs.tables import Job
from ..people.tables import Person
from ..results.recordings import Side
from ..web.common import Lead, TheStudy, go_to, render
from ..web.guard import MAX_UPLOAD_BYTES
from . import gate
from .batches import check_batch, read_batch
from .detectors import all_detectors, get_detector
from .outline import model_card, recipes_for
from .tables import BatchRow, Overrule, VerifierRow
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
_OWN_JOBS = ("upload", "batch", "train", "learn", "compare")
_Recipe = Annotated[Name | None, Form()]


@router.get("/detectors")
def detectors_page(request: Request, study: TheStudy, _: Lead) -> Response:
    with study.read() as session:
        release = current_release(session)
        detectors = all_detectors(session)
        comparisons = {one.id: gate.latest_comparison(session, one, release) for one in detectors}
        own_jobs = select(Job, Person.name).join(Person).where(Job.kind.in_(_OWN_JOBS))
        return render(
            request,
            "detectors.html",
            release=release,
            detectors=detectors,
            comparisons=comparisons,
            figures={detector: gate.figures_of(row) for detector, row in comparisons.items()},
            passed={detector for detector, row in comparisons.items() if gate.passes(row)},
            recipes=recipes_for(model_card(session)),
            verifiers=set(session.scalars(select(VerifierRow.id))),
            overruled=set(session.scalars(select(Overrule.candidate_id))),
            batches=session.scalars(select(BatchRow).order_by(BatchRow.created.desc()).limit(_SHOWN)).all(),
            rollouts=open_rollouts(session),
            kinds=KINDS,
            jobs=session.execute(own_jobs.order_by(Job.id.desc()).limit(4)).all(),
            releases=session.scalars(select(Release).order_by(Release.sequence.desc()).limit(_SHOWN)).all(),
        )


@router.post("/detectors/retrain")
def retrain(study: TheStudy, person: Lead, recipe: _Recipe = None) -> Response:
    check_batch(study, recipe)
    with study.write() as session:
        enqueue(session, "train", person, recipe=recipe)
    return go_to("/detectors")


@router.post("/batches")
def make_batch(study: TheStudy, person: Lead, recipe: _Recipe = None) -> Response:
    check_batch(study, recipe)
    with study.write() as session:
        enqueue(session, "batch", person, recipe=recipe)
    return go_to("/detectors")


@router.get("/batches/{batch}.zip")
def download_batch(study: TheStudy, _: Lead, batch: str) -> Response:
    listed = read_batch(study, batch)
    study.storage.fetch(Batch.model_validate_json(listed).digests)
    headers = {"Content-Disposition": f'attachment; filename="batch-{batch[:8]}.zip"'}
    return StreamingResponse(pack(listed, study.storage), media_type="application/zip", headers=headers)


@router.post("/detectors/{detector}/compare")
def compare(study: TheStudy, person: Lead, detector: str) -> Response:
    with study.write() as session:
        enqueue(session, "compare", person, detector=get_detector(session, detector).id)
    return go_to("/detectors")


@router.post("/detectors/{detector}/release")
def release(
    study: TheStudy,
    person: Lead,
    detector: str,
    overrule: Annotated[bool, Form()] = False,
    reason: Annotated[Text, Form()] = "",
) -> Response:
    gate.release_detector(study, detector, person, overrule=overrule, reason=reason)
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
