"""The pages of releases, their trials, and devices' settings."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from sqlalchemy import select

from listenpost_edge.search.sampling import is_sampler
from listenpost_proto.base import Id, Text
from listenpost_proto.errors import ListenpostError
from listenpost_proto.settings import DeviceSettings

from ...people.tables import Person
from ...study import Study
from ...training.detectors import get_detector
from ...training.gate import clear
from ...training.tables import DetectorRow
from ...web.common import Lead, TheStudy, go_to, render
from ..history import earlier_releases, settings_of, take_turn
from ..releases import change_settings, current_release, newest_release, publish, take_back
from ..rollouts import FEWEST_FOR_STAGES, decide, open_rollouts, trial_of
from ..states import device_states
from ..tables import FLEET, Release, Rollout
from ..trials import DEVICES_NEEDED, SECONDS_NEEDED
from .common import Group, GroupField, group_sizes

router = APIRouter()
_SHOWN = 30
_SCHEDULE = ("listen", "connect", "timezone", "position")
_FIELDS = {name: field for name, field in DeviceSettings.model_fields.items() if name != "thresholds"}


@router.get("/devices/releases")
def releases_page(request: Request, study: TheStudy, _: Lead) -> Response:
    with study.read() as session:
        states, groups, rows = device_states(session), group_sizes(session), []
        for group in (FLEET, *groups):
            if release := current_release(session, group):
                members = [one for one in states if one.group == group]
                running = sum(bool(one.heartbeat and not one.old_release) for one in members)
                earlier = next(iter(earlier_releases(session, release)), None)
                rows.append((group, release, earlier, running, len(members)))
        detectors = session.scalars(select(DetectorRow).order_by(DetectorRow.number.desc()).limit(_SHOWN))
        stopped = select(Rollout).filter_by(state="stopped").order_by(Rollout.number.desc()).limit(5)
        return render(
            request,
            "fleet/releases.html",
            rows=rows,
            groups=groups,
            trials=[trial_of(session, rollout) for rollout in open_rollouts(session)],
            stopped=session.scalars(stopped).all(),
            detectors=[one for one in detectors if not is_sampler(one.card)],
            releases=session.scalars(select(Release).order_by(Release.sequence.desc()).limit(_SHOWN)).all(),
            has_stages=len(states) >= FEWEST_FOR_STAGES,
            devices_needed=DEVICES_NEEDED,
            seconds_needed=SECONDS_NEEDED,
        )


@router.post("/devices/releases")
def release_to_group(
    study: TheStudy,
    person: Lead,
    detector: Annotated[Id, Form()],
    group: GroupField = FLEET,
    at_once: Annotated[bool, Form()] = False,
    overrule: Annotated[bool, Form()] = False,
    reason: Annotated[Text, Form()] = "",
) -> Response:
    with study.write() as session:
        take_turn(session)
        candidate, current = get_detector(session, detector), current_release(session, group)
        fleets = current_release(session)
        if group and fleets is None:
            raise ListenpostError("The first detector goes to all devices.")
        if current and current.detector_id == candidate.id:
            raise ListenpostError(f"They run detector {candidate.number} already.")
        # Rejoining the rest of the fleet needs no new evidence.
        is_fleets = fleets is not None and fleets.detector_id == candidate.id
        comparison = None if is_fleets else clear(session, candidate, current, person, overrule, reason)
        publish(study, session, candidate, person, None, comparison, group=group or None, staged=not at_once)
    return go_to("/devices/releases")


@router.post("/devices/releases/take-back")
def take_release_back(
    study: TheStudy, person: Lead, detector: Annotated[Id, Form()], group: GroupField = FLEET
) -> Response:
    with study.write() as session:
        take_back(session, person, detector, group or None)
    return go_to("/devices/releases")


@router.post("/devices/trials/{key}")
def end_trial(
    study: TheStudy, person: Lead, key: str, outcome: Annotated[Literal["release", "stop"], Form()]
) -> Response:
    with study.write() as session:
        decide(session, key, person, outcome == "release")
    return go_to("/devices/releases")


@router.get("/devices/settings")
def settings_page(request: Request, study: TheStudy, _: Lead, group: Group = FLEET) -> Response:
    return _settings(request, study, group)


@router.post("/devices/settings")
async def save_settings(request: Request, study: TheStudy, person: Lead, group: Group = FLEET) -> Response:
    """Fields that are left out stay as they are."""
    form = {name: value for name, value in (await request.form()).items() if isinstance(value, str)}
    try:
        is_released = await run_in_threadpool(_save, study, person, group, form)
    except ListenpostError as error:
        return await run_in_threadpool(_settings, request, study, group, form, str(error))
    return go_to("/devices/releases" if is_released else "/devices/settings?saved")


def _save(study: Study, person: Person, group: str, form: dict[str, str]) -> bool:
    """Says whether a release carries them."""
    changes: dict[str, Any] = {name: value for name, value in form.items() if name in _FIELDS}
    with study.write() as session:
        take_turn(session)
        if "detector" in form and (release := newest_release(session, group)):
            if form["detector"] != release.detector_id:
                form.clear()
                raise ListenpostError("Another detector was released meanwhile, so nothing was saved.")
            changes["thresholds"] = {
                target.name: (no_below or target.no_below, yes_from or target.yes_from)
                for place, target in enumerate(release.detector.card.targets)
                for no_below, yes_from in [(form.get(f"no_below-{place}"), form.get(f"yes_from-{place}"))]
                if no_below or yes_from
            }
        change_settings(session, person, changes, group or None)
        return newest_release(session, group) is not None


def _settings(
    request: Request, study: Study, group: str, typed: dict[str, str] | None = None, error: str | None = None
) -> Response:
    with study.read() as session:
        release = newest_release(session, group)
        return render(
            request,
            "fleet/settings.html",
            400 if error else 200,
            group=group,
            groups=group_sizes(session),
            release=release,
            settings=settings_of(session, group),
            fleets=settings_of(session),
            targets=release.detector.card.targets if release and current_release(session, group) else (),
            fields=_FIELDS,
            schedule=_SCHEDULE,
            typed=typed or {},
            error=error,
        )
