"""The list of devices, the page of each, and the route by which they join."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import PlainTextResponse, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Name
from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import JOIN_PATH, JoinRequest, Welcome

from ...audits.drift import open_flags
from ...database.base import now
from ...results.tables import GapRow
from ...study import Study
from ...web.common import Lead, NameField, TheStudy, go_to, render
from .. import recovery
from ..enrolment import JOIN_WITHIN_DAYS, admit_device, invite_device, open_codes, revoke
from ..moves import has_left
from ..news import tell_devices
from ..releases import current_release, newest_release
from ..rollouts import open_rollouts
from ..states import DeviceState, device_states
from ..tables import FLEET, Device, JoinCode, Move, ProblemRow
from .common import Group, GroupField, group_sizes

router = APIRouter()
_PER_PAGE, _PROBLEMS_SHOWN = 50, 20
_MOST_PLACES = 10_000
# What most needs a person comes first.
_STATES = ("silent", "not listening", "not started", "listening", "asleep")
_ALSO: dict[str, Callable[[DeviceState], object]] = {
    "behind": lambda one: one.is_behind,
    "on an old release": lambda one: one.old_release,
}


@router.get(JOIN_PATH)
def authority(study: TheStudy) -> Response:
    return PlainTextResponse(study.keys.authority)


@router.post(JOIN_PATH)
def join(study: TheStudy, request: JoinRequest) -> Welcome:
    return admit_device(study, request)


@router.get("/devices")
def devices_page(
    request: Request,
    study: TheStudy,
    _: Lead,
    show: str = "",
    group: Group = "",
    name: str = "",
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    return _devices(request, study, show, group, name, page)


@router.post("/devices")
def add_devices(
    request: Request,
    study: TheStudy,
    _: Lead,
    name: NameField,
    group: GroupField = FLEET,
    devices: Annotated[int, Form(ge=1, le=_MOST_PLACES)] = 1,
    days: Annotated[int, Form(ge=1, le=365)] = JOIN_WITHIN_DAYS,
) -> Response:
    if not name.strip():
        raise ListenpostError("Give the device a name.")
    string = invite_device(study, name.strip(), devices, group, days)
    return _devices(request, study, invited={"string": string, "devices": devices, "days": days})


@router.post("/devices/join-strings/{key}/withdraw")
def withdraw_join_string(study: TheStudy, _: Lead, key: str) -> Response:
    with study.write() as session:
        session.get_one(JoinCode, key).expires = now()
    return go_to("/devices")


@router.post("/devices/group")
def put_in_group(
    study: TheStudy, _: Lead, group: GroupField = FLEET, device: Annotated[list[Name] | None, Form()] = None
) -> Response:
    if not device:
        raise ListenpostError("Tick the devices that are to be in that group.")
    with study.write() as session:
        tell_devices(session, Device.id.in_(device), Device.group != group, group=group, rollout_id=None)
    return go_to("/devices")


@router.get("/devices/{device_id}")
def device_page(request: Request, study: TheStudy, _: Lead, device_id: str) -> Response:
    with study.read() as session:
        session.get_one(Device, device_id)
        total = func.sum(GapRow.duration_s)
        gaps = select(GapRow.cause, total).filter_by(device_id=device_id).group_by(GapRow.cause)
        return render(
            request,
            "fleet/device.html",
            one=device_states(session, Device.id == device_id)[0],
            gaps=session.execute(gaps.order_by(total.desc())).all(),
            drift=_drift(session)[device_id],
            problems=_problems(session, device_id=device_id),
            groups=group_sizes(session),
        )


@router.post("/devices/{device_id}/revoke")
def revoke_device(study: TheStudy, _: Lead, device_id: str) -> Response:
    with study.write() as session:
        revoke(session, device_id)
    return go_to(f"/devices/{device_id}")


@router.post("/devices/{device_id}/try-again")
def try_again(study: TheStudy, _: Lead, device_id: str) -> Response:
    with study.write() as session:
        device = session.get_one(Device, device_id)
        device.attempt, device.has_news = device.attempt + 1, True
    return go_to(f"/devices/{device_id}")


def _devices(
    request: Request,
    study: Study,
    show: str = "",
    group: str = "",
    name: str = "",
    page: int = 1,
    invited: dict[str, Any] | None = None,
) -> Response:
    with study.read() as session:
        states = [
            one
            for one in device_states(session, Device.id.is_not(None))
            if group in (FLEET, one.group) and name.strip().casefold() in one.name.casefold()
        ]
        drift, active = _drift(session), [one for one in states if one.state != "revoked"]
        active.sort(key=lambda one: (min(_STATES.index(one.state), 3), not (one.troubles or one.old_release)))
        lists = {state: [one for one in active if one.state == state] for state in _STATES}
        lists |= {title: list(filter(applies, active)) for title, applies in _ALSO.items()}
        lists["drifting"] = [one for one in active if drift[one.id]]
        lists["revoked"] = [one for one in states if one.state == "revoked"]
        shown, move = lists.get(show, active), session.scalar(select(Move))
        return render(
            request,
            "fleet/devices.html",
            has_devices=bool(states or group or name),
            counts={title: len(members) for title, members in lists.items()},
            shown=shown[(page - 1) * _PER_PAGE :][:_PER_PAGE],
            total=len(shown),
            per_page=_PER_PAGE,
            page=page,
            query={"show": show if show in lists else "", "group": group, "name": name},
            groups=group_sizes(session),
            drift=drift,
            release=current_release(session),
            is_sampling=newest_release(session) is not None,
            rollouts=open_rollouts(session),
            restore=recovery.notice(session),
            moved_to=move if has_left(study, move) else None,
            problems=_problems(session),
            codes=open_codes(session),
            invited=invited,
            days=JOIN_WITHIN_DAYS,
            is_local=study.settings.is_local,
        )


def _drift(session: Session) -> dict[str, list[str]]:
    messages = defaultdict(list)
    for flag in open_flags(session):
        messages[flag.device_id].append(flag.message)
    return messages


def _problems(session: Session, **of: str) -> list[Any]:
    query = select(ProblemRow, Device.name).filter_by(**of).join(Device).order_by(ProblemRow.created.desc())
    return list(session.execute(query.limit(_PROBLEMS_SHOWN)))
