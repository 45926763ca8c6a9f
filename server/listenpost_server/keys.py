"""The study's secrets, made on first use: the key that signs releases, and the TLS certificate."""

import hmac
import ssl
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from listenpost_proto.base import derive_id, sha256
from listenpost_proto.files import write_durably


class Keys:
    def __init__(self, folder: Path) -> None:
        self.certificate_file = folder / "certificate.pem"
        self.certificate_key_file = folder / "certificate.key"
        self._signing_file = folder / "signing.key"
        self._study_file = folder / "study"

    def create_missing(self) -> None:
        if not self._signing_file.exists():
            write_durably(self._signing_file, Ed25519PrivateKey.generate().private_bytes_raw())
        if not self._study_file.exists():
            write_durably(self._study_file, derive_id(self.public_key.hex()).encode())
        if not self.certificate_file.exists():
            self._create_certificate()

    @cached_property
    def signing_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self._signing_file.read_bytes())

    @property
    def public_key(self) -> bytes:
        return self.signing_key.public_key().public_bytes_raw()

    @cached_property
    def study_id(self) -> str:
        return self._study_file.read_text()

    @property
    def broker_password(self) -> str:
        """For the server's own account on the broker."""
        return hmac.digest(self.signing_key.private_bytes_raw(), b"broker", "sha256").hex()

    @property
    def certificate(self) -> str:
        return self.certificate_file.read_text()

    @property
    def fingerprint(self) -> str:
        return sha256(ssl.PEM_cert_to_DER_cert(self.certificate))

    def _create_certificate(self) -> None:
        """Devices pin this very certificate, so it needs no authority and must outlast them."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Listenpost {self.study_id}")])
        now = datetime.now(UTC)
        certificate = x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now, now + timedelta(days=20 * 365)
        ).sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        write_durably(self.certificate_key_file, secret)
        write_durably(self.certificate_file, certificate.public_bytes(pem))
