"""Enrolment: the join string that a person carries to a device, and the exchange that it starts."""

import base64
import re
from typing import Annotated

from pydantic import Field, StringConstraints

from . import topics
from .base import Id, Name, Record, Sha256, Text
from .errors import ListenpostError
from .wire import decode, encode

JOIN_PATH = "/api/join"
_PREFIX = "lp1-"
_LABEL = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}"
_HOST = rf"{_LABEL}(?:\.{_LABEL})*\.?"
_LONGEST_HOST = 200


class Address(Record):
    host: Annotated[str, StringConstraints(pattern=rf"^{_HOST}$", max_length=_LONGEST_HOST)]
    port: int = Field(ge=1, le=65535)
    tls: bool = True

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("127.0.0.1", "localhost")


class Invitation(Address):
    """The address is that of the pages."""

    code: Name
    # SHA-256 of the pages' certificate, or of the authority that issued it. None for a public certificate.
    fingerprint: Sha256 | None = None


class JoinRequest(Record, defer_build=False):  # FastAPI needs it built.
    code: Name
    # Made on the device, so that repeating a request whose answer was lost is harmless.
    secret: Sha256
    # In place of the join string's own.
    name: Name | None = None
    # For a device that joins again: the study whose recordings it still holds.
    study: Id | None = None


class Welcome(Record):
    study: Id
    device: Annotated[str, StringConstraints(pattern=rf"^{topics.DEVICE_ID_PATTERN}$")]
    name: Text
    password: str = Field(repr=False)
    broker_port: int
    uses_tls: bool
    # The study's own certificate authority as PEM: the only one trusted for the broker, wherever it is.
    authority: str
    # The Ed25519 public key, in hexadecimal.
    signing_key: str


def to_join_string(invitation: Invitation) -> str:
    return _PREFIX + base64.urlsafe_b64encode(encode(invitation)).decode().rstrip("=")


def from_join_string(text: str) -> Invitation:
    body = "".join(text.split()).removeprefix(_PREFIX)
    try:
        return decode(Invitation, base64.urlsafe_b64decode(body + "==="))
    except ValueError, ListenpostError:
        raise ListenpostError(
            "That is not a whole join string. Copy it again from the server's Devices page."
        ) from None


def parse_address(text: str, tls_on_loopback: bool) -> Address:
    match = re.fullmatch(rf"({_HOST}):([0-9]{{1,5}})", text.strip())
    if not match or len(match[1]) > _LONGEST_HOST or not 0 < int(match[2]) < 2**16:
        raise ListenpostError(
            f'"{text[:60]}" is not an address. Give the host and the broker\'s port, '
            "such as birds.example.org:8401."
        )
    address = Address(host=match[1].lower(), port=int(match[2]))
    return address.model_copy(update={"tls": tls_on_loopback or not address.is_loopback})
