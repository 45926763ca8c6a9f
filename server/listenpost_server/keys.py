"""The study's secrets, made on first use: the key that signs releases, and its own certificate authority.

Devices trust the authority and not the certificate, which can therefore be renewed, or made for a new host.
"""

import ipaddress
import secrets
import ssl
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID
from filelock import FileLock
from pydantic import Field

from listenpost_proto import wire
from listenpost_proto.base import ID_LENGTH, Record, sha256
from listenpost_proto.files import write_durably
from listenpost_proto.release import Handover, hand_over

LASTING = ("study", "broker.secret", "signing.key", "authority.pem", "authority.key")
_PEM = serialization.Encoding.PEM
_AUTHORITY_LASTS = timedelta(days=30 * 365)
# Apple's browsers refuse a certificate that lasts over 825 days.
_CERTIFICATE_LASTS = timedelta(days=800)


class Signer(Record):
    """One file, so that a key is never in use without the handover that leads to it."""

    secret: bytes = Field(repr=False)
    handovers: tuple[Handover, ...] = ()

    @cached_property
    def key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.secret)

    @property
    def public_key(self) -> bytes:
        return self.key.public_key().public_bytes_raw()


class Keys:
    def __init__(self, folder: Path) -> None:
        self.authority_file = folder / "authority.pem"
        # What the broker presents, and the pages unless they are given another. The authority's follows it.
        self.certificate_file = folder / "certificate.pem"
        self.certificate_key_file = folder / "certificate.key"
        self._folder = folder
        self._authority_key_file = folder / "authority.key"
        self._signing_file = folder / "signing.key"

    def lost(self) -> list[str]:
        """The names of the files that are not there, of those that devices would miss."""
        return [name for name in LASTING if not (self._folder / name).exists()]

    def create_missing(self) -> None:
        for name, content in (
            ("study", secrets.token_hex(ID_LENGTH // 2).encode()),
            ("broker.secret", secrets.token_hex(32).encode()),
            (self._signing_file.name, wire.encode(Signer(secret=secrets.token_bytes(32)))),
        ):
            if not (self._folder / name).exists():
                write_durably(self._folder / name, content)
        if not self.authority_file.exists():
            self._create_authority()
        if not (self.certificate_file.exists() and self.certificate_key_file.exists()):
            self._issue("localhost")

    @cached_property
    def study_id(self) -> str:
        return (self._folder / "study").read_text()

    @cached_property
    def broker_password(self) -> str:
        """For the server's own account on the broker."""
        return (self._folder / "broker.secret").read_text()

    @property
    def signer(self) -> Signer:
        """Read each time, since another process may have rotated it."""
        return wire.decode(Signer, self._signing_file.read_bytes())

    @property
    def public_key(self) -> bytes:
        return self.signer.public_key

    def rotate_signing_key(self) -> None:
        """The old key signs the new one, and is gone."""
        # Of two rotations at once, devices could follow the one that is then overwritten.
        with FileLock(self._folder.with_name("keys.lock")):
            old, new = self.signer, Signer(secret=secrets.token_bytes(32))
            handovers = (*old.handovers, hand_over(old.key, new.public_key))
            write_durably(self._signing_file, wire.encode(Signer(secret=new.secret, handovers=handovers)))

    @property
    def authority(self) -> str:
        return self.authority_file.read_text()

    @property
    def fingerprint(self) -> str:
        """Of the authority."""
        return sha256(ssl.PEM_cert_to_DER_cert(self.authority))

    def renew_if_due(self, host: str) -> None:
        """Once half its time is over, or if it is for another host. Devices look at neither; browsers do."""
        certificate = x509.load_pem_x509_certificate(self.certificate_file.read_bytes())
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        is_old = certificate.not_valid_after_utc - datetime.now(UTC) < _CERTIFICATE_LASTS / 2
        if is_old or _name_of(host) not in names:
            self._issue(host)

    def _create_authority(self) -> None:
        key = _private_key(self._authority_key_file)
        name = _subject(f"Listenpost {self.study_id}")
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        authority = (
            _begin(name, name, key, _AUTHORITY_LASTS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .sign(key, hashes.SHA256())
        )
        self.certificate_file.unlink(missing_ok=True)
        write_durably(self.authority_file, authority.public_bytes(_PEM))

    def _issue(self, host: str) -> None:
        """The key stays, so that one file changes and a reader never finds a pair that does not match."""
        authority = x509.load_pem_x509_certificate(self.authority_file.read_bytes())
        issuer, key = _private_key(self._authority_key_file), _private_key(self.certificate_key_file)
        certificate = (
            _begin(authority.subject, _subject("Listenpost server"), key, _CERTIFICATE_LASTS)
            .add_extension(x509.SubjectAlternativeName([_name_of(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.public_key()), False)
            .sign(issuer, hashes.SHA256())
        )
        write_durably(self.certificate_file, certificate.public_bytes(_PEM) + authority.public_bytes(_PEM))


def _private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    if not path.exists():
        new, form = ec.generate_private_key(ec.SECP256R1()), serialization.PrivateFormat.PKCS8
        write_durably(path, new.private_bytes(_PEM, form, serialization.NoEncryption()))
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def _begin(
    issuer: x509.Name, subject: x509.Name, key: ec.EllipticCurvePrivateKey, lasts: timedelta
) -> x509.CertificateBuilder:
    public_key, since = key.public_key(), datetime.now(UTC) - timedelta(days=1)
    return x509.CertificateBuilder(
        issuer, subject, public_key, x509.random_serial_number(), since, since + lasts
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
