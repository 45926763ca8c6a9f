"""Staged releases: a few devices try a detector beside the running one, and then all get it."""

import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import ID_LENGTH
from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..people.tables import Person
from ..study import Study
from ..training.tables import DetectorRow
from .history import add_release, groups_reached, newest_release, take_turn
from .news import tell_devices
from .offers import Offers
from .states import DeviceState, device_states
from .tables import Device, Rollout
from .trials import DEVICES_NEEDED, Trial

# With fewer devices in touch than this, there is no rest to protect.
FEWEST_FOR_STAGES = 3
_SHARE, _MOST = 0.05, 10
_LATELY = timedelta(minutes=5)
_IS_OPEN = Rollout.state.in_(["trying", "held"])


def open_rollouts(session: Session) -> Sequence[Rollout]:
    return session.scalars(select(Rollout).where(_IS_OPEN).order_by(Rollout.number)).all()


def held_rollouts(session: Session) -> int:
    return session.scalar(select(func.count()).select_from(Rollout).filter_by(state="held")) or 0


def trial_of(session: Session, rollout: Rollout) -> Trial:
    return Trial(rollout, device_states(session, Device.rollout_id == rollout.id))


def begin_rollout(
    session: Session, group: str | None, detector: DetectorRow, person: Person, comparison_id: int | None
) -> bool:
    """False if there are too few devices to try it first."""
    if any((one.group, one.detector_id) == (group, detector.id) for one in open_rollouts(session)):
        return True
    states = device_states(session, *_reached(group))
    in_touch = [
        one
        for one in states
        if one.offer and one.offer.newest.detector_id != detector.id and not one.is_silent
    ]
    if len(in_touch) < FEWEST_FOR_STAGES:
        return False
    stop_rollouts(session, group, f"Detector {detector.number} took its place.")
    fields = {"detector_id": detector.id, "person_id": person.id, "comparison_id": comparison_id}
    session.add(rollout := Rollout(id=secrets.token_hex(ID_LENGTH // 2), group=group, **fields))
    session.flush()
    few = max(DEVICES_NEEDED + 1, round(len(in_touch) * _SHARE))
    _recruit(rollout, _ranked(session, rollout, in_touch)[: min(few, _MOST, len(in_touch) - 1)])
    return True


def advance_rollouts(study: Study) -> None:
    """Only reads until there is something to do."""
    with study.read() as session:
        trials = [trial_of(session, one) for one in open_rollouts(session) if one.state == "trying"]
        due = [one.rollout.id for one in trials if one.objection or one.is_over or _stand_ins(session, one)]
    for key in due:
        with study.write() as session:
            take_turn(session)
            if rollout := session.scalar(select(Rollout).filter_by(id=key, state="trying")):
                _advance(session, trial_of(session, rollout))


def decide(session: Session, key: str, person: Person, release: bool) -> None:
    """A lead's word on a rollout: to the rest now, or to nobody."""
    take_turn(session)
    rollout = session.scalars(select(Rollout).filter_by(id=key)).one()
    if rollout not in open_rollouts(session):
        raise ListenpostError(f"That trial is over: the detector was {rollout.state}. {rollout.note}")
    trial = trial_of(session, rollout)
    if release:
        _release(session, trial, person, f"{person.name} did not wait for the trial to pass.")
    else:
        _close(session, rollout, "stopped", f"{person.name} stopped it. {rollout.note or trial.summary}")


def stop_rollouts(session: Session, group: str | None, why: str) -> None:
    """Those that reach the same devices, since they would end by undoing what is being done now."""
    for rollout in open_rollouts(session):
        if group is None or rollout.group in (None, group):
            _close(session, rollout, "stopped", why)


def _advance(session: Session, trial: Trial) -> None:
    rollout = trial.rollout
    if stand_ins := _stand_ins(session, trial):
        _recruit(rollout, stand_ins)
    elif objection := trial.objection:
        rollout.state, rollout.note = "held", objection
    elif trial.is_over:
        _release(session, trial, rollout.person, "It passed its trial.")


def _stand_ins(session: Session, trial: Trial) -> list[Device]:
    """For those of its devices that have stopped listening. One that gave it up is not replaced."""
    useful = sum(trial.has_finished(one) or (_is_fit(one) and _is_trying(one)) for one in trial.devices)
    if useful >= DEVICES_NEEDED or any(map(trial.has_failed, trial.devices)):
        return []
    awake = device_states(session, *_reached(trial.rollout.group), Device.last_seen > now() - _LATELY)
    return _ranked(session, trial.rollout, awake)[: DEVICES_NEEDED - useful]


def _is_fit(state: DeviceState) -> bool:
    return state.state in ("listening", "asleep") and bool(state.offer and not state.offer.obstacle)


def _is_trying(state: DeviceState) -> bool:
    return bool(state.offer and state.offer.rollout)


def _recruit(rollout: Rollout, devices: Sequence[Device]) -> None:
    for device in devices:
        device.rollout_id, device.has_news = rollout.id, True


def _ranked(session: Session, rollout: Rollout, states: Sequence[DeviceState]) -> list[Device]:
    """Those that could take part. Ones that are awake and hear audio come first, and groups take turns."""
    offers, turns = Offers(session), Counter[str]()
    ranked: list[tuple[int, int, Device]] = []
    for state in sorted(filter(_is_fit, states), key=_readiness):
        device, heartbeat = state.device, state.heartbeat
        is_new = (
            state.offer and state.offer.newest.detector_id != rollout.detector_id and not device.rollout_id
        )
        if heartbeat and is_new and not offers.obstacle(device, heartbeat, rollout.detector):
            turns[device.group] += 1
            ranked.append((turns[device.group], len(ranked), device))
    return [device for *_, device in sorted(ranked)]


def _readiness(state: DeviceState) -> tuple[bool, bool, bool, str]:
    since_s = state.health.since_audio_seconds
    return state.state != "listening", since_s is None or since_s > 3600, bool(state.troubles), state.id


def _release(session: Session, trial: Trial, person: Person, why: str) -> None:
    rollout = trial.rollout
    note = f"{why} {trial.summary}"
    _close(session, rollout, "released", note)
    for group in groups_reached(session, rollout.group):
        if not (last := newest_release(session, group)) or last.detector_id != rollout.detector_id:
            add_release(session, group, rollout.detector, person, note, None, rollout.comparison_id)


def _close(session: Session, rollout: Rollout, state: str, note: str) -> None:
    rollout.state, rollout.note = state, note
    tell_devices(session, Device.rollout_id == rollout.id, rollout_id=None)


def _reached(group: str | None) -> list[ColumnElement[bool]]:
    return [Device.revoked.is_(None), *([] if group is None else [Device.group == group])]
