"""Telling people of trouble in the fleet, once."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ..database.base import now
from ..study import Study
from . import recovery
from .alert_delivery import add_message, deliver_due
from .moves import has_left
from .rollouts import open_rollouts
from .states import DeviceState, device_states
from .tables import Alert, Move, Recipient

# A trouble that ends and comes back is told again only after this long. A cap lets go and holds all month.
_AGAIN_AFTER, _CAP_AGAIN_AFTER = timedelta(days=1), timedelta(days=30)
# When a mast fails, devices fall silent one after another. Past so many messages, the next waits and gathers.
_MOST_MESSAGES, _WITHIN = 3, timedelta(minutes=10)
_STARTED = now()


class _Trouble(NamedTuple):
    subject: str
    kind: str
    text: str
    path: str
    is_certain: bool = True


def send_alerts(study: Study) -> None:
    """With no recipient nothing is noted, so the first one hears of all that is wrong by then."""
    with study.read() as session:
        if session.scalar(select(Recipient).limit(1)) is None or has_left(
            study, session.scalar(select(Move))
        ):
            return
        troubles = {(one.subject, one.kind): one for one in _troubles(session)}
        has_changed = any(_changes(session, troubles))
    if has_changed:
        with study.write() as session:
            _note(study, session, *_changes(session, troubles))
    deliver_due(study)


def _changes(
    session: Session, troubles: dict[tuple[str, str], _Trouble]
) -> tuple[list[_Trouble], list[Alert]]:
    """What is to be told, and the alerts whose trouble has ended."""
    told = {(one.subject, one.kind): one for one in session.scalars(select(Alert))}
    lately = select(func.count(Alert.created.distinct())).where(Alert.created > now() - _WITHIN)
    may_tell = (session.scalar(lately) or 0) < _MOST_MESSAGES
    new = [one for key, one in troubles.items() if may_tell and one.is_certain and _is_news(told.get(key))]
    return new, [alert for key, alert in told.items() if key not in troubles and not alert.is_over]


def _is_news(last: Alert | None) -> bool:
    if last is None:
        return True
    return last.is_over and now() > last.created + (_CAP_AGAIN_AFTER if last.kind == "cap" else _AGAIN_AFTER)


def _note(study: Study, session: Session, new: list[_Trouble], ended: list[Alert]) -> None:
    """In one transaction with their messages, so that a crash neither loses nor repeats an alert."""
    for alert in ended:
        alert.is_over = True
    if not new:
        return
    at = now()
    for kind in {one.kind for one in new}:
        subjects = [one.subject for one in new if one.kind == kind]
        session.execute(delete(Alert).filter_by(kind=kind).where(Alert.subject.in_(subjects)))
    session.add_all(Alert(subject=one.subject, kind=one.kind, created=at) for one in new)
    alerts = [
        {"kind": one.kind, "subject": one.subject, "text": one.text, "url": study.settings.url + one.path}
        for one in new
    ]
    for recipient in session.scalars(select(Recipient)).all():
        add_message(session, recipient, alerts)


def _troubles(session: Session) -> Iterator[_Trouble]:
    for state in device_states(session):
        yield from _of_device(state)
    for rollout in open_rollouts(session):
        if rollout.state == "held":
            text = f"The trial of detector {rollout.detector.number} waits for you. {rollout.note}"
            yield _Trouble(rollout.id, "trial", text, "/devices/releases")
    if notice := recovery.notice(session):
        text = "The study was restored from a backup. Check which devices it admits."
        yield _Trouble(notice.restore.created.isoformat(), "restore", text, "/devices")


def _of_device(state: DeviceState) -> Iterator[_Trouble]:
    name, path, pause = state.name, f"/devices/{state.id}", state.heartbeat and state.heartbeat.pause
    if state.is_silent:
        # After the server was down, devices get the time to come back.
        text = f"{name} has been silent since {state.last_seen:%Y-%m-%d %H:%M} UTC."
        yield _Trouble(state.id, "silent", text, path, state.at > _STARTED + state.patience)
    if state.has_dead_microphone:
        health = state.health
        how = "missing" if health.microphone_missing else "stuck" if health.microphone_stuck else "silent"
        yield _Trouble(state.id, "microphone", f"The microphone of {name} is {how}.", path)
    if state.health.capped or (pause and pause.cause == "cap"):
        yield _Trouble(state.id, "cap", f"{name} has spent what its monthly cap allows so far.", path)
    if state.is_cloned:
        yield _Trouble(state.id, "cloned", f"Two devices are using the identity of {name}.", path)
