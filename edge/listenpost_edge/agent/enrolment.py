"""Joining a server, and the identity that a device keeps from it."""

import http.client
import json
import os
import secrets
import ssl
from contextlib import closing
from pathlib import Path

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.joining import JOIN_PATH, Invitation, JoinRequest, Welcome, from_join_string

from ..mqtt import pinned_context

IDENTITY_FILE = "identity.json"
# What the device has learnt since it joined.
KEY_FILE = "trusted.key"
ADDRESSES_FILE = "addresses.json"
# A join string to use at the first start, so that every card written from one image is a device of its own.
PENDING_FILE = "join-string"
_SECRET_FILE = "joining.secret"
_TIMEOUT_S = 30


class Identity(Welcome):
    host: str
    # SHA-256 of the code that it joined with.
    code_hash: str = ""

    def came_from(self, join_string: str) -> bool:
        return self.code_hash == sha256(from_join_string(join_string).code.encode())


def load_identity(folder: Path) -> Identity:
    try:
        return Identity.model_validate_json((folder / IDENTITY_FILE).read_bytes())
    except FileNotFoundError:
        raise ListenpostError(
            f"No device has joined in {folder}. Get a join string from the server's Devices page, "
            "then run `listenpost edge join STRING`."
        ) from None
    except OSError as error:
        raise ListenpostError(f"Cannot read {folder / IDENTITY_FILE}: {error.strerror}") from None
    except ValueError:
        raise ListenpostError(
            f"{folder / IDENTITY_FILE} is damaged. Delete it and join again; nothing that waits is lost."
        ) from None


def join(join_string: str, folder: Path, name: str | None = None, replace: bool = False) -> Identity:
    """With `replace`, a device gets a new identity in the same study, and keeps its outbox."""
    invitation = from_join_string(join_string)
    earlier = load_identity(folder) if (folder / IDENTITY_FILE).exists() else None
    if earlier and not replace:
        raise ListenpostError(
            f'{folder} already belongs to the device "{earlier.name}". '
            "Add --replace to give it a new identity, or choose another folder with --data."
        )
    try:
        if not (secret_file := folder / _SECRET_FILE).exists():
            write_durably(secret_file, secrets.token_hex(32).encode())
        request = JoinRequest(
            code=invitation.code, secret=secret_file.read_text(), name=name, study=earlier and earlier.study
        )
        answer = _ask(invitation, _context(invitation), request.model_dump_json())
        welcome, code_hash = Welcome.model_validate_json(answer), sha256(invitation.code.encode())
        identity = Identity(**dict(welcome), host=invitation.host, code_hash=code_hash)
        for learnt in (KEY_FILE, ADDRESSES_FILE):
            (folder / learnt).unlink(missing_ok=True)
        write_for_agent(folder / IDENTITY_FILE, identity.model_dump_json(indent=2).encode())
        secret_file.unlink()
        (folder / PENDING_FILE).unlink(missing_ok=True)
    except ssl.SSLCertVerificationError as error:
        raise ListenpostError(
            f"{invitation.host} cannot prove that it made this join string ({error.verify_message}). "
            "Check this device's date, or make a new join string."
        ) from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise ListenpostError(f"Cannot join the server at {invitation}: {error}") from None
    return identity


def write_for_agent(path: Path, content: bytes) -> None:
    """Under sudo, the file must still belong to whoever the agent runs as."""
    write_durably(path, content)
    if os.name == "posix" and os.geteuid() == 0:
        os.chown(path, path.parent.stat().st_uid, -1)


def _context(invitation: Invitation) -> ssl.SSLContext | None:
    """Trusts what the join string names or, failing that, the public authorities."""
    if not invitation.tls:
        return None
    if invitation.fingerprint:
        # Nothing is sent on these two connections, and what they bring is trusted only if it has that hash.
        certificate = ssl.get_server_certificate((invitation.host, invitation.port), timeout=_TIMEOUT_S)
        if _fingerprint(certificate) != invitation.fingerprint:
            unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
            certificate = _ask(invitation, unchecked).decode()
        if _fingerprint(certificate) == invitation.fingerprint:
            # Only the bytes that were hashed: PEM could carry a second certificate along.
            context = pinned_context(ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(certificate)))
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            return context
    return ssl.create_default_context()


def _fingerprint(certificate: str) -> str:
    return sha256(ssl.PEM_cert_to_DER_cert(certificate))


def _ask(invitation: Invitation, context: ssl.SSLContext | None, request: str | None = None) -> bytes:
    """Without a request, the answer is the study's authority."""
    address = invitation.host, invitation.port
    with closing(
        http.client.HTTPSConnection(*address, timeout=_TIMEOUT_S, context=context)
        if context
        else http.client.HTTPConnection(*address, timeout=_TIMEOUT_S)
    ) as connection:
        connection.request(
            "POST" if request else "GET", JOIN_PATH, request, {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        body = response.read(2**16)
    if response.status == http.client.OK:
        return body
    try:
        raise ListenpostError(f"The server refused: {json.loads(body)['detail']}")
    except ValueError, KeyError, TypeError:
        raise ListenpostError(
            f"{invitation} answered {response.status}. Is Listenpost running there?"
        ) from None
