"""Inviting devices, letting them join, and revoking them."""

import re
import secrets
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import Invitation, JoinRequest, Welcome, to_join_string

from ..database.base import now
from ..study import Study
from .accounts import device_password
from .certificates import pages_fingerprint
from .moves import has_left
from .tables import FLEET, Device, JoinCode, Move

JOIN_WITHIN_DAYS = 7
_ASK_AGAIN = "Make a new one on the Devices page."


def invite_device(
    study: Study, name: str, devices: int = 1, group: str = FLEET, days: int = JOIN_WITHIN_DAYS
) -> str:
    """A join string for so many devices. Only its hash is kept."""
    code, settings = secrets.token_urlsafe(16), study.settings
    address = {"host": settings.host, "port": settings.public_port, "tls": settings.uses_tls}
    invitation = Invitation(**address, code=code, fingerprint=pages_fingerprint(study))
    terms = {"name": name, "group": group, "places": devices, "expires": now() + timedelta(days=days)}
    with study.write() as session:
        session.add(JoinCode(hash=sha256(code.encode()), **terms))
    return to_join_string(invitation)


def open_codes(session: Session) -> list[JoinCode]:
    query = select(JoinCode).where(JoinCode.used < JoinCode.places, JoinCode.expires > now())
    return list(session.scalars(query.order_by(JoinCode.created.desc())))


def admit_device(study: Study, request: JoinRequest) -> Welcome:
    secret_hash = sha256(request.secret.encode())
    with study.write() as session:
        code = session.get(JoinCode, sha256(request.code.encode()), with_for_update=True)
        if code is None:
            raise ListenpostError("This server did not make that join string.")
        if request.study not in (None, study.keys.study_id):
            raise ListenpostError("This device holds another study's recordings. Join in a new folder.")
        if has_left(study, session.scalar(select(Move))):
            raise ListenpostError(f"The study has moved to another server. {_ASK_AGAIN}")
        device = session.scalar(select(Device).filter_by(code_hash=code.hash, secret_hash=secret_hash))
        if device is None:
            device = _new_device(code, request.name, secret_hash)
            session.add(device)
        elif device.revoked:
            raise ListenpostError(f"The device that joined with that string was revoked. {_ASK_AGAIN}")
    return Welcome(
        study=study.keys.study_id,
        device=device.id,
        name=device.name,
        password=device_password(study, device.id, secret_hash),
        broker_port=study.settings.mqtt_port,
        uses_tls=study.settings.broker_uses_tls,
        authority=study.keys.authority,
        signing_key=study.keys.public_key.hex(),
    )


def revoke(session: Session, device_id: str) -> None:
    """The broker follows the database, and closes the connection. What the device has sent stays."""
    device = session.get_one(Device, device_id)
    device.revoked, device.rollout_id = device.revoked or now(), None


def _new_device(code: JoinCode, name: str | None, secret_hash: str) -> Device:
    if code.used >= code.places:
        others = "Another device has" if code.places == 1 else f"All {code.places:,} devices have"
        raise ListenpostError(f"{others} used that join string. {_ASK_AGAIN}")
    if now() >= code.expires:
        raise ListenpostError(f"That join string has expired or was withdrawn. {_ASK_AGAIN}")
    code.used += 1
    numbered = f"{code.name} {code.used:0{len(str(code.places))}}"
    name = (name or "").strip() or (code.name if code.places == 1 else numbered)
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:24] or "device"
    key = f"{readable}-{secrets.token_hex(4)}"
    return Device(id=key, name=name, group=code.group, code_hash=code.hash, secret_hash=secret_hash)
