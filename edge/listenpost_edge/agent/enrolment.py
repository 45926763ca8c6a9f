"""Joining a server, and the identity that a device keeps from it."""

import http.client
import json
import secrets
import ssl
from pathlib import Path

from listenpost_proto.base import Record, sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.joining import JOIN_PATH, Invitation, JoinRequest, Welcome, from_join_string

from ..mqtt import pinned_context

_IDENTITY_FILE = "identity.json"
_SECRET_FILE = "joining.secret"
_TIMEOUT_S = 30


class Identity(Welcome):
    host: str
    secret: str
    # The server's own certificate as PEM, and the only one trusted. None means no TLS.
    certificate: str | None = None

    @property
    def public_keys(self) -> dict[str, bytes]:
        return {key_id: bytes.fromhex(key) for key_id, key in self.signing_keys.items()}


def load_identity(folder: Path) -> Identity:
    try:
        return Identity.model_validate_json((folder / _IDENTITY_FILE).read_bytes())
    except FileNotFoundError:
        raise ListenpostError(
            f"No device has joined in {folder}. Get a join string from the server's Devices page, "
            "then run `listenpost edge join STRING`."
        ) from None
    except (OSError, ValueError) as error:
        raise ListenpostError(f"Cannot read {folder / _IDENTITY_FILE}: {error}") from None


def join(join_string: str, folder: Path) -> Identity:
    invitation = from_join_string(join_string)
    if (folder / _IDENTITY_FILE).exists():
        raise ListenpostError(
            f'{folder} already belongs to the device "{load_identity(folder).name}". '
            "Choose another folder with --data."
        )
    try:
        secret_file = folder / _SECRET_FILE
        if not secret_file.exists():
            write_durably(secret_file, secrets.token_hex(32).encode())
        secret = secret_file.read_text()
        certificate = _fetch_certificate(invitation)
        welcome = _post(invitation, certificate, JoinRequest(code=invitation.code, secret=secret))
        identity = Identity(**dict(welcome), host=invitation.host, secret=secret, certificate=certificate)
        write_durably(folder / _IDENTITY_FILE, identity.model_dump_json(indent=2).encode())
        secret_file.unlink()
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise ListenpostError(
            f"Cannot join the server at {invitation.host}:{invitation.port}: {error}"
        ) from None
    return identity


def _fetch_certificate(invitation: Invitation) -> str | None:
    if invitation.fingerprint is None:
        return None
    certificate = ssl.get_server_certificate((invitation.host, invitation.port), timeout=_TIMEOUT_S)
    if sha256(ssl.PEM_cert_to_DER_cert(certificate)) != invitation.fingerprint:
        raise ListenpostError(f"{invitation.host} is not the server that made this join string.")
    return certificate


def _post(invitation: Invitation, certificate: str | None, request: Record) -> Welcome:
    address = invitation.host, invitation.port
    connection = (
        http.client.HTTPSConnection(*address, timeout=_TIMEOUT_S, context=pinned_context(certificate))
        if certificate
        else http.client.HTTPConnection(*address, timeout=_TIMEOUT_S)
    )
    try:
        connection.request("POST", JOIN_PATH, request.model_dump_json(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        body = response.read(2**16)
    finally:
        connection.close()
    if response.status != http.client.OK:
        raise ListenpostError(f"The server refused: {json.loads(body).get('detail')}")
    return Welcome.model_validate_json(body)
