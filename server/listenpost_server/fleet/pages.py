"""The Devices page, and the route by which a device joins."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from pydantic import ValidationError
from sqlalchemy import select

from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.heartbeat import troubles
from listenpost_proto.joining import JOIN_PATH, JoinRequest, Welcome
from listenpost_proto.settings import DeviceSettings

from ..results.gaps import gap_seconds
from ..study import Study
from ..web.common import Lead, NameField, TheStudy, go_to, render
from .enrolment import admit_device, invite_device
from .releases import can_run, change_settings, current_release
from .tables import Device, ProblemRow

router = APIRouter()
_PROBLEMS_SHOWN = 50


@router.post(JOIN_PATH)
def join(study: TheStudy, request: JoinRequest) -> Welcome:
    return admit_device(study, request)


@router.get("/devices")
def devices_page(request: Request, study: TheStudy, _: Lead) -> Response:
    return _devices(request, study)


@router.post("/devices")
def add_device(request: Request, study: TheStudy, _: Lead, name: NameField) -> Response:
    return _devices(request, study, join_string=invite_device(study, name.strip()))


@router.post("/devices/settings")
async def save_settings(request: Request, study: TheStudy, person: Lead) -> Response:
    try:
        settings = DeviceSettings.model_validate(dict(await request.form()))
    except ValidationError as error:
        raise ListenpostError(explain(error)) from None
    await run_in_threadpool(change_settings, study, person, settings)
    return go_to("/devices")


def _devices(request: Request, study: Study, join_string: str | None = None) -> Response:
    with study.read() as session:
        release = current_release(session)
        devices = session.scalars(select(Device).order_by(Device.name)).all()
        problems = select(ProblemRow, Device.name).join(Device).order_by(ProblemRow.created.desc())
        card = release.detector.card if release else None
        return render(
            request,
            "devices.html",
            devices=devices,
            too_old={
                one.id for one in devices if card and one.heartbeat and not can_run(one.heartbeat, card)
            },
            troubles=troubles,
            gaps=gap_seconds(session),
            release=release,
            settings=DeviceSettings.model_validate(release.settings).model_dump(mode="json")
            if release
            else None,
            fields=DeviceSettings.model_fields,
            problems=session.execute(problems.limit(_PROBLEMS_SHOWN)).all(),
            join_string=join_string,
        )
