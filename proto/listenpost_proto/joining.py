"""Enrolment: the join string that a person carries to a device, and the exchange that it starts."""

import base64
from typing import Annotated

from pydantic import Field, StringConstraints

from . import topics
from .base import Id, Name, Record, Sha256, Text
from .errors import ListenpostError
from .wire import decode, encode

JOIN_PATH = "/api/join"
_PREFIX = "lp1-"


class Invitation(Record):
    host: Name
    port: int = Field(ge=1, le=65535)
    code: Name
    # SHA-256 of the server's certificate. None means no TLS, which is for loopback only.
    fingerprint: Sha256 | None = None


class JoinRequest(Record, defer_build=False):  # FastAPI needs it built.
    code: Name
    # Made on the device, so that repeating a request whose answer was lost is harmless.
    secret: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Welcome(Record):
    study: Id
    device: Annotated[str, StringConstraints(pattern=rf"^{topics.DEVICE_ID_PATTERN}$")]
    name: Text
    broker_port: int
    # Hexadecimal Ed25519 public keys by their ids.
    signing_keys: dict[Id, str]


def to_join_string(invitation: Invitation) -> str:
    return _PREFIX + base64.urlsafe_b64encode(encode(invitation)).decode().rstrip("=")


def from_join_string(text: str) -> Invitation:
    body = "".join(text.split()).removeprefix(_PREFIX)
    try:
        return decode(Invitation, base64.urlsafe_b64decode(body + "==="))
    except (ValueError, ListenpostError):
        raise ListenpostError(
            "That is not a whole join string. Copy it again from the server's Devices page."
        ) from None
