"""Inviting a device, letting it join, and recognising it afterwards."""

import hmac
import re
import secrets
from datetime import timedelta

from sqlalchemy import select

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import Invitation, JoinRequest, Welcome, to_join_string
from listenpost_proto.release import key_id

from ..database.base import now
from ..study import Study
from .tables import Device

JOIN_WITHIN = timedelta(days=7)


def invite_device(study: Study, name: str) -> str:
    """The join string. It works once, and only its hash is kept."""
    code = secrets.token_urlsafe(16)
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:24] or "device"
    with study.write() as session:
        session.add(
            Device(id=f"{readable}-{secrets.token_hex(4)}", name=name, code_hash=sha256(code.encode()))
        )
    settings = study.settings
    fingerprint = study.keys.fingerprint if settings.uses_tls else None
    return to_join_string(
        Invitation(host=settings.host, port=settings.port, code=code, fingerprint=fingerprint)
    )


def admit_device(study: Study, request: JoinRequest) -> Welcome:
    with study.write() as session:
        query = select(Device).filter_by(code_hash=sha256(request.code.encode())).with_for_update()
        device = session.scalar(query)
        if device is None:
            raise ListenpostError("This server did not make that join string.")
        if device.secret_hash is None:
            if now() > device.created + JOIN_WITHIN:
                raise ListenpostError("That join string has expired. Make a new one on the Devices page.")
            device.secret_hash = sha256(request.secret.encode())
        elif not knows_secret(device, request.secret):
            raise ListenpostError("Another device has used that join string. Make one for each device.")
    public_key = study.keys.public_key
    return Welcome(
        study=study.keys.study_id,
        device=device.id,
        name=device.name,
        broker_port=study.settings.mqtt_port,
        signing_keys={key_id(public_key): public_key.hex()},
    )


def knows_secret(device: Device, secret: str) -> bool:
    return hmac.compare_digest(device.secret_hash or "", sha256(secret.encode()))
